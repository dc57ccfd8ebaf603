"""Settle which of the proposed cuts in one series stand, and exactly where."""

import math
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from analysis.detect.noise import MEDIAN_GAP, MEDIAN_SIZE, Floats, median
from analysis.detect.partition import CAP

# The first level of a series needs this many points, or they are just a bad start.
MIN_HISTORY = 4
# A step is real when it is this many standard errors, this large on the log scale,
MIN_ERRORS = 4.5
MIN_STEP = 0.005
# and larger than machines wander. That is over one point; it shrinks with the root of the points.
WANDER = 0.08
WANDER_IN_NOISES = 20.0
# A stay on the other of two levels is luck until it has lasted this long.
MIN_STAY = 15
FLIP_DOUBT = 0.2
# A level of fewer points than this counts as noisy as the gaps within this reach of its cut.
SHORT = 15
REACH = 8
# In squared noises: a place for a cut that fits this much worse is 1,000 times less likely.
DOUBT = 14.0
# Where a blip, a normal point and a step follow each other, this puts the step last.
LATE_BIAS = 1.2


class Level(NamedTuple):
    value: float
    noise: float
    points: int


def standard_errors(before: Level, after: Level) -> float:
    error = math.sqrt(before.noise**2 / before.points + after.noise**2 / after.points)
    return abs(after.value - before.value) / error


def is_flip(size: float, level_gap: float) -> bool:
    """Whether a move of this size is only a series landing on its other level."""
    return abs(abs(size) - level_gap) < FLIP_DOUBT * level_gap


@dataclass(slots=True)
class Levels:
    """One series on the log scale, with the level of any stretch of it on request."""

    logs: Floats
    noise: float
    level_gap: float
    # Cuts that other evidence bears out. They are neither removed nor moved.
    fixed: set[int] = field(default_factory=set)
    _known: dict[tuple[int, int], Level] = field(default_factory=dict)

    def of(self, start: int, end: int) -> Level:
        if (level := self._known.get((start, end))) is None:
            stretch, points = self.logs[start:end], end - start
            value, own_noise = median(stretch), 0.0
            if points > MIN_HISTORY:
                # A stretch can be rougher than its series.
                own_noise = median(np.abs(stretch - value)) / MEDIAN_SIZE
            level = self._known[start, end] = Level(value, max(self.noise, own_noise), points)
        return level

    def stretches(self, cuts: list[int]) -> list[tuple[int, int]]:
        return list(pairwise([0, *cuts, len(self.logs)]))

    def fitted(self, cuts: list[int]) -> Floats:
        levels = np.empty(len(self.logs))
        for start, end in self.stretches(cuts):
            levels[start:end] = self.of(start, end).value
        return levels

    def merge(self, cuts: list[int]) -> list[int]:
        """Remove the weakest cut until every one left is a real step."""
        proposed = (cut for cut in cuts if cut >= MIN_HISTORY)
        edges = sorted({0, *proposed, *self.fixed, len(self.logs)})
        strengths = [self._strength(*edges[at : at + 3]) for at in range(len(edges) - 2)]
        while strengths and (weakest := min(strengths)) < 1:
            at = strengths.index(weakest)
            del strengths[at], edges[at + 1]
            for beside in range(max(at - 1, 0), min(at + 1, len(strengths))):
                strengths[beside] = self._strength(*edges[beside : beside + 3])
        return edges[1:-1]

    def _strength(self, start: int, cut: int, end: int) -> float:
        """The step at `cut` as a multiple of the least that counts as real."""
        if cut in self.fixed:
            return math.inf
        before, after = self.of(start, cut), self.of(cut, end)
        size, points = abs(after.value - before.value), min(before.points, after.points)
        if points < 2 or (points < MIN_STAY and is_flip(size, self.level_gap)):
            return 0.0
        noise = max(before.noise, after.noise)
        wander = min(WANDER, WANDER_IN_NOISES * noise) / math.sqrt(points)
        least = max(MIN_STEP, wander, noise)
        strength = min(size / least, standard_errors(before, after) / MIN_ERRORS)
        if strength >= 1 and points < SHORT:
            rough = self._roughness(cut) * math.sqrt(1 / before.points + 1 / after.points)
            strength = min(strength, size / rough / MIN_ERRORS)
        return strength

    def _roughness(self, cut: int) -> float:
        near = self.logs[max(cut - REACH, 0) : cut + REACH]
        return max(median(np.abs(near[1:] - near[:-1])) / MEDIAN_GAP, self.noise)

    def place(self, cuts: list[int], repeats: Floats) -> list[int]:
        """Move each cut to where it fits its two levels best."""
        edges = [0, *cuts, len(self.logs)]
        for at in range(1, len(edges) - 1):
            start, cut, end = edges[at - 1 : at + 2]
            if end - start > 4 and cut not in self.fixed:
                edges[at] = start + 2 + int(self._misfit(start, cut, end, repeats)[1:-1].argmin())
        return edges[1:-1]

    def doubt(self, cut: int, repeats: Floats) -> tuple[int, int]:
        """The earliest and the latest place for the one cut that fits about as well."""
        misfit = self._misfit(0, cut, len(self.logs), repeats)
        close = np.flatnonzero(misfit <= misfit[cut - 1] + DOUBT * self.noise**2)
        return 1 + int(close[0]), 1 + int(close[-1])

    def _misfit(self, start: int, cut: int, end: int, repeats: Floats) -> Floats:
        """For a cut after each point, the error it leaves, counting every repeat."""
        before, after = self.of(start, cut).value, self.of(cut, end).value
        stretch = self.logs[start : end - 1]
        cap = max(CAP * self.noise**2, (after - before) ** 2 / 2)
        caps = (cap, cap * (LATE_BIAS if cap > CAP * self.noise**2 else 1))
        to_before, to_after = stretch - before, stretch - after
        misfit: Floats = np.minimum(to_before * to_before, caps[0])
        misfit -= np.minimum(to_after * to_after, caps[1])
        misfit *= repeats[start : end - 1]
        return misfit.cumsum()
