"""What a night's runs come to: a failure, a loss of requests, a broken limit, or none.

The nightly analysis and the gate both ask here, so they cannot disagree.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from analysis.model.points import Points
from data.model.enums import Status
from data.model.history import Integers, Lane, RunDetails
from data.model.metrics import is_speed
from data.model.records import FAILED_TRY, MAX_LOST, Event

# A first try is forgiven unless its error also came on another of this many latest nights.
RECENT_NIGHTS = 5
# The good runs before a failure that show which errors and config are usual.
GOOD_RUNS = 5
# A benchmark that runs for a set time has no fixed count: stay this many ranges clear of it.
WOBBLES = 3
# The signature of a loss of requests that no file states.
SHORTFALL = "fewer requests"


@dataclass(frozen=True, slots=True)
class FailedRun:
    run: RunDetails
    # The event that ended it, if one did that good runs do not outlive.
    root: Event | None
    status: Status

    @property
    def signature(self) -> str:
        """What makes two failures the same."""
        return self.root.signature if self.root else self.run.status


@dataclass(frozen=True, slots=True)
class Night:
    number: int
    good: list[RunDetails]
    # The runs that make it a failure. Good repeats beside them hide nothing.
    failed: list[FailedRun]
    # A first try whose retries all went well, and runs that the infrastructure stopped.
    forgiven: list[FailedRun]
    # The latest runs of the good nights before it.
    good_before: list[RunDetails]


class Shortfall(NamedTuple):
    """Nights from `start` up to `end` that completed fewer requests than the `usual` count."""

    start: int
    end: int
    usual: int


def around_failures(lane: Lane) -> Integers:
    """The places of the runs that `judge_nights` needs: those of the nights near a failure."""
    places = np.flatnonzero(~_only_tests_accuracy(lane))
    nights = np.unique(lane.nights[places], return_inverse=True)[1]
    near = np.unique(nights[~lane.is_ok[places]])[:, None] + np.arange(-GOOD_RUNS, 2)
    return places[np.isin(nights, near)]


def _only_tests_accuracy(lane: Lane) -> NDArray[np.bool_]:
    """The good runs that measured no speed, though the lane does. They end no failure."""
    speeds = [values for name, values in lane.values.items() if is_speed(name)]
    if not speeds or lane.is_ok.all():
        return np.zeros_like(lane.is_ok)
    return np.asarray(lane.is_ok & np.isnan(speeds).all(axis=0))


def judge_nights(lane: Lane, details: Mapping[int, RunDetails]) -> Iterator[Night]:
    """Each night near a failure, oldest first. Any other night had only good runs."""
    places = around_failures(lane)
    runs = zip(lane.nights[places].tolist(), lane.run_ids[places].tolist(), strict=True)
    before: list[RunDetails] = []
    last_seen: dict[str, int] = {}
    for number, pairs in groupby(runs, key=lambda pair: pair[0]):
        tonight = [details[run_id] for _, run_id in pairs]
        good = [run for run in tonight if run.status == Status.OK]
        bad = [failed_run(run, before + good) for run in tonight if run.status != Status.OK]
        failed = [failure for failure in bad if failure.status != Status.INFRA]
        if len(failed) == 1 and good and failed[0].run.run_time < good[0].run_time:
            is_recurring = (
                number - last_seen.get(failed[0].signature, -RECENT_NIGHTS) < RECENT_NIGHTS
            )
            failed = failed if is_recurring else []
        elif not (failed or good):
            failed = bad
        yield Night(number, good, failed, [run for run in bad if run not in failed], before)
        last_seen |= {failure.signature: number for failure in bad}
        before = before if failed else [*before, *good][-GOOD_RUNS:]


def failed_run(run: RunDetails, good: Sequence[RunDetails]) -> FailedRun:
    """A run that is not ok, with what ended it in the light of these good ones."""
    root = _root_event(run, good)
    # Where good runs get past a hiccup too, it does not excuse what came after it.
    is_own = (
        run.status == Status.INFRA
        and root
        and root != _root_event(run, [])
        and root.kind != "infra"
    )
    return FailedRun(run, root, Status.FAILED if is_own else run.status)


def _root_event(run: RunDetails, good: Sequence[RunDetails]) -> Event | None:
    """The event that ended a run. An error that good runs outlive explains nothing."""
    harmless = {
        event.signature for other in good for event in other.events if event.kind != FAILED_TRY
    }
    return next(
        (event for event in run.events if event.fatal and event.signature not in harmless), None
    )


def least_completed(lane: Lane) -> Lane:
    """Each night's good run with the fewest requests, of those that state no number sent."""
    places = np.flatnonzero(lane.is_ok & ~np.isnan(lane.completed))
    nights = lane.nights[places]
    order = np.lexsort((lane.completed[places], nights))
    return lane[places[order[np.unique(nights[order], return_index=True)[1]]]]


def shortfalls(counts: Sequence[float], start: int = 0) -> Iterator[Shortfall]:
    """The stretches of nightly counts that fall short of the usual one, and further falls within.

    A lower count never becomes the usual one: a server may refuse the same requests every night.
    """
    recent: list[float] = []
    place = 0
    while place < len(counts):
        usual = sorted(recent)[len(recent) // 2] if recent else counts[place]
        margin = max(MAX_LOST * usual, WOBBLES * (max(recent, default=0) - min(recent, default=0)))
        end = place
        while len(recent) > 1 and end < len(counts) and counts[end] < usual - margin:
            end += 1
        if end > place:
            yield Shortfall(start + place, start + end, int(usual))
            yield from shortfalls(counts[place:end], start + place)
            place = end
            continue
        # Twice the same other count is what is sent now.
        is_new = (
            abs(counts[place] - usual) > margin and counts[place] in counts[place + 1 : place + 2]
        )
        recent = [*([] if is_new else recent[1 - RECENT_NIGHTS :]), counts[place]]
        place += 1


def beyond_limit(points: Points, limit: float, *, higher_is_better: bool) -> int:
    """How many points in a row, up to the newest, are worse than a limit."""
    within = points.values >= limit if higher_is_better else points.values <= limit
    return [*within[::-1], True].index(True)
