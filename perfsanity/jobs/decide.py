"""Store what people decide. Each decision is followed by the analysis that it calls for."""

from collections.abc import Sequence
from pathlib import Path

from data import store
from data.errors import UserError
from data.model.notes import Note
from data.store import deletion, exclusions, notes, retirement, triage
from data.store.selection import Selection, select
from perfsanity.jobs.analyse.update import updating

# A case, a GPU type and a branch. None stands for any.
Pattern = tuple[str | None, str | None, str | None]


def mark(path: Path, incidents: Sequence[str | int], decision: triage.Decision) -> list[int]:
    """Record a decision on incidents, all or none. Returns how many cases it covers in each."""
    with updating(path) as update:
        return [triage.triage(update.db, incident, decision) for incident in incidents]


def merge(
    path: Path, incidents: Sequence[str | int], heir: str | int, decision: triage.Decision
) -> int:
    """Put incidents, or some of their cases, into another. Returns how many cases moved."""
    with updating(path) as update:
        return sum(triage.merge(update.db, incident, heir, decision) for incident in incidents)


def split(path: Path, incident: str | int, decision: triage.Decision) -> int:
    """Make some cases an incident of their own, and return its id."""
    with updating(path) as update:
        return triage.split(update.db, incident, decision)


def note(path: Path, remark: Note, who: str, *, undo: bool = False) -> None:
    with updating(path) as update:
        if undo:
            notes.remove_note(update.db, remark)
        else:
            notes.add_note(update.db, remark, who)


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
