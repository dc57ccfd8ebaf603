"""Which readings stepped between two sets of runs, and whether that accounts for a change."""

from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase

import numpy as np

from analysis.explain.contrast import Runs
from analysis.model.noise import noise_of
from analysis.model.scale import distance, log_scale, median
from analysis.model.shift import level_of, shift
from data.model.clues import ReadingMoved
from data.model.enums import Cause, Subject
from data.model.history import RunDetails
from data.model.metrics import is_speed
from data.model.readings import Reading

_CAUSES = {
    Subject.WORKLOAD: Cause.WORKLOAD,
    Subject.MACHINE: Cause.ENVIRONMENT,
    Subject.ENGINE: Cause.CODE,
}
# A reading accounts for a change if its own move is this share of it. It takes more to say that
# the test was another, which sets a regression aside.
SHARE, SHARE_OF_WORK = 1 / 3, 1 / 2


def moved_readings(
    good: Runs, bad: Runs, readings: Mapping[str, Reading]
) -> Iterator[ReadingMoved]:
    """The readings that stepped beyond their own noise. None has a cause yet."""
    for name, reading in readings.items():
        before, after = (np.array(side) for side in _values(name, reading, good, bad))
        if len(before) and len(after) and _has_stepped(reading, before, after):
            was_asked = _asked(reading, good[-1]) != _asked(reading, bad[0])
            is_beyond = reading.clears_commits or (was_asked and bool(_asked(reading, good[-1])))
            yield ReadingMoved(name, median(before), median(after), is_beyond)


def cause_by(moved: ReadingMoved, reading: Reading, metric: str, loss: float) -> Cause:
    """The cause that a reading gives a change. `loss` is its log ratio, negative for a gain."""
    patterns = reading.hurts if (moved.after > moved.before) == (loss > 0) else reading.helps
    if not (is_speed(metric) and any(fnmatchcase(metric, pattern) for pattern in patterns)):
        return Cause.UNKNOWN
    share = SHARE_OF_WORK if reading.describes == Subject.WORKLOAD else SHARE
    is_enough = reading.least_points or distance(moved.before, moved.after) >= share * abs(loss)
    return _CAUSES[reading.describes] if is_enough and reading.describes else Cause.UNKNOWN


def _values(name: str, reading: Reading, good: Runs, bad: Runs) -> list[list[float]]:
    """Each side's values: the measured ones if both sides have them, and else the asked ones."""
    measured = [[_measured(name, reading, run) for run in side] for side in (good, bad)]
    if all(any(value is not None for value in side) for side in measured):
        return [[value for value in side if value is not None] for side in measured]
    return [list(filter(None, (_asked(reading, run) for run in side))) for side in (good, bad)]


def _measured(name: str, reading: Reading, run: RunDetails) -> float | None:
    value, asked = run.values.get(name), _asked(reading, run)
    if reading.counts_below is None:
        return value
    return value if asked and value and value < reading.counts_below * asked else asked


def _asked(reading: Reading, run: RunDetails) -> float | None:
    return getattr(run.asked, reading.asked) if reading.asked else None


def _has_stepped(reading: Reading, before: np.ndarray, after: np.ndarray) -> bool:
    both = np.append(before, after)
    if reading.least_points:
        scaled, least = both / 100, reading.least_points / 100
    else:
        scaled, least = log_scale(both), reading.least_pct / 100
    earlier, later = np.split(scaled, [len(before)])
    step = shift(level_of(earlier), level_of(later), noise_of(earlier))
    return abs(step.size) >= least and step.has_moved()
