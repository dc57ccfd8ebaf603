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
    kinds.PrefixCache,
    kinds.EngineChoice,
    kinds.Acceptance,
    kinds.Stall,
    kinds.MoreEvents,
    kinds.Kernels,
    kinds.RootError,
    kinds.NamedSetting,
    # These never point anywhere.
    kinds.LostRequests,
    kinds.NoError,
    kinds.Coincidence,
    kinds.Commonality,
    kinds.Latencies,
    kinds.Successor,
)


def rank(clue: Clue) -> tuple[bool, int]:
    """Lower is stronger."""
    return clue.cause == Cause.UNKNOWN, PRECEDENCE.index(type(clue))


def deciding(clues: Iterable[AnyClue]) -> Clue:
    """The clue that gives the cause. With none, a blank one that points nowhere."""
    return min((clue for clue in clues if clue.cause != Cause.UNKNOWN), key=rank, default=Clue())
