"""What the fleet's history says of one metric: its noise, and the blips beyond that noise.

Values here are losses: logarithms, with the sign that makes higher worse. A score is a loss
divided by its standard error.
"""

import re
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from analysis.detect.noise import FLOOR, MEDIAN_GAP, Floats
from analysis.gate.rows import Flags, counts, medians
from data.model.history import Integers
from data.model.sides import Matrix, Panel

# A series with this many points knows its own noise, and can lend it.
KNOWN_POINTS = 5
# The noise of similar series weighs as much as this many points of a series' own.
BORROWED_POINTS = 5
# However long their history, similar series are only so sure a guide.
BORROWED_FREEDOM = 8
# With no history at all. First tokens and high percentiles hang on a few requests.
ASSUMED_NOISE, ASSUMED_TAIL_NOISE = 0.05, 0.10
_TAIL_METRIC = re.compile(r"^ttft|_p9\d")
# The correlation between the cases of one commit, until history shows it.
ASSUMED_SHARED = 0.5
# A score above the first is worth a second look, and one above the second is no ordinary noise.
SUSPECT, OUTLIER = 2.0, 4.0
# A group moved together if its mean has this score, and so many of its members are suspect.
TOGETHER, MIN_WITNESSES, WITNESS_SHARE = 3.5, 3, 1 / 3
# Blips count once they have come at this many commits. The largest few show the tail's weight.
BLIP_COMMITS, TAIL_BLIPS = 2, 10
# The fitted tail is not believed beyond this many times the largest blip.
MOST_REACH = 3.0


@dataclass(frozen=True, slots=True)
class Past:
    # For each series, the standard deviation of a point and the degrees of freedom behind it.
    noise: Floats
    freedom: Floats
    # Whether the series has enough points of its own. If none has, the noise is assumed.
    known: Flags
    # The correlation between cases that ran at one commit, as on one machine.
    shared: float = ASSUMED_SHARED
    # How far a blip goes, for the worse and for the better; 0 where blips are too rare to count.
    reach_worse: float = 0.0
    reach_better: float = 0.0


def learn(panel: Panel, history: Matrix, chance: float) -> Past:
    """`chance` is how often a point may lie beyond the reach of blips."""
    known = counts(history) >= KNOWN_POINTS
    if not known.any():
        assumed = ASSUMED_TAIL_NOISE if _TAIL_METRIC.search(panel.metric.name) else ASSUMED_NOISE
        return Past(np.full(len(known), assumed), np.full(len(known), np.inf), known)
    noise, freedom = _noise(history, known, panel.families)
    residuals = history - _running_median(history)
    rows, columns = np.nonzero(known[:, None] & ~np.isnan(residuals))
    losses, ranks = residuals[rows, columns], panel.ranks[rows, columns]
    scores = losses / noise[rows]
    _, siblings = np.unique(panel.families[rows] * (ranks.max() + 1) + ranks, return_inverse=True)
    shared = max(_correlation(scores, siblings), _correlation(scores, ranks))
    # What hit a whole family for a night was a regression that got reverted, not a blip.
    lone = moved_together(scores, shared, siblings, ranks) == 0
    worse, better = (
        _reach(np.abs(losses[blips]), ranks[blips], chance * len(losses))
        for blips in (lone & (scores > OUTLIER), lone & (scores < -OUTLIER))
    )
    return Past(noise, freedom, known, shared, worse, better)


def moved_together(
    scores: Floats, shared: float, families: Integers, commits: Integers | None = None
) -> Floats:
    """For each score, 1 if its family or else its whole commit got worse, -1 if better, or 0."""
    of_family = _direction(scores, shared, families)
    of_fleet = _direction(scores, shared, np.zeros_like(families) if commits is None else commits)
    return np.where(of_family != 0, of_family, of_fleet)


def _direction(scores: Floats, shared: float, groups: Integers) -> Floats:
    sizes = np.bincount(groups)[groups]
    means = np.bincount(groups, scores.clip(-OUTLIER, OUTLIER))[groups] / sizes
    moved = np.abs(means) > TOGETHER * np.sqrt(shared + (1 - shared) / sizes)
    witnesses = np.bincount(groups, scores * np.sign(means) > SUSPECT)[groups]
    return np.where(
        moved & (witnesses >= np.maximum(MIN_WITNESSES, WITNESS_SHARE * sizes)), np.sign(means), 0.0
    )


def _noise(history: Matrix, known: Flags, families: Integers) -> tuple[Floats, Floats]:
    """Each series' noise, drawn towards its family's or else the fleet's, and its freedom.

    It is taken from the gaps between neighbours, of which a step or a blip disturbs only a few.
    """
    gaps = np.abs(np.diff(history)) / np.sqrt(2)
    rough = np.maximum(medians(gaps) * np.sqrt(2) / MEDIAN_GAP, FLOOR)
    usual = gaps <= OUTLIER * rough[:, None]
    points = np.count_nonzero(usual, axis=1)
    variance = np.sum(gaps**2, axis=1, where=usual) / np.maximum(points, 1)
    own = np.log(np.maximum(np.sqrt(variance), FLOOR))
    lenders = np.bincount(families, known)[families]
    of_family = np.bincount(families, own * known)[families] / np.maximum(lenders, 1)
    similar = np.where(lenders > 0, of_family, np.median(own[known]))
    drawn = (points * own + BORROWED_POINTS * similar) / (points + BORROWED_POINTS)
    # Neighbouring gaps share a point, so each brings only two thirds of a degree of freedom.
    freedom = 2 / 3 * points + 2
    return np.exp(drawn), np.maximum(freedom, min(freedom[known].sum(), BORROWED_FREEDOM))


def _running_median(history: Matrix) -> Matrix:
    """The median of five follows a step exactly, and passes over one or two stray points.

    It is NaN for the newest point, which has not had the time to come back.
    """
    padded = np.pad(history, ((0, 0), (2, 2)), constant_values=np.nan)
    level = medians(sliding_window_view(padded, 5, axis=1))
    level[:, 0], level[:, 1] = np.nan, medians(history[:, :3])
    return level


def _correlation(scores: Floats, groups: Integers) -> float:
    """The mean correlation between two scores of one group."""
    scores = scores.clip(-OUTLIER, OUTLIER)
    sums, squares = np.bincount(groups, scores), np.bincount(groups, scores**2)
    most = float((np.bincount(groups) - 1) @ squares)
    return max(float(np.sum(sums**2 - squares)) / most, 0.0) if most else 0.0


def _reach(sizes: Floats, ranks: Integers, allowed: float) -> float:
    """The size that only `allowed` of so many blips would exceed.

    Beyond the largest few, the ratios are taken to follow a power law, with Hill's estimator.
    """
    if len(np.unique(ranks)) < BLIP_COMMITS or len(sizes) <= allowed:
        return 0.0
    if allowed >= TAIL_BLIPS / 2:
        return float(np.quantile(sizes, 1 - allowed / len(sizes)))
    tail = np.sort(sizes)[-min(TAIL_BLIPS, len(sizes) // 2 + 1) :]
    weight = np.mean(tail[1:] - tail[0])
    return float(min(tail[0] + weight * np.log(len(tail) / allowed), MOST_REACH * tail[-1]))
