"""Turn all the evidence of an incident into hints."""

from collections.abc import Iterator, Sequence

from analysis.suspects import hints
from analysis.suspects.hints import Hint
from data.model.clues import (
    AnyClue,
    Coincidence,
    Commonality,
    Difference,
    OverCapacity,
    ReadingMoved,
)
from data.model.commits import names_in
from data.model.enums import Cause
from data.model.findings import Explanation
from data.model.records import is_incidental


def from_evidence(shared: Sequence[AnyClue], cases: Sequence[Explanation]) -> Iterator[Hint]:
    """The hints in an incident's evidence.

    `shared` are the clues that only the whole incident shows. Each fact counts once.
    """
    clues = [*shared, *(clue for case in cases for clue in case.clues)]
    for clue in clues:
        if isinstance(clue, Commonality):
            yield from hints.from_commonality(clue)
    if any(isinstance(clue, OverCapacity) for clue in clues):
        yield from hints.from_queue()
    readings = (clue for clue in clues if isinstance(clue, ReadingMoved))
    for name in sorted({clue.metric for clue in readings if clue.cause == Cause.CODE}):
        yield from hints.from_reading(name)

    # An option that the engine only starts to print is no cause, but some commit brought it in.
    differences = [clue for clue in clues if isinstance(clue, Difference)]
    chance = {clue.name for clue in clues if isinstance(clue, Coincidence)}
    blamed = {key for clue in differences if clue.name not in chance for key in clue.keys}
    for change in {change.key: change for case in cases for change in case.config}.values():
        if change.key in blamed or (names_in(change.key) and not is_incidental(change.key)):
            yield from hints.from_config(change)

    for lines in dict.fromkeys(case.last_lines for case in cases if case.last_lines):
        yield from hints.from_traceback(lines)
    for event in {event.signature: event for case in cases for event in case.events}.values():
        yield from hints.from_event(event)
    for diff in filter(None, (case.kernels for case in cases)):
        for kernel in diff.blamed:
            yield from hints.from_kernel(kernel)
