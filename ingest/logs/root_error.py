"""What came of an error, and so how likely it is to be why a run ended."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, IntEnum, auto

from data.model.enums import LogRole
from data.model.records import TIME_LIMIT, Event
from ingest.files import Line, fast_pattern
from ingest.logs.rules import Fault

CANCELLED = "job cancelled"
LOST_CONNECTION = re.compile(
    r"(?i)connect(?:ion)? ?(?:refused|reset|closed|error)|(?:cannot|failed to) connect|disconnected"
    r"|broken pipe|payload is not completed|TransferEncodingError"
)


class Sign(Enum):
    """A sign of life after an error, and the lines that give it."""

    WORK = r"\biter = \d|generation throughput: (0\.)?[1-9]|(Decode|Prefill) batch|launch_slot_"
    START_UP = (
        r"Loading (weights|safetensors|model weights)|Load weight end|Model loading took"
        r"|Captur(e|ing) (cuda|CUDA) graph|torch\.compile (took|takes)|finish build "
    )
    ANSWER = r'"POST \S+ HTTP/1.1" 200'
    RETRY = r"\b[Rr]etrying\b"


_SIGNS = {sign: fast_pattern(sign.value, capture=False) for sign in Sign}


def signs_in(text: bytes) -> set[Sign]:
    return {sign for sign, pattern in _SIGNS.items() if pattern.search(text)}


class Fate(IntEnum):
    """What came of an error, from the likeliest to have ended the run to the least."""

    LAST = auto()
    # Something went on after it, but perhaps only another process.
    DOUBTFUL = auto()
    OUTLIVED = auto()
    # Logged as a warning, raised before the server came up, or a hiccup or wait that passed.
    CAUGHT = auto()


class Rank(IntEnum):
    """Lower is likelier to be the root."""

    MACHINE = auto()
    FAILURE = auto()
    DOUBTFUL_FAILURE = auto()
    STUCK = auto()
    # The engine says that it is dead, and not why.
    DEATH = auto()
    # The error that a log ends with, which no rule knows.
    LAST_LINE = auto()
    CRASH_SIGNAL = auto()
    # What the result says of its failed requests.
    REQUEST = auto()
    # A time limit says how a run ended, not why.
    TIME_LIMIT = auto()
    WRAPPER = auto()
    # A job is often cancelled because it failed.
    CANCELLED = auto()
    # Any other exit code but 0.
    EXIT = auto()
    # It says only that the other end was gone.
    LOST_CONNECTION = auto()
    OUTLIVED = auto()


@dataclass(slots=True, eq=False)
class Error:
    event: Event
    role: LogRole | None
    fate: Fate = Fate.LAST
    is_fatal: bool = False
    # The line, with some text around it.
    line: Line | None = None
    # That of an error which no rule found.
    given_rank: Rank | None = None
    # A client fails when its server does, so of two equal errors the server's is the cause.
    is_clients: bool = False

    @property
    def rank(self) -> Rank:
        if self.given_rank:
            return self.given_rank
        if self.fate >= Fate.OUTLIVED:
            return Rank.OUTLIVED
        if self.role == LogRole.ENDING:
            late = {TIME_LIMIT: Rank.TIME_LIMIT, CANCELLED: Rank.CANCELLED}
            return late.get(self.event.signature, Rank.MACHINE)
        if self.role == LogRole.FAILURE:
            return Rank.FAILURE if self.fate == Fate.LAST else Rank.DOUBTFUL_FAILURE
        if self.role == LogRole.WAITING:
            return Rank.STUCK
        if self.is_fatal:
            return Rank.DEATH
        return Rank.LOST_CONNECTION if LOST_CONNECTION.search(self.event.text) else Rank.WRAPPER

    @property
    def order(self) -> tuple[Rank, bool, str, int]:
        return self.rank, self.is_clients, self.event.source, self.event.line

    def followed_by(self, signs: set[Sign]) -> None:
        if self.role == LogRole.WAITING:
            # A server that hangs still takes requests.
            fate = Fate.CAUGHT if signs & {Sign.WORK, Sign.START_UP} else Fate.LAST
        elif self.role == LogRole.ENDING:
            fate = Fate.LAST
        elif self.event.kind == Fault.INFRA and signs - {Sign.RETRY}:
            fate = Fate.CAUGHT
        else:
            fate = Fate.OUTLIVED if Sign.WORK in signs else Fate.DOUBTFUL
        self.fate = max(self.fate, fate)


@dataclass(slots=True)
class Death:
    """The end of an engine that had been serving."""

    time: datetime | None
    # How many results the log had printed by then.
    results_before: int
    was_idle: bool
    was_signalled: bool = False
    was_restarted: bool = False
    errors: list[Error] = field(default_factory=list)

    @property
    def causes(self) -> list[Error]:
        return [error for error in self.errors if error.rank <= Rank.FAILURE]

    @property
    def seems_under_load(self) -> bool:
        """Whether a death came under load.

        A script that kills its server also makes it say that a worker has died.
        """
        is_stated = (
            any(error.rank == Rank.DEATH for error in self.errors) and not self.was_signalled
        )
        return bool(self.causes or is_stated) and not (self.was_idle or self.was_restarted)
