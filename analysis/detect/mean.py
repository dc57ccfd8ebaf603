"""The mean of sibling series, as a series of its own.

It has its own noise, so a night that is slow for every case counts once.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from analysis.detect.changes import Detection, Series
from analysis.detect.levels import MIN_HISTORY
from analysis.detect.noise import Block, Floats

MIN_SIBLINGS = 3
# One point, or one step, of one series counts for this many of its noises at most.
MOST_NOISES = 4.0
# A series that is quieter than this gets no more say for it.
LEAST_NOISE = 0.01
# The mean is scaled to this noise, that of an ordinary series, for which detection is made.
MEAN_NOISE = 0.02
# A step that no sibling takes within this many nights is that series' own affair.
NEAR = 10

Nights = NDArray[np.int64]


class Sibling(Struct, frozen=True, gc=False):
    series: Series
    detection: Detection
    # A number for each point, which never falls and is the same where siblings ran together.
    nights: Nights


@dataclass(frozen=True, slots=True)
class Calendar:
    """Siblings that ran on the same nights. Their residuals are capped, and in their noises."""

    nights: Nights
    places: list[int]
    noises: Block
    scores: Block


def calendars_of(group: Sequence[Sibling]) -> list[Calendar]:
    by_nights = defaultdict(list)
    for place, one in enumerate(group if len(group) >= MIN_SIBLINGS else ()):
        has_level = len(one.nights) > MIN_HISTORY and not one.detection.two_level
        if has_level and one.series.values.min() > 0:
            by_nights[one.nights.tobytes()].append(place)
    calendars = []
    for places in by_nights.values():
        noises = np.array([group[place].detection.noise for place in places], dtype=np.float32)
        scores = np.array([group[place].detection.residuals for place in places]) / noises[:, None]
        capped = scores.clip(-MOST_NOISES, MOST_NOISES)
        calendars.append(Calendar(group[places[0]].nights, places, noises, capped))
    return calendars


def mean_of(group: Sequence[Sibling], calendars: list[Calendar]) -> tuple[Nights, Series] | None:
    """Steps are summed apart from residuals, so a series that comes or goes moves nothing."""
    if not calendars:
        return None
    scores, counts = [], []
    for calendar in calendars:
        weights = np.minimum(calendar.noises / LEAST_NOISE, 1)
        scores.append((calendar.scores * weights[:, None]).sum(axis=0))
        counts.append(np.full(len(calendar.nights), len(calendar.places)))
    nights, at = np.unique(np.concatenate([one.nights for one in calendars]), return_inverse=True)
    score, count = (np.bincount(at, np.concatenate(one)) for one in (scores, counts))
    enough = count >= MIN_SIBLINGS
    if not enough.any():
        return None
    usual = float(np.median(count[enough]))
    steps = _steps([group[place] for one in calendars for place in one.places], nights)
    mean = score / count + (steps / np.maximum(count, usual)).cumsum()
    # Many steps in one direction must not overflow.
    logs = (mean[enough] * math.sqrt(usual) * MEAN_NOISE).clip(-300, 300)
    return nights[enough], Series(np.exp(logs), np.ones(len(logs)))


def _steps(siblings: Sequence[Sibling], nights: Nights) -> Floats:
    """For each night, the sum of the steps that the siblings show by themselves, in noises."""
    steps = sorted(
        (
            int(nights.searchsorted(one.nights[change.start])),
            math.log(change.after / change.before) / max(one.detection.noise, LEAST_NOISE),
        )
        for one in siblings
        for change in one.detection.changes
        if change.is_step
    )
    sums = np.zeros(len(nights))
    for number, (night, size) in enumerate(steps):
        beside = steps[max(number - 1, 0) : number] + steps[number + 1 : number + 2]
        if any(abs(other - night) <= NEAR for other, _ in beside):
            sums[night] += math.copysign(min(abs(size), MOST_NOISES), size)
    return sums
