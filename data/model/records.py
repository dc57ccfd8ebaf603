"""What `ingest` hands to the store."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from enum import StrEnum, auto
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from data.model.enums import Status
from data.model.readings import reading_at
from data.model.workload import Traits, Workload

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from data.model.metrics import Metric
    from data.model.profiles import Profile
    from data.model.requests import Timings

STATUSES = tuple(Status)
# The `tool` of a run that left logs and no result.
UNFINISHED = "log"
# That of a profile that came with no result.
PROFILE = "profile"
# Those that only test accuracy.
LM_EVAL, SGLANG_EVAL = ACCURACY_TOOLS = "lm-eval", "sglang accuracy"
# The tools whose files are histories. A row is known by its place, as figures may well recur.
TABLES = ("table", "github-action-benchmark")
# Signatures that an explanation puts in its own words.
TIME_LIMIT = "time limit"
LIVELOCK = "livelock"
# Signatures of an end that came from outside: a person, a scheduler or the kernel.
STOP_SIGNALS = ("SIGHUP", "SIGINT", "SIGKILL", "SIGTERM")
# The kind of event for an error that ended another try in the folder of a run that went well.
FAILED_TRY = "failed_try"
FACTS = ("commit", "gpu", "case", "branch", "pr", "time")
# A run is degraded when more than this share of its requests did not complete.
MAX_LOST = 0.01
# Runs this close together are of one night.
SAME_NIGHT = timedelta(hours=12)
# The first and the last run of one nightly job lie closer together than this.
LONGEST_JOB = timedelta(hours=20)
Config = dict[str, str]

# Keys that tell runs apart without being knobs. They are stored, but do not split repeats.
_INCIDENTAL_KEY = re.compile(
    r"(?i)(?:^|[._-])(?:ports?|hosts?|hostname|node(?:list|name)?|addr(?:ess)?|ip|pid|uuid|urls?"
    r"|job_?(?:id|name)?|run(?:_id)?|(?:build|benchmark|request)_id(?:_prefix)?|date|time(?:stamp)?"
    r"|dir|path|pwd|filename|notes?|comments?|visible_devices|random_seed|run_number"
    r"|build(?:_?(?:number|no))?)$|^chosen\.max_running_requests$|^command$"
)


@lru_cache(maxsize=2**14)
def is_incidental(key: str) -> bool:
    return bool(_INCIDENTAL_KEY.search(key) or reading_at(key))


def now() -> datetime:
    """The time. Times are UTC throughout and carry no zone, as DuckDB's TIMESTAMP does not."""
    return in_utc(datetime.now(UTC))


def in_utc(time: datetime) -> datetime:
    """A time in UTC. A time with no zone is taken as UTC."""
    return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time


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
    # The start of the hash that its message says it reverts.
    reverts: str | None = None
    # The short hashes and pull requests (`#12`) that its message names. None if it is unread.
    mentions: str | None = None


@dataclass(frozen=True, slots=True)
class Rows:
    """Many runs of a table that differ only in commit, time and values, kept as arrays.

    Each array has an entry for each run: NaT or NaN where the table is silent.
    """

    # Indexes into `commit_names`, which are in the order that the table first names them.
    commits: NDArray[Any]
    commit_names: Sequence[str | None]
    times: NDArray[Any]
    has_zones: bool
    values: Mapping[Metric, NDArray[Any]]
    # Where each stands in its file.
    places: NDArray[Any]


@dataclass(frozen=True, slots=True)
class Exit:
    """How a job says that it ended: the server's exit code, and whether its time ran out."""

    code: int | None = None
    timed_out: bool = False


@dataclass(frozen=True, slots=True)
class Facts:
    """Where a run belongs. The time carries its zone if one was stated."""

    commit: str | None = None
    gpu: str | None = None
    case: str | None = None
    branch: str | None = None
    pr: str | None = None
    time: datetime | None = None
    config: tuple[tuple[str, str], ...] = ()
    exit: Exit | None = None

    def over(self, other: Facts) -> Facts:
        """These facts, with the other's where these are silent."""
        merged = {name: getattr(self, name) or getattr(other, name) for name in FACTS}
        config = tuple(dict(other.config + self.config).items())
        return Facts(**merged, config=config, exit=self.exit or other.exit)


@dataclass(frozen=True, slots=True)
class Counts:
    """The requests of a run."""

    asked: int | None = None
    completed: int | None = None
    # How long the measurement took, and when it ended by the client's own clock.
    seconds: float | None = None
    ended: datetime | None = None

    @property
    def lost_many(self) -> bool:
        if self.completed is None or not self.asked:
            return False
        return self.asked - self.completed > MAX_LOST * self.asked


@dataclass(frozen=True, slots=True)
class Result:
    """What a file says of one run, or with `rows` of many."""

    tool: str
    values: Mapping[str, float] = field(default_factory=dict)
    traits: Traits = field(default_factory=Traits)
    facts: Facts = Facts()
    counts: Counts = Counts()
    config: Mapping[str, Any] = field(default_factory=dict)
    model: str | None = None
    # How it says that it ended. `status` also looks at its requests.
    ending: Status = Status.OK
    # What it says of the requests that failed: each message with its count, the commonest first.
    errors: tuple[tuple[str, int], ...] = ()
    # A lesser copy of a result that the tool may have saved beside it, such as its printed text.
    is_copy: bool = False
    # The metrics that it has from such a copy, and so is not known by.
    borrowed: frozenset[str] = frozenset()
    rows: Rows | None = None
    # The unit, and the direction if stated, of metrics that the catalogue gives no unit.
    own_metrics: tuple[Metric, ...] = ()
    commit: Commit | None = None
    timings: Timings | None = None
    # Its readings, and the scores of an accuracy test beside it. It is not known by these.
    extras: Mapping[str, float] = field(default_factory=dict)

    @property
    def status(self) -> Status:
        is_degraded = self.ending == Status.OK and self.counts.lost_many
        return Status.DEGRADED if is_degraded else self.ending


@dataclass(frozen=True, slots=True)
class Logged:
    """What a run's logs say of it."""

    size: int = 0
    # Where they show that it did not end as its result says.
    status: Status | None = None
    events: tuple[Event, ...] = ()
    config: Mapping[str, str] = field(default_factory=dict)
    # Metrics that the result may lack. They are no part of what a run is known by.
    values: Mapping[str, float] = field(default_factory=dict)
    last_lines: str | None = None
    # Whether they show an error, a server or a client. Other logs are no sign of a benchmark.
    shows_a_run: bool = False
    # Whether they have time stamps, so that no other run's logs can be the same.
    has_clock: bool = False


@dataclass(frozen=True, slots=True)
class Origin:
    """The file that a result came from, or the folder of a run that left none."""

    source: str
    modified: datetime
    # The same only for the same place in the very same file.
    key: int
    # How many results the file holds.
    results: int = 1


@dataclass(frozen=True, slots=True)
class LogMark:
    """Enough of a log to tell whether another is the same one, or has grown out of it."""

    path: str
    size: int
    modified: datetime
    checksum: int


@dataclass(frozen=True, slots=True)
class LogMarks:
    files: tuple[LogMark, ...] = ()
    # As in `Logged`.
    has_clock: bool = False


class Role(StrEnum):
    """What a run is to the store. Only the first kind is shown and judged."""

    RUN = auto()
    # A warm-up, or logs of no benchmark. If it was stored as a run before, that is taken out.
    SUPERSEDED = auto()
    # A console's copy of a saved result. It does the same, and is kept so that it is known again.
    COPY = auto()
    # What a folder's logs say without its results. It becomes a run if those were all leftovers.
    STANDBY = auto()
    # The same where the server died, which is the failure of any workload left with no result.
    REST = auto()
    # It only holds a profile of its commit, case and GPU.
    PROFILE = auto()
    # The store's own. An unfinished run whose log grew into a result's, kept so that it stays so,
    REPLACED = auto()
    # and one of a whole sweep, which is shown as a failure of each of its workloads.
    SWEEP = auto()


STANDBYS = (Role.STANDBY.value, Role.REST.value)
# What is stored only beside the results of its job.
COMPANIONS = (*STANDBYS, Role.COPY.value)


@dataclass(frozen=True, slots=True)
class Run:
    """A result with all that its folder adds, ready to be stored."""

    result: Result
    origin: Origin
    # The result's own over those given from outside, but for the time, which is the latter's.
    facts: Facts
    # Whether the result's own time beats that one.
    keeps_own_time: bool = True
    # Whether it came among several commits, which the times of files cannot put in order.
    time_doubted: bool = False
    config: Mapping[str, str] = field(default_factory=dict)
    workload: Workload = field(default_factory=Workload)
    logged: Logged = Logged()
    log_marks: tuple[LogMark, ...] = ()
    # The same for the runs that share their logs, and for their standby.
    folder_key: int | None = None
    role: Role = Role.RUN
    profile: Profile | None = None

    @property
    def status(self) -> Status:
        return self.logged.status or self.result.status
