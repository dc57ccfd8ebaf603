"""Find the changes in series that are statistically real. `docs/detection.md` has the method.

Whether a change is worth a person's time is decided later, in `findings` and `attention`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
from scipy.special import stdtr, stdtrit

from analysis.detect.drift import find_ramps
from analysis.detect.levels import (
    AGREE,
    Levels,
    ongoing_excursion,
    past_excursions,
    standard_errors,
)
from analysis.detect.noise import Floats, gap_noise, log_scale, median, residual_noise, two_levels
from analysis.detect.partition import partition

MIN_HISTORY = 4
# The recent points that say what is normal now.
WINDOW = 60
# One point alone is a change when it is this far off, on the log scale,
MIN_JUMP = 0.075
# and noise would put it there this rarely.
JUMP_CHANCE = 1e-3
# In a very quiet series a smaller jump will do, if it is this many noises.
QUIET_JUMP = 0.05
QUIET_NOISES = 20
# Where this share of runs flip between two levels, the flips are the noise.
FLIPS_AS_NOISE = 0.25


@dataclass(frozen=True, slots=True)
class Series:
    values: Floats
    repeats: Floats


@dataclass(frozen=True, slots=True)
class Change:
    """The points from `start` up to `end` lie at a new level."""

    start: int
    end: int
    before: float
    after: float
    points_before: int
    confirmed: bool
    # The chance that noise alone gives such a difference at a place named beforehand.
    p_value: float
    # For a drift, the point by which it has reached `after`.
    drift_end: int | None = None


@dataclass(frozen=True, slots=True)
class Detection:
    changes: list[Change]
    # The standard deviation of recent points, as a fraction of their level.
    noise: float
    two_level: bool
    # The least that the next point must move to be a change by itself; None if too young.
    smallest_jump: float | None
    # Earlier points that jumped like that and came back, as signed log ratios.
    blips: Floats


def detect(series: Sequence[Series]) -> list[Detection]:
    every = [_prepare(log_scale(one.values)) for one in series]
    proposals = partition([levels.logs / levels.noise for levels in every])
    return [_judge(*parts) for parts in zip(series, every, proposals, strict=True)]


def _prepare(logs: Floats) -> Levels:
    gap, flips = two_levels(logs)
    return Levels(logs, gap / 2 if flips >= FLIPS_AS_NOISE else gap_noise(logs), gap)


def _judge(series: Series, levels: Levels, cuts: list[int]) -> Detection:
    logs, count = levels.logs, len(levels.logs)
    if count <= MIN_HISTORY:
        return Detection([], levels.noise, False, None, logs[:0])

    ramps = find_ramps(levels, cuts) if cuts and not levels.level_gap else []
    if ramps:
        # Look for steps in what the drifts leave over.
        levels = Levels(logs - sum(ramp.rise(count) for ramp in ramps), levels.noise, 0.0)
        cuts = [cut for cut in cuts if not any(cut in ramp.replaces for ramp in ramps)]
    cuts, residuals = _settle(levels, cuts, series.repeats)
    residuals = residuals[:-1]
    recent = residuals[-WINDOW:]
    noise = max(residual_noise(recent), levels.noise if levels.level_gap else 0.0)
    p_values = {ramp.start: _p_value(ramp.standard_errors, count) for ramp in ramps}
    for (start, cut), (_, end) in pairwise(levels.stretches(cuts)):
        errors = standard_errors(levels.of(start, cut), levels.of(cut, end))
        # A step was proposed where the first estimate of noise is low, so the second counts too.
        p_values[cut] = _p_value(
            errors * min(1, levels.noise / noise if end > count - WINDOW else 1), count
        )

    # Repeats average out the part of the noise that the whole night does not share.
    spread = noise * math.sqrt(0.5 + 0.5 * min(1, series.repeats[-2] / series.repeats[-1]))
    limit = _jump_limit(spread, len(recent))
    jump = _newest_jump(levels, cuts)
    if abs(jump) > limit:
        p_values[count - 1] = _p_value(abs(jump) / spread, len(recent))

    changes = _describe(series.values, p_values, {ramp.start: ramp.end for ramp in ramps})
    blips = residuals[np.abs(residuals) > limit]
    return Detection(changes, noise, levels.level_gap > 0, limit, blips)


def _settle(levels: Levels, cuts: list[int], repeats: Floats) -> tuple[list[int], Floats]:
    """From the partition's proposal to the steps that several points show, and the residuals."""
    limit = _jump_limit(levels.noise, min(len(levels.logs), WINDOW))
    cuts = levels.merge(cuts)
    residuals = levels.logs - levels.fitted(cuts)
    # One short level can hide another beside it, which shows once the first is in place.
    for _ in range(2):
        brief = past_excursions(residuals, max(limit, MIN_JUMP))
        brief += ongoing_excursion(residuals, limit)
        settled = levels.merge(sorted({*cuts, *brief})) if brief else cuts
        if (placed := levels.place(settled, repeats)) != settled:
            settled = levels.merge(placed)
        if settled == cuts:
            break
        cuts, residuals = settled, levels.logs - levels.fitted(settled)
        if not brief:
            break
    return cuts, residuals


def _newest_jump(levels: Levels, cuts: list[int]) -> float:
    """How far the newest point lies from the level before it, or 0 if that is no surprise."""
    start, newest = cuts[-1] if cuts else 0, len(levels.logs) - 1
    level = levels.of(start, newest).value
    jump = float(levels.logs[newest]) - level
    # A level of a few points has a noise of its own, not known yet: stalls differ in length.
    young = bool(cuts) and newest - start < MIN_HISTORY
    if young and abs(jump) < AGREE * abs(level - levels.logs[start - 1]):
        return 0.0
    return 0.0 if levels.is_flip(jump) else jump


def _jump_limit(noise: float, points: int) -> float:
    least = min(MIN_JUMP, max(QUIET_JUMP, QUIET_NOISES * noise))
    return max(least, _noises_needed(points) * noise)


@cache
def _noises_needed(points: int) -> float:
    """Student's prediction limit: with few points, both level and noise are uncertain."""
    return -float(stdtrit(points - 1, JUMP_CHANCE)) * math.sqrt(1 + 1 / points)


def _p_value(errors: float, points: int) -> float:
    return 2 * float(stdtr(points - 1, -errors / math.sqrt(1 + 1 / points)))


def _describe(values: Floats, p_values: dict[int, float], drifts: dict[int, int]) -> list[Change]:
    """Give each change its levels in the metric's own unit. `drifts` maps starts to ends."""
    if not p_values:
        return []
    stretches = list(pairwise([0, *sorted(p_values), len(values)]))
    # Where a drift has not settled, its level is that of its last few points.
    levels = [
        median(values[max(start, min(drifts.get(start, 0), end - 5)) : end])
        for start, end in stretches
    ]
    return [
        Change(
            start,
            end,
            before,
            after,
            start - previous,
            start < len(values) - 1,
            p_values[start],
            drifts.get(start),
        )
        for ((previous, start), (_, end)), (before, after) in zip(
            pairwise(stretches), pairwise(levels), strict=True
        )
        if not _is_rounding(values, before, after)
    ]


def _is_rounding(values: Floats, before: float, after: float) -> bool:
    """Whether the move is one unit of the last printed digit, as from 0.22 to 0.23."""
    size = abs(after - before)
    if size == 0:
        return True
    digit = 10.0 ** round(math.log10(size))
    if not math.isclose(size, digit) or size >= 0.05 * abs(before):
        return False
    return digit <= 1 and bool(np.allclose(values / digit, np.round(values / digit), rtol=0))
