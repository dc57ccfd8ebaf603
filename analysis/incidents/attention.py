"""Which suspicions deserve a person's morning, and which can wait a night for confirmation.

Real noise has heavy tails, so no rule from the normal distribution keeps a large fleet quiet.
The bar is set from the fleet's own past blips instead.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from analysis.model.scale import distance
from analysis.model.tails import Tails, chance_of_crowd
from data.model.enums import Kind, State
from data.model.findings import Change, Finding

# The budget is one false call a week for 500 series. Half of it goes to large moves, and half to
# moves in several cases. This is one half, for each series and night.
FALSE_CALL = 1 / (2 * 7 * 500)
# A move below this always waits.
LEAST_URGENT = 0.09


@dataclass(frozen=True, slots=True)
class FleetBlips:
    by_metric: dict[str, Tails]
    series: int
    per_night: float

    @classmethod
    def of(cls, fleet: Sequence[tuple[str, int, int, list[float]]]) -> "FleetBlips":
        """Count the fleet's blips.

        `fleet` has, for each metric that opens incidents: its name, series, points and blips.
        """
        tails = {metric: Tails.of(blips, points) for metric, _, points, blips in fleet}
        nightly = sum(series * tails[metric].chance() for metric, series, _, _ in fleet)
        return cls(tails, sum(series for _, series, _, _ in fleet), nightly)


def needs_attention(ongoing: Sequence[Finding], blips: FleetBlips) -> bool:
    if not ongoing or ongoing[0].kind == Kind.IMPROVEMENT:
        return False
    if any(finding.state == State.CONFIRMED or finding.labels for finding in ongoing):
        return True
    cases = len({finding.lane for finding in ongoing})
    # The blips of one night are not independent, so a crowd may use only a quarter of its half.
    if cases > 1 and chance_of_crowd(cases, blips.per_night) < blips.series * FALSE_CALL / 4:
        return True
    # Several metrics that agree count for something, though one hiccup often moves them all.
    weight = 1.5 if len(ongoing) > cases else 1
    return any(
        (size := weight * distance(change.before, change.after)) > LEAST_URGENT
        and blips.by_metric[change.metric].chance(size) <= FALSE_CALL
        for change in ongoing
        if isinstance(change, Change)
    )
