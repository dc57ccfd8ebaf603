"""A lane's series, with what detection found in them."""

from msgspec import Struct

from analysis.detect.changes import Change, Detection, Series
from analysis.findings.points import Points
from data.model.findings import LaneKey
from data.model.history import Integers
from data.model.metrics import Metric

# A change in another metric within this many points goes with a change.
NEARBY = 2


class Judged(Struct, gc=False):
    lane: LaneKey
    metric: Metric
    points: Points
    series: Series
    nights: Integers
    detection: Detection
    # Those of `detection`, in the light of its siblings.
    changes: list[Change]

    def is_worse(self, change: Change) -> bool:
        return (change.after < change.before) == self.metric.higher_is_better

    def span(self, change: Change) -> tuple[int, int]:
        """The nights on each side of a change. The first is always the lower."""
        before, after = self.nights[change.start - 1 : change.start + 1].tolist()
        return min(before, after - 1), after

    def goes_with(self, own: Change, other: "Judged", change: Change) -> bool:
        """Whether a change of this series and one of another metric tell of one thing."""
        place = int(self.nights.searchsorted(other.nights[change.start]))
        return self.is_worse(own) == other.is_worse(change) and abs(place - own.start) <= NEARBY


class JudgedLane(Struct, gc=False):
    key: LaneKey
    every: list[Judged]
    # The series whose metric has a better direction, and of those the ones that open incidents,
    # most telling first.
    directed: list[Judged]
    leading: list[Judged]
