"""Which suspicions deserve a person's morning, and which can wait a night for confirmation.

Real noise has heavy tails, so no rule from the normal distribution keeps a large fleet quiet.
The bar is set from the fleet's own past blips instead.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from scipy.special import pdtrc

from analysis.detect.changes import distance
from data.model.findings import Finding
from data.model.words import Kind, State

# The budget: one false call a week for this many series.
SERIES_PER_WEEKLY_CALL = 500
# Half of it goes to large moves, and half to moves in several cases.
NIGHTS_PER_CALL = 14
MIN_SIZE = 0.09
# Blips of one night are not independent, so moves in several cases may use this much of their half.
SHARED_CALLS = 0.25
# Several metrics that agree count for something, though one hiccup often moves them all.
SEVERAL_METRICS = 1.5


@dataclass(frozen=True, slots=True)
class Budget:
    # For each metric, the size that few enough past blips exceeded.
    large: dict[str, float]
    blips_per_night: float
    calls_per_night: float


def budget(fleet: Sequence[tuple[str, int, int, list[float]]]) -> Budget:
    """`fleet` has, for each metric that opens incidents: its name, series, points and blips."""
    all_series = sum(series for _, series, _, _ in fleet)
    calls = all_series / SERIES_PER_WEEKLY_CALL / NIGHTS_PER_CALL
    large = {}
    for metric, _, points, blips in fleet:
        allowed = int(points * calls / all_series)
        large[metric] = max([MIN_SIZE, *sorted(blips, reverse=True)[allowed : allowed + 1]])
    nightly = sum(series * len(blips) / points for _, series, points, blips in fleet)
    return Budget(large, nightly, calls)


def needs_attention(ongoing: Sequence[Finding], limits: Budget) -> bool:
    if not ongoing or ongoing[0].kind == Kind.IMPROVEMENT:
        return False
    if any(finding.state == State.CONFIRMED or finding.evidence.labels for finding in ongoing):
        return True
    cases = len({finding.lane for finding in ongoing})
    by_chance = pdtrc(cases - 1, limits.blips_per_night)
    if cases > 1 and by_chance < limits.calls_per_night * SHARED_CALLS:
        return True
    weight = SEVERAL_METRICS if len(ongoing) > cases else 1
    return any(
        weight * distance(finding.evidence.before or 0, finding.evidence.after or 0)
        > limits.large.get(finding.metric, MIN_SIZE)
        for finding in ongoing
    )
