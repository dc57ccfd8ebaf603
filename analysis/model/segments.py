"""Settle which of the proposed cuts in one series stand, and exactly where."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from analysis.model.noise import MIN_POINTS, WINDOW, Noise, noise_of
from analysis.model.scale import Logs
from analysis.model.shift import (
    MOST_EVIDENCE,
    REAL,
    WANDER,
    Level,
    Shift,
    evidence,
    level_of,
    shift,
    wander,
)
from analysis.model.tails import Tails

# Noise comes in bursts, so a step must also stand out among this many points on each side.
NEARBY = 8
# A short level counts when blips would meet like that in fewer than this share of series.
SHORT_CHANCE = 0.1


@dataclass(slots=True)
class Segments:
    """One series on the log scale, with the level of any stretch of it on request."""

    logs: Logs
    # The noise is taken to be no less than this.
    least_sd: float
    # Cuts that other evidence bears out. They are neither removed nor moved.
    fixed: frozenset[int] = frozenset()
    _levels: dict[tuple[int, int], Level] = field(default_factory=dict)
    _noises: dict[tuple[int, int, int], Noise] = field(default_factory=dict)

    def level(self, start: int, end: int) -> Level:
        if (start, end) not in self._levels:
            self._levels[start, end] = level_of(self.logs[start:end])
        return self._levels[start, end]

    def noise_at(self, start: int, cut: int, end: int) -> Noise:
        """The noise that judges a cut, which the step itself must not inflate.

        It is that of the points before. Once the new level has lasted, it adds to a short history.
        """
        end = min(end, max(cut + NEARBY, WINDOW))
        if (key := (start, cut, end)) not in self._noises:
            step = self.level(cut, end).value - self.level(start, cut).value
            levelled = np.concatenate([self.logs[:cut], self.logs[cut:end] - step])
            has_lasted = cut < WINDOW and end - cut >= NEARBY
            sd, freedom = noise_of(levelled if has_lasted else levelled[:cut])
            nearby = levelled[max(cut - NEARBY, start) : cut + NEARBY]
            burst = noise_of(nearby).sd if cut > NEARBY else 0
            self._noises[key] = Noise(max(sd, burst, self.least_sd), freedom)
        return self._noises[key]

    def shift(self, start: int, cut: int, end: int) -> Shift:
        return shift(self.level(start, cut), self.level(cut, end), self.noise_at(start, cut, end))

    def fitted(self, cuts: list[int]) -> Logs:
        """The level of each point."""
        edges = [0, *cuts, len(self.logs)]
        levels = [self.level(*stretch).value for stretch in pairwise(edges)]
        return np.array(levels, self.logs.dtype).repeat(
            [end - start for start, end in pairwise(edges)]
        )

    def prune(self, cuts: list[int]) -> list[int]:
        """Remove the weakest cut until every one left is a real step."""
        edges = sorted(
            {0, *(cut for cut in cuts if cut >= MIN_POINTS), *self.fixed, len(self.logs)}
        )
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
            return np.inf
        points = min(cut - start, end - cut)
        if points < 2:
            return 0.0
        step, sd = self.shift(start, cut, end), self.noise_at(start, cut, end).sd
        # The cut was chosen among several places, so it must be rarer than one named before.
        return abs(step.size) / max(step.needed(REAL / 3), wander(sd, points))

    def place(self, cuts: list[int]) -> list[int]:
        """Move each cut to where it fits its two levels best; of equal places, to the last."""
        edges = [0, *cuts, len(self.logs)]
        for at in range(1, len(edges) - 1):
            start, cut, end = edges[at - 1 : at + 2]
            if cut not in self.fixed:
                edges[at] = end - 1 - int(self._misfit(start, cut, end)[::-1].round(3).argmin())
        return edges[1:-1]

    def doubt(self, start: int, cut: int, end: int) -> tuple[int, int]:
        """The first and the last place for a cut that fit worse by less than one plain point."""
        misfit = self._misfit(start, cut, end)
        close = np.flatnonzero(misfit < misfit[cut - start - 1] + 0.99 * MOST_EVIDENCE)
        return start + 1 + int(close[0]), start + 1 + int(close[-1])

    def _misfit(self, start: int, cut: int, end: int) -> Logs:
        """For a cut after each point, the evidence against it."""
        levels = self.level(start, cut).value, self.level(cut, end).value
        odds = evidence(self.logs[start : end - 1], *levels, self.noise_at(start, cut, end).sd)
        return odds.cumsum(dtype=float)


def short_levels(residuals: Logs, limit: float) -> list[int]:
    """Cuts around outliers in a row, which the partition misses as it caps what a point pays.

    A pair, or a level that is over, must go further than any machine wanders. One that is over
    must also have lasted longer than blips of even half its size would by chance.
    """
    cuts: list[int] = []
    is_outlier = np.abs(residuals) > limit
    for side in (residuals, -residuals) if (is_outlier[1:] & is_outlier[:-1]).any() else ():
        is_far, ongoing = side > max(limit, WANDER), int((side[::-1] > limit).argmin())
        if ongoing > 2 or is_far[-2:].all():
            cuts.append(len(side) - ongoing)
        bounds = np.flatnonzero(np.diff(is_far, prepend=False, append=False)).tolist()
        peaks = np.maximum.reduceat(side, bounds[::2]) if bounds else side[:0]
        for number, (start, end) in enumerate(zip(bounds[::2], bounds[1::2], strict=True)):
            if start + 1 < end < len(side):
                others = Tails.of(np.delete(peaks, number), len(side))
                chance = len(side) * others.chance(side[start:end].min() / 2, end - start)
                cuts += [start, end] if chance <= SHORT_CHANCE else []
    return cuts
