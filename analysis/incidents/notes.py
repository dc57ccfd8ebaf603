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
        if order.commits_after(note.commit, lead.bad_commit) is not None:
            is_earlier = order.commits_after(note.commit, lead.good_commit) is not None
            return note.commit == lead.bad_commit or not is_earlier
        if note.commit == lead.good_commit:
            return False
    spans = [(lead.good_time or lead.since, lead.since), (lead.until, lead.recovered_time)]
    # A note may give only the day, which is its midnight.
    return any(
        note.time and end and datetime.combine(start, time.min) <= note.time <= end
        for start, end in spans
    )
