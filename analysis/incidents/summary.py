"""Turn a group of findings into an incident: its state, cause, rank and summary."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

from msgspec.structs import asdict, replace

from analysis.incidents.priority import current_members, have_stopped, priority
from analysis.incidents.reasons import reasons
from analysis.incidents.recovery import named, partial_fix, place_of, recovery
from analysis.model.scale import distance
from data.model.clues import Clue
from data.model.enums import Kind, State, Status, Triage
from data.model.findings import (
    Change,
    Failure,
    Finding,
    Frame,
    Incident,
    IncidentRow,
    LaneKey,
    Member,
    Silence,
    is_infra,
)
from data.model.metrics import is_score, metric_named
from data.model.readings import READINGS
from data.model.records import SAME_NIGHT
from data.text import count, day, from_to, is_hash, number, percent, short, some

VERBS = {
    Status.FAILED: "failed",
    Status.HUNG: "hung",
    Status.DEGRADED: "lost requests",
    Status.INFRA: "could not run",
}


def describe(members: Sequence[Member], frame: Frame, *, needs_attention: bool) -> IncidentRow:
    current = current_members(members)
    lead, told = current[0].finding, [member.finding for member in current]
    findings = [member.finding for member in members]
    if isinstance(lead, Silence) and lead.ongoing:
        # A silence that has ended is known only if the runs were loaded while it lasted.
        findings = [finding for finding in findings if finding.ongoing]
    state = min((finding.state for finding in findings), key=list(State).index)
    decisive, why = (Clue(), []) if state == State.WITHDRAWN else reasons(told, frame)
    is_blameless = decisive.clears_commits or is_infra(lead)
    last = max(findings, key=lambda finding: finding.recovered_time or finding.since)
    has_stopped = have_stopped(current)

    place = f"on {day(lead.since)}" if is_blameless else place_of(frame)
    if frame.good == frame.bad and frame.bad and not (is_blameless or is_hash(frame.bad)):
        place = f"on {day(lead.since)}, {place}"
    sentences = [_headline(told, place, current[0].last_run), *_symptoms(lead, findings), *why]
    if frame.culprit:
        sentences.append(f"The culprit is {named(*frame.culprit)}.")
    if state == State.WITHDRAWN:
        sentences.append("Withdrawn: the runs that count now do not bear it out.")
    elif state != State.RECOVERED:
        sentences += [
            *partial_fix(lead, frame.comeback),
            *_spread(told),
            *_progress(current[0], told, findings),
        ]
    else:
        sentences += recovery(lead, last, None if is_blameless else frame.comeback)
    if frame.notes:
        sentences.append(f"Noted at the time: {some([f'“{note}”' for note in frame.notes])}.")
    fix = frame.comeback and frame.comeback.fix
    return IncidentRow(
        incident_id=lead.filing.incident_id or 0,
        kind=lead.kind,
        state=state,
        cause=decisive.cause,
        summary=" ".join(sentences),
        branch=lead.branch,
        last_good_commit=None if is_blameless else frame.good,
        first_bad_commit=None if is_blameless else frame.bad,
        recovered_commit=last.recovered_commit if state == State.RECOVERED else None,
        case_count=_cases(findings),
        worst_change_pct=lead.size_pct,
        since=min(
            own.since for own in told if own is lead or own.since > (lead.good_time or datetime.min)
        ),
        noticed=min(finding.filing.noticed or finding.since for finding in told),
        recovered_time=last.recovered_time if state == State.RECOVERED else None,
        needs_attention=needs_attention,
        priority=priority(current, needs_attention=needs_attention),
        lead_key=lead.key,
        frame=frame,
        has_stopped=has_stopped,
        stopped_with=current[0].stopped_with if has_stopped else None,
        culprit_commit=frame.culprit and frame.culprit[0],
        fix_commit=fix.sha if fix and fix.undoes else None,
    )


def retell(incident: Incident, members: Sequence[Member]) -> Incident:
    """The incident as it is for some of its cases, such as one team's."""
    row = describe(members, incident.frame, needs_attention=incident.needs_attention)
    current = current_members(members)
    return replace(
        incident,
        **asdict(row),
        lead=current[0].finding,
        triage=min((member.triage for member in current), key=list(Triage).index),
        is_open=incident.is_open and current[0].is_open,
    )


def _cases(findings: Sequence[Finding]) -> int:
    return len({finding.lane for finding in findings})


def _headline(told: Sequence[Finding], place: str, last_run: datetime | None) -> str:
    lead, cases = told[0], _cases(told)
    if isinstance(lead, Change):
        others = ""
        if cases > 1:
            sizes = [abs(own.size_pct or 0) for own in told if own.metric == lead.metric]
            which = "the largest change among" if sizes[0] == max(sizes) else "in one of"
            others = f", {which} {cases:,} cases"
        return _change(lead, place, others, last_run or lead.until)
    if isinstance(lead, Failure):
        remark = "" if any(own.good_commit for own in told) else ", with no good run before"
        first = _cases(
            [
                finding
                for finding in told
                if isinstance(finding, Failure) and not _joined_later(finding, lead)
            ]
        )
        return f"{count(first, 'case')} {VERBS[lead.status]} {place}{remark}."
    gpus = sorted({finding.gpu for finding in told})
    who = str(lead.lane) if cases == 1 else f"{cases:,} cases on {some(gpus)}"
    who += "" if lead.branch == "main" else f" of branch {lead.branch}"
    stopped = max(finding.good_time or finding.since for finding in told)
    return f"{who} stopped running after {day(stopped)}, while other cases went on."


def _change(lead: Change, place: str, others: str, last_run: datetime) -> str:
    label = metric_named(lead.metric).label
    size = "" if lead.size_pct is None else f" {percent(lead.size_pct)}"
    levels = from_to(lead.before, lead.level, lead.unit)
    verb, way = ("fell", "down") if lead.after < lead.before else ("rose", "up")
    if lead.inherited:
        branch, commit = lead.inherited
        return (
            f"{label} was{size} {way} ({levels}) on this branch{others}. "
            f"The branch began while {branch} had that loss, which came at {short(commit)}."
        )
    verb, slope = (f"drifted {way}", " No single commit stands out.") if lead.drift else (verb, "")
    if lead.level == lead.after:
        return f"{label} {verb}{size} ({levels}) {place}{others}.{slope}"
    first = f"{label} {verb} from {from_to(lead.before, lead.after, lead.unit)} {place}.{slope}"
    return f"{first} By {day(last_run)} it was {number(lead.level)}, still{size} {way}{others}."


def _symptoms(lead: Finding, every: Sequence[Finding]) -> Iterator[str]:
    """The score and the reading that moved most with the lead, which a slowdown must not hide."""
    changes = [own for own in every if isinstance(own, Change) and own.metric != lead.metric]
    changes.sort(key=lambda change: -distance(change.before, change.after))
    for is_kind in (is_score, READINGS.__contains__):
        if own := next((change for change in changes if is_kind(change.metric)), None):
            verb = "fell" if own.after < own.before else "rose"
            where = "" if own.lane == lead.lane else f" in {own.case_name}"
            label, figures = (
                metric_named(own.metric).label,
                from_to(own.before, own.after, own.unit),
            )
            label = label if "_" in label else label[:1].upper() + label[1:]
            yield f"{label} {verb} too{where}, from {figures}."


def _joined_later(finding: Finding, lead: Finding) -> bool:
    """Whether a case was still well on the night on which the lead first failed."""
    was_well = finding.good_time is not None and finding.good_time > lead.since - SAME_NIGHT
    return was_well and finding.since > lead.since + SAME_NIGHT


def _spread(told: Sequence[Finding]) -> Iterator[str]:
    """Where a failure reached the cases that were still well when it began."""
    later = [own for own in told if isinstance(own, Failure) and _joined_later(own, told[0])]
    by_commit: dict[str | None, set[LaneKey]] = defaultdict(set)
    for failure in sorted(later, key=lambda failure: failure.since):
        by_commit[failure.bad_commit].add(failure.lane)
    places = [
        f"{min(lanes) if len(lanes) == 1 else count(len(lanes), 'case')} at {short(commit)}"
        for commit, lanes in by_commit.items()
    ]
    if places:
        yield f"It spread to {some(places)}."


def _progress(member: Member, told: Sequence[Finding], every: Sequence[Finding]) -> Iterator[str]:
    """What has become of the case that leads, and of the others."""
    lead = member.finding
    last_run = day(member.last_run or lead.until)
    if isinstance(lead, Change) and lead.kind == Kind.REGRESSION:
        if gain := lead.shared_gain:
            yield (
                f"It came back to {number(lead.regained or 0)} at {short(gain.commit)}, but the "
                f"cases that it had spared gained {percent(gain.spared_pct)} there too, so that "
                "was no fix."
            )
        elif lead.today is not None and lead.today != lead.level:
            label = metric_named(lead.metric).label
            yield f"{label} has changed again since, and was {number(lead.today)} on {last_run}."
    if member.has_stopped and lead.kind in (Kind.REGRESSION, Kind.FAILURE):
        yield f"The case stopped running after {last_run}, so this may be out of date."
    ongoing = [finding for finding in every if finding.ongoing]
    if recovered := _cases(every) - _cases(ongoing):
        yield f"{count(recovered, 'other case')} recovered."
    if member.is_open and (closed := _cases(ongoing) - _cases(told)):
        yield f"Triage has closed {count(closed, 'other case')}."
