"""How far the head lies from the base in each series, and how far noise alone could put it."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from statistics import median

import numpy as np

from analysis.model.changes import Fit, fit
from analysis.model.night_effect import moved_together, night_share
from analysis.model.noise import MIN_POINTS, NIGHT_SHARE, Noise, drawn_towards, repeat_noise
from analysis.model.points import Series
from analysis.model.scale import Logs, log_scale
from analysis.model.shift import Level, Shift, shift
from analysis.model.siblings import MIN_TOGETHER
from analysis.model.tails import Tails
from data.model.history import Floats
from data.model.metrics import Metric
from data.model.sides import Panel, Place, Sides

# The budget, which is divided among the series (Bonferroni). Heavy-tailed noise may fail one
# harmless change in 15, so normal noise fails about one in 100. A lone blip may fail one in 100.
FALSE_FAILURE, BLIP_FAILURE = 1 / 15, 1 / 100
# A drop of 15 % is large, and a series in which one could pass is too noisy to judge.
LARGE = -math.log(0.85)
# With no history at all. First tokens and high percentiles hang on a few requests: twice as much.
ASSUMED_NOISE = 0.05


class NoiseSource(StrEnum):
    HISTORY = auto()
    REPEATS = auto()
    BORROWED = auto()
    ASSUMED = auto()


@dataclass(frozen=True, slots=True)
class History:
    """What the fleet's past says of one metric."""

    # For each row of the panel that has points.
    fits: dict[int, Fit]
    noises: list[Noise]
    is_known: bool
    night_share: float
    # How far a lone blip goes, by its direction: True is upwards.
    reach: dict[bool, float]


@dataclass(frozen=True, slots=True)
class Measured:
    """One series, from base to head. Sizes are log ratios, and positive where it got worse."""

    place: Place
    metric: Metric
    history: History
    # In the metric's own unit. The base is NaN if it has no value.
    base: float
    head: float
    # The base's own run, where that was taken for a blip.
    base_blip: float | None
    shift: Shift
    # The lesser of the sizes against the base's level and against its own runs.
    least_size: float
    # The size from which a shift stands out by itself.
    needed: float
    # The standard deviation of one run, and how many runs each side is worth.
    run_sd: float
    source: NoiseSource
    base_runs: float
    head_runs: int
    # Whether most runs of the head show the shift, and whether they are enough to rule out a blip.
    is_steady: bool
    is_repeated: bool


def measure(sides: Sides) -> Iterator[tuple[Measured, bool]]:
    """Each judged series, and whether its family or the whole fleet got worse together."""
    count = max(sum(map(len, sides.judged.values())), 1)
    # One way only, and no series gets more than a tenth of the budget.
    chance = 2 * FALSE_FAILURE / max(count, 10)
    for panel in sides.panels:
        history = _history(panel, BLIP_FAILURE / count)
        sign = -1 if panel.metric.higher_is_better else 1
        parts = panel.history, panel.base, panel.head
        edges = np.cumsum([part.shape[1] for part in parts[:2]])
        losses = np.split(sign * log_scale(np.hstack(parts)), edges, axis=1)
        rows = [
            row
            for row, place in enumerate(panel.places)
            if panel.metric.name in sides.judged.get(place, ()) and panel.head[row, 0] >= -math.inf
        ]
        found = _measure(panel, history, losses, rows, chance, sides.base_in_series)
        scores = np.nan_to_num([series.shift.score for series in found])
        groupings = panel.families[rows], np.zeros(len(rows), dtype=int)
        family, fleet = (moved_together(scores, history.night_share, own) for own in groupings)
        worse = np.where(family, family, fleet) > 0
        yield from zip(found, worse.tolist(), strict=True)


def _present(row: Logs) -> Floats:
    return np.asarray(row[~np.isnan(row)])


def _history(panel: Panel, chance: float) -> History:
    values = {row: own for row, line in enumerate(panel.history) if len(own := _present(line))}
    every = fit([Series(own[::-1], np.ones(len(own))) for own in values.values()])
    fits = dict(zip(values, every, strict=True))
    known = {row: found for row, found in fits.items() if math.isfinite(found.limit)}
    if not known:
        name = panel.metric.name
        sd = ASSUMED_NOISE * (2 if name.startswith("ttft") or "_p9" in name else 1)
        none = {True: 0.0, False: 0.0}
        return History(fits, [Noise(sd, math.inf)] * len(panel.places), False, NIGHT_SHARE, none)

    # The newest point has not had the time to come back.
    residuals = np.concatenate([found.residuals[-2::-1] for found in known.values()])
    ranks = np.concatenate([panel.ranks[row, ~np.isnan(panel.history[row])][1:] for row in known])
    counts = [len(found.residuals) - 1 for found in known.values()]
    sds, limits = np.repeat([(own.noise.sd, own.limit) for own in known.values()], counts, axis=0).T
    families = np.repeat(panel.families[[*known]], counts)
    nights = np.unique(families * (ranks.max() + 1) + ranks, return_inverse=True)[1]
    share = max(night_share(residuals / sds, groups) for groups in (nights, ranks))
    reach = {}
    for is_up in (True, False):
        blips = residuals * (1 if is_up else -1) > np.maximum(limits, 4 * sds)
        # What hit several of a family for a night was a regression that got reverted.
        blips &= np.bincount(nights, blips)[nights] < MIN_TOGETHER
        tails = Tails.of(np.abs(residuals[blips]), len(residuals))
        reach[is_up] = tails.reach(chance) if len(set(ranks[blips])) > 1 else 0.0
    return History(fits, _noises(panel, fits, known), True, share, reach)


def _noises(panel: Panel, fits: dict[int, Fit], known: dict[int, Fit]) -> list[Noise]:
    """Each row's noise, drawn towards that of its family or else of the fleet."""
    by_family = defaultdict(list)
    for row, found in known.items():
        by_family[panel.families.item(row)].append(found.noise)
    similar = {family: _typical(own) for family, own in by_family.items()}
    fleet = _typical([found.noise for found in known.values()])
    return [
        drawn_towards(fits[row].noise if row in fits else Noise(1, 0), similar.get(family, fleet))
        for row, family in enumerate(panel.families.tolist())
    ]


def _typical(noises: Sequence[Noise]) -> Noise:
    return Noise(median(noise.sd for noise in noises), sum(noise.freedom for noise in noises))


def _measure(
    panel: Panel,
    history: History,
    losses: Sequence[Logs],
    rows: Sequence[int],
    chance: float,
    base_in_series: bool,
) -> list[Measured]:
    runs = [[_present(side[row]) for side in losses[1:]] for row in rows]
    scatters = [repeat_noise([side for side in both if len(side)]) for both in runs]
    repeated = [scatter for scatter in scatters if scatter.freedom]
    similar = _typical(repeated) if repeated else None
    found = []
    for row, (base, head), scatter in zip(rows, runs, scatters, strict=True):
        is_known = row in history.fits and math.isfinite(history.fits[row].limit)
        usual = panel.repeats.item(row) if is_known else 1
        at_base, at_head = (median(own.tolist()) if len(own) else math.nan for own in (base, head))
        points, is_blip = (
            _level_points(panel, history, losses, row) if base_in_series else (None, False)
        )
        level, value = Level(at_base, max(len(base), 1)), _median(panel.base[row])
        if points is not None:
            # The median of some points is as exact as the mean of 0.7 times as many.
            worth = max(0.7 * len(losses[0][row, points]), 1) * usual
            level = Level(_median(losses[0][row, points]), worth)
            value = _median(panel.history[row, points])

        sd, freedom = history.noises[row]
        noise = Noise(sd * math.sqrt(usual), freedom)
        source = NoiseSource.HISTORY if is_known else NoiseSource.BORROWED
        source = source if history.is_known else NoiseSource.ASSUMED
        step = shift(level, Level(at_head, len(head)), noise)
        # Where every night has repeats, the history shows what they share and cannot average out.
        is_repeated = len(head) > (1 if abs(step.size) >= 3 / 4 * LARGE else usual)
        if similar and ((is_repeated and len(base) > 1) or not history.is_known):
            scatter = drawn_towards(scatter, similar) if len(repeated) > 1 else scatter
            sharper = shift(level, Level(at_head, len(head)), scatter)
            is_sharper = sharper.needed(chance) < step.needed(chance) or not history.is_known
            if scatter.freedom > 1 and is_sharper:
                step, noise, source = sharper, scatter, NoiseSource.REPEATS
        found.append(
            Measured(
                panel.places[row],
                panel.metric,
                history,
                base=value,
                head=_median(panel.head[row]),
                base_blip=panel.base.item(row, 0) if is_blip else None,
                shift=step,
                least_size=step.size if is_blip else min(step.size, at_head - at_base),
                needed=step.needed(chance),
                run_sd=noise.sd,
                source=source,
                base_runs=level.points,
                head_runs=len(head),
                is_steady=sorted(head)[(len(head) - 1) // 2] - level.value >= 2 / 3 * step.size,
                is_repeated=is_repeated,
            )
        )
    return found


def _median(row: Logs) -> float:
    present = [value for value in row.tolist() if not math.isnan(value)]
    return float(median(present)) if present else math.nan


def _level_points(
    panel: Panel, history: History, losses: Sequence[Logs], row: int
) -> tuple[slice | None, bool]:
    """The latest points that give the base's level, and whether the base is itself a blip.

    Repeats need no such help, and a young or wild history gives none. A base that jumped stands
    alone too, unless such blips are known and the head does not show the jump.
    """
    found, noise = history.fits.get(row), history.noises[row]
    if not found or found.limit > 2 * LARGE or len(_present(panel.base[row])) != 1:
        return None, False
    start = max((step.start for step in found.steps if step.is_confirmed), default=0)
    earlier = slice(1, min(len(found.residuals) - start, MIN_POINTS))
    base, head = (Level(_median(side[row])) for side in losses[1:])
    jump = shift(Level(_median(losses[0][row, earlier]), max(earlier.stop - 1, 1)), base, noise)
    if not jump.has_moved():
        return slice(earlier.stop), False
    is_known = history.reach[(jump.size > 0) != panel.metric.higher_is_better]
    return (earlier, True) if is_known and shift(base, head, noise).has_moved() else (None, False)
