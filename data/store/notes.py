"""Keep people's remarks for the charts."""

from data.errors import UserError
from data.model.gpus import gpu_type
from data.model.notes import Note
from data.model.records import now
from data.secrets import redact
from data.store import Database, commits, value
from data.text import one_line

MAX_LENGTH = 200


def load_notes(db: Database) -> list[Note]:
    query = "SELECT DISTINCT text, commit_sha, note_time, case_name, gpu FROM notes ORDER BY 3, 1"
    return [Note(*row) for row in db.execute(query).fetchall()]


def add_note(db: Database, note: Note, who: str) -> None:
    db.execute(
        "INSERT INTO stored.note VALUES (?, ?, ?, ?, ?, ?, ?)", [now(), who, *_row(db, note)]
    )


def remove_note(db: Database, note: Note) -> None:
    query = """DELETE FROM stored.note
        WHERE (text, commit_sha, note_time, gpu) IS NOT DISTINCT FROM ($1, $2, $3, $5)
            AND (SELECT case_name FROM stored.case c WHERE c.case_id = note.case_id)
                IS NOT DISTINCT FROM (SELECT case_name FROM stored.case WHERE case_id = $4)"""
    if not value(db, query, *_row(db, note)):
        raise UserError("there is no such note; the `notes` view has them all")


def _row(db: Database, note: Note) -> tuple[object, ...]:
    text = redact(one_line(note.text).strip())
    if not 0 < len(text) <= MAX_LENGTH:
        raise UserError(f"a note is drawn on charts, so give it 1 to {MAX_LENGTH} characters")
    gpu = note.gpu and gpu_type(note.gpu)
    query = """SELECT min(case_id) FROM stored.current_case
        WHERE coalesce(case_name = ?, true) AND coalesce(gpu = ?, true)"""
    if (case_id := value(db, query, note.case_name, gpu)) is None:
        raise UserError("no case has that name and GPU type; the `cases` view lists them")
    commit = note.commit and commits.known_as(db, note.commit)
    if commit and not commits.is_placed(db, commit):
        raise UserError(
            f"{note.commit} has not run, and no clone has shown it; give a time instead"
        )
    return text, commit, note.time, case_id if note.case_name else None, gpu
