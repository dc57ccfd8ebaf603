"""Turn a group of findings into an incident: its state, range, rank and summary."""

import math
from collections.abc import Callable, Sequence
from datetime import timedelta

from analysis.incidents.attention import Budget, needs_attention
from analysis.incidents.grouping import Group, commit_span
from data.model.findings import Finding, IncidentRow
from data.model.history import CommitOrder
from data.model.metrics import metric_named
from data.model.words import Cause, Kind, State, Status
from data.text import change_pct, count, day, number, percent, short, some

VERBS = {"failed": "failed", "hung": "hung", "degraded": "lost requests", "infra": "could not run"}
LONG_PAUSE = timedelta(days=3)


def describe(group: Group, order: CommitOrder, limits: Budget) -> IncidentRow:
    return tell(group, order, lambda ongoing: needs_attention(ongoing, limits))


def tell(
    group: Group, order: CommitOrder, is_urgent: Callable[[Sequence[Finding]], bool]
) -> IncidentRow:
    members = group.findings
    ongoing = [finding for finding in members if finding.ongoing]
    # What is still wrong speaks for the incident. Ties go by name, to be the same every time.
    current = sorted(ongoing or members, key=_seriousness)
    lead = current[0]
    witness = next((one for one in current if _is_cleared_by_rerun(one)), None)
    teller = witness or next((one for one in current if one.cause != Cause.UNKNOWN), lead)
    good, bad = _commit_range(Group(current, group.rank), order)
    blameless = witness or teller.cause == Cause.INFRASTRUCTURE
    states = {finding.state for finding in members}
    state = next(one for one in State if one in states)
    last = max(members, key=lambda finding: finding.recovered_time or finding.since)
    attention = is_urgent(ongoing)

    place = f"on {day(lead.since)}" if blameless else _place(lead, good, bad, order)
    sentences = [_headline(current, place), *teller.evidence.reasons, *_capacities(current)]
    if state == State.RECOVERED:
        sentences.append(f"Recovered at {short(last.recovered_commit)}.")
    elif state == State.WITHDRAWN:
        sentences = [sentences[0], "Withdrawn: later runs did not bear it out."]
    else:
        sentences += _progress(lead, members, ongoing)
    return IncidentRow(
        incident_id=lead.incident_id or 0,
        kind=lead.kind,
        state=state,
        cause=teller.cause,
        summary=" ".join(sentences),
        branch=lead.branch,
        last_good_commit=None if blameless else good,
        first_bad_commit=None if blameless else bad,
        recovered_commit=last.recovered_commit if state == State.RECOVERED else None,
        case_count=_cases(members),
        worst_change_pct=lead.change_pct,
        since=min(finding.since for finding in current),
        noticed=min(finding.noticed or finding.since for finding in current),
        recovered_time=last.recovered_time if state == State.RECOVERED else None,
        needs_attention=attention,
        priority=_priority(lead, _cases(current), attention),
        lead_key=lead.keys[0],
    )


def _seriousness(finding: Finding) -> tuple[object, ...]:
    size = math.inf if finding.change_pct is None else abs(finding.change_pct)
    return finding.evidence.precedence, -size, finding.since, finding.lane


def _cases(findings: Sequence[Finding]) -> int:
    return len({finding.lane for finding in findings})


def _is_cleared_by_rerun(finding: Finding) -> bool:
    return finding.evidence.cleared and finding.good_commit != finding.bad_commit


def _commit_range(group: Group, order: CommitOrder) -> tuple[str | None, str | None]:
    """The commits that every member's range holds; if there are none, those of the first."""
    spans = []
    for finding in group.findings:
        span = commit_span(finding, order)
        if span and group.rank is not None and group.rank not in span:
            span = commit_span(finding, order, widest=True)
        spans += [span] if span else []
    first = min(group.findings, key=lambda finding: finding.since)
    if spans and (good := max(one.start for one in spans)) < (bad := min(one.end for one in spans)):
        return order.shas[int(good)], order.shas[int(bad)]
    return first.good_commit, first.bad_commit


def _place(lead: Finding, good: str | None, bad: str | None, order: CommitOrder) -> str:
    if good and bad and good != bad:
        if suspects := order.commits_after(good, bad):
            earlier = "the commit" if suspects == 2 else f"one of the {suspects - 1} commits"
            return f"at {short(bad)}" + f" or {earlier} before it" * (suspects > 1)
        ranks = [order.ranks.get((lead.branch, commit), 0) for commit in (good, bad)]
        paused = lead.good_time and lead.since - lead.good_time > LONG_PAUSE
        if ranks[1] - ranks[0] > 1 or paused:
            return f"between {short(good)} and {short(bad)}"
    return f"at {short(bad)}"


def _headline(current: Sequence[Finding], place: str) -> str:
    lead, cases = current[0], _cases(current)
    evidence = lead.evidence
    if lead.kind == Kind.MISSING:
        gpus = sorted({finding.gpu for finding in current})
        who = str(lead.lane) if cases == 1 else f"{cases:,} cases on {some(gpus)}"
        last_run = max(finding.good_time or finding.since for finding in current)
        return f"{who} stopped running after {day(last_run)}, while other cases went on."
    if lead.kind == Kind.FAILURE:
        return f"{count(cases, 'case')} {VERBS[evidence.status or Status.FAILED]} {place}."
    before, after = evidence.before or 0.0, evidence.after or 0.0
    verb = "fell" if after < before else "rose"
    if evidence.drift:
        verb = "drifted down" if after < before else "drifted up"
    size = "" if lead.change_pct is None else f" {percent(lead.change_pct)}"
    levels = f"{number(before)} to {number(after)} {evidence.unit}".strip()
    others = f", the largest change among {cases:,} cases" if cases > 1 else ""
    slope = " No single commit stands out." if evidence.drift else ""
    return f"{metric_named(lead.metric).label} {verb}{size} ({levels}) {place}{others}.{slope}"


def _capacities(current: Sequence[Finding]) -> list[str]:
    found = {one.evidence.over_capacity or "" for one in current} - {""}
    limits = sorted(found, key=lambda text: (len(text), text))
    return [f"The server waits for a queue that cannot fill: {some(limits, 4)}."] if limits else []


def _progress(lead: Finding, members: Sequence[Finding], ongoing: Sequence[Finding]) -> list[str]:
    sentences = []
    before, today = lead.evidence.before, lead.evidence.today
    if lead.kind == Kind.REGRESSION and before and today is not None:
        side = "below" if today < before else "above"
        distance = percent(change_pct(before, today) or 0.0)
        sentences.append(f"Today it is at {number(today)}, {distance} {side} the old level.")
    if recovered := _cases(members) - _cases(ongoing):
        sentences.append(f"{count(recovered, 'other case')} recovered.")
    return sentences


def _priority(lead: Finding, cases: int, attention: bool) -> float:
    """Broken before slow, and slow before silent; then by size and by breadth."""
    if lead.kind == Kind.FAILURE:
        weight = 30.0 if lead.cause == Cause.INFRASTRUCTURE else 100.0
    elif lead.kind == Kind.MISSING:
        weight = 30.0
    else:
        # A tail latency doubles more easily than a throughput halves.
        size = 100.0 if lead.change_pct is None else abs(lead.change_pct)
        weight = 35 + min(size / (1 + 2 * bool(lead.evidence.precedence)), 60)
    return round((weight + 4 * math.log2(cases)) / (1 if attention else 10), 1)
