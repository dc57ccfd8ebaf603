"""What a model can serve: throughput against latency, and the most within limits on latency."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import streamlit as st

from analysis.fleet.curves import REMEMBERED, Sweep, Yardstick, capacities, nearest_metric
from dashboard import commits, filters, markup, runs, session, url_state, widgets
from dashboard.figures import curves
from data.errors import UserError
from data.model.metrics import Metric
from data.model.short_names import ShortNames
from data.model.workload import Case
from data.store import fleet, sides
from data.text import number, short
from perfsanity.jobs.families import Family, load_families

NEWEST, NOTHING = "newest", "nothing"
# As many as there are colours that stay apart.
MOST_DRAWN = 8
PER_USER, FIRST_TOKEN = "Tokens/s per user", "TTFT"


def pick_model() -> list[Case]:
    """The cases of one model. At first, that is the one with the longest curve that ran there."""
    by_model = defaultdict(list)
    for case in scope.cases.values():
        by_model[filters.PICKS["of"](case)].append(case)
    there = {lane.key[:2] for lane in scope.lanes if lane.branch == branch}
    if commit := sides.find_head(db, st.query_params.get("commit", "")):
        there = fleet.places_at(db, commit)

    def longest(model: str) -> tuple[bool, bool, int, int]:
        ran = [case for case in by_model[model] if (case.case_name, case.gpu) in there]
        sizes = Counter((case.family, case.gpu) for case in ran)
        return bool(ran), model != filters.NO_MODEL, max(sizes.values(), default=0), len(sizes)

    model = url_state.choice("Curves of", "of", sorted(by_model), max(by_model, key=longest))
    url_state.pin(of=model)
    return by_model[model]


def pick_commit(label: str, key: str, none: str, wording: str) -> str | None:
    name = commits.choose(label, key, ran, none, {none: wording})
    if name == none:
        return None
    if commit := sides.find_head(db, name):
        return commit
    raise UserError(f"There is no run at {name}. Choose a commit, a label or a pull request.")


def pick_limit(metric: Metric | None, key: str) -> dict[str, float]:
    if metric and (most := url_state.amount(f"{metric.label} limit, ms", key, placeholder="None")):
        return {metric.name: most}
    return {}


def lacking(sweep: Sweep | None) -> str:
    """Why a sweep has no best point."""
    if not sweep:
        return "did not run"
    return "none meets the limits" if any(map(yardstick.can_judge, sweep.points)) else "no result"


def merit(family: Family) -> tuple[bool, float]:
    """Those that still run come first, and of those the one that serves most."""
    is_current = max(other.shown.time for other in every) - family.shown.time < REMEMBERED
    return is_current, max(map(yardstick.served, family.shown.points))


def best_row(family: Family, latencies: Sequence[Metric]) -> dict[str, str]:
    best = yardstick.best(family.shown)
    cells = {
        "Family": short_name(family.name),
        "Commit": f"{short(family.shown.commit)}, {family.shown.time:%-d %b}",
        "Best load": family.load(best) if best else lacking(family.shown),
        yardstick.unit or "Throughput": number(yardstick.served(best)) if best else "",
    }
    if overlay:
        other = yardstick.best(family.overlaid) if family.overlaid else None
        cells[f"At {short(overlay)}"] = (
            number(yardstick.served(other)) if other else lacking(family.overlaid)
        )
    for metric in latencies:
        value = best.values.get(metric.name) if best else None
        cells[f"{metric.label}, ms"] = "" if value is None else number(value)
    failed = [family.load(point) for point in family.shown.points if not point.values]
    return cells | {"No result at": ", ".join(failed)}


def caption() -> str:
    notes = []
    if len(every) > len(families):
        notes.append(f"The chart has the best {len(families)}, and the table all {len(every):,}.")
    if not yardstick.per_gpu:
        notes.append("Not every run states its GPU count, so throughput is the whole system's.")
    if yardstick.limits:
        notes.append("A ring marks the best point within the limits.")
    if any(family.overlaid for family in families):
        notes.append(f"Dashed and open is {short(overlay)}.")
    elif overlay:
        notes.append(f"None of them ran at {short(overlay)}.")
    return " ".join(notes)


db, scope = session.database(), filters.bar()
branch = scope.branch or next(iter(filters.branches(scope.lanes)), "main")
pickers = st.columns([3, 3, 3, 1.6, 1.6])
with pickers[0]:
    cases = pick_model()
ran = fleet.recent_commits(db, [(case.case_name, case.gpu) for case in cases], branch)
with pickers[1]:
    commit = pick_commit("Commit", "commit", NEWEST, "Each family's newest sweep")
with pickers[2]:
    overlay = pick_commit("Laid over it", "over", NOTHING, "Nothing")
every = load_families(db, cases, branch, commit, overlay)

measured = [point for family in every for point in family.shown.points if point.values]
throughput = nearest_metric("output_token_throughput", measured)
ttft, tpot = nearest_metric("ttft_p99", measured), nearest_metric("tpot_median", measured)
latencies = {name: one for name, one in {PER_USER: tpot, FIRST_TOKEN: ttft}.items() if one}
if not throughput or not latencies:
    widgets.heading("Throughput against latency", "These cases have no result there with both.")
    st.stop()
with pickers[3]:
    limits = pick_limit(ttft, "ttft")
with pickers[4]:
    limits |= pick_limit(tpot, "tpot")
yardstick = Yardstick(throughput, all(point.gpu_count for point in measured), limits)
every = sorted(every, key=merit, reverse=True)
families = every[:MOST_DRAWN]
short_name = ShortNames(family.name for family in every)

with st.container(horizontal=True, vertical_alignment="bottom"):
    widgets.heading("Throughput against latency", caption())
    against = url_state.switch("Against", "against", list(latencies))
markup.show("parts.html", "legend", curves.legend(families, short_name))
across = curves.Across(latencies[against], per_user=against == PER_USER)
runs.chart(curves.curves(families, across, yardstick), "curves")
rows = [best_row(family, list(latencies.values())) for family in every]
used = [name for name in rows[0] if any(row[name] for row in rows)]
widgets.table([{name: row[name] for name in used} for row in rows])

over_time = [capacities(family.history, yardstick) for family in families]
if max(map(len, over_time)) > 1:
    widgets.heading(
        "Capacity over time",
        f"The most that a measured load served on {branch}, within the limits if you give any. "
        "An open mark is a commit that lacks a load which served more before.",
    )
    markup.show("parts.html", "legend", curves.legend(families, short_name))
    runs.chart(curves.capacity(families, over_time, yardstick), "capacity")
