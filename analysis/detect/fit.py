"""From the partition's proposal to the steps and drifts that several points of one series show."""

from dataclasses import dataclass
from itertools import pairwise

from analysis.detect.changes import Change, Cut, Series
from analysis.detect.drift import Ramp, find_ramps
from analysis.detect.excursions import AGREE, ongoing_excursion, past_excursions
from analysis.detect.levels import MIN_HISTORY, Levels, standard_errors
from analysis.detect.noise import YOUNG, Floats, log_scale
from analysis.detect.outliers import MIN_JUMP, WINDOW, p_value
from analysis.detect.versions import version_cuts

# One short level can hide another beside it, which shows once the first is in place.
ROUNDS = 2


@dataclass(frozen=True, slots=True)
class Fit:
    # What the drifts leave over of the series.
    levels: Levels
    steps: list[int]
    ramps: list[Ramp]
    repeated: list[Cut]

    def cuts(self, recent_noise: float) -> list[Cut]:
        levels, count = self.levels, len(self.levels.logs)
        cuts = {
            ramp.start: Cut(ramp.start, p_value(ramp.standard_errors, count), ramp.end)
            for ramp in self.ramps
        }
        for (start, step), (_, end) in pairwise(levels.stretches(self.steps)):
            errors = standard_errors(levels.of(start, step), levels.of(step, end))
            if end > count - WINDOW:
                errors *= _distrust(levels.noise, recent_noise)
            cuts[step] = Cut(step, p_value(errors, count))
        return list((cuts | {cut.start: cut for cut in self.repeated}).values())

    def newest_jump(self) -> float:
        """How far the newest point lies from the level before it, or 0 if that is no surprise."""
        logs = self.levels.logs
        start, newest = self.steps[-1] if self.steps else 0, len(logs) - 1
        if start == newest:
            return 0.0
        level = self.levels.of(start, newest).value
        jump = logs.item(newest) - level
        if self.steps and _is_settling(newest - start, jump, level - logs.item(start - 1)):
            return 0.0
        return jump


def _distrust(first_noise: float, recent_noise: float) -> float:
    """Steps are proposed where the first estimate of noise is low, so the second counts too."""
    return min(1, first_noise / recent_noise)


def _is_settling(points: int, jump: float, step: float) -> bool:
    """A level of a few points has a noise of its own, not known yet: stalls differ in length."""
    return points < MIN_HISTORY and abs(jump) < AGREE * abs(step)


def fit(series: Series, levels: Levels, proposal: list[int], limit: float) -> tuple[Fit, Floats]:
    """Also returns the residuals. A point beyond `limit` is an outlier."""
    count = len(levels.logs)
    repeated = version_cuts(series.versions, limit if count > YOUNG else 0.0)
    ramps = find_ramps(levels, proposal) if proposal and not levels.level_gap else []
    if ramps:
        levels = Levels(levels.logs - sum(ramp.rise(count) for ramp in ramps), levels.noise, 0.0)
        proposal = [cut for cut in proposal if not any(cut in ramp.replaces for ramp in ramps)]
    levels.fixed = {cut.start for cut in repeated}
    steps = levels.merge(proposal)
    residuals = levels.logs - levels.fitted(steps)
    for _ in range(ROUNDS if count > MIN_HISTORY else 0):
        brief = past_excursions(residuals, max(limit, MIN_JUMP))
        brief += ongoing_excursion(residuals, limit)
        settled = levels.merge([*steps, *brief]) if brief else steps
        if (placed := levels.place(settled, series.repeats)) != settled:
            settled = levels.merge(placed)
        if settled == steps:
            break
        steps, residuals = settled, levels.logs - levels.fitted(settled)
        if not brief:
            break
    return Fit(levels, steps, ramps, repeated), residuals


def doubt(series: Series, change: Change, noise: float) -> tuple[int, int]:
    """Noise can hide where a small step is: it starts between these two points."""
    first = change.start - change.points_before
    levels = Levels(log_scale(series.values[first : change.end]), noise, 0.0)
    earliest, latest = levels.doubt(change.points_before, series.repeats[first : change.end])
    return first + earliest, first + latest
