"""Each incident's ranked suspects, and what they are ranked from."""

import json
from collections.abc import Collection, Mapping
from dataclasses import asdict
from typing import Any

from data.model.commits import Diff
from data.model.findings import Finding, LaneKey
from data.model.suspects import Suspect
from data.store import Database, commits, insert, value

_SUSPECTS = """
    SELECT incident_id, commit_sha, rank, reason, coalesce(subject, ''), coalesce(author, ''), url,
        component
    FROM stored.described_suspect"""


def suspects_of(db: Database, incident_id: int) -> list[Suspect]:
    """Every known commit in the incident's range, the likeliest first."""
    rows = db.execute(f"{_SUSPECTS} WHERE incident_id = ? ORDER BY rank", [incident_id]).fetchall()
    return [Suspect(*row[1:]) for row in rows]


def top_suspects(db: Database) -> dict[int, Suspect]:
    """The suspect that stands out.

    By incident. One whose evidence singles out no commit has none, so nobody is named by lot.
    """
    rows = db.execute(f"{_SUSPECTS} WHERE stands_out").fetchall()
    return {row[0]: Suspect(*row[1:]) for row in rows}


def knows_every_suspect(db: Database, incident_id: int) -> bool:
    """Whether a range is known whole.

    False where no repository has shown the whole range: only the commits that ran are known.
    """
    query = """SELECT branch, last_good_commit, first_bad_commit FROM stored.incident
        WHERE incident_id = ? AND last_good_commit <> first_bad_commit AND state <> 'withdrawn'"""
    ends = db.execute(query, [incident_id]).fetchone()
    return not ends or commits.graph(db).between(*ends).is_whole


def save_suspects(db: Database, rows: list[dict[str, Any]]) -> None:
    db.execute("DELETE FROM stored.suspect")
    insert(db, "stored.suspect", rows)


def without_diff(db: Database, newest: int) -> dict[str, str]:
    """The commits that lack a diff, with their parents: suspects, fixes, and the newest so many."""
    query = """SELECT sha, parent FROM stored.git_commit WHERE parent IS NOT NULL
        QUALIFY (row_number() OVER (ORDER BY position DESC, sha) <= ?
            OR sha IN (SELECT commit_sha FROM stored.suspect)
            OR sha IN (SELECT unnest(frame ->> '$.comeback.commits[*]') FROM stored.incident))
            AND sha NOT IN (SELECT sha FROM stored.commit_diff WHERE lines IS NOT NULL)"""
    return dict(db.execute(query, [newest]).fetchall())


def add_diffs(db: Database, diffs: Mapping[str, Diff]) -> None:
    query = "DELETE FROM stored.commit_diff WHERE sha IN (SELECT unnest(?::JSON::VARCHAR[]))"
    db.execute(query, [json.dumps(list(diffs))])
    insert(db, "stored.commit_diff", [{"sha": sha, **asdict(diff)} for sha, diff in diffs.items()])


def load_diffs(db: Database, shas: Collection[str]) -> dict[str, Diff]:
    # As one text: DuckDB is slow to take a long list as a parameter.
    query = "FROM stored.commit_diff WHERE sha IN (SELECT unnest(?::JSON::VARCHAR[]))"
    rows = db.execute(query, [json.dumps(list(shas))]).fetchall()
    return {sha: Diff(paths, names, lines or []) for sha, paths, names, lines in rows}


def lane_spans(db: Database) -> list[tuple[LaneKey, str, int, int]]:
    """Each lane with its name, model and GPU as one text, and its first and last commit's rank."""
    rows = db.execute("""
        SELECT case_name, gpu, branch, concat_ws(' ', case_name, max(model), gpu),
            min(rank), max(rank)
        FROM stored.run JOIN stored.commit_order USING (branch, commit_sha)
        WHERE pr IS NULL GROUP BY case_name, gpu, branch ORDER BY ALL""").fetchall()
    return [(LaneKey(*key), words, first, last) for *key, words, first, last in rows]


def last_bad_commit(db: Database, finding: Finding) -> str | None:
    """The commit of the last run that showed a finding."""
    query = """SELECT arg_max(commit_sha, rank) FROM stored.run
        JOIN stored.commit_order USING (branch, commit_sha)
        WHERE (case_name, gpu, branch) = (?, ?, ?) AND pr IS NULL AND run_time BETWEEN ? AND ?"""
    commit: str | None = value(db, query, *finding.lane, finding.since, finding.until)
    return commit
