"""Find the changes in series that are statistically real. `docs/detection.md` has the method.

Series of one length are measured together, as a block. Only those that could hold a change are
then fitted one by one. Whether a change is worth a person's time is decided later, in `findings`.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise

import numpy as np
from scipy.special import stdtr, stdtrit

from analysis.detect.changes import Change, Cut, Detection, Series, describe
from analysis.detect.drift import Ramp, find_ramps
from analysis.detect.excursions import AGREE, ongoing_excursion, past_excursions
from analysis.detect.levels import Levels, is_flip, standard_errors
from analysis.detect.noise import (
    YOUNG,
    Block,
    Floats,
    gap_noises,
    log_scale,
    medians,
    residual_noises,
    two_levels,
)
from analysis.detect.partition import partition
from analysis.detect.screen import could_change
from analysis.detect.versions import version_cuts

MIN_HISTORY = 4
# The recent points that say what is normal now.
WINDOW = 60
# A point is an outlier when it is this far off, on the log scale,
MIN_JUMP = 0.075
# and noise would put it there this rarely.
JUMP_CHANCE = 1e-3
# In a very quiet series a smaller jump will do, if it is this many noises.
QUIET_JUMP = 0.05
QUIET_NOISES = 20
# The newest point is a change if it is an outlier. In a noisy series, less certainty will do for
# a jump of this size, since the first night is when a drop is cheapest to trace.
LARGE_JUMP = 0.09
LARGE_JUMP_CHANCE = 1e-2
# Where this share of runs flip between two levels, the flips are the noise.
FLIPS_AS_NOISE = 0.25
# The points of a block fit in the processor's cache.
BLOCK_POINTS = 2**16


@dataclass(frozen=True, slots=True)
class _Fit:
    """The steps and drifts of one series. `levels` is what the drifts leave over."""

    levels: Levels
    steps: list[int]
    ramps: list[Ramp]
    repeated: list[Cut]


@dataclass(frozen=True, slots=True)
class _Measured:
    """A block of series, and where each stands among those given."""

    places: list[int]
    series: list[Series]
    noises: Block
    level_gaps: Block
    residuals: Block
    # The rows that could hold a change, and then what was found in them.
    restless: list[int]
    fits: dict[int, _Fit] = field(default_factory=dict)


def detect(series: Sequence[Series]) -> list[Detection]:
    blocks = [_measure(places, [series[place] for place in places]) for places in _blocks(series)]
    restless = [(block, row) for block in blocks for row in block.restless]
    proposals = partition([block.residuals[row] / block.noises[row] for block, row in restless])
    for (block, row), proposal in zip(restless, proposals, strict=True):
        one = block.series[row]
        levels = Levels(log_scale(one.values), block.noises.item(row), block.level_gaps.item(row))
        block.fits[row], block.residuals[row] = _fit(one, levels, proposal)
    found: dict[int, Detection] = {}
    for block in blocks:
        found.update(zip(block.places, _conclude(block), strict=True))
    return [found[place] for place in range(len(series))]


def _blocks(series: Sequence[Series]) -> Iterator[list[int]]:
    by_length = defaultdict(list)
    for place, one in enumerate(series):
        by_length[len(one.values)].append(place)
    for length, places in by_length.items():
        rows = max(BLOCK_POINTS // length, 1)
        yield from (places[start : start + rows] for start in range(0, len(places), rows))


def _measure(places: list[int], series: list[Series]) -> _Measured:
    # Single precision is ample for ratios, and twice as fast.
    logs = np.array([log_scale(one.values) for one in series], dtype=np.float32)
    count = logs.shape[1]
    level_gaps, flips = two_levels(logs)
    noises = np.where(flips >= FLIPS_AS_NOISE, level_gaps / 2, gap_noises(logs))
    residuals = logs - medians(logs[:, : max(count - 1, 1)])[:, None]
    restless = np.array([bool(one.versions) for one in series])
    if count > MIN_HISTORY:
        restless |= could_change(residuals, noises, _outlier_limit(noises, min(count, WINDOW)))
    rows = np.flatnonzero(restless).tolist()
    return _Measured(places, series, noises, level_gaps, residuals, rows)


def _fit(series: Series, levels: Levels, proposal: list[int]) -> tuple[_Fit, Floats]:
    """From the partition's proposal to the changes that several points show, and the residuals."""
    count = len(levels.logs)
    limit = float(_outlier_limit(np.float64(levels.noise), min(max(count, 2), WINDOW)))
    repeated = version_cuts(series.versions, limit if count > YOUNG else 0.0)
    ramps = find_ramps(levels, proposal) if proposal and not levels.level_gap else []
    if ramps:
        levels = Levels(levels.logs - sum(ramp.rise(count) for ramp in ramps), levels.noise, 0.0)
        proposal = [cut for cut in proposal if not any(cut in ramp.replaces for ramp in ramps)]
    levels.fixed = {cut.start for cut in repeated}
    steps = levels.merge(proposal)
    residuals = levels.logs - levels.fitted(steps)
    # One short level can hide another beside it, which shows once the first is in place.
    for _ in range(2 if count > MIN_HISTORY else 0):
        brief = past_excursions(residuals, max(limit, MIN_JUMP))
        brief += ongoing_excursion(residuals, limit)
        settled = levels.merge([*steps, *brief]) if brief else steps
        if (placed := levels.place(settled, series.repeats)) != settled:
            settled = levels.merge(placed)
        if settled == steps:
            break
        steps, residuals = settled, levels.logs - levels.fitted(settled)
        if not brief:
            break
    return _Fit(levels, steps, ramps, repeated), residuals


def _conclude(block: _Measured) -> Iterator[Detection]:
    """Measure the noise around the levels found, and hold the newest point against it."""
    count = block.residuals.shape[1]
    if count <= MIN_HISTORY:
        for row, one in enumerate(block.series):
            cuts = block.fits[row].repeated if row in block.fits else []
            noise, residuals = block.noises.item(row), block.residuals[row]
            yield Detection(describe(one.values, cuts), noise, False, None, residuals, [])
        return

    earlier = block.residuals[:, :-1]
    points = min(count - 1, WINDOW)
    noises = residual_noises(earlier[:, -points:])
    noises = np.where(block.level_gaps > 0, np.maximum(noises, block.noises), noises)
    # Repeats average out the part of the noise that the whole night does not share.
    fewer = np.array([one.repeats.item(-2) / one.repeats.item(-1) for one in block.series])
    spreads = noises * np.sqrt(0.5 + 0.5 * np.minimum(fewer, 1))
    outliers = _outlier_limit(spreads, points)
    large = np.maximum(LARGE_JUMP, _noises_needed(points, LARGE_JUMP_CHANCE) * spreads)
    limits = np.minimum(outliers, large)
    blips = defaultdict(list)
    for at in np.flatnonzero(np.abs(earlier) > outliers[:, None]).tolist():
        blips[at // (count - 1)].append(earlier.item(at))

    for row, one in enumerate(block.series):
        noise, limit, level_gap = noises.item(row), limits.item(row), block.level_gaps.item(row)
        cuts, jump = [], block.residuals.item(row, -1)
        if fit := block.fits.get(row):
            cuts, jump = _cuts(fit, noise), _newest_jump(fit.levels, fit.steps)
        if abs(jump) > limit and not is_flip(jump, level_gap):
            cuts.append(Cut(count - 1, _p_value(abs(jump) / spreads.item(row), points)))
        changes = describe(one.values, cuts)
        outlier, residuals = outliers.item(row), block.residuals[row]
        yield Detection(changes, noise, level_gap > 0, outlier, residuals, blips[row])


def _cuts(fit: _Fit, recent_noise: float) -> list[Cut]:
    levels, count = fit.levels, len(fit.levels.logs)
    cuts = {
        ramp.start: Cut(ramp.start, _p_value(ramp.standard_errors, count), ramp.end)
        for ramp in fit.ramps
    }
    for (start, step), (_, end) in pairwise(levels.stretches(fit.steps)):
        errors = standard_errors(levels.of(start, step), levels.of(step, end))
        if end > count - WINDOW:
            # Steps are proposed where the first estimate of noise is low, so the second counts too.
            errors *= min(1, levels.noise / recent_noise)
        cuts[step] = Cut(step, _p_value(errors, count))
    return list((cuts | {cut.start: cut for cut in fit.repeated}).values())


def _newest_jump(levels: Levels, steps: list[int]) -> float:
    """How far the newest point lies from the level before it, or 0 if that is no surprise."""
    start, newest = steps[-1] if steps else 0, len(levels.logs) - 1
    if start == newest:
        return 0.0
    level = levels.of(start, newest).value
    jump = levels.logs.item(newest) - level
    # A level of a few points has a noise of its own, not known yet: stalls differ in length.
    young = bool(steps) and newest - start < MIN_HISTORY
    return 0.0 if young and abs(jump) < AGREE * abs(level - levels.logs[start - 1]) else jump


def _outlier_limit(noise: Block | np.float64, points: int) -> Block:
    least = np.minimum(MIN_JUMP, np.maximum(QUIET_JUMP, QUIET_NOISES * noise))
    return np.maximum(least, _noises_needed(points, JUMP_CHANCE) * noise)


@cache
def _noises_needed(points: int, chance: float) -> float:
    """Student's prediction limit: with few points, both level and noise are uncertain."""
    return -float(stdtrit(points - 1, chance)) * math.sqrt(1 + 1 / points)


def _p_value(errors: float, points: int) -> float:
    return 2 * float(stdtr(points - 1, -errors / math.sqrt(1 + 1 / points)))


def doubt(series: Series, change: Change, noise: float) -> tuple[int, int]:
    """Noise can hide where a small step is: it starts between these two points."""
    first = change.start - change.points_before
    levels = Levels(log_scale(series.values[first : change.end]), noise, 0.0)
    earliest, latest = levels.doubt(change.points_before, series.repeats[first : change.end])
    return first + earliest, first + latest
