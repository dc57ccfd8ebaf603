"""Which findings speak for an incident today, and where the incident stands in the morning list."""

import math
from collections.abc import Sequence

from data.model.findings import Member
from data.model.records import SAME_NIGHT
from data.model.words import Kind, Status

# Broken comes before slow, and slow before silent. A slowdown adds what it costs, in percent.
BROKEN, SLOW, SILENT, MAX_LOSS = 100, 35, 30, 60
# A tail latency doubles more easily than a throughput halves.
SECONDARY_WEIGHT = 1 / 4
FOR_TWICE_THE_CASES = 4


def speakers(members: Sequence[Member]) -> list[Member]:
    """What is still open speaks for an incident. The largest loss leads, or the first failure."""
    ongoing = [member for member in members if member.ongoing]
    current = [member for member in ongoing if member.is_open] or ongoing or members
    return sorted(
        current,
        key=lambda member: (
            -_weighted_loss(member),
            member.has_stopped and member.ongoing,
            # Ties go by time and name, to be the same every time.
            member.since,
            member.lane,
        ),
    )


def _weighted_loss(member: Member) -> float:
    return _loss(member) * (SECONDARY_WEIGHT if member.evidence.precedence else 1)


def _loss(member: Member) -> float:
    """In percent of the larger level, so that a doubled latency equals a halved throughput."""
    size = member.size_pct
    if size is None:
        return 100.0
    return 100 * size / (100 + size) if size > 0 else min(-size, 100.0)


def have_stopped(current: Sequence[Member]) -> bool:
    """Whether none of the cases that a loss or a failure is open for still runs."""
    return all(
        member.has_stopped and member.ongoing and member.kind != Kind.MISSING for member in current
    )


def priority(current: Sequence[Member], *, needs_attention: bool) -> float:
    lead = current[0]
    weight: float
    if lead.kind == Kind.MISSING or lead.evidence.status == Status.INFRA:
        weight = SILENT
    elif lead.kind == Kind.FAILURE:
        # A case that never worked has lost nothing, and an error that gave way to another can wait.
        is_broken = any(member.good_commit and _is_latest(member) for member in current)
        weight = BROKEN if is_broken else SILENT
    elif all(member.evidence.lone for member in current):
        weight = SILENT * _loss(lead) / 100
    else:
        weight = SLOW + min(_weighted_loss(lead), MAX_LOSS)
    weight += FOR_TWICE_THE_CASES * math.log2(len({member.lane for member in current}))
    can_wait = not needs_attention or have_stopped(current)
    return round(weight / 10 if can_wait else weight, 1)


def _is_latest(failure: Member) -> bool:
    """Whether a failure is what its case's newest night showed."""
    return (failure.last_run or failure.until) - failure.until < SAME_NIGHT
