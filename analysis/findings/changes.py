"""Which steps of a series are worth a person's time, and when they are over."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from analysis.findings.series import FittedSeries
from analysis.model.changes import Step
from analysis.model.noise import WINDOW
from analysis.model.scale import distance
from analysis.model.segments import NEARBY
from analysis.model.shift import REAL, SURE, Level, Shift, shift
from data.model.enums import Kind, State
from data.model.findings import Change
from data.model.history import CommitOrder

# A gain that makes up a loss is only a recovery, unless it goes this many times the least change
# beyond the old level, or the loss had lasted so long that its level had become normal.
SURPASSING = 3
LONG_LOSS = np.timedelta64(30, "D")
# The points on each side of a change whose runs explain it.
POINTS_BEFORE, POINTS_AFTER = 6, 3


class Episode(NamedTuple):
    """A step that opens a finding, the gains that followed while it lasted, and which ended it."""

    step: Step
    gains: list[Step]
    end: Step | None = None


def episodes(
    series: FittedSeries, least_pct: float, is_weak: Callable[[Step], bool]
) -> list[Episode]:
    """The steps that are sure and large enough, with what became of each."""
    found: list[Episode] = []
    # Steps that are too small to matter, and together may.
    creep: Step | None = None
    for step in _whole_steps(series):
        is_worse = series.is_worse(step)
        losses = [at for at, was in enumerate(found) if series.is_worse(was.step) and not was.end]
        if losses and not is_worse:
            ended = [at for at in losses if _is_back(series, found[at].step, step, least_pct)]
            for at in ended:
                found[at] = found[at]._replace(end=step)
            creep, loss = None, found[ended[0] if ended else losses[-1]]
            loss.gains.append(step)
            if not _is_news(series, loss.step, step, least_pct):
                continue
        is_vouched_for = _is_vouched_for(series, step, least_pct)
        if not (is_vouched_for or _is_sure(step)) or is_weak(step):
            continue
        is_large = is_vouched_for or step.is_at_least(least_pct)
        if creep and series.is_worse(creep) == is_worse and not is_large:
            whole = creep.start, step.start
            step = replace(creep, end=step.end, after=step.after, is_drift=True, doubt=whole)
        creep = None if is_large or step.is_at_least(least_pct) else step
        # A slow gain has no commit to credit, and asks nothing of anyone.
        if not creep and (is_worse or not step.is_drift):
            found.append(Episode(step, []))
    return found


def _counted(series: FittedSeries) -> list[Step]:
    """The steps that can open or end anything. One point that is not sure only marks a chart."""
    return [step for step in series.steps if step.is_confirmed or step.chance < 5 * SURE]


def _whole_steps(series: FittedSeries) -> list[Step]:
    """The counted steps, with an unsure one joined to the next if that soon goes the same way."""
    steps: list[Step] = []
    for step in _counted(series):
        was = steps[-1] if steps else None
        is_start = was and was.end == step.start and was.points_after < NEARBY and not _is_sure(was)
        if was and is_start and series.is_worse(was) == series.is_worse(step):
            noise = _noise_between(series, was.points_before, step.points_after)
            chance = noise._replace(size=distance(was.before, step.after)).chance
            if not (was.shared_size or was.is_drift or step.is_drift):
                steps[-1] = replace(step, first=was.first, before=was.before, chance=chance)
                continue
        steps.append(step)
    return steps


def _is_sure(step: Step) -> bool:
    """Whether its own series shows it. A step could be anywhere, which gives noise many tries."""
    tries = min(step.end - step.first, WINDOW) / NEARBY if step.is_confirmed else 1
    return step.is_repeated or step.chance * max(tries, 1) < SURE


def _noise_between(series: FittedSeries, points_before: int, points_after: int) -> Shift:
    return shift(Level(0, points_before), Level(0, points_after), series.fit.noise)


def _is_vouched_for(series: FittedSeries, step: Step, least_pct: float) -> bool:
    """Whether siblings made a large move with it, and its own is not plainly too small."""
    if not step.shared_size or 100 * abs(math.expm1(step.shared_size)) < least_pct:
        return False
    error = _noise_between(series, step.points_before, step.points_after).error
    return step.is_at_least(least_pct - 100 * error)


def _is_back(series: FittedSeries, loss: Step, gain: Step, least_pct: float) -> bool:
    """Whether a gain makes up over half of a loss, and leaves too little of it to matter."""
    lost = (loss.before - gain.after) * (1 if series.metric.higher_is_better else -1)
    noise = _noise_between(series, loss.points_before, gain.points_after)
    margin_pct = max(least_pct, 100 * noise.needed(REAL))
    return lost <= min(abs(loss.before - loss.after) / 2, abs(loss.before) * margin_pct / 100)


def _is_news(series: FittedSeries, loss: Step, gain: Step, least_pct: float) -> bool:
    """Whether a gain after a loss is an improvement in its own right."""
    net = replace(gain, before=loss.before)
    surpassed = not series.is_worse(net) and net.is_at_least(SURPASSING * least_pct)
    lasted = series.points.times[gain.start] - series.points.times[loss.start]
    return gain.is_confirmed and (surpassed or bool(lasted >= LONG_LOSS))


def _first_off(series: FittedSeries, step: Step) -> int:
    """The first of the outliers that lead up to a step, so that no bad run counts as good."""
    start, values = step.start, series.points.values
    while start - 1 > step.first and not step.is_drift:
        value = values.item(start - 1)
        is_same_way = (value < step.before) == (step.after < step.before)
        if not (is_same_way and distance(step.before, value) > series.fit.limit):
            break
        start -= 1
    return start


def change_of(series: FittedSeries, episode: Episode, order: CommitOrder) -> Change:
    step, points, newest = episode.step, series.points, _counted(series)[-1]
    start, settled = _first_off(series, step), step.doubt[1] if step.is_drift else step.start
    ranks = points.ranks[settled - 1 : min(settled + 2, step.end)].tolist()
    if len(ranks) == 3 and ranks[0] == ranks[1] != ranks[2]:
        # One bad run of a commit that also ran well may be an outlier, so it clears no later one.
        settled += 1
    good, bad, earliest, latest = (
        order.shas[points.ranks[index]]
        for index in (
            start - 1,
            settled,
            min(step.doubt[0], start) - 1,
            max(step.doubt[1], settled),
        )
    )
    first_bad, times = min(settled, step.end - 1), points.times[start : step.end]
    change = Change(
        **series.lane._asdict(),
        kind=Kind.REGRESSION if series.is_worse(step) else Kind.IMPROVEMENT,
        state=State.CONFIRMED if step.is_confirmed else State.SUSPECTED,
        metric=series.metric.name,
        good_commit=good,
        bad_commit=bad,
        good_time=points.times[start - 1].item(),
        since=times.min().item(),
        until=times.max().item(),
        before=step.before,
        after=step.after,
        today=newest.after if newest.end > step.end else None,
        unit=series.metric.unit,
        noise=series.fit.noise.sd,
        points_before=step.points_before,
        points_after=step.points_after,
        p_value=step.chance,
        drift=step.is_drift,
        widest=None if (earliest, latest) == (good, bad) else (earliest, latest),
    ).explained(
        good_runs=points.run_ids[max(step.first, start - POINTS_BEFORE) : start].tolist(),
        bad_runs=points.run_ids[first_bad : min(first_bad + POINTS_AFTER, step.end)].tolist(),
    )
    # The step that ends it may be another loss's gain too, and so not among its own.
    if gains := [*episode.gains, *filter(None, [episode.end])]:
        gain = max(gains, key=lambda gain: abs(gain.after - gain.before))
        ends = (order.shas[rank] for rank in points.ranks[gain.start - 1 : gain.start + 1])
        change = replace(change, largest_gain=(next(ends), next(ends), gain.after))
    if not (end := episode.end):
        return change
    change = replace(change, regained=end.after)
    return change.recovered(order.shas[points.ranks[end.start]], points.times[end.start].item())
