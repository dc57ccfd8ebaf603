"""Store what people decide. Each decision is followed by the analysis that it calls for."""

from collections.abc import Sequence
from pathlib import Path

from data import store
from data.errors import UserError
from data.store import deletion, exclusions, retirement, triage
from data.store.selection import Selection, select
from perfsanity.jobs.analyse.update import updating

# A case, a GPU type and a branch. None stands for any.
Pattern = tuple[str | None, str | None, str | None]


def mark(path: Path, incident: str | int, decision: triage.Decision) -> int:
    """Record a decision on an incident, and return how many cases it covers."""
    with updating(path) as update:
        return triage.triage(update.db, incident, decision)


def retire(path: Path, patterns: Sequence[Pattern], who: str, *, undo: bool = False) -> int:
    """Stop expecting the cases that match, or expect them again. Returns how many they are."""
    with updating(path) as update:
        return sum(retirement.retire(update.db, *pattern, who, undo=undo) for pattern in patterns)


def exclude(path: Path, selection: Selection, reason: str | None, who: str) -> int:
    """Take runs out of every judgement, or with no reason back in. Returns how many they are."""
    with updating(path) as update:
        return exclusions.exclude(update.db, selection, reason, who)


def count_runs(path: Path, selection: Selection) -> tuple[int, int]:
    """How many runs a selection holds, and of how many cases."""
    with store.reading(path) as db:
        _, runs, cases = select(db, selection)
    return runs, cases


def forget(path: Path, selection: Selection, agreed_runs: int) -> None:
    """Remove runs, if they are still as many as the person agreed to."""
    with updating(path) as update:
        if (selected := select(update.db, selection)).runs != agreed_runs:
            raise UserError("more runs arrived meanwhile, so nothing was removed; try again")
        update.touched |= deletion.forget(update.db, selected)
