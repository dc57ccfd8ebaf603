"""Several runs may share a server. Which of them does a stall, a reading or a death belong to?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import accumulate
from pathlib import Path

from data.model.enums import Status
from data.model.records import Counts, Event, Exit, Result
from ingest.logs.lines import clock
from ingest.logs.root_error import Death
from ingest.logs.scan import Log, LogReading
from ingest.logs.stalls import LoggedStall, totals

Window = tuple[datetime, datetime]
# A result's time is written a moment after the measurement ends, and to the whole second.
SLACK = timedelta(seconds=3)
# A client that ends this close to its server's death is on the same clock: zones differ by more.
SAME_CLOCK = timedelta(minutes=10)
# Answers this much shorter than those of the rest of a sweep were cut off.
CUT_SHORT = 0.9
# The lengths that people ask for are multiples of one of these.
ROUND_LENGTHS = (32, 50)
# The most that a client adds to its requests to warm up.
WARM_UP_SHARE = 0.25
MAX_SECONDS = 1e7


@dataclass(frozen=True, slots=True, eq=False)
class Attempt:
    """A result, or the lack of one, with the logs beside it. `source` is the result's file."""

    result: Result | None
    source: Path
    logs: Sequence[Path]
    exit: Exit | None = None

    @property
    def counts(self) -> Counts:
        return self.result.counts if self.result else Counts()

    @property
    def is_ok(self) -> bool:
        return self.result is not None and self.result.status == Status.OK


def window(counts: Counts, own_log: Log | None) -> Window | None:
    """When a run was being measured, by the clock of the logs."""
    if not counts.seconds or counts.seconds > MAX_SECONDS:
        return None
    duration = timedelta(seconds=counts.seconds)
    if counts.ended:
        return clock(counts.ended) - duration, clock(counts.ended)
    if own_log and own_log.first_time and own_log.last_time:
        return own_log.first_time, max(own_log.last_time, own_log.first_time + duration)
    return None


class SharedLog:
    """A log and the attempts that it tells of. `in_order` says that they were made as listed."""

    def __init__(self, log: Log, windows: dict[Attempt, Window | None], *, in_order: bool) -> None:
        self.log, self.attempts, self.in_order = log, list(windows), in_order
        self.windows = {attempt: span for attempt, span in windows.items() if span}
        self.is_lined_up = self._is_lined_up()
        self._stalls = [(stall, self._stall_owners(stall)) for stall in log.stalls]
        self._deaths = [(death, self._victims(death)) for death in log.deaths]

    def stalls(self, attempt: Attempt) -> list[Event]:
        # With no sign that the server came up, only a result shows that measuring began.
        if not (self.log.was_ready or attempt.result):
            return []
        return totals(
            [
                replace(stall.event, placed=owners is not None)
                for stall, owners in self._stalls
                if owners is None or attempt in owners
            ]
        )

    def notes(self) -> list[Event]:
        """The events that hold for all its runs."""
        return [*self.log.notes, *self._gauges()]

    def _gauges(self) -> list[Event]:
        # The end of a sweep's log would give every workload the hit rate of whichever ran last.
        return [*self.log.gauges, *(self.log.closing_shares if len(self.attempts) == 1 else ())]

    def values(self, attempt: Attempt) -> dict[str, float]:
        """The mean of each metric while the run was measured, or else over the whole log."""
        means = {gauge.kind: gauge.percent or 0.0 for gauge in self._gauges()}
        for metric, readings in self.log.readings.items():
            own = self._readings_during(attempt, readings) or readings
            means[metric] = sum(one.total for one in own) / sum(one.weight for one in own)
        return means

    def death(self, attempt: Attempt) -> Death | None:
        """The death of the engine while it served this run."""
        return next((death for death, victims in self._deaths if attempt in victims), None)

    def _is_lined_up(self) -> bool:
        """Whether the clients' times fit the log's.

        A client in another time zone, or a log of another day, cannot be lined up.
        """
        first, last = self.log.first_time, self.log.last_time
        if not (first and last and self.windows):
            return False
        spans = self.windows.values()
        return all(first - SLACK <= start and end <= last + 20 * SLACK for start, end in spans)

    def _readings_during(self, attempt: Attempt, readings: list[LogReading]) -> list[LogReading]:
        if not (self.is_lined_up and attempt in self.windows):
            return []
        start, end = self.windows[attempt]
        return [reading for reading in readings if reading.time and start < reading.time <= end]

    def _stall_owners(self, stall: LoggedStall) -> list[Attempt] | None:
        """The runs that a stall hit.

        None if there is no telling. Nobody owns a stall that fell between two measurements.
        """
        owners = self._by_time(stall)
        if owners is None and len(self.attempts) == 1:
            return self.attempts
        return self._by_request_count(stall) if owners is None and self.in_order else owners

    def _by_time(self, stall: LoggedStall) -> list[Attempt] | None:
        if not (self.is_lined_up and stall.after) or len(self.windows) < len(self.attempts):
            return None
        earliest, latest = stall.before or stall.after, stall.after
        if stall.event.seconds:
            length = timedelta(seconds=min(stall.event.seconds, MAX_SECONDS))
            # A stall in the warm-up ends just as the measurement begins.
            earliest, latest = min(earliest, latest - length), latest - SLACK
        owners = [
            attempt
            for attempt, (start, end) in self.windows.items()
            if start < latest and earliest < end - SLACK
        ]
        return owners if len(owners) <= 1 else None

    def _by_request_count(self, stall: LoggedStall) -> list[Attempt] | None:
        """Place an event among the runs.

        TensorRT-LLM counts the requests it has taken, and each client sent a known number.
        """
        sent = [attempt.counts.asked or attempt.counts.completed or 0 for attempt in self.attempts]
        if not (all(sent) and stall.requests and self.log.requests):
            return None
        warm_up, odd = divmod(self.log.requests - sum(sent), len(sent))
        if odd or not 0 <= warm_up <= min(sent):
            return None
        lasts = accumulate(count + warm_up for count in sent)
        for attempt, count, last in zip(self.attempts, sent, lasts, strict=True):
            if stall.requests <= last:
                return [attempt] if stall.requests > last - count else []
        return None

    def _victims(self, death: Death) -> list[Attempt]:
        """The runs that a death cut off or kept from starting, by the best evidence there is."""
        finished = [attempt for attempt in self.attempts if attempt.is_ok]
        others = [
            attempt for attempt in self.attempts if not attempt.is_ok and death.seems_under_load
        ]
        if not finished or death.results_before >= self.log.results > 0:
            return others
        if self._share_a_clock(death, finished):
            return others + self._running_at(death, finished)
        if not death.seems_under_load:
            return others
        if (
            self.log.results == len(self.attempts)
            and len({attempt.source for attempt in finished}) == 1
        ):
            # The log that tells of the death printed the results too, in order.
            return others + self.attempts[death.results_before :][:1]
        if len(self.attempts) == 1:
            return [] if self._ended_before_the_next(finished[0]) else finished
        return others + _cut_short(finished)

    def _ended_before_the_next(self, attempt: Attempt) -> bool:
        """Whether a run was over before another began.

        A lone result may be the first of a sweep whose next client saw the server die. Answers of a
        round length were not cut off. Some clients report the length that they asked for, though,
        so that is not believed if the server logged this run's requests and no more.
        """
        length = round(_answer_length(attempt), 1)
        is_round = length > 0 and any(length % step == 0 for step in ROUND_LENGTHS)
        own = (attempt.counts.completed or 0) * (1 + WARM_UP_SHARE) + 1
        return is_round and not 0 < self.log.tail.count(b'"POST ') <= own

    def _share_a_clock(self, death: Death, finished: Sequence[Attempt]) -> bool:
        if not (death.time and all(attempt in self.windows for attempt in finished)):
            return False
        last_end = max(self.windows[attempt][1] for attempt in finished)
        return self.is_lined_up or abs(last_end - death.time) < SAME_CLOCK

    def _running_at(self, death: Death, finished: Sequence[Attempt]) -> list[Attempt]:
        # A client ends within seconds of a death, but a script may kill the server as soon.
        margin = SLACK if death.seems_under_load else -SLACK
        for attempt in sorted(finished, key=lambda attempt: self.windows[attempt][1]):
            start, end = self.windows[attempt]
            if death.time and death.time <= end + margin:
                return [] if death.was_restarted and death.time < start else [attempt]
        return []


def _cut_short(attempts: Sequence[Attempt]) -> list[Attempt]:
    """The run of a sweep over loads whose answers are shorter than those of all the others."""
    traits = [attempt.result.traits.every for attempt in attempts if attempt.result]
    loads = {(each.get("con"), each.get("rate")) for each in traits}
    # Runs at one load differ in something else, which may be the length that they ask for.
    if not 2 <= len(attempts) <= len(loads):
        return []
    shortest, second, *_ = sorted(attempts, key=_answer_length)
    return [shortest] if 0 < _answer_length(shortest) < CUT_SHORT * _answer_length(second) else []


def _answer_length(attempt: Attempt) -> float:
    """The mean number of tokens in an answer, or 0 if the result does not say."""
    values = attempt.result.values if attempt.result else {}
    tokens, counts = values.get("output_token_throughput", 0), attempt.counts
    return tokens * counts.seconds / counts.completed if counts.seconds and counts.completed else 0
