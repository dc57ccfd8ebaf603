"""The log scale, on which a difference is a ratio (0.01 is about 1 %), and medians on it."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

# One series, or a row for each of several. A row may be filled up with NaN.
Logs = NDArray[np.floating[Any]]


def log_scale(values: Logs) -> Logs:
    """Take logarithms, bent to a straight line near zero in the rows that reach it."""
    is_positive = np.fmin.reduce(values, axis=-1, keepdims=True) > 0
    if is_positive.all():
        return np.log(values)
    knee = np.fmax.reduce(np.abs(values), axis=-1, keepdims=True) / 10
    bent = np.arcsinh(values / np.where(knee > 0, knee, 1))
    return np.where(is_positive, np.log(np.where(is_positive, values, 1)), bent)


def distance(before: float, after: float) -> float:
    """The size of a move as a log ratio, or infinity if it leaves, reaches or crosses zero."""
    if before == after:
        return 0.0
    return abs(math.log(after / before)) if before * after > 0 else math.inf


def median(values: Logs) -> float:
    """As `np.median`, without the overhead that dominates on a few dozen values."""
    ordered = np.sort(values)
    return float(ordered.item((len(ordered) - 1) // 2) + ordered.item(len(ordered) // 2)) / 2


def medians(rows: Logs) -> Logs:
    """As `np.nanmedian` of each row, which is slow and warns of empty rows."""
    ordered, every = np.sort(rows), np.arange(len(rows))
    counts = rows.shape[1] - np.isnan(ordered).sum(axis=1)
    return np.asarray((ordered[every, (counts - 1) // 2] + ordered[every, counts // 2]) / 2)
