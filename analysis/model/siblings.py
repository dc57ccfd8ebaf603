"""Steps that sibling series take together, which are too small or too new to show in each.

Their mean is a series of its own, with its own noise, so a night that is slow for all counts once.
Its steps say where to look, and each sibling is then asked whether it moved there.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from analysis.model.changes import Cut, Fit, Step, fit, with_levels
from analysis.model.noise import JUMP, MIN_POINTS
from analysis.model.points import Mask, Points, Series
from analysis.model.scale import Logs, median
from analysis.model.shift import SURE, WANDER, Shift
from data.model.history import Integers

# It takes this many series to move together.
MIN_TOGETHER = 3
# A series that is quieter than this gets no more say for it, and a smaller shared move is none.
LEAST_SHARED = 0.01
# The share of the series said to have moved that may not have.
FALSE_DISCOVERIES = 0.1


class Sibling(NamedTuple):
    points: Points
    fit: Fit


def share_steps(groups: Sequence[Sequence[Sibling]]) -> list[list[list[Step]]]:
    """For each series of each group, its steps in the light of the others."""
    found = [[sibling.fit.steps for sibling in group] for group in groups]
    voters = [{at: own for at, own in enumerate(group) if _has_a_say(own)} for group in groups]
    means = {at: both for at, own in enumerate(voters) if (both := _mean([*own.values()]))}
    fits = fit([series for _, series in means.values()])
    for (number, (dates, mean)), whole in zip(means.items(), fits, strict=True):
        # The newest night belongs to the step before it until another confirms it.
        steps = with_levels(mean.values, [step for step in whole.steps if step.is_confirmed])
        if sure := [step for step in steps if step.chance < SURE and not step.is_drift]:
            revised = _ask([*voters[number].values()], dates, sure)
            for place, own in zip(voters[number], revised, strict=True):
                found[number][place] = own
    return found


def _has_a_say(sibling: Sibling) -> bool:
    values = sibling.points.values
    return len(values) > MIN_POINTS and not sibling.fit.is_two_level and values.min() > 0


def _capped(alike: Sequence[Sibling]) -> Logs:
    """The residuals of series of one length, of which none counts for more than a jump."""
    most = np.array([[JUMP * sibling.fit.noise.sd] for sibling in alike], dtype=np.float32)
    return np.array([sibling.fit.residuals for sibling in alike]).clip(-most, most)


def _mean(siblings: Sequence[Sibling]) -> tuple[Integers, Series] | None:
    """The dates on which enough siblings ran, and their mean in noises.

    Steps are summed apart from residuals, so a series that comes or goes moves nothing.
    """
    if len(siblings) < MIN_TOGETHER:
        return None
    # Most siblings ran on the very same dates, and are added up as one block.
    calendars = defaultdict(list)
    for sibling in siblings:
        calendars[sibling.points.dates.tobytes()].append(sibling)
    dates = np.unique(np.concatenate([alike[0].points.dates for alike in calendars.values()]))
    counts, scores, steps = np.zeros((3, len(dates)))
    for alike in calendars.values():
        at = dates.searchsorted(alike[0].points.dates)
        sds = [max(sibling.fit.noise.sd, LEAST_SHARED) for sibling in alike]
        counts[at] += len(alike)
        scores[at] += (1 / np.array(sds, dtype=np.float32)) @ _capped(alike)
        for sibling, sd in zip(alike, sds, strict=True):
            for step in sibling.fit.steps:
                if step.is_confirmed and not step.is_drift:
                    steps[at[step.start]] += min(step.size / sd, JUMP) * _sign(step)
    enough = counts >= MIN_TOGETHER
    if not enough.any():
        return None
    mean = scores / counts + (steps / np.maximum(counts, median(counts[enough]))).cumsum()
    return dates[enough], Series(np.exp(mean[enough].clip(-300, 300)), np.ones(enough.sum()))


def _sign(step: Step) -> float:
    return math.copysign(1, step.after - step.before)


def _ask(siblings: Sequence[Sibling], dates: Integers, steps: Sequence[Step]) -> list[list[Step]]:
    """Each sibling's steps, with those of the mean in which it took part."""
    marks = dates[[[step.first, step.start, step.end - 1, *step.doubt] for step in steps]]
    marks[:, 2] += 1
    places = np.array([sibling.points.dates.searchsorted(marks) for sibling in siblings])
    moves, errors = np.array(list(map(_moves, siblings, places))).transpose(1, 2, 0)
    cuts: list[list[Cut]] = [[*sibling.fit.steps] for sibling in siblings]
    stepped = [row for row, sibling in enumerate(siblings) if sibling.fit.steps]
    for number, step in enumerate(steps):
        move, error, sign = moves[number] * _sign(step), errors[number], _sign(step)
        own = {
            row: same
            for row in stepped
            if (same := _same_step(siblings[row], places.item(row, number, 1), sign))
        }
        for row, same in own.items():
            move[row] = same.size
        asked = np.isfinite(error)
        size = _typical_size(move[asked], error[asked])
        moved = _discoveries(move, error, [sibling.fit.noise.freedom for sibling in siblings])
        rows = {*own, *np.flatnonzero(moved & (move >= size / 2)).tolist()}
        if len(rows) < MIN_TOGETHER or (size := min(size, median(move[[*rows]]))) < LEAST_SHARED:
            continue
        for row in rows:
            _, start, _, earliest, latest = places[row, number].tolist()
            doubt = max(earliest, 1), min(latest, len(siblings[row].points) - 1)
            others = [cut for cut in cuts[row] if cut is not own.get(row)]
            chance = Shift(move[row], error[row], siblings[row].fit.noise.freedom).chance
            if not any(cut.doubt[0] - 1 <= start <= cut.doubt[1] + 1 for cut in others):
                cut = Cut(start, doubt, own[row].chance if row in own else chance)
                cuts[row] = [*others, replace(cut, shared_size=size * sign)]
    return list(map(_revised, siblings, cuts))


def _moves(sibling: Sibling, places: Integers) -> tuple[Logs, Logs]:
    """How far a series moved at each place, beyond its own steps, and the standard error.

    The error is infinite where it has too few points on one side.
    """
    sums = np.append(0, _capped([sibling]).cumsum())
    first, start, end = places[:, :3].T
    before, after = np.maximum(start - first, 1), np.maximum(end - start, 1)
    moves = (sums[end] - sums[start]) / after - (sums[start] - sums[first]) / before
    errors = sibling.fit.noise.sd * np.sqrt(1 / before + 1 / after)
    return moves, np.where(np.minimum(before, after) > 1, errors, np.inf)


def _same_step(sibling: Sibling, start: int, sign: float) -> Step | None:
    """The series' own step that may as well be at `start`, as far as its noise can tell."""
    for step in sibling.fit.steps:
        earliest, latest = step.doubt
        # A small step is placed no better than machines wander, and one point hardly at all.
        slack = 2 if step.size < WANDER else int(not step.is_confirmed)
        slack += 0 if step.is_drift else latest - earliest
        is_near = earliest - slack <= start <= latest + slack and step.first < start < step.end - 1
        if is_near and _sign(step) == sign and not step.is_repeated:
            return step
    return None


def _discoveries(moves: Logs, errors: Logs, freedoms: Sequence[float]) -> Mask:
    """Which series moved, with few false discoveries among them (Benjamini and Hochberg, 1995)."""
    chances = np.array([shift.chance / 2 for shift in map(Shift, moves, errors, freedoms)])
    chances[moves < 0] = 1
    ordered = np.sort(chances)
    passed = ordered[ordered * len(ordered) <= FALSE_DISCOVERIES * np.arange(1, len(ordered) + 1)]
    return np.asarray(chances <= passed.max(initial=-1))


def _typical_size(moves: Logs, errors: Logs) -> float:
    """The size of a move that some series made and the rest did not, by the method of moments.

    Those that stand out owe it partly to luck, so their own median overstates a faint move.
    """
    total = float(moves.sum())
    return float((moves**2 - errors**2).sum()) / total if total > 0 else math.inf


def _revised(sibling: Sibling, cuts: list[Cut]) -> list[Step]:
    """The steps that these cuts give, less the shared ones that the levels do not bear out."""
    if cuts == sibling.fit.steps:
        return sibling.fit.steps
    steps = with_levels(sibling.points.values, cuts)
    kept = [
        step
        for step in steps
        if not step.shared_size
        or step.chance < SURE
        or step.size * _sign(step) / step.shared_size >= 1 / 2
    ]
    return with_levels(sibling.points.values, kept)
