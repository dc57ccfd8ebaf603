"""Which findings can share a cause: those with a commit and a clue in common."""

import heapq
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import compress

from analysis.model.scale import distance
from data.model.enums import Cause, Kind
from data.model.findings import Change, Finding, LaneKey
from data.model.history import CommitOrder
from data.model.metrics import is_speed

NO_CLUE = ""
# Latecomers join an event that hit this many cases, if their run came this soon.
MIN_HOST = 3
LATEST = timedelta(days=4)
# Cases whose last runs lie further apart than this did not fall silent together.
SAME_SILENCE = timedelta(days=7)


@dataclass(frozen=True, slots=True)
class Span:
    """The places where a cause can lie: after `start`, up to and including `end`."""

    start: float
    end: float

    def __contains__(self, place: float) -> bool:
        return self.start < place <= self.end


def group(
    findings: Sequence[Finding], order: CommitOrder, siblings: Mapping[LaneKey, str]
) -> list[list[Finding]]:
    """Form incidents. `siblings` names the group of sibling lanes that each lane is in."""
    pools = defaultdict(list)
    for finding in sorted(findings, key=_place):
        if finding.kind == Kind.FAILURE and finding.labels:
            way = "signature"
        else:
            way = "commit" if _commit_span(finding, order) else "time"
        pools[way, finding.branch, finding.kind, finding.signature].append(finding)
    groups: list[list[Finding]] = []
    for (way, *_), pool in pools.items():
        if way == "signature":
            groups.append(pool)
        elif way == "commit":
            steps = _by_commit([finding for finding in pool if not _is_drift(finding)], order)
            steps = _join_symptoms(_join_latecomers(steps, siblings), order)
            groups += steps + _by_commit(_drifts_apart(pool, steps), order)
        else:
            spans = list(map(_time_span, pool))
            groups += _cover(pool, spans, spans)
    return sorted(groups, key=lambda members: min(map(_place, members)))


def _place(finding: Finding) -> tuple[datetime, LaneKey, str, str, str]:
    return finding.since, finding.lane, finding.kind, finding.metric, finding.signature


def _by_commit(pool: list[Finding], order: CommitOrder) -> list[list[Finding]]:
    likely = [_commit_span(finding, order) or Span(0, 0) for finding in pool]
    widest = [_commit_span(finding, order, widest=True) or Span(0, 0) for finding in pool]
    return _cover(pool, likely, widest)


def _commit_span(finding: Finding, order: CommitOrder, *, widest: bool = False) -> Span | None:
    """The ranks at which a finding can have begun.

    None where the commit did not change, or there is no good one to start from.
    """
    wider = widest and isinstance(finding, Change) and finding.widest
    commits = wider or (finding.good_commit, finding.bad_commit)
    good, bad = (order.ranks.get((finding.branch, commit or "")) for commit in commits)
    return Span(good, bad) if good is not None and bad is not None and good < bad else None


def _time_span(finding: Finding) -> Span:
    end = finding.since
    start = finding.good_time or end - timedelta(days=1)
    if finding.kind == Kind.MISSING:
        end = min(end, start + SAME_SILENCE)
    seconds = [(time - datetime.min).total_seconds() for time in (start, end)]
    return Span(min(seconds[0], seconds[1] - 1), seconds[1])


def _cover(pool: list[Finding], likely: list[Span], widest: list[Span]) -> list[list[Finding]]:
    """Again and again, take the place and clue that account for the most findings left."""
    places = sorted({span.end for span in likely})
    covered = defaultdict(list)
    for index, (finding, span) in enumerate(zip(pool, widest, strict=True)):
        within = places[bisect_right(places, span.start) : bisect_right(places, span.end)]
        for place in within:
            for clue in finding.labels or [NO_CLUE]:
                covered[place, clue].append(index)
    # A finding that cannot show a clue may join those that do: it has no logs, or it is of a
    # score or a reading, which stalls and the like do not explain.
    for (place, clue), indexes in covered.items():
        if clue not in (NO_CLUE, Cause.WORKLOAD):
            is_from_logs = any(pool[index].explanation.events for index in indexes)
            indexes += [
                index
                for index in covered.get((place, NO_CLUE), ())
                if not is_speed(pool[index].metric)
                or (is_from_logs and not pool[index].explanation.has_logs)
            ]

    left = set(range(len(pool)))

    def weight(place: float, clue: str) -> tuple[bool, int, int, float, str]:
        indexes = [index for index in covered[place, clue] if index in left]
        likeliest = sum(place in likely[index] for index in indexes)
        return clue == NO_CLUE, -len(indexes), -likeliest, place, clue

    queue = sorted(weight(*choice) for choice in covered)
    found = []
    while left:
        queued = heapq.heappop(queue)
        place, clue = queued[-2:]
        if (current := weight(place, clue)) != queued:
            heapq.heappush(queue, current)
            continue
        taken = sorted(left.intersection(covered[place, clue]))
        left.difference_update(taken)
        if taken:
            found.append([pool[index] for index in taken])
    return found


def _join_latecomers(
    groups: list[list[Finding]], siblings: Mapping[LaneKey, str]
) -> list[list[Finding]]:
    """Merge late groups into the event that they belong to.

    Cases that move one run after several of their siblings saw the same event late. A job that
    started on an older image does that, and so does a lucky first night.
    """
    hosts: dict[tuple[str | None, str | None], list[list[Finding]]] = defaultdict(list)
    kept = []
    for members in sorted(groups, key=_cases, reverse=True):
        earlier = (
            host
            for member in members
            if member.good_time and member.since - member.good_time <= LATEST
            for host in hosts.get((siblings.get(member.lane), member.good_commit), ())
        )
        if host := next((host for host in earlier if _is_like(members, host)), None):
            host += members
            continue
        kept.append(members)
        moved = Counter(commit for _, commit in {(own.lane, own.bad_commit) for own in members})
        for key in {(siblings.get(member.lane), member.bad_commit) for member in members}:
            if moved[key[1]] >= MIN_HOST:
                hosts[key].append(members)
    return kept


def _join_symptoms(groups: list[list[Finding]], order: CommitOrder) -> list[list[Finding]]:
    """Merge a group of scores and readings into the slowdown whose range holds it.

    Accuracy jobs often run on more commits than benchmarks do, so their ranges are narrower.
    """
    is_of_speed = [any(is_speed(member.metric) for member in members) for members in groups]
    kept = list(compress(groups, is_of_speed))
    hosts = [host for host in kept if Cause.WORKLOAD not in host[0].labels]

    def holds(host: Sequence[Finding], place: float) -> bool:
        spans = (_commit_span(member, order) for member in host)
        return 2 * sum(span is not None and place in span for span in spans) > len(host)

    for members in (own for own, is_kept in zip(groups, is_of_speed, strict=True) if not is_kept):
        place = order.ranks[members[0].branch, members[0].bad_commit or ""]
        if host := max((host for host in hosts if holds(host, place)), key=len, default=None):
            host += members
        else:
            kept.append(members)
    return kept


def _drifts_apart(pool: list[Finding], events: list[list[Finding]]) -> list[Finding]:
    """Add each drift that ends at an event to that event, and return the other drifts."""
    at = {own.bad_commit: members for members in sorted(events, key=len) for own in members}
    apart: list[Finding] = []
    for drift in filter(_is_drift, pool):
        event = at.get(drift.bad_commit)
        (event if event and _is_like([drift], event) else apart).append(drift)
    return apart


def _is_drift(finding: Finding) -> bool:
    return isinstance(finding, Change) and finding.drift


def _cases(findings: Sequence[Finding]) -> int:
    return len({finding.lane for finding in findings})


def _is_like(late: Sequence[Finding], host: Sequence[Finding]) -> bool:
    """Whether findings could be an event's: other series, no clue of their own, no larger move."""
    series = {(finding.lane, finding.metric) for finding in host}
    labels = {label for finding in host for label in finding.labels}
    if any((finding.lane, finding.metric) in series for finding in late):
        return False
    if Cause.WORKLOAD in labels and not all(finding.labels for finding in late):
        return False
    if any(finding.labels and labels.isdisjoint(finding.labels) for finding in late):
        return False
    return _size(late) <= _size(host)


def _size(findings: Sequence[Finding]) -> float:
    """The largest move. That one leads an incident, and gives it its range."""
    changes = (own for own in findings if isinstance(own, Change) and is_speed(own.metric))
    return max((distance(change.before, change.after) for change in changes), default=0)
