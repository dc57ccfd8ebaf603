"""Whether to name the first suspect, which sends someone to its author."""

from collections.abc import Sequence

from analysis.suspects.ranking import Ranked
from data.model.enums import Cause

# By how much the first must outweigh the others: more than code that most runs depend on gets.
LEAD = 2.2
THE_ONLY_COMMIT = "It is the only commit in the range."
THE_ONLY_CODE = "It is the only commit in the range that changes more than docs or tests."


def stands_out(ranked: Sequence[Ranked]) -> bool:
    """Whether the evidence singles the first suspect out."""
    first, *others = ranked
    return first.has_evidence and all(first.weight >= LEAD * other.weight for other in others)


def reason_to_name(ranked: Sequence[Ranked], cause: Cause, *, is_whole: bool) -> str | None:
    """Why the first suspect can be named, or None.

    `is_whole` is False where the range may hold commits that nothing has shown.
    """
    first, *others = ranked
    # A commit can change a setting or an image too, but it takes more to name one for that.
    may_be_code = cause in (Cause.CODE, Cause.UNKNOWN)
    if stands_out(ranked) and (may_be_code or is_whole):
        return first.reason
    if is_whole and may_be_code and not first.is_inert and all(other.is_inert for other in others):
        return THE_ONLY_CODE if others else THE_ONLY_COMMIT
    return None
