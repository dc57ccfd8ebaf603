"""Which of people's notes bear on an incident."""

from collections.abc import Sequence
from datetime import datetime, time

from data.model.findings import Finding
from data.model.history import CommitOrder
from data.model.notes import Note


def notes_of(
    members: Sequence[Finding], lead: Finding, notes: Sequence[Note], order: CommitOrder
) -> tuple[str, ...]:
    """Those on one of its cases that fall where it began or where it ended."""
    own = [note for note in notes if any(note.covers(member.lane) for member in members)]
    return tuple(dict.fromkeys(note.text for note in own if _falls_at(note, lead, order)))


def _falls_at(note: Note, lead: Finding, order: CommitOrder) -> bool:
    if note.commit and lead.good_commit and lead.bad_commit:
        steps = order.commits_after(note.commit, lead.bad_commit)
        is_known = (
            steps is not None and order.commits_after(lead.good_commit, note.commit) is not None
        )
        if is_known or note.commit in (lead.good_commit, lead.bad_commit):
            return note.commit == lead.bad_commit or note.commit != lead.good_commit
    spans = [(lead.good_time or lead.since, lead.since), (lead.until, lead.recovered_time)]
    # A note may give only the day, which is its midnight.
    return any(
        note.time and end and datetime.combine(start, time.min) <= note.time <= end
        for start, end in spans
    )
