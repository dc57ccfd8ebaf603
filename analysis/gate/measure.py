"""How far the head lies from the base in each series, and how far noise alone could put it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from statistics import median
from typing import NamedTuple

import numpy as np

from analysis.gate.history import History, learn, present, typical
from analysis.model.night_effect import moved_together
from analysis.model.noise import MIN_POINTS, Noise, drawn_towards, repeat_noise
from analysis.model.points import sampling_noise
from analysis.model.scale import Logs, log_scale
from analysis.model.shift import REAL, Level, Shift, shift
from data.model.metrics import STDERR, Metric, is_score
from data.model.sides import Panel, Place, Sides

# The budget, which is divided among the series (Bonferroni). Heavy-tailed noise may fail one
# harmless change in 15, so normal noise fails about one in 100. A lone blip may fail one in 100.
FALSE_FAILURE, BLIP_FAILURE = 1 / 15, 1 / 100
# A drop of 15 % is large, and a series in which one could pass is too noisy to judge.
LARGE = -math.log(0.85)


class NoiseSource(StrEnum):
    HISTORY = auto()
    REPEATS = auto()
    BORROWED = auto()
    ASSUMED = auto()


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
    # The sizes from which a shift stands out by itself, and from which it raises doubt.
    needed: float
    doubtful: float
    # The size from which the nightly analysis would see a change in such runs.
    visible: float
    # The standard deviation of one run, and how many runs each side is worth.
    run_sd: float
    source: NoiseSource
    base_runs: float
    head_runs: int
    # Whether most runs of the head show the shift, and whether they are enough to rule out a blip.
    is_steady: bool
    is_repeated: bool


class _BaseLevel(NamedTuple):
    level: Level
    # In the metric's own unit: the level, and the base's own run if that was taken for a blip.
    value: float
    blip: float | None = None


def measure(sides: Sides) -> Iterator[tuple[Measured, bool]]:
    """Each judged series, and whether its family or the whole fleet got worse together."""
    # Noise seldom reaches a wide margin, so those series take none of the budget.
    count = max(sum(not margin for own in sides.judged.values() for margin in own.values()), 1)
    # One way only, and no series gets more than a tenth of the budget.
    chance = 2 * FALSE_FAILURE / max(count, 10)
    for panel in sides.panels:
        history = learn(panel, BLIP_FAILURE / count)
        sign = -1 if panel.metric.higher_is_better else 1
        parts = panel.history, panel.base, panel.head
        edges = np.cumsum([part.shape[1] for part in parts[:2]])
        losses = np.split(sign * log_scale(np.hstack(parts)), edges, axis=1)
        rows = [
            row
            for row, place in enumerate(panel.places)
            if panel.metric.name in sides.judged.get(place, ()) and len(present(panel.head[row]))
        ]
        runs = {row: [present(side[row]) for side in losses[1:]] for row in rows}
        scatters = _scatters(runs)
        found = []
        for row, both in runs.items():
            level = _base(panel, history, row, present(losses[0][row]), both, sides.base_in_series)
            least_sd = _sampling_noise(sides, panel.places[row], panel.metric.name)
            own = _measure(panel, history, row, level, both, scatters.get(row), chance, least_sd)
            found.append(own)
        scores = np.nan_to_num([series.shift.score for series in found])
        groupings = panel.families[rows], np.zeros(len(rows), dtype=int)
        family, fleet = (moved_together(scores, history.night_share, own) for own in groupings)
        worse = np.where(family, family, fleet) > 0
        yield from zip(found, worse.tolist(), strict=True)


def _sampling_noise(sides: Sides, place: Place, name: str) -> float:
    if not is_score(name):
        return 0.0
    runs = [*sides.base_runs.get(place, ()), *sides.head_runs.get(place, ())]
    rows = [[run.values.get(own, math.nan) for run in runs] for own in (name, name + STDERR)]
    return sampling_noise(*np.array(rows))


def _scatters(runs: Mapping[int, Sequence[Logs]]) -> dict[int, Noise]:
    """The noise among each row's repeats on both sides, drawn towards that of the other rows."""
    own = {row: repeat_noise([side for side in both if len(side)]) for row, both in runs.items()}
    if not (repeated := [noise for noise in own.values() if noise.freedom]):
        return {}
    similar = typical(repeated)
    return {row: drawn_towards(noise, similar) for row, noise in own.items()}


def _base(
    panel: Panel, history: History, row: int, past: Logs, runs: Sequence[Logs], in_series: bool
) -> _BaseLevel:
    """The base's level. One run leans on the latest points that lie at the same level.

    A run that jumped stands alone, unless such blips are known and the head does not show the jump.
    """
    base, head = (Level(_median(side), max(len(side), 1)) for side in runs)
    alone = _BaseLevel(base, _median(panel.base[row]))
    found, noise = history.fits.get(row), history.noises[row]
    # A young or wild history gives no level.
    if not (in_series and found and found.limit <= 2 * LARGE and len(runs[0]) == 1):
        return alone

    def of_points(points: slice, blip: float | None = None) -> _BaseLevel:
        # The median of some points is as exact as the mean of 0.7 times as many.
        worth = max(0.7 * len(past[points]), 1) * panel.repeats.item(row)
        return _BaseLevel(
            Level(_median(past[points]), worth), _median(present(panel.history[row])[points]), blip
        )

    start = max((step.start for step in found.steps if step.is_confirmed), default=0)
    end = min(len(found.residuals) - start, MIN_POINTS)
    jump = shift(Level(_median(past[1:end]), max(end - 1, 1)), base, noise)
    if not jump.has_moved():
        return of_points(slice(end))
    is_known = history.reach[(jump.size > 0) != panel.metric.higher_is_better]
    onward = shift(base, Level(head.value), noise)
    is_blip = is_known and onward.has_moved() and onward.size / jump.size < -1 / 4
    return of_points(slice(1, end), alone.value) if is_blip else alone


def _measure(
    panel: Panel,
    history: History,
    row: int,
    level: _BaseLevel,
    runs: Sequence[Logs],
    scatter: Noise | None,
    chance: float,
    least_sd: float,
) -> Measured:
    base, head = runs
    has_history = row in history.fits and math.isfinite(history.fits[row].limit)
    usual_runs = panel.repeats.item(row) if has_history else 1
    sd, freedom = history.noises[row]
    sd = max(sd, least_sd)
    noise, at_head = Noise(sd * math.sqrt(usual_runs), freedom), Level(_median(head), len(head))
    source = NoiseSource.HISTORY if has_history else NoiseSource.BORROWED
    source = source if history.is_known else NoiseSource.ASSUMED
    step = shift(level.level, at_head, noise)
    # Where every night has repeats, the history shows what they share and cannot average out.
    is_repeated = len(head) > (1 if abs(step.size) >= 3 / 4 * LARGE else usual_runs)
    if scatter and scatter.freedom > 1 and scatter.sd >= least_sd:
        sharper = shift(level.level, at_head, scatter)
        is_sharper = is_repeated and len(base) > 1 and sharper.needed(chance) < step.needed(chance)
        if is_sharper or not history.is_known:
            step, noise, source = sharper, scatter, NoiseSource.REPEATS
    is_like_a_night = has_history and len(head) >= usual_runs
    against_runs = math.inf if level.blip is not None else at_head.value - _median(base)
    return Measured(
        panel.places[row],
        panel.metric,
        history,
        base=level.value,
        head=_median(panel.head[row]),
        base_blip=level.blip,
        shift=step,
        least_size=min(step.size, against_runs),
        needed=step.needed(chance),
        doubtful=step.needed(10 * chance),
        visible=min(step.needed(REAL), history.fits[row].limit if is_like_a_night else math.inf),
        run_sd=noise.sd,
        source=source,
        base_runs=level.level.points,
        head_runs=len(head),
        is_steady=sorted(head)[(len(head) - 1) // 2] - level.level.value >= 2 / 3 * step.size,
        is_repeated=is_repeated,
    )


def _median(row: Logs) -> float:
    values = [value for value in row.tolist() if not math.isnan(value)]
    return float(median(values)) if values else math.nan
