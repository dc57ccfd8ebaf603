"""How much a series scatters when nothing has changed."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from analysis.model.scale import Logs, medians

# Nothing is measured more finely than this, and it keeps a constant series from dividing by zero.
FLOOR = 0.0015
# The points that say what is normal at some time: the latest before it.
WINDOW = 60
# It takes this many points to know anything of a series' noise, or of its first level.
MIN_POINTS = 4
# A distance of more than this many standard deviations is a jump, and no ordinary noise.
JUMP = 3.0
# The share of a run's variance that its whole night has in common, until history shows another.
NIGHT_SHARE = 0.5


class Noise(NamedTuple):
    """The standard deviation of one point on the log scale, with its degrees of freedom."""

    sd: float
    freedom: float


def noises(rows: Logs) -> Logs:
    """Estimate the standard deviation of each row from the gaps between nearby points.

    This is von Neumann's mean square successive difference (1941), without the jumps. A step or a
    spike inflates the spread of the values and so hides itself, but it disturbs only a few gaps.
    In a long row, gaps over two and three points count too, since real noise wanders.
    """
    count = rows.shape[1]
    if count < 2:
        return np.full(len(rows), FLOOR)
    lags, stride = range(1, min(max(count // 8, 1), 3) + 1), max(count // (2 * WINDOW), 1)
    gaps = np.abs(np.hstack([rows[:, lag::stride] - rows[:, :-lag:stride] for lag in lags]))
    # The median gap between two normal draws is 0.954 standard deviations.
    rough = np.fmax(medians(gaps) / 0.954, FLOOR)
    is_usual = gaps <= JUMP * math.sqrt(2) * rough[:, None]
    squares = np.square(gaps, where=is_usual, out=np.zeros_like(gaps)).sum(axis=1)
    return np.asarray(np.sqrt(squares / np.maximum(2 * is_usual.sum(axis=1), 1))).clip(FLOOR)


def noise_of(logs: Logs) -> Noise:
    """The noise at the end of one series."""
    recent = logs[-WINDOW:]
    return Noise(noises(recent[None]).item(), len(recent) - 1)


def flip_noises(rows: Logs) -> Logs:
    """The noise of each row whose runs land on two levels at random, and 0 for the others.

    Such a series jumps often, always by the same amount, and hardly moves in between. Its flips
    are its noise. Spikes also come often, but in any size.
    """
    gaps = np.sort(np.abs(np.diff(rows[:, -2 * WINDOW :])))
    needed = max(gaps.shape[1] // 7, 6)
    if gaps.shape[1] < 2 * needed:
        return np.zeros(len(rows))
    flip = gaps[:, -needed, None]
    is_flip, is_stay = np.abs(gaps - flip) < flip / 4, gaps < flip / 4
    is_two_level = (is_flip | is_stay).mean(axis=1) > 0.9
    is_two_level &= (is_stay.sum(axis=1) >= needed) & (flip[:, 0] > 20 * FLOOR)
    return np.where(is_two_level, flip[:, 0] / math.sqrt(2), 0)


def repeat_noise(sets: Sequence[Logs]) -> Noise:
    """The pooled scatter of repeats around the mean of their own set."""
    freedom = sum(len(runs) - 1 for runs in sets)
    squares = sum(float(runs.var()) * len(runs) for runs in sets if len(runs) > 1)
    return Noise(max(math.sqrt(squares / max(freedom, 1)), FLOOR), freedom)


def drawn_towards(own: Noise, similar: Noise) -> Noise:
    """Shrink a noise towards that of similar series, which weigh as a few points of its own.

    A few points often lie close by luck (Smyth, "Linear models and empirical Bayes methods", 2004).
    """
    weight = own.freedom / (own.freedom + MIN_POINTS)
    freedom = max(own.freedom, min(similar.freedom, 2 * MIN_POINTS))
    return Noise(own.sd**weight * similar.sd ** (1 - weight), freedom)
