"""What `ingest` hands to the store."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from data.model.words import Status

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from data.model.metrics import Metric

STATUSES = tuple(Status)
# The `tool` of a run that left logs and no result.
UNFINISHED = "log"
# Signatures that an explanation puts in its own words.
TIME_LIMIT = "time limit"
LIVELOCK = "livelock"
Config = dict[str, str]

# Keys that tell runs apart without being knobs. They are stored, but do not split repeats.
INCIDENTAL_KEY = re.compile(
    r"(?i)(?:^|[._-])(?:ports?|hosts?|hostname|node(?:list|name)?|addr(?:ess)?|ip|pid|uuid|urls?"
    r"|job_?(?:id|name)?|run(?:_id)?|(?:build|benchmark|request)_id(?:_prefix)?|date|time(?:stamp)?"
    r"|dir|path|pwd|filename|notes?|comments?|visible_devices|random_seed)$"
)


def now() -> datetime:
    """Times are UTC throughout and carry no zone, as DuckDB's TIMESTAMP does not."""
    return datetime.now(UTC).replace(tzinfo=None)


@dataclass(frozen=True, slots=True)
class Event:
    kind: str
    signature: str
    source: str
    line: int
    text: str
    occurrences: int = 1
    seconds: float | None = None
    percent: float | None = None
    # False for a stall in a log that several runs share, when it may belong to any of them.
    placed: bool = True
    # Whether it may be what ended the run. The likeliest such event comes first.
    fatal: bool = False


@dataclass(frozen=True, slots=True)
class Commit:
    sha: str
    parent: str | None
    commit_time: datetime
    subject: str
    author: str
    url: str | None
    in_repository: bool


@dataclass(frozen=True, slots=True)
class Rows:
    """Many runs of a table that differ only in commit, time and values, kept as arrays.

    `commits`, `places` and `times` have an entry for each run: None or NaT where the table is
    silent. The rest have one for each value, and `runs` says whose it is.
    """

    commits: NDArray[Any]
    # The order in which the table first names each run's commit.
    places: NDArray[Any]
    times: NDArray[Any]
    runs: NDArray[Any]
    metrics: NDArray[Any]
    values: NDArray[Any]


@dataclass(slots=True)
class Run:
    """A reader fills in what its file says; `ingest` supplies the rest before it is stored."""

    tool: str
    values: dict[str, float] = field(default_factory=dict)
    rows: Rows | None = None
    # The unit, and the direction if stated, of metrics that the catalogue lacks.
    own_metrics: tuple[Metric, ...] = ()
    # A name made from what defines the workload, for when nothing names the case.
    workload: str = ""
    # A lesser copy of a result that the tool may have saved beside it, such as its printed text.
    is_copy: bool = False
    # Part of another run by now. If it was stored when it came alone, it is taken out again.
    superseded: bool = False
    case: str | None = None
    # Where `case` was given from outside: this run's workload, and whether others share the case.
    given_workload: str = ""
    in_sweep: bool = False
    gpu: str | None = None
    commit: str | None = None
    commit_details: Commit | None = None
    branch: str | None = None
    pr: str | None = None
    time: datetime | None = None
    # The time that the options or the folder give, which the result's own may override.
    folder_time: datetime | None = None
    file_time: datetime | None = None
    source: str = ""
    model: str | None = None
    status: Status = Status.OK
    requests_asked: int | None = None
    requests_completed: int | None = None
    duration_seconds: float | None = None
    ended: datetime | None = None
    config: dict[str, Any] = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)
    log_bytes: int = 0
    last_lines: str | None = None
