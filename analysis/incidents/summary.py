"""Turn a group of findings into an incident: its state, cause, rank and summary."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import asdict, replace

from analysis.incidents.summary_reasons import explanation
from analysis.incidents.today import have_stopped, priority, speakers
from data.model.clues import Clue
from data.model.findings import Frame, Incident, IncidentRow, LaneKey, Member
from data.model.metrics import metric_named
from data.model.records import SAME_NIGHT
from data.model.words import Kind, State, Status, Triage
from data.text import count, day, number, percent, short, some

VERBS = {
    Status.FAILED: "failed",
    Status.HUNG: "hung",
    Status.DEGRADED: "lost requests",
    Status.INFRA: "could not run",
}


def describe(members: Sequence[Member], frame: Frame, *, needs_attention: bool) -> IncidentRow:
    current = speakers(members)
    lead = current[0]
    if lead.kind == Kind.MISSING and lead.ongoing:
        # A silence that has ended is known only if the runs were loaded while it lasted.
        members = [member for member in members if member.ongoing]
    state = min((member.state for member in members), key=list(State).index)
    decisive, reasons = (Clue(), []) if state == State.WITHDRAWN else explanation(current, frame)
    is_blameless = decisive.clears_commits or lead.evidence.status == Status.INFRA
    last = max(members, key=lambda member: member.recovered_time or member.since)
    has_stopped = have_stopped(current)

    place = f"on {day(lead.since)}" if is_blameless else _place(frame)
    sentences = [_headline(current, place), *reasons]
    if state == State.WITHDRAWN:
        sentences.append("Withdrawn: the runs that count now do not bear it out.")
    elif state != State.RECOVERED:
        sentences += [*_spread(current), *_progress(lead, members)]
    elif is_blameless:
        sentences.append(f"Recovered on {day(last.recovered_time or last.until)}.")
    else:
        sentences.append(f"Recovered at {short(last.recovered_commit)}.")
    return IncidentRow(
        incident_id=lead.incident_id or 0,
        kind=lead.kind,
        state=state,
        cause=decisive.cause,
        summary=" ".join(sentences),
        branch=lead.branch,
        last_good_commit=None if is_blameless else frame.good,
        first_bad_commit=None if is_blameless else frame.bad,
        recovered_commit=last.recovered_commit if state == State.RECOVERED else None,
        case_count=_cases(members),
        worst_change_pct=lead.size_pct,
        since=min(member.since for member in current),
        noticed=min(member.noticed or member.since for member in current),
        recovered_time=last.recovered_time if state == State.RECOVERED else None,
        needs_attention=needs_attention,
        priority=priority(current, needs_attention=needs_attention),
        lead_key=lead.keys[0],
        frame=frame,
        has_stopped=has_stopped,
        stopped_with=lead.stopped_with if has_stopped else None,
    )


def retell(incident: Incident, members: Sequence[Member]) -> Incident:
    """The incident as it is for some of its cases, such as one team's."""
    row = describe(members, incident.frame, needs_attention=incident.needs_attention)
    current = speakers(members)
    return replace(
        incident,
        **asdict(row),
        lead=current[0],
        triage=min((member.triage for member in current), key=list(Triage).index),
        is_open=incident.is_open and current[0].is_open,
    )


def _cases(members: Sequence[Member]) -> int:
    return len({member.lane for member in members})


def _place(frame: Frame) -> str:
    good, bad = short(frame.good), short(frame.bad)
    if frame.commits is None:
        return f"between {good} and {bad}" if frame.is_wide else f"at {bad}"
    if frame.commits > 2:
        return f"at {bad} or one of the {frame.commits - 1:,} commits before it"
    return f"at {bad} or the commit before it" if frame.commits == 2 else f"at {bad}"


def _headline(current: Sequence[Member], place: str) -> str:
    lead, cases = current[0], _cases(current)
    if lead.kind == Kind.MISSING:
        gpus = sorted({member.gpu for member in current})
        who = str(lead.lane) if cases == 1 else f"{cases:,} cases on {some(gpus)}"
        last_run = max(member.good_time or member.since for member in current)
        who += "" if lead.branch == "main" else f" of branch {lead.branch}"
        return f"{who} stopped running after {day(last_run)}, while other cases went on."
    if lead.kind == Kind.FAILURE:
        verb = VERBS[lead.evidence.status or Status.FAILED]
        is_new = not any(member.good_commit for member in current)
        remark = ", with no good run before" if is_new else ""
        first = _cases([member for member in current if not _joined_later(member, lead)])
        return f"{count(first, 'case')} {verb} {place}{remark}."
    others = ""
    if cases > 1:
        is_largest = all(_size(one) <= _size(lead) for one in current if one.metric == lead.metric)
        others = f", {'the largest change among' if is_largest else 'in one of'} {cases:,} cases"
    slope = " No single commit stands out." if lead.evidence.drift else ""
    return f"{_change(lead, place, others)}.{slope}"


def _size(member: Member) -> float:
    return abs(member.size_pct or 0)


def _change(lead: Member, place: str, others: str) -> str:
    evidence, label = lead.evidence, metric_named(lead.metric).label
    before, after, level = evidence.before or 0.0, evidence.after or 0.0, lead.level or 0.0
    size = "" if lead.size_pct is None else f" {percent(lead.size_pct)}"
    levels = f"{number(before)} to {number(level)} {evidence.unit}".strip()
    verb, way = ("fell", "down") if after < before else ("rose", "up")
    if evidence.drift:
        verb = f"drifted {way}"
    if level == after:
        return f"{label} {verb}{size} ({levels}) {place}{others}"
    # A level is the median of several runs, so it is not the last one's value.
    when = f"in the runs up to {day(lead.last_run or lead.until)}"
    today = f"{label} was still{size} {way} {when} ({levels})"
    return f"{today}{others}. It {verb} to {number(after)} {place}"


def _joined_later(member: Member, lead: Member) -> bool:
    """Whether a case was still well on the night on which the lead first failed."""
    was_well = member.good_time is not None and member.good_time > lead.since - SAME_NIGHT
    return was_well and member.since > lead.since + SAME_NIGHT


def _spread(current: Sequence[Member]) -> Iterator[str]:
    """Where a failure reached the cases that were still well when it began."""
    lead = current[0]
    later = [
        member for member in current if lead.kind == Kind.FAILURE and _joined_later(member, lead)
    ]
    by_commit: dict[str | None, set[LaneKey]] = defaultdict(set)
    for member in sorted(later, key=lambda member: member.since):
        by_commit[member.bad_commit].add(member.lane)
    places = [
        f"{min(lanes) if len(lanes) == 1 else count(len(lanes), 'case')} at {short(commit)}"
        for commit, lanes in by_commit.items()
    ]
    if places:
        yield f"It spread to {some(places)}."


def _progress(lead: Member, members: Sequence[Member]) -> Iterator[str]:
    today, last_run = lead.evidence.today, lead.last_run or lead.until
    if lead.kind == Kind.REGRESSION and today is not None and today != lead.level:
        yield f"A later change had taken it to {number(today)} by {day(last_run)}."
    if lead.has_stopped and lead.kind in (Kind.REGRESSION, Kind.FAILURE):
        yield f"The case stopped running after {day(last_run)}, so this may be out of date."
    ongoing = [member for member in members if member.ongoing]
    if recovered := _cases(members) - _cases(ongoing):
        yield f"{count(recovered, 'other case')} recovered."
    if lead.is_open and (closed := _cases(ongoing) - _cases(speakers(members))):
        yield f"Triage has closed {count(closed, 'other case')}."
