"""How far the head lies from the base in one metric, and how far noise alone could put it."""

from dataclasses import dataclass
from enum import StrEnum, auto

import numpy as np
from scipy.special import ndtri, stdtrit

from analysis.detect.noise import FLOOR, Floats
from analysis.gate.past import BORROWED_POINTS, SUSPECT, Past, learn, moved_together
from analysis.gate.rows import Flags, counts, medians, middles, squares
from data.model.metrics import Metric
from data.model.sides import Matrix, Panel, Place, Sides

# The chance that noise alone fails a harmless change, over all series together.
FALSE_FAILURE = 0.01
# A series earns a larger share of that chance with its noise, between these bounds.
USEFUL_NOISE = 0.01, 0.03
# The chance that noise casts doubt, over the series in which a clear drop is no outlier.
FALSE_DOUBT = 0.1
# A drop of this size on the log scale, about 12 %, is not put down to luck once it is seen twice.
CLEAR = 0.125
# Two values are at one level if they are within this many standard errors of each other.
AGREE = 3.0
# The level is taken from the points that agree with it, among this many of the latest.
LEVEL_POINTS = 9
# The median of some points is as exact as the mean of this share of them.
MEDIAN_WORTH = 0.7
# A new level that has lasted this many points is no blip.
LASTING = 3
# Noise above this cannot be told from a row of changes, so no earlier point shows the level.
WILD = 0.10


class NoiseSource(StrEnum):
    HISTORY = auto()
    REPEATS = auto()
    BORROWED = auto()
    ASSUMED = auto()


@dataclass(frozen=True, slots=True)
class Shift:
    """One series, from base to head. Sizes are log ratios, and positive where it got worse."""

    place: Place
    metric: Metric
    past: Past
    # In the metric's own unit. The base is NaN if it has no value.
    base: float
    head: float
    # The base's own run, where that was taken for a blip, and else NaN.
    base_blip: float
    size: float
    # The lesser of the sizes against the base's level and against its own runs.
    least_size: float
    # The standard deviation of one run.
    noise: float
    source: NoiseSource
    freedom: float
    # How many runs the base's value is worth, and how many the head has.
    base_runs: float
    head_runs: int
    error: float
    # The scores at which a shift stands out by itself, and at which it raises doubt.
    needed: float
    doubtful: float
    # Whether most runs of the head show the shift, and whether they are enough to rule out a blip.
    is_steady: bool
    is_repeated: bool
    # Whether its family, or the whole fleet, got worse together.
    with_others: bool

    @property
    def score(self) -> float:
        return self.size / self.error


def measure(sides: Sides) -> list[Shift]:
    """The chance of a false failure is divided among the series, as Bonferroni's rule does."""
    chance = FALSE_FAILURE / max(sum(map(len, sides.judged.values())), 1)
    return [
        shift
        for panel in sides.panels
        for shift in _measure(panel, chance, sides.base_in_series)
        if panel.metric.name in sides.judged.get(shift.place, ())
    ]


def _measure(panel: Panel, chance: float, base_in_series: bool) -> list[Shift]:
    scale = _Scale(panel)
    history, base, head = map(scale.losses, (panel.history, panel.base, panel.head))
    past = learn(panel, history, chance)
    at_base, at_head, head_runs = medians(base), medians(head), np.maximum(counts(head), 1)

    # Repeats say where the base is. A single run needs the points before it.
    leans = base_in_series & past.known & (past.noise < WILD) & (counts(base) == 1)
    on_level, blipped = _level(panel, history, at_head, past)
    blipped &= leans
    level = np.where(leans, medians(np.where(on_level, panel.history, np.nan)), medians(panel.base))
    at_level = scale.losses(level[:, None])[:, 0]
    size = at_head - at_level
    level_runs = np.maximum(MEDIAN_WORTH * on_level.sum(axis=1), 1) * panel.repeats
    base_runs = np.where(leans, level_runs, np.maximum(counts(base), 1))

    # Where every night has repeats, the history shows what they share and cannot average out.
    outnumber = (head_runs > panel.repeats) | ~past.known | (np.abs(size) >= CLEAR)
    is_repeated = (head_runs > 1) & outnumber
    noise = past.noise * np.sqrt(np.where(past.known, panel.repeats, 1))
    scatter, freedom = _scatter(base, head)
    if past.known.any():
        is_sharper = -stdtrit(freedom, chance) * scatter < -stdtrit(past.freedom, chance) * noise
        by_repeats = is_repeated & (counts(base) > 1) & is_sharper
        other_source = np.where(past.known, NoiseSource.HISTORY, NoiseSource.BORROWED)
    else:
        by_repeats, other_source = freedom > 1, np.array(NoiseSource.ASSUMED)
    noise = np.where(by_repeats, scatter, noise)
    freedom = np.where(by_repeats, freedom, past.freedom)
    error = noise * np.sqrt(1 / head_runs + 1 / base_runs)

    paired = ~np.isnan(size)
    together = np.zeros(len(size))
    together[paired] = moved_together((size / error)[paired], past.shared, panel.families[paired])
    noisy = int(np.count_nonzero(AGREE * error[paired] > CLEAR))
    doubtful = max(SUSPECT, -float(ndtri(FALSE_DOUBT / max(noisy, 1))))
    # A quiet series sees a drop that matters at almost any threshold.
    share = noise.clip(*USEFUL_NOISE) ** 2
    fields = {
        "base": level,
        "head": medians(panel.head),
        "base_blip": np.where(blipped, panel.base[:, 0], np.nan),
        "size": size,
        "least_size": np.where(blipped, size, np.minimum(size, at_head - at_base)),
        "noise": noise,
        "freedom": freedom,
        "base_runs": base_runs,
        "head_runs": head_runs,
        "error": error,
        "needed": -stdtrit(freedom, chance * share / (share[paired].mean() if paired.any() else 1)),
        "is_steady": middles(head)[0] - at_level >= 2 / 3 * size,
        "is_repeated": is_repeated,
        "with_others": together > 0,
    }
    sources = np.where(by_repeats, NoiseSource.REPEATS, other_source)
    return [
        Shift(
            panel.places[row],
            panel.metric,
            past,
            source=NoiseSource(sources[row]),
            doubtful=doubtful,
            **{name: column.item(row) for name, column in fields.items()},
        )
        for row in np.flatnonzero(counts(head))
    ]


class _Scale:
    """Logarithms, bent to a straight line near zero in the rows that reach it."""

    def __init__(self, panel: Panel) -> None:
        values = np.nan_to_num(np.hstack([panel.history, panel.base, panel.head]), nan=np.inf)
        largest = np.abs(values).max(axis=1, where=np.isfinite(values), initial=0)
        smallest = values.min(axis=1)
        # Far above its knee, arcsinh is the logarithm plus a constant.
        knee = np.where(smallest > 0, smallest * 1e-6, np.where(largest > 0, largest / 10, 1))
        self._knee = knee[:, None]
        self._sign = -1 if panel.metric.higher_is_better else 1

    def losses(self, values: Matrix) -> Matrix:
        return self._sign * np.arcsinh(values / self._knee)


def _level(panel: Panel, history: Matrix, head: Floats, past: Past) -> tuple[Flags, Flags]:
    """Which points are at the base's level, and in which rows the base itself is a blip."""
    recent, newest = history[:, :LEVEL_POINTS], history[:, 0]
    usual, apart = medians(recent), AGREE * np.sqrt(2) * past.noise
    at_usual = np.abs(recent - usual[:, None]) <= AGREE * past.noise[:, None]
    at_newest = np.abs(recent - newest[:, None]) <= apart[:, None]
    since_jump = np.logical_and.accumulate(at_newest & ~at_usual, axis=1)

    jump = np.nan_to_num(newest - usual)
    blipped = since_jump[:, 0] & (since_jump.sum(axis=1) < LASTING) & at_usual.any(axis=1)
    blipped &= np.where(jump > 0, past.reach_worse, past.reach_better) > 0
    # Siblings that jumped too, or a head that lies where the base jumped to, show that it was real.
    blipped &= moved_together(jump / past.noise, past.shared, panel.families) == 0
    blipped &= np.abs(head - newest) > apart
    on_level = np.zeros(history.shape, dtype=bool)
    on_level[:, :LEVEL_POINTS] = np.where((at_usual[:, 0] | blipped)[:, None], at_usual, since_jump)
    return on_level, blipped


def _scatter(base: Matrix, head: Matrix) -> tuple[Floats, Floats]:
    """The noise among the repeats of both sides, drawn towards that of the other series."""
    sums = squares(base) + squares(head)
    freedom = np.maximum(counts(base) - 1, 0) + np.maximum(counts(head) - 1, 0.0)
    repeated = freedom > 0
    if repeated.any():
        lent = np.minimum(freedom.sum() - freedom, BORROWED_POINTS)
        sums = sums + lent * np.median(sums[repeated] / freedom[repeated])
        freedom = freedom + lent
    freedom = np.maximum(freedom, 1)
    return np.maximum(np.sqrt(sums / freedom), FLOOR), freedom
