"""Two commits or releases, judged as the gate judges them; or two GPU types at one commit."""

from collections import Counter
from itertools import combinations, groupby

import streamlit as st

from dashboard import cards, commits, filters, markup, session, url_state, widgets
from data.model.comparison import CANNOT_TELL, FAIL, PASS, Comparison, Geomeans, Rollup
from data.model.metrics import metric_named
from data.model.records import now
from data.store import fleet, history, incidents
from data.text import count, signed
from perfsanity.jobs.compare import compare_commits, compare_gpus
from report.comparison import markdown
from report.comparison_tables import captions, leading_metrics, tables, title

COMMITS, GPUS = "Two commits", "Two GPU types"
BADGES = {PASS: ("better", "✓"), FAIL: ("worse", "✕"), CANNOT_TELL: ("missing", "?")}
# The bars reach at least this far to either side, so that a calm comparison looks calm.
CALM_PCT = 5


def two_commits() -> Comparison:
    branches = {recent.branch: f"{recent.branch}, where the head left it" for recent in ran}
    left, right = st.columns(2)
    with left:
        base = commits.choose("Base", "base", ran, ran[0].branch, branches)
    with right:
        head = commits.choose("Head", "head", ran, ran[0].commit_sha)
    url_state.pin(base=base, head=head)
    return compare_commits(db, settings, base, head, scope.places)


def two_gpus() -> Comparison:
    both = [recent for recent in ran if len(recent.gpus) > 1]
    if not both:
        st.info("No commit has run these cases on two GPU types.")
        st.stop()
    gpus = sorted({gpu for _, gpu in scope.cases})
    pairs = Counter(
        pair
        for _, own in groupby(sorted(scope.cases), lambda place: place[0])
        for pair in combinations([gpu for _, gpu in own], 2)
    )
    likeliest = max(pairs, key=pairs.__getitem__, default=(gpus[0], gpus[1]))
    at, left, right = st.columns([2, 1, 1])
    with at:
        newest = next((recent for recent in both if not recent.pr), both[0])
        commit = commits.choose("Commit", "commit", both, newest.commit_sha)
    with left:
        base = url_state.choice("Base GPU", "base_gpu", gpus, likeliest[0])
    with right:
        head = url_state.choice("Head GPU", "head_gpu", gpus, likeliest[1])
    url_state.pin(commit=commit)
    return compare_gpus(db, settings, commit, base, head, scope.places)


def judged(whole: Geomeans, metric: str) -> tuple[str, str]:
    """The interval in words, and a tone if it leaves no doubt of the direction."""
    low, high = whole.geomean_interval_pct[metric]
    is_clear = low > 0 or high < 0
    tone = markup.tone((high < 0) == metrics[metric].higher_is_better) if is_clear else ""
    reading = tone.capitalize() or "May be noise"
    return f"{reading}: 95 % interval {signed(low)} to {signed(high)}", tone


def show_overall(result: Comparison) -> None:
    def figure(name: str) -> tuple[str, ...]:
        cases = count(result.geomean_cases[name], "case")
        label = f"{metric_named(name).label}, geometric mean of {cases}"
        return label, signed(result.geomean_pct[name]), *judged(result, name)

    markup.show("parts.html", "figures", list(map(figure, leading_metrics(result))))


def show_rollup(result: Comparison) -> None:
    reach = {
        name: max(CALM_PCT, *(1.15 * abs(row.geomean_pct.get(name, 0)) for row in result.rollup))
        for name in leading_metrics(result)
    }

    def bar(row: Rollup, name: str) -> dict[str, object] | None:
        if name not in row.geomean_pct:
            return None
        change, (interval, tone) = row.geomean_pct[name], judged(row, name)
        low, high, at = (
            min(max(50 + 50 * pct / reach[name], 0), 100)
            for pct in (*row.geomean_interval_pct[name], change)
        )
        places = {"low": low, "high": high, "at": at}
        return places | {"change_pct": change, "interval": interval, "tone": tone}

    widgets.heading("By model and GPU", "Each bar is the 95 % interval. Grey may be noise.")
    rows = [(row, [bar(row, name) for name in reach]) for row in result.rollup]
    markup.show("fleet.html", "rollup", [metric_named(name).label for name in reach], rows)


db, settings, scope = session.database(), session.settings(), filters.bar()
ran = fleet.recent_commits(db, scope.cases, scope.branch)
metrics = history.metrics(db, settings)
if not ran:
    st.info("These cases have no runs on that branch.")
    st.stop()
mode = url_state.switch("Compare", "what", [COMMITS, GPUS])
result = two_commits() if mode == COMMITS else two_gpus()

if mode == COMMITS or result.exit_code:
    (tone, sign), (word, _, why) = BADGES[result.exit_code], result.summary.partition(": ")
    markup.show("parts.html", "verdict", tone, f"{sign} {word}", f"{title(result)}: {why}")
else:
    widgets.note(result.summary)
show_overall(result)
told = captions(result)
diffs = {name: one.diff for name, one in zip(told, result.kernels, strict=True)}
for name, rows in tables(result, everything=True).items():
    if name == "By model and GPU":
        show_rollup(result)
    elif name == "Incidents between the two":
        widgets.heading(name)
        every = {incident.incident_id: incident for incident in incidents.all_incidents(db)}
        between = [every[incident.incident_id] for incident in result.incidents]
        markup.show(
            "incidents.html", "cards", [cards.card(incident, now()) for incident in between]
        )
    elif name in diffs:
        widgets.kernels(name, told[name], diffs[name])
    else:
        widgets.heading(name)
        widgets.table(rows, 10)
if mode == COMMITS and result.verdicts:
    widgets.onward("The curves of both", "curves", commit=result.head, over=result.base)
widgets.to_copy("Markdown to copy", lambda: markdown(result))
