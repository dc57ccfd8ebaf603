"""Which findings speak for an incident today, and where the incident stands in the morning list."""

import math
from collections.abc import Collection, Sequence

from data.model.findings import Member
from data.model.words import Kind, State, Status

# Broken comes before slow, and slow before silent. A slowdown adds what it costs, in percent.
BROKEN, SLOW, SILENT, MAX_LOSS = 100, 35, 30, 60
# A tail latency doubles more easily than a throughput halves.
SECONDARY_WEIGHT = 1 / 4
FOR_TWICE_THE_CASES = 4


def speakers(members: Sequence[Member], outliers: Collection[str] = ()) -> list[Member]:
    """What is still open speaks for an incident, and the first of them leads."""
    ongoing = [member for member in members if member.ongoing]
    current = [member for member in ongoing if member.is_open] or ongoing or members
    return sorted(
        current,
        key=lambda one: (
            one.has_stopped and one.ongoing,
            one.keys[0] in outliers,
            one.evidence.precedence,
            one.state == State.SUSPECTED,
            -_loss(one),
            # Ties go by time and name, to be the same every time.
            one.since,
            one.lane,
        ),
    )


def _loss(member: Member) -> float:
    """In percent of the larger level, so that a doubled latency equals a halved throughput."""
    size = member.size_pct
    if size is None:
        return 100.0
    return 100 * size / (100 + size) if size > 0 else min(-size, 100.0)


def priority(current: Sequence[Member], *, needs_attention: bool) -> float:
    lead = current[0]
    weight: float
    if lead.kind == Kind.MISSING or lead.evidence.status == Status.INFRA:
        weight = SILENT
    elif lead.kind == Kind.FAILURE:
        weight = BROKEN
    elif all(member.evidence.lone for member in current):
        weight = SILENT * _loss(lead) / 100
    else:
        share = SECONDARY_WEIGHT if lead.evidence.precedence else 1
        weight = SLOW + min(share * _loss(lead), MAX_LOSS)
    weight += FOR_TWICE_THE_CASES * math.log2(len({member.lane for member in current}))
    can_wait = not needs_attention or (lead.has_stopped and lead.kind != Kind.MISSING)
    return round(weight / 10 if can_wait else weight, 1)
