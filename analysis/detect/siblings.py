"""Changes that sibling series make together, which are too small or too new to show in each.

The steps of their mean say where to look, and each sibling is then asked whether it moved there.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from analysis.detect.changes import Change, Cut, Detection, Series, Shared, describe
from analysis.detect.detection import detect
from analysis.detect.fit import doubt
from analysis.detect.mean import MIN_SIBLINGS, Calendar, Nights, Sibling, calendars_of, mean_of
from analysis.detect.noise import Floats, median
from analysis.detect.partition import CAP

MEAN_P_VALUE = 5e-5
# A step of the mean is placed to within this many nights, or a larger one nearby would absorb it.
MOST_DOUBT = 2
# The share of the series said to have moved that may not have (Benjamini and Hochberg, 1995).
FALSE_SHARE = 0.05
# The typical move must be this large, and a series' own this share of it.
MIN_SIZE = 0.01
LEAST_SHARE = 0.5
# In squared noises: how much worse than its own change a step of the siblings may fit a series.
DOUBT = 25.0


@dataclass(frozen=True, slots=True)
class _Step:
    """A step of the mean, in nights: its own, its doubt, and the stretch up to its neighbours."""

    sign: float
    night: int
    earliest: int
    latest: int
    first: int
    last: int


def share(groups: Sequence[Sequence[Sibling]]) -> list[list[list[Change]]]:
    """For each series of each group, its changes in the light of the others."""
    calendars = list(map(calendars_of, groups))
    means = {at: mean for at, group in enumerate(groups) if (mean := mean_of(group, calendars[at]))}
    found = [[one.detection.changes for one in group] for group in groups]
    detections = detect([series for _, series in means.values()])
    for (at, (nights, series)), detection in zip(means.items(), detections, strict=True):
        if steps := _steps(nights, series, detection):
            for place, changes in _ask(groups[at], calendars[at], steps).items():
                found[at][place] = changes
    return found


def _steps(nights: Nights, mean: Series, detection: Detection) -> list[_Step]:
    steps = []
    # The newest night belongs to the step before it until another confirms it.
    for change in describe(mean.values, [one for one in detection.changes if one.confirmed]):
        if change.is_step and change.p_value < MEAN_P_VALUE:
            earliest, latest = doubt(mean, change, detection.noise)
            earliest = max(earliest, change.start - MOST_DOUBT)
            latest = min(latest, change.start + MOST_DOUBT)
            first, last = change.start - change.points_before, change.end - 1
            places = [change.start, earliest, latest, first, last]
            sign = math.copysign(1, change.after - change.before)
            steps.append(_Step(sign, *nights[places].tolist()))
    return steps


def _ask(
    group: Sequence[Sibling], calendars: list[Calendar], steps: list[_Step]
) -> dict[int, list[Change]]:
    """The changes of those siblings that took part in a step."""
    places = np.array([place for calendar in calendars for place in calendar.places])
    moves, errors = map(np.vstack, zip(*(_moves(one, steps) for one in calendars), strict=True))
    seen: list[dict[int, Change]] = [{} for _ in steps]
    for place in places.tolist():
        for change in group[place].detection.changes:
            if (number := _step_of(group[place], change, steps)) is not None:
                seen[number][place] = change

    taken: dict[int, list[Change]] = defaultdict(list)
    added: dict[int, list[Cut]] = defaultdict(list)
    for step, own, move, error in zip(steps, seen, moves.T, errors.T, strict=True):
        asked = np.isfinite(error) & ~np.isin(places, list(own))
        move, error, sizes = move[asked], error[asked], [one.size for one in own.values()]
        chances = ndtr(-move / error)
        moved = _discoveries(chances)
        if not (own or moved.any()):
            continue
        size = min(median(np.append(move[moved], sizes)), _unbiased_size(move, error, sizes))
        moved &= move >= size * LEAST_SHARE
        p_values = {place: change.p_value for place, change in own.items()}
        p_values.update(zip(places[asked][moved].tolist(), chances[moved].tolist(), strict=True))
        if moved.sum() + _clear(own.values(), len(places)) < MIN_SIBLINGS or size < MIN_SIZE:
            continue
        for place, change in own.items():
            taken[place].append(change)
        for place, p_value in p_values.items():
            nights = group[place].nights
            start, *bounds = nights.searchsorted([step.night, step.earliest, step.latest]).tolist()
            shared = Shared(size * step.sign, (max(bounds[0], 1), min(bounds[1], len(nights) - 1)))
            added[place].append(Cut(start, p_value, shared=shared))
    return {place: _revise(group[place], taken[place], cuts) for place, cuts in added.items()}


def _clear(changes: Iterable[Change], siblings: int) -> int:
    """How many of these chance would not bring to any of so many series."""
    return sum(change.p_value * siblings <= FALSE_SHARE for change in changes)


def _moves(calendar: Calendar, steps: list[_Step]) -> tuple[Floats, Floats]:
    """How far each series moved with each step, beyond its own changes, and the standard error.

    The error is infinite where a series has too few points on one side.
    """
    at = calendar.nights.searchsorted([step.night for step in steps])
    first = calendar.nights.searchsorted([step.first for step in steps])
    end = calendar.nights.searchsorted([step.last + 1 for step in steps])
    sums = np.zeros((len(calendar.places), len(calendar.nights) + 1))
    calendar.scores.cumsum(axis=1, out=sums[:, 1:])
    before, after = np.maximum(at - first, 1), np.maximum(end - at, 1)
    moves = (sums[:, end] - sums[:, at]) / after - (sums[:, at] - sums[:, first]) / before
    errors = np.where(np.minimum(before, after) > 1, np.sqrt(1 / before + 1 / after), np.inf)
    noises = calendar.noises[:, None]
    return moves * noises * [step.sign for step in steps], errors * noises


def _step_of(sibling: Sibling, change: Change, steps: list[_Step]) -> int | None:
    """The nearest step that a series' own change could be, as far as its noise can tell."""
    if change.repeated:
        return None
    first, middle = change.start - change.points_before, (change.drift_end or change.start)
    starts = sibling.nights.searchsorted([step.night for step in steps]).tolist()
    alike = [
        (abs(start - (change.start + middle) / 2), number)
        for number, (start, step) in enumerate(zip(starts, steps, strict=True))
        if (change.after - change.before) * step.sign > 0 and first < start < change.end - 1
    ]
    if not alike:
        return None
    gap, number = min(alike)
    is_there = gap == 0 and change.drift_end is None
    return number if is_there or _fits(sibling, change, starts[number]) else None


def _fits(sibling: Sibling, change: Change, start: int) -> bool:
    """Whether a step at `start` fits a series about as well as its own change does."""
    first, noise = change.start - change.points_before, sibling.detection.noise
    sides = np.split(np.log(sibling.series.values[first : change.end]), [start - first])
    moved = np.concatenate([side - median(side) for side in sides])
    # A suspected change fits its one point exactly, though the residuals do not know of it.
    own = sibling.detection.residuals[first : change.end if change.confirmed else -1]
    cap = max(CAP * noise**2, change.size**2 / 2)
    misfit = float(np.minimum(moved**2, cap).sum() - np.minimum(own**2, cap).sum())
    # Beside a large step, a blip leaves two places that each cost one outlier.
    return misfit <= max(DOUBT * noise**2, cap / 2)


def _discoveries(chances: Floats) -> NDArray[np.bool_]:
    ordered = np.sort(chances)
    passed = ordered[ordered * len(ordered) <= FALSE_SHARE * np.arange(1, len(ordered) + 1)]
    return chances <= float(passed.max(initial=-1))


def _unbiased_size(moves: Floats, errors: Floats, own: list[float]) -> float:
    """The size of a move that some series made and the rest did not, by the method of moments.

    Those that stand out owe it partly to luck, so their own median overstates a faint move.
    """
    total = float(moves.sum()) + sum(own)
    squares = float((moves**2 - errors**2).sum()) + sum(size**2 for size in own)
    return squares / total if total > 0 else math.inf


def _revise(sibling: Sibling, taken: list[Change], added: list[Cut]) -> list[Change]:
    """Put the shared cuts in, as far as the levels that result bear them out."""
    values, own = sibling.series.values, sibling.detection.changes
    cuts: list[Cut] = [one for one in own if one not in taken]
    spoken_for = [range(one.start - 1, (one.drift_end or one.start) + 2) for one in cuts]
    apart = {cut.start: cut for cut in added if not any(cut.start in one for one in spoken_for)}
    cuts += apart.values()
    changes = describe(values, cuts)
    return describe(values, [one for one in changes if _is_borne_out(one)])


def _is_borne_out(change: Change) -> bool:
    if change.shared is None:
        return True
    move = math.log(change.after / change.before)
    return move / change.shared.size >= LEAST_SHARE or change.p_value < MEAN_P_VALUE
