"""Which clues of which cases an incident's summary tells."""

from collections.abc import Iterator, Sequence

from analysis.explain import sentences
from analysis.explain.precedence import deciding, rank
from data.model import clues as kinds
from data.model.clues import AnyClue, Clue
from data.model.enums import Cause
from data.model.findings import Change, Finding, Frame

# Only some cases of an incident are run again, logged or profiled, so one may speak for the rest.
_BORROWED = (kinds.Rerun, kinds.ReadingMoved, kinds.Stall, kinds.MoreEvents, kinds.Kernels)


def reasons(current: Sequence[Finding], frame: Frame) -> tuple[Clue, list[str]]:
    """The clue that decides the cause, and the sentences that follow the headline."""
    own = _own_clues(current, frame)
    other, borrowed = _borrowed(current, own)
    decisive = deciding([*own, *borrowed])
    fix = frame.comeback and frame.comeback.fix
    if decisive.cause == Cause.UNKNOWN and (frame.culprit or (fix and fix.undoes)):
        decisive = Clue(cause=Cause.CODE)
    told = []
    if frame.pause_days:
        told.append(f"Before that, the case had no result for {frame.pause_days:,} days.")
    if decisive.cause == Cause.UNKNOWN:
        told += _no_cause(current[0], own)
    told += sentences.sentences([clue for clue in own if _is_worth_telling(clue, decisive.cause)])
    told += [f"In {other.lane}: {text}" for text in sentences.sentences(borrowed)]
    return decisive, told


def _own_clues(current: Sequence[Finding], frame: Frame) -> list[AnyClue]:
    """The clues of the case that leads, as the rest of the fleet bears them out."""
    cases = {(member.case_name, member.gpu) for member in current}
    doubts = {clue.name for clue in frame.clues if isinstance(clue, kinds.Coincidence)}
    clues = [
        clue
        for clue in (*current[0].explanation.clues, *frame.clues)
        if not (isinstance(clue, kinds.Difference) and clue.name in doubts)
        and not (isinstance(clue, kinds.Successor) and (clue.case_name, clue.gpu) not in cases)
    ]
    # Each case has a capacity of its own.
    others = (clue for member in current[1:] for clue in member.explanation.clues)
    clues += [clue for clue in others if isinstance(clue, kinds.OverCapacity)]
    return list(dict.fromkeys(clues))


def _is_worth_telling(clue: AnyClue, cause: Cause) -> bool:
    """Whether a clue gets a sentence.

    Hints for the search are left out once there is less to search for.
    """
    match clue:
        case kinds.Coincidence() | kinds.Latencies(is_tail_only=False):
            return cause == Cause.UNKNOWN
        case kinds.ReadingMoved(cause=Cause.UNKNOWN) | kinds.SameLabel():
            return cause == Cause.UNKNOWN
        case kinds.Commonality():
            return cause not in (Cause.CONFIG, Cause.WORKLOAD)
    return True


def _borrowed(current: Sequence[Finding], own: Sequence[AnyClue]) -> tuple[Finding, list[AnyClue]]:
    """The strongest clue that only another case has, if it says more than the lead's own do."""
    decisive = deciding(own)
    offers = [
        (member, clue)
        for member in current[1:]
        for clue in member.explanation.clues
        if isinstance(clue, _BORROWED) and clue.cause != Cause.UNKNOWN
        if decisive.cause == Cause.UNKNOWN or (clue.clears_commits and rank(clue) < rank(decisive))
    ]
    if not offers:
        return current[0], []
    other, clue = min(offers, key=lambda offer: rank(offer[1]))
    return other, [clue]


def _no_cause(lead: Finding, clues: Sequence[AnyClue]) -> Iterator[str]:
    hints = kinds.Commonality | kinds.Latencies | kinds.SameLabel
    is_told = any(not isinstance(clue, hints) for clue in clues)
    if isinstance(lead, Change) and not (lead.drift or lead.inherited):
        if not is_told:
            yield sentences.no_cause(lead.explanation)
        elif all(isinstance(clue, hints | kinds.ReadingMoved) for clue in clues):
            yield "Cause unknown."
