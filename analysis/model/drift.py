"""Tell a slow drift from a staircase of steps, so that no commit is blamed for a slope."""

import math
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from analysis.model.partition import CAP, PENALTY
from analysis.model.scale import Logs
from analysis.model.segments import Segments
from analysis.model.shift import Shift

# A shorter or smaller slope is told as steps.
DRIFT_POINTS, DRIFT_SIZE = 25, 0.02


@dataclass(frozen=True, slots=True)
class Drift:
    """Flat up to `start`, a straight line until `end`, then flat again."""

    start: int
    end: int
    size: float
    chance: float
    replaces: list[int]

    def rise(self, count: int) -> Logs:
        return np.interp(np.arange(count), [self.start - 1, self.end], [0, self.size])


def find_drifts(segments: Segments, sd: float, cuts: list[int]) -> list[Drift]:
    """Find the runs of cuts, all in one direction, that one ramp fits better by least squares."""
    edges, steps = [0, *cuts, len(segments.logs)], segments.fitted(cuts)
    errors = (segments.logs - steps).clip(-math.sqrt(CAP) * sd, math.sqrt(CAP) * sd)
    calm = steps + errors

    def lean(index: int) -> int:
        """The sign of the step at this edge, or 0 where it is plainly abrupt."""
        at = edges[index]
        reach = min(at - edges[index - 1], edges[index + 1] - at)
        if reach < 3 or _step_gain(calm[at - reach : at + reach]) > PENALTY * sd**2:
            return 0
        return 1 if steps[at] > steps[at - 1] else -1

    drifts: list[Drift] = []
    for sign, run in groupby(range(1, len(edges) - 1), key=lean):
        indexes = list(run)
        first, last = edges[indexes[0] - 1], edges[indexes[-1] + 1]
        if not sign or last - first < DRIFT_POINTS or (drifts and first < drifts[-1].end):
            continue
        start, end, size, explained = _fit_ramp(calm[first:last])
        error = float(calm[first:last].var()) * (last - first) - explained
        staircase = float(errors[first:last] @ errors[first:last])
        # A ramp costs as much as two steps, at half the price that a step had to pay.
        gain = (staircase - error) / sd**2 + PENALTY / 2 * (len(indexes) - 2)
        if gain > 0 and end - start >= DRIFT_POINTS and abs(size) >= DRIFT_SIZE:
            chance = Shift(math.sqrt(explained), sd, last - first).chance
            replaces = [edges[index] for index in indexes]
            drifts.append(Drift(first + start + 1, first + end, size, chance, replaces))
    return drifts


def _step_gain(window: Logs) -> float:
    """How much less squared error a step in the middle leaves than a straight line."""
    line = np.arange(len(window)) - (len(window) - 1) / 2
    return float((np.sign(line) @ window) ** 2 / len(window) - (line @ window) ** 2 / (line @ line))


def _fit_ramp(values: Logs) -> tuple[int, int, float, float]:
    """Least squares over a grid of both corners: start, end, size, and the error it removes."""
    count = len(values)
    corners = np.triu_indices(DRIFT_POINTS, 1)
    starts, ends = (corner * (count - 1) // (DRIFT_POINTS - 1) for corner in corners)
    widths, tail = ends - starts, count - 1 - ends
    # A ramp is the difference of two hinges, and a hinge's product with the values is the
    # second running sum from the right. So the cost is linear in the points.
    hinges = np.append((values - values.mean())[:0:-1].cumsum().cumsum()[::-1], 0)
    products = (hinges[starts] - hinges[ends]) / widths
    sums = (widths + 1) / 2 + tail
    squares = (widths + 1) * (2 * widths + 1) / (6 * widths) + tail
    sizes = products / (squares - sums**2 / count)
    best = int((sizes * products).argmax())
    return int(starts[best]), int(ends[best]), float(sizes[best]), float((sizes * products)[best])
