"""How much a series scatters when nothing has changed.

Everything here works on the log scale, where a difference is a ratio: 0.01 is about 1 %. A block
holds series of one length, a row each. A row's result never depends on the other rows.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Block = NDArray[np.floating[Any]]

# Nothing is measured more finely than this, and it keeps a constant series from dividing by zero.
FLOOR = 0.0015
# The median gap between two normal draws, and the median size of one, in standard deviations.
MEDIAN_GAP = 0.9539
MEDIAN_SIZE = 0.6745
# Gaps between neighbours alone understate noise that wanders.
LAGS = (1, 2, 3)
# Up to this many points, a series is young: a step disturbs too many of its longer gaps.
YOUNG = 15
# This many gaps of each lag settle the noise, so a longer series is sampled.
ENOUGH_GAPS = 300
# A residual beyond this many noises is an outlier.
FENCE = 3.5
WIDEST_FENCE = 12
# Two levels lie this far apart, and this many times as far as runs on one level do.
MIN_LEVEL_GAP = 0.03
FLIP_IN_STAYS = 6
# Runs flip between them this often, and this share of flips are within this much of one size.
MIN_FLIPS = 6
MIN_FLIP_SHARE = 0.15
ALIKE_FLIPS = 0.7
FLIP_SPREAD = 0.3


def median(values: Block) -> float:
    """As `np.median`, without the overhead that dominates on a few dozen values."""
    ordered = values.copy()
    ordered.sort()
    return float(ordered.item((len(ordered) - 1) // 2) + ordered.item(len(ordered) // 2)) / 2


def medians(block: Block) -> Block:
    ordered, count = np.sort(block), block.shape[1]
    return (ordered[:, (count - 1) // 2] + ordered[:, count // 2]) / 2


def log_scale(values: Floats) -> Floats:
    """Take logs, or bend to a straight line near zero where a series reaches it."""
    if values.min() > 0:
        return np.log(values)
    return np.arcsinh(values / (float(np.abs(values).max()) / 10 or 1.0))


def log_block(series: Sequence[Floats]) -> Block:
    """As `log_scale`, up to a constant in each row. Single precision is ample, and much faster."""
    values = np.array(series)
    with np.errstate(all="ignore"):
        logs: Block = np.log((values / values[:, :1]).astype(np.float32))
        is_plain = np.isfinite(logs.sum(axis=1)) & (values[:, 0] > 0)
    for row in np.flatnonzero(~is_plain).tolist():
        logs[row] = log_scale(series[row])
    return logs


def gap_noises(logs: Block) -> Block:
    """Estimate each standard deviation from the gaps between nearby points.

    A change inflates the spread of the values and so hides itself. It disturbs only a few
    gaps, which the median ignores.
    """
    if logs.shape[1] < 2:
        return np.full(len(logs), FLOOR)
    gaps = np.hstack([_gaps(logs, lag) for lag in (LAGS if logs.shape[1] > YOUNG else LAGS[:1])])
    return (medians(gaps) / MEDIAN_GAP).clip(FLOOR)


def _gaps(logs: Block, lag: int) -> Block:
    stride = max(logs.shape[1] // ENOUGH_GAPS, 1)
    return np.abs(logs[:, lag::stride] - logs[:, :-lag:stride])


def residual_noises(residuals: Block) -> Block:
    """Estimate each standard deviation from distances to a known level, leaving out outliers.

    The root mean square wastes fewer points than a median does, which counts in a young series.
    """
    sizes = np.abs(residuals)
    # The median of a few points is often far too small, and would make outliers of the rest.
    fence = min(FENCE * (1 + (YOUNG / sizes.shape[1]) ** 2), WIDEST_FENCE)
    usual = sizes <= fence * np.maximum(medians(sizes) / MEDIAN_SIZE, FLOOR)[:, None]
    squares = np.where(usual, sizes * sizes, 0).sum(axis=1)
    noises: Block = np.sqrt(squares / np.maximum(usual.sum(axis=1) - 1, 1))
    return np.maximum(noises, FLOOR)


def two_levels(logs: Block) -> tuple[Block, Block]:
    """The gap between two levels that runs land on at random, and the share of runs that flip.

    Both are 0 if there is one level. A two-level series jumps often, always by the same amount,
    and hardly moves between jumps. Spikes also jump often, but by any amount.
    """
    gaps = np.sort(_gaps(logs, 1))
    rows, count = np.arange(len(logs)), gaps.shape[1]
    needed = max(MIN_FLIPS, int(MIN_FLIP_SHARE * count))
    if count < needed + 2:
        return np.zeros(len(logs)), np.zeros(len(logs))
    stays = (gaps >= gaps[:, [-needed]] / 2).argmax(axis=1)
    stay, flip = gaps[rows, stays // 2], gaps[rows, (stays + count) // 2]
    alike = np.zeros(len(logs))
    apart = (stays >= 2) & (flip >= np.maximum(FLIP_IN_STAYS * stay, MIN_LEVEL_GAP))
    alike[apart] = (np.abs(gaps[apart] / flip[apart, None] - 1) < FLIP_SPREAD).sum(axis=1)
    found = alike >= np.maximum(needed, ALIKE_FLIPS * (count - stays))
    return np.where(found, flip, 0), np.where(found, alike / count, 0)
