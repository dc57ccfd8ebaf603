"""Which findings can share a cause: those with a commit and a clue in common."""

import heapq
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from data.model.findings import Finding
from data.model.history import CommitOrder
from data.model.words import Kind

NO_CLUE = ""


@dataclass(frozen=True, slots=True)
class Span:
    """The places where a cause can lie: after `start`, up to and including `end`."""

    start: float
    end: float

    def __contains__(self, place: float) -> bool:
        return self.start < place <= self.end


@dataclass(frozen=True, slots=True)
class Group:
    findings: list[Finding]
    # The rank of a commit that lies in every member's range, if they were grouped by one.
    rank: int | None = None


def group(findings: Sequence[Finding], order: CommitOrder) -> list[Group]:
    pools = defaultdict(list)
    for finding in findings:
        if finding.kind == Kind.FAILURE and finding.evidence.labels:
            way = "signature"
        else:
            way = "commit" if commit_span(finding, order) else "time"
        pools[way, finding.branch, finding.kind, finding.signature, finding.evidence.drift].append(
            finding
        )
    groups = []
    for (way, *_), pool in pools.items():
        if way == "signature":
            groups.append(Group(pool))
        elif way == "commit":
            likely = [commit_span(one, order) or Span(0, 0) for one in pool]
            widest = [commit_span(one, order, widest=True) or Span(0, 0) for one in pool]
            groups += [Group(found, int(rank)) for found, rank in _cover(pool, likely, widest)]
        else:
            spans = list(map(_time_span, pool))
            groups += [Group(found) for found, _ in _cover(pool, spans, spans)]
    return sorted(
        groups, key=lambda one: min((member.since, member.lane) for member in one.findings)
    )


def commit_span(finding: Finding, order: CommitOrder, *, widest: bool = False) -> Span | None:
    """None where the commit did not change, or there is no good one to start from."""
    commits = (widest and finding.evidence.widest) or (finding.good_commit, finding.bad_commit)
    good, bad = (order.ranks.get((finding.branch, commit or "")) for commit in commits)
    return Span(good, bad) if good is not None and bad is not None and good < bad else None


def _time_span(finding: Finding) -> Span:
    end = finding.since
    start = finding.good_time or end - timedelta(days=1)
    if finding.kind == Kind.MISSING:
        # Cases that ran on one night fall silent together, whenever each is next due.
        end = min(end, start + timedelta(days=7))
    seconds = [(time - datetime.min).total_seconds() for time in (start, end)]
    return Span(min(seconds[0], seconds[1] - 1), seconds[1])


def _cover(
    pool: list[Finding], likely: list[Span], widest: list[Span]
) -> list[tuple[list[Finding], float]]:
    """Again and again, take the place and clue that account for the most findings left."""
    places = sorted({span.end for span in likely})
    covered = defaultdict(list)
    for index, (finding, span) in enumerate(zip(pool, widest, strict=True)):
        within = places[bisect_right(places, span.start) : bisect_right(places, span.end)]
        for place in within:
            for clue in finding.evidence.labels or [NO_CLUE]:
                covered[place, clue].append(index)
    # Without logs a finding cannot show a clue from them, so it may join those that do.
    for (place, clue), indexes in covered.items():
        if any(pool[index].evidence.events for index in indexes) and clue != NO_CLUE:
            unlit = covered.get((place, NO_CLUE), ())
            indexes += [index for index in unlit if not pool[index].evidence.has_logs]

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
        found += [([pool[index] for index in taken], place)] * bool(taken)
    return found
