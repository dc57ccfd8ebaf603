"""A lane's series, with what the model found in them."""

from msgspec import Struct

from analysis.model.changes import Fit, Step
from analysis.model.noise import WINDOW
from analysis.model.points import Points
from analysis.model.scale import median
from data.model.findings import LaneKey
from data.model.metrics import Metric


class FittedSeries(Struct, frozen=True, gc=False):
    lane: LaneKey
    metric: Metric
    points: Points
    fit: Fit
    # Those of `fit`, in the light of its siblings.
    steps: list[Step]

    @property
    def first_level(self) -> float:
        return self.steps[0].before if self.steps else median(self.points.values[:WINDOW])

    def is_worse(self, step: Step) -> bool:
        return (step.after < step.before) == self.metric.higher_is_better

    def span(self, step: Step) -> tuple[int, int]:
        """The dates on each side of a step. The first is always the lower."""
        before, after = self.points.dates[step.start - 1 : step.start + 1].tolist()
        return min(before, after - 1), after

    def goes_with(self, own: Step, other: "FittedSeries", step: Step) -> bool:
        """Whether a step of this series and one of another metric go one way, within two points."""
        place = int(self.points.dates.searchsorted(other.points.dates[step.start]))
        return self.is_worse(own) == other.is_worse(step) and abs(place - own.start) <= 2


class FittedLane(Struct, frozen=True, gc=False):
    key: LaneKey
    every: list[FittedSeries]
    # The series that open incidents, in order of precedence.
    leading: list[FittedSeries]
    # For each of those, the least change that matters, in percent.
    least_pcts: list[float]

    @property
    def directed(self) -> list[FittedSeries]:
        """The series whose metric has a better direction."""
        return [series for series in self.every if series.metric.higher_is_better is not None]
