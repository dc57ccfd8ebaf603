"""Stored runs, in the shapes that `analysis` works on."""

from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from data.model.findings import LaneKey
from data.model.records import STATUSES, Config, Event
from data.model.words import Status

Floats = NDArray[np.float64]
Times = NDArray[np.datetime64]
Integers = NDArray[np.int64]
MAX_RANGE = 5000
NEVER = np.datetime64("9999-01-01", "us")


@dataclass(frozen=True, slots=True)
class CommitOrder:
    """Every commit that ran on a branch. Within a branch, a higher rank is a later commit."""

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
    model: str | None
    run_ids: Integers
    ranks: Integers
    times: Times
    # Indexes into STATUSES.
    statuses: Integers
    knobs: Integers
    # Requests completed, where the file does not say how many were sent. Otherwise NaN.
    completed: Floats
    values: dict[str, Floats]

    @property
    def is_ok(self) -> NDArray[np.bool_]:
        return np.equal(self.statuses, STATUSES.index(Status.OK))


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
    config: Config = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)
    values: dict[str, float] = field(default_factory=dict)
