"""How much a series scatters when nothing has changed.

Everything here works on the log scale, where a difference is a ratio: 0.01 is about 1 %.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# Nothing is measured more finely than this, and it keeps a constant series from dividing by zero.
FLOOR = 0.0015
# The median gap between two normal draws, in standard deviations.
MEDIAN_GAP = 0.9539
# Gaps between neighbours alone understate noise that wanders.
LAGS = (1, 2, 3)
YOUNG = 15
WIDEST_FENCE = 12
MIN_LEVEL_GAP = 0.03
MIN_FLIPS = 6
MIN_FLIP_SHARE = 0.08


def median(values: Floats) -> float:
    """As `np.median`, without the overhead that dominates on a few dozen values."""
    ordered = values.copy()
    ordered.sort()
    return float(ordered.item((len(ordered) - 1) // 2) + ordered.item(len(ordered) // 2)) / 2


def log_scale(values: Floats) -> Floats:
    """Take logs, or bend to a straight line near zero where a series reaches it."""
    if values.min() > 0:
        return np.log(values)
    return np.arcsinh(values / (float(np.abs(values).max()) / 10 or 1.0))


def gap_noise(logs: Floats) -> float:
    """Estimate the standard deviation from the gaps between nearby points.

    A change inflates the spread of the values and so hides itself. It disturbs only a few
    gaps, which the median ignores.
    """
    lags = LAGS if len(logs) > 15 else LAGS[:1]
    gaps = np.abs(np.concatenate([logs[lag:] - logs[:-lag] for lag in lags]))
    return max(median(gaps) / MEDIAN_GAP, FLOOR) if len(gaps) else FLOOR


def residual_noise(residuals: Floats) -> float:
    """Estimate the standard deviation from distances to a known level, leaving out outliers.

    The root mean square wastes fewer points than a median does, which counts in a young series.
    """
    sizes = np.abs(residuals)
    # The median of a few points is often far too small, and would make outliers of the rest.
    fence = 3.5 * (1 + (YOUNG / len(sizes)) ** 2)
    usual = sizes[sizes <= min(fence, WIDEST_FENCE) * max(1.4826 * median(sizes), FLOOR)]
    return max(float(np.sqrt(usual @ usual / max(len(usual) - 1, 1))), FLOOR)


def two_levels(logs: Floats) -> tuple[float, float]:
    """The gap between two levels that runs land on at random, and the share of runs that flip.

    Both are 0 if there is one level. A two-level series jumps often, always by the same amount,
    and hardly moves between jumps. Spikes also jump often, but by any amount.
    """
    gaps = np.abs(logs[1:] - logs[:-1])
    gaps.sort()
    needed = max(MIN_FLIPS, int(MIN_FLIP_SHARE * len(gaps)))
    if len(gaps) < needed + 2 or gaps[-needed] < MIN_LEVEL_GAP / 2:
        return 0.0, 0.0
    split = np.searchsorted(gaps, gaps[-needed] / 2)
    stays, flips = gaps[:split], gaps[split:]
    size = float(flips[len(flips) // 2])
    if len(stays) < 2 or size < max(6 * stays[len(stays) // 2], MIN_LEVEL_GAP):
        return 0.0, 0.0
    alike = np.count_nonzero(np.abs(flips - size) < 0.3 * size)
    return (size, alike / len(gaps)) if alike >= max(needed, 0.7 * len(flips)) else (0.0, 0.0)
