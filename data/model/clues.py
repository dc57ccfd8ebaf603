"""Evidence as data. `analysis/explain/` finds clues, ranks their kinds and puts them into words."""

from enum import StrEnum, auto

from msgspec import Struct

from data.model.enums import Cause
from data.model.profiles import KernelDiff


class Clue(Struct, frozen=True, kw_only=True, tag=True, omit_defaults=True):
    # Where it points. A clue that points nowhere is told, and blames nothing.
    cause: Cause = Cause.UNKNOWN

    @property
    def label(self) -> str | None:
        """What it has in common with the clues of other cases that one cause hit."""
        return None

    @property
    def clears_commits(self) -> bool:
        """Whether it shows that no commit is to blame."""
        return False


# How a run ended.


class RootError(Clue, frozen=True):
    signature: str
    text: str

    @property
    def label(self) -> str:
        return self.signature


class NoError(Clue, frozen=True, tag="Silence"):
    """The run ended, and nothing says why."""

    has_logs: bool
    timed_out: bool = False


class LostRequests(Clue, frozen=True):
    completed: int
    expected: int
    # False where the file does not say how many were sent, so that the usual count is expected.
    is_stated: bool


class MachineFault(Clue, frozen=True):
    @property
    def clears_commits(self) -> bool:
        return True


class OverCapacity(Clue, frozen=True):
    """A generation-only server waits for more requests than it can hold."""

    name: str
    wanted: int
    capacity: int


class NamedSetting(Clue, frozen=True):
    """A setting that the root error's message names."""

    name: str
    value: str


# What differs between the good runs and the bad.


class Difference(Clue, frozen=True):
    name: str
    before: str | None
    after: str | None
    # The config keys that hold it: a variable has one for each role that it is set for.
    keys: tuple[str, ...]


class Setting(Difference, frozen=True):
    """Something that a person set or, with no cause, an option that the engine printed."""

    @property
    def label(self) -> str | None:
        return None if self.cause == Cause.UNKNOWN else self.name


class Machine(Difference, frozen=True):
    """A driver, library, image or GPU."""


class EngineChoice(Difference, frozen=True):
    """A backend or size that the engine picked by itself."""


class SlowHost(Clue, frozen=True):
    hosts: tuple[str, ...]
    runs: int
    # Whether other hosts have been fine since the first bad run.
    is_proven: bool

    @property
    def clears_commits(self) -> bool:
        return self.is_proven


class SameCommit(Clue, frozen=True):
    pass


class SameLabel(Clue, frozen=True):
    """Both sides have one version label, which nightly builds of other code may share."""

    version: str


class Rerun(Clue, frozen=True):
    """A commit from before, run since. It shows the change too, or it does not."""

    commit: str

    @property
    def clears_commits(self) -> bool:
        return self.cause == Cause.ENVIRONMENT


class ReadingMoved(Clue, frozen=True):
    """A reading that stepped with the change. It has a cause if it moved enough to explain it."""

    metric: str
    before: float
    after: float
    is_beyond_the_engine: bool = False

    @property
    def label(self) -> str | None:
        return self.cause if self.cause in (Cause.WORKLOAD, Cause.ENVIRONMENT) else None

    @property
    def clears_commits(self) -> bool:
        return self.is_beyond_the_engine and self.cause != Cause.UNKNOWN


class Stall(Clue, frozen=True):
    kind: str
    # None where the good runs could not have shown one.
    seconds_before: float | None
    seconds: float
    # Of the time lost, from 0 to 1, where that can be known.
    share: float | None
    # False in a log that several runs share, when it may belong to any of them.
    placed: bool = True

    @property
    def label(self) -> str | None:
        return None if self.cause == Cause.UNKNOWN else self.kind


class MoreEvents(Clue, frozen=True):
    """Events that have no duration, counted in one run."""

    kind: str
    count_before: float
    count: float
    # For an error that the engine caught: which one.
    signature: str = ""
    text: str = ""

    @property
    def label(self) -> str:
        return self.signature or self.kind


class Kernels(Clue, frozen=True):
    """How the nearest good and bad profiles differ. Few cases are profiled, so it has no label."""

    diff: KernelDiff


class Latencies(Clue, frozen=True):
    """Whether a few requests were hit or all of them, which points to different faults."""

    metric: str
    rose: bool
    is_tail_only: bool


# What only the whole incident shows.


class Aspect(StrEnum):
    """What cases can have in common, from the most telling to the least."""

    HOST = auto()
    GPU = auto()
    SPECULATION = auto()
    MODEL = auto()
    CONCURRENCY = auto()
    INPUT_LEN = auto()
    OUTPUT_LEN = auto()
    GPU_COUNT = auto()
    SETTING = auto()
    WORD = auto()


class Commonality(Clue, frozen=True):
    """What the cases hit have in common and the spared ones lack."""

    aspect: Aspect
    value: str
    # For a number: "above" or "below", where the cases hit lie on that side of `value`.
    side: str = ""
    # For a setting: the key that has this value.
    key: str = ""
    # For a GPU type: those that were spared.
    spared: tuple[str, ...] = ()


class Coincidence(Clue, frozen=True):
    """A difference that does not separate the cases hit from the spared ones."""

    name: str
    # Cases that were hit without it, and cases that had it and were spared.
    hit_without: int
    spared_with: int


class Successor(Clue, frozen=True):
    """A like case that began as this one stopped."""

    case_name: str
    gpu: str
    new_name: str


AnyClue = (
    RootError
    | NoError
    | LostRequests
    | MachineFault
    | OverCapacity
    | NamedSetting
    | Setting
    | Machine
    | EngineChoice
    | SlowHost
    | SameCommit
    | SameLabel
    | Rerun
    | ReadingMoved
    | Stall
    | MoreEvents
    | Kernels
    | Latencies
    | Commonality
    | Coincidence
    | Successor
)
