"""Each incident's ranked suspects."""

from data.model.suspects import Suspect
from data.store import Database, commits

NOT_RANKED = "Not ranked yet: run `perfsanity analyze`."
_SUSPECTS = """
    SELECT incident_id, commit_sha, rank, reason, coalesce(subject, ''), coalesce(author, ''), url
    FROM stored.suspect LEFT JOIN stored.git_commit ON sha = commit_sha"""


def suspects_of(db: Database, incident_id: int) -> list[Suspect]:
    """Every known commit in the incident's range, the likeliest first."""
    rows = db.execute(f"{_SUSPECTS} WHERE incident_id = ? ORDER BY rank", [incident_id]).fetchall()
    if rows:
        return [Suspect(*row[1:]) for row in rows]
    # A database that an older release wrote has ranges, and no ranks before its next analysis.
    return [
        Suspect(one["sha"], rank, NOT_RANKED, one["subject"] or "", one["author"] or "", one["url"])
        for rank, one in enumerate(_range(db, incident_id)[0], 1)
    ]


def top_suspects(db: Database) -> dict[int, Suspect]:
    """By incident. One whose evidence singles out no commit has none, so nobody is named by lot."""
    rows = db.execute(f"{_SUSPECTS} WHERE stands_out").fetchall()
    return {row[0]: Suspect(*row[1:]) for row in rows}


def knows_every_suspect(db: Database, incident_id: int) -> bool:
    """False where no repository has shown the whole range: only the commits that ran are known."""
    return _range(db, incident_id)[1]


def _range(db: Database, incident_id: int) -> tuple[list[dict[str, str]], bool]:
    query = """SELECT branch, last_good_commit, first_bad_commit FROM stored.incident
        WHERE incident_id = ? AND last_good_commit <> first_bad_commit"""
    ends = db.execute(query, [incident_id]).fetchone()
    return commits.between(db, *ends) if ends else ([], True)
