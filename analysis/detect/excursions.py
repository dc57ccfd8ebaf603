"""Levels of two or three points, which the partition cannot see since it caps what a point pays."""

import numpy as np

from analysis.detect.noise import Floats

# Two points agree on a drop when their distances from the old level differ by less than this.
AGREE = 0.4
# A run of outliers counts when spikes would meet like that in fewer than this share of series.
CHANCE_RUNS = 0.1


def ongoing_excursion(residuals: Floats, limit: float) -> list[int]:
    """A cut before the newest points, if two or more all lie beyond `limit` on one side."""
    if min(abs(residuals[-1]), abs(residuals[-2])) <= limit:
        return []
    side = residuals * np.sign(residuals[-1])
    start = len(side) - int((side[::-1] > limit).argmin())
    return [start] if _is_level(side[start:]) else []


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
            if end == len(side) or not _is_level(side[start:end]):
                continue
            least = side[start:end].min()
            spike_rate = (np.count_nonzero(peaks > (1 - AGREE) * least) - 1) / len(side)
            if len(side) * spike_rate ** (end - start) <= CHANCE_RUNS:
                cuts += [start, end]
    return cuts


def _is_level(outliers: Floats) -> bool:
    """Two outliers that disagree are two blips, or a blip and then a drop."""
    if len(outliers) == 2:
        return bool(outliers.min() > (1 - AGREE) * outliers.max())
    return len(outliers) > 2
