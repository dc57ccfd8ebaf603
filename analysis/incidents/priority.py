"""Which findings lead an incident today, and where the incident stands in the morning list."""

import math
from collections.abc import Sequence

from data.model.findings import Change, Failure, Finding, Member, Silence, is_infra, precedence
from data.model.records import SAME_NIGHT

# Broken comes before slow, and slow before silent. A slowdown adds what it costs, in percent.
BROKEN, SLOW, SILENT, MAX_LOSS = 100, 35, 30, 60
# A tail latency doubles more easily than a throughput halves.
SECONDARY_WEIGHT = 1 / 4
FOR_TWICE_THE_CASES = 4


def current_members(members: Sequence[Member]) -> list[Member]:
    """The members that are still open, or else all: first the largest loss or the first failure."""
    ongoing = [member for member in members if member.finding.ongoing]
    current = [member for member in ongoing if member.is_open] or ongoing or members
    return sorted(
        current,
        key=lambda member: (
            -_weighted_loss(member.finding),
            member.has_stopped and member.finding.ongoing,
            # Ties go by time and name, to be the same every time.
            member.finding.since,
            member.lane,
        ),
    )


def _weighted_loss(finding: Finding) -> float:
    return _loss(finding) * (SECONDARY_WEIGHT if precedence(finding) else 1)


def _loss(finding: Finding) -> float:
    """The loss in percent of the larger level, so a doubled latency equals a halved throughput."""
    size = finding.size_pct
    if size is None:
        return 100.0
    return 100 * size / (100 + size) if size > 0 else min(-size, 100.0)


def have_stopped(current: Sequence[Member]) -> bool:
    """Whether none of the cases that a loss or a failure is open for still runs."""
    return all(
        member.has_stopped and member.finding.ongoing and not isinstance(member.finding, Silence)
        for member in current
    )


def priority(current: Sequence[Member], *, needs_attention: bool) -> float:
    lead = current[0].finding
    weight: float
    if isinstance(lead, Silence) or is_infra(lead):
        weight = SILENT
    elif isinstance(lead, Failure):
        # A case that never worked has lost nothing, and an error that gave way to another can wait.
        is_broken = any(member.finding.good_commit and _is_latest(member) for member in current)
        weight = BROKEN if is_broken else SILENT
    elif all(isinstance(member.finding, Change) and member.finding.lone for member in current):
        weight = SILENT * _loss(lead) / 100
    else:
        weight = SLOW + min(_weighted_loss(lead), MAX_LOSS)
    weight += FOR_TWICE_THE_CASES * math.log2(len({member.lane for member in current}))
    can_wait = not needs_attention or have_stopped(current)
    return round(weight / 10 if can_wait else weight, 1)


def _is_latest(failure: Member) -> bool:
    """Whether a failure is what its case's newest night showed."""
    until = failure.finding.until
    return (failure.last_run or until) - until < SAME_NIGHT
