"""Stored runs, in the shapes that `analysis` works on."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from data.model.enums import Status
from data.model.findings import LaneKey
from data.model.records import SAME_NIGHT, STATUSES, Config, Event
from data.model.workload import Workload

Floats = NDArray[np.float64]
Times = NDArray[np.datetime64]
Integers = NDArray[np.int64]
MAX_RANGE = 5000
NEVER = np.datetime64("9999-01-01", "us")
DAY = np.timedelta64(24, "h").astype("timedelta64[us]")
# An older version that has run on this many nights, with nothing newer since, is back in use.
RETURN_NIGHTS = 3


@dataclass(frozen=True, slots=True)
class CommitOrder:
    """Every commit that ran on a branch. Within a branch, a higher rank is a later commit.

    `shas` and `superseded` go round twice. The second lap is for versions that are back in use.
    """

    shas: list[str]
    ranks: dict[tuple[str, str], int]
    parents: dict[str, str | None]
    # For each rank, when a later commit first ran.
    superseded: Times

    def commits_after(self, good: str, bad: str) -> int | None:
        """How many commits follow `good` up to `bad`, if a repository has shown them."""
        commit: str | None = bad
        for steps in range(MAX_RANGE):
            if commit in (good, None):
                return steps if commit else None
            commit = self.parents.get(commit or "")
        return None


@dataclass(frozen=True, slots=True)
class Lane:
    """The runs of one lane, by commit and then time. A metric that a run lacks is NaN."""

    key: LaneKey
    run_ids: Integers
    ranks: Integers
    times: Times
    # Indexes into STATUSES.
    statuses: Integers
    knobs: Integers
    # Requests completed, where the file does not say how many were sent. Otherwise NaN.
    completed: Floats
    values: dict[str, Floats]
    # The requests that it asks for each second, where it sets a rate.
    request_rate: float | None = None

    @property
    def is_ok(self) -> NDArray[np.bool_]:
        return np.equal(self.statuses, STATUSES.index(Status.OK))

    @property
    def nights(self) -> Integers:
        """Each run's night, counted from 0.

        A night is the runs of one commit up to half a day after its first. Where the commit goes
        on running, as a pinned version does, each further day is another.
        """
        first = self.times[np.searchsorted(self.ranks, self.ranks)]
        days = (self.times - first + np.timedelta64(SAME_NIGHT)) // DAY
        return np.append(0, np.cumsum((np.diff(self.ranks) != 0) | (np.diff(days) != 0)))

    def __getitem__(self, runs: NDArray[Any] | slice) -> "Lane":
        names = ("run_ids", "ranks", "times", "statuses", "knobs", "completed")
        values = {name: values[runs] for name, values in self.values.items()}
        return replace(self, values=values, **{name: getattr(self, name)[runs] for name in names})

    def with_return(self, lap: int) -> "Lane":
        """The lane with the runs of an older version that is back in use at its end, a lap on.

        Where it stands, after a rollback say, each of them would pass for a rerun, and be ignored.
        """
        latest = int(self.times.argmax())
        newer = self.times[self.ranks > self.ranks[latest]]
        if not len(newer):
            return self
        is_back = (self.ranks == self.ranks[latest]) & (self.times > newer.max())
        if not is_back.any() or self[is_back].nights[-1] + 1 < RETURN_NIGHTS:
            return self
        ranks = self.ranks + lap * is_back
        return replace(self, ranks=ranks)[ranks.argsort(kind="stable")]


@dataclass(slots=True)
class RunDetails:
    """What explains a run."""

    run_id: int
    case_name: str
    gpu: str
    commit_sha: str
    run_time: datetime
    status: Status
    source: str
    requests_asked: int | None
    requests_completed: int | None
    duration_seconds: float | None
    has_logs: bool
    last_lines: str | None
    # Its workload, without the figures that were only measured.
    asked: Workload = field(default_factory=Workload)
    config: Config = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)
    values: dict[str, float] = field(default_factory=dict)
