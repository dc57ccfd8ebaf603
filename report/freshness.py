"""No data is not good news. This is the one judgement that depends on the clock."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from data.model.findings import LaneRow
from data.model.short_names import Shorten
from data.text import age, count, day, some

# A queue can hold a job up this long without anything being wrong.
GRACE = timedelta(hours=4)
NIGHT = timedelta(days=1)
# A day this far back needs its year.
LONG_AGO = timedelta(days=300)


@dataclass(frozen=True, slots=True)
class Freshness:
    as_of: datetime
    newest: datetime | None
    is_quiet: bool
    # Lanes that have missed their turn, but not yet by enough to be a `missing` incident.
    late: list[LaneRow]
    short: Shorten

    @property
    def verdict(self) -> str:
        if self.newest is None:
            return "no active cases"
        year = f" {self.newest.year}" if self.as_of - self.newest > LONG_AGO else ""
        return f"no runs since {day(self.newest)}{year}"

    @property
    def sentence(self) -> str:
        if self.newest is None:
            return (
                "No active cases: none has run, or all are retired. To load: perfsanity ingest PATH"
            )
        ago = age(self.as_of - self.newest)
        if self.is_quiet:
            return f"N{self.verdict[1:]}, {ago} ago. Check the benchmark jobs."
        sentence = f"Newest run: {day(self.newest)}, {self.newest:%H:%M} UTC, {ago} ago."
        if self.late:
            names = some([self.short(str(lane.key)) for lane in self.late], 2)
            sentence += f" {count(len(self.late), 'case')} should have run by now: {names}."
        return sentence


def freshness(lanes: Sequence[LaneRow], as_of: datetime, short: Shorten) -> Freshness:
    newest = max((lane.last_run for lane in lanes), default=None)
    if newest is None:
        return Freshness(as_of, None, True, [], short)
    awaited = {
        lane.key: lane.due for lane in lanes if lane.due and lane.overdue and lane.overdue >= newest
    }
    next_run = max(min(awaited.values(), default=newest + 2 * NIGHT), newest + NIGHT)
    is_quiet = as_of > next_run + GRACE
    late = [lane for lane in lanes if lane.key in awaited and as_of > awaited[lane.key] + GRACE]
    return Freshness(as_of, newest, is_quiet, [] if is_quiet else late, short)
