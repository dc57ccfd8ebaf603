"""Tell a slow drift from a staircase of steps, so that no commit is blamed for a slope."""

import math
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from analysis.detect.levels import Levels
from analysis.detect.noise import Floats

MIN_POINTS = 25
MIN_SIZE = 0.02
# In squared units of noise: what a step must gain over a line to be plainly a step,
ABRUPT = 20.0
# and what a ramp must gain over a single step. Each further step must earn the same.
MARGIN = 12.0
GRID = MIN_POINTS
CORNERS = np.triu_indices(GRID, 1)


@dataclass(frozen=True, slots=True)
class Ramp:
    """Flat up to `start`, a straight line until `end`, then flat again."""

    start: int
    end: int
    size: float
    standard_errors: float
    replaces: tuple[int, ...]

    def rise(self, count: int) -> Floats:
        return np.interp(np.arange(count), [self.start - 1, self.end], [0, self.size])


def find_ramps(levels: Levels, cuts: list[int]) -> list[Ramp]:
    """Find the runs of cuts, all in one direction, that one ramp describes better."""
    edges, noise = [0, *cuts, len(levels.logs)], levels.noise
    steps = levels.fitted(cuts)
    errors = (levels.logs - steps).clip(-3 * noise, 3 * noise)
    calm = steps + errors

    def lean(index: int) -> int:
        """The sign of the step at this edge, or 0 where it is plainly abrupt."""
        at = edges[index]
        reach = min(at - edges[index - 1], edges[index + 1] - at)
        if reach < 3 or _step_gain(calm[at - reach : at + reach]) > ABRUPT * noise**2:
            return 0
        return 1 if steps[at] > steps[at - 1] else -1

    ramps: list[Ramp] = []
    for sign, run in groupby(range(1, len(edges) - 1), key=lean):
        indexes = list(run)
        first, last = edges[indexes[0] - 1], edges[indexes[-1] + 1]
        small = abs(steps[last - 1] - steps[first]) < MIN_SIZE / 2
        if not sign or small or last - first < MIN_POINTS or (ramps and first < ramps[-1].end):
            continue
        start, end, size, explained = _fit_ramp(calm[first:last])
        error = float(calm[first:last].var()) * (last - first) - explained
        staircase = float(errors[first:last] @ errors[first:last])
        gain = (staircase - error) / noise**2 + MARGIN * (len(indexes) - 2)
        if gain > 0 and end - start >= MIN_POINTS and abs(size) >= MIN_SIZE:
            certainty = math.sqrt(explained / max(noise**2, error / (last - first)))
            replaces = tuple(edges[index] for index in indexes)
            ramps.append(Ramp(first + start + 1, first + end, size, certainty, replaces))
    return ramps


def _step_gain(window: Floats) -> float:
    """How much less squared error a step in the middle leaves than a straight line."""
    line = np.arange(len(window)) - (len(window) - 1) / 2
    return float((np.sign(line) @ window) ** 2 / len(window) - (line @ window) ** 2 / (line @ line))


def _fit_ramp(values: Floats) -> tuple[int, int, float, float]:
    """Least squares over a grid of both corners: start, end, size, and the error it removes."""
    count = len(values)
    starts, ends = (corner * (count - 1) // (GRID - 1) for corner in CORNERS)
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
