"""Settle which of the proposed cuts in one series stand, and exactly where."""

import math
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from analysis.detect.noise import Floats, median
from analysis.detect.partition import CAP

# The first level of a series needs this many points, or they are just a bad start.
MIN_FIRST = 4
# A step is real when it is this many standard errors, this large on the log scale,
MIN_ERRORS = 4.5
MIN_STEP = 0.005
# and larger than machines wander. That is over one point; it shrinks with the root of the points.
WANDER = 0.08
WANDER_IN_NOISES = 20.0
# A stay on the other of two levels is luck until it has lasted this long.
MIN_STAY = 15
# Two points agree on a drop when their distances from the old level differ by less than this.
AGREE = 0.4
# A run of outliers counts when spikes would meet like that in fewer than this share of series.
CHANCE_RUNS = 0.1
# In squared noises: a place for a cut that fits this much worse is 1,000 times less likely.
DOUBT = 14.0


class Level(NamedTuple):
    value: float
    noise: float
    points: int


def standard_errors(before: Level, after: Level) -> float:
    error = math.sqrt(before.noise**2 / before.points + after.noise**2 / after.points)
    return abs(after.value - before.value) / error


@dataclass(slots=True)
class Levels:
    """One series on the log scale, with the level of any stretch of it on request."""

    logs: Floats
    noise: float
    level_gap: float
    _known: dict[tuple[int, int], Level] = field(default_factory=dict)

    def of(self, start: int, end: int) -> Level:
        if (level := self._known.get((start, end))) is None:
            stretch, points = self.logs[start:end], end - start
            value = median(stretch)
            # A stretch can be rougher than its series.
            own_noise = 1.4826 * median(np.abs(stretch - value)) if points > 4 else 0.0
            level = self._known[start, end] = Level(value, max(self.noise, own_noise), points)
        return level

    def stretches(self, cuts: list[int]) -> list[tuple[int, int]]:
        return list(pairwise([0, *cuts, len(self.logs)]))

    def fitted(self, cuts: list[int]) -> Floats:
        levels = np.empty(len(self.logs))
        for start, end in self.stretches(cuts):
            levels[start:end] = self.of(start, end).value
        return levels

    def is_flip(self, size: float) -> bool:
        """Whether a move of this size is only the series landing on its other level."""
        return abs(abs(size) - self.level_gap) < 0.2 * self.level_gap

    def merge(self, cuts: list[int]) -> list[int]:
        """Remove the weakest cut until every one left is a real step."""
        edges = [0, *(cut for cut in cuts if cut >= MIN_FIRST), len(self.logs)]
        strengths = [self._strength(*edges[at : at + 3]) for at in range(len(edges) - 2)]
        while strengths and (weakest := min(strengths)) < 1:
            at = strengths.index(weakest)
            del strengths[at], edges[at + 1]
            for beside in range(max(at - 1, 0), min(at + 1, len(strengths))):
                strengths[beside] = self._strength(*edges[beside : beside + 3])
        return edges[1:-1]

    def _strength(self, start: int, cut: int, end: int) -> float:
        """The step at `cut` as a multiple of the least that counts as real."""
        before, after = self.of(start, cut), self.of(cut, end)
        size, points = abs(after.value - before.value), min(before.points, after.points)
        if points < 2 or (points < MIN_STAY and self.is_flip(size)):
            return 0.0
        noise = max(before.noise, after.noise)
        wander = min(WANDER, WANDER_IN_NOISES * noise) / math.sqrt(points)
        least = max(MIN_STEP, wander, noise)
        return min(size / least, standard_errors(before, after) / MIN_ERRORS)

    def place(self, cuts: list[int], repeats: Floats) -> list[int]:
        """Move each cut to where it fits its two levels best."""
        edges = [0, *cuts, len(self.logs)]
        for at in range(1, len(edges) - 1):
            start, cut, end = edges[at - 1 : at + 2]
            if end - start > 4:
                edges[at] = start + 2 + int(self._misfit(start, cut, end, repeats)[1:-1].argmin())
        return edges[1:-1]

    def doubt(self, start: int, cut: int, end: int, repeats: Floats) -> tuple[int, int]:
        """The earliest and the latest place for a cut that fits about as well."""
        misfit = self._misfit(start, cut, end, repeats)
        close = np.flatnonzero(misfit <= misfit[cut - start - 1] + DOUBT * self.noise**2)
        return start + 1 + int(close[0]), start + 1 + int(close[-1])

    def _misfit(self, start: int, cut: int, end: int, repeats: Floats) -> Floats:
        """For a cut after each point, the error it leaves, counting every repeat."""
        before, after = self.of(start, cut).value, self.of(cut, end).value
        stretch = self.logs[start : end - 1]
        cap = max(CAP * self.noise**2, (after - before) ** 2 / 2)
        # Where a blip, a normal point and a step follow each other, the step comes last.
        caps = (cap, cap * (1.2 if cap > CAP * self.noise**2 else 1))
        to_before, to_after = stretch - before, stretch - after
        misfit: Floats = np.minimum(to_before * to_before, caps[0])
        misfit -= np.minimum(to_after * to_after, caps[1])
        misfit *= repeats[start : end - 1]
        return misfit.cumsum()


def ongoing_excursion(residuals: Floats, limit: float) -> list[int]:
    """A cut before the newest points, if two or more all lie beyond `limit` on one side.

    The partition caps what a point can pay, so it cannot see a drop of two nights however deep.
    """
    if min(abs(residuals[-1]), abs(residuals[-2])) <= limit:
        return []
    length = int((residuals[::-1] * np.sign(residuals[-1]) > limit).argmin())
    return [len(residuals) - length] if length > 1 else []


def past_excursions(residuals: Floats, limit: float) -> list[int]:
    """Cuts around such runs that are over. Where spikes meet by chance, a run must be longer."""
    cuts: list[int] = []
    beyond = np.abs(residuals) > limit
    for side in (residuals, -residuals) if (beyond[1:] & beyond[:-1]).any() else ():
        far = np.concatenate(([False], side > limit, [False]))
        if not far.any():
            continue
        bounds = np.flatnonzero(far[1:] != far[:-1]).tolist()
        peaks = np.maximum.reduceat(side, bounds[::2])
        for start, end in zip(bounds[::2], bounds[1::2], strict=True):
            if end - start < 2 or end == len(side):
                continue
            least, most = side[start:end].min(), side[start:end].max()
            spike_rate = (np.count_nonzero(peaks > (1 - AGREE) * least) - 1) / len(side)
            by_chance = len(side) * spike_rate ** (end - start) > CHANCE_RUNS
            if not by_chance and (end - start > 2 or least > (1 - AGREE) * most):
                cuts += [start, end]
    return cuts
