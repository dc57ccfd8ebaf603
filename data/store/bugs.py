"""What the tracker's issues have been told."""

from datetime import datetime

from data.model.records import now
from data.model.reports import Bug
from data.store import Database, value


def note_first_import(db: Database, until: datetime) -> None:
    query = "INSERT INTO stored.first_import SELECT ? WHERE NOT EXISTS (FROM stored.first_import)"
    db.execute(query, [until])


def first_import(db: Database) -> datetime:
    until: datetime | None = value(db, "SELECT min(until) FROM stored.first_import")
    return until or datetime.min


def load_bugs(db: Database, repository: str) -> list[Bug]:
    """Each issue with the incident that it is of today, which a merge may have made another."""
    query = """SELECT arg_min(coalesce(merged_into, incident_id), bug_time), number,
            list(told ORDER BY bug_time)
        FROM stored.bug JOIN stored.incident_id USING (incident_id) WHERE repository = ?
        GROUP BY number ORDER BY number"""
    return [Bug(*row) for row in db.execute(query, [repository]).fetchall()]


def record(db: Database, repository: str, bug: Bug, told: str) -> None:
    row = [now(), bug.incident_id, repository, bug.number, told]
    db.execute("INSERT INTO stored.bug VALUES (?, ?, ?, ?, ?)", row)
