"""Which kind of clue outranks which, and so what an incident's cause is."""

from collections.abc import Iterable

from data.model import clues as kinds
from data.model.clues import AnyClue, Clue
from data.model.enums import Cause

# The first clue that points anywhere decides. What was changed outranks how the change worked:
# a new setting that brings stalls is `config`.
PRECEDENCE: tuple[type[Clue], ...] = (
    kinds.MachineFault,
    kinds.OverCapacity,
    kinds.Setting,
    kinds.SlowHost,
    kinds.Rerun,
    kinds.Machine,
    kinds.SameCommit,
    kinds.EngineChoice,
    kinds.ReadingMoved,
    kinds.Stall,
    kinds.MoreEvents,
    kinds.Kernels,
    kinds.RootError,
    kinds.NamedSetting,
    # These never point anywhere.
    kinds.LostRequests,
    kinds.NoError,
    kinds.SameLabel,
    kinds.Coincidence,
    kinds.Commonality,
    kinds.Latencies,
    kinds.Successor,
)
# Was it the same test, and the same machine? That comes before what the engine did.
_READINGS_BEFORE = {Cause.WORKLOAD: kinds.Setting, Cause.ENVIRONMENT: kinds.Machine}


def rank(clue: Clue) -> tuple[bool, float]:
    """Lower is stronger."""
    place: float = PRECEDENCE.index(type(clue))
    if isinstance(clue, kinds.ReadingMoved) and clue.cause in _READINGS_BEFORE:
        place = PRECEDENCE.index(_READINGS_BEFORE[clue.cause]) - 1 / 2
    return clue.cause == Cause.UNKNOWN, place


def deciding(clues: Iterable[AnyClue]) -> Clue:
    """The clue that gives the cause. With none, a blank one that points nowhere."""
    return min((clue for clue in clues if clue.cause != Cause.UNKNOWN), key=rank, default=Clue())
