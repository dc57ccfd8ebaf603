"""Find the changes in series that are statistically real. `docs/detection.md` has the method.

Series of one length are measured together, as a block. Only those that could hold a change are
then fitted one by one. Whether a change is worth a person's time is decided later, in `findings`.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from analysis.detect.changes import Cut, Detection, Series, describe
from analysis.detect.fit import Fit, fit
from analysis.detect.levels import MIN_HISTORY, Levels, is_flip
from analysis.detect.noise import (
    Block,
    gap_noises,
    log_block,
    log_scale,
    medians,
    residual_noises,
    two_levels,
)
from analysis.detect.outliers import WINDOW, newest_limits, outlier_limits, p_value
from analysis.detect.partition import partition
from analysis.detect.screen import could_change

# The share of a run's variance that its whole night has in common, which repeats cannot average.
NIGHTS_SHARE = 0.5
# Where this share of runs flip between two levels, the flips are the noise.
FLIPS_AS_NOISE = 0.25
# The points of a block fit in the processor's cache.
BLOCK_POINTS = 2**16


@dataclass(frozen=True, slots=True)
class _Measured:
    """A block of series, and where each stands among those given."""

    places: list[int]
    series: list[Series]
    noises: Block
    level_gaps: Block
    limits: Block
    residuals: Block
    # The rows that could hold a change, and then what was found in them.
    restless: list[int]
    fits: dict[int, Fit] = field(default_factory=dict)


def detect(series: Sequence[Series]) -> list[Detection]:
    blocks = [_measure(places, [series[place] for place in places]) for places in _blocks(series)]
    restless = [(block, row) for block in blocks for row in block.restless]
    proposals = partition([block.residuals[row] / block.noises[row] for block, row in restless])
    for (block, row), proposal in zip(restless, proposals, strict=True):
        one = block.series[row]
        levels = Levels(log_scale(one.values), block.noises.item(row), block.level_gaps.item(row))
        block.fits[row], block.residuals[row] = fit(one, levels, proposal, block.limits.item(row))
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
    logs = log_block([one.values for one in series])
    count = logs.shape[1]
    level_gaps, flips = two_levels(logs)
    noises = np.where(flips >= FLIPS_AS_NOISE, level_gaps / 2, gap_noises(logs))
    residuals = logs - medians(logs)[:, None]
    limits = outlier_limits(noises, count)
    restless = np.array([bool(one.versions) for one in series])
    if count > MIN_HISTORY:
        restless |= could_change(residuals, noises, limits)
    rows = np.flatnonzero(restless).tolist()
    return _Measured(places, series, noises, level_gaps, limits, residuals, rows)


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
    fewer = np.array([one.repeats.item(-2) / one.repeats.item(-1) for one in block.series])
    spreads = noises * np.sqrt(NIGHTS_SHARE + (1 - NIGHTS_SHARE) * np.minimum(fewer, 1))
    outliers, limits = outlier_limits(spreads, points), newest_limits(spreads, points)
    blips = defaultdict(list)
    for at in np.flatnonzero(np.abs(earlier) > outliers[:, None]).tolist():
        blips[at // (count - 1)].append(earlier.item(at))

    for row, one in enumerate(block.series):
        noise, limit, level_gap = noises.item(row), limits.item(row), block.level_gaps.item(row)
        cuts, jump = [], block.residuals.item(row, -1)
        if fitted := block.fits.get(row):
            cuts, jump = fitted.cuts(noise), fitted.newest_jump()
        if abs(jump) > limit and not is_flip(jump, level_gap):
            cuts.append(Cut(count - 1, p_value(abs(jump) / spreads.item(row), points)))
        changes = describe(one.values, cuts) if cuts else []
        outlier, residuals = outliers.item(row), block.residuals[row]
        yield Detection(changes, noise, level_gap > 0, outlier, residuals, blips[row])
