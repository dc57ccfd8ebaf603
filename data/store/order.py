"""Which commits are in a branch's series, and in what order."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any

from data.model.findings import LaneKey
from data.model.profiles import PROFILED
from data.store import Database, amount, cases, column, insert, records, revision
from data.store.sql import arrow, bound, table_like

# A commit whose only runs were set aside for their profiles is still a suspect, so it has a place.
_PLACED = f"""(FROM stored.any_run ANTI JOIN stored.off_branch USING (branch, commit_sha)
    WHERE pr IS NULL AND coalesce(excluded = '{PROFILED}', true))"""


def commits_that_ran(db: Database) -> list[dict[str, Any]]:
    """One row for each commit of each branch, with all that can place it."""
    return records(
        db,
        f"""SELECT branch, commit_sha AS commit, position, commit_time,
            min(coalesce(doubted_time, run_time)) AS first_run, bool_or(time_stated) AS time_stated,
            count(doubted_time) > 0 AS time_doubted
        FROM {_PLACED} LEFT JOIN stored.git_commit ON sha = commit_sha
        GROUP BY ALL ORDER BY ALL""",
    )


def row_orders(db: Database, branch: str) -> list[list[str]]:
    """The commits of each table that states no times, as its rows gave them."""
    return column(
        db,
        """SELECT DISTINCT list(commit_sha ORDER BY first_row, commit_sha) FROM (
            SELECT source, commit_sha, min(doubted_time) AS first_row FROM stored.branch_run
            WHERE branch = ? AND tool = 'table' AND doubted_time IS NOT NULL GROUP BY ALL
        ) GROUP BY source""",
        branch,
    )


def save_order(db: Database, commits: Sequence[tuple[str, str]]) -> set[str]:
    """Rank pairs of branch and commit. Returns the branches on which any changed places."""
    rows = [
        {"branch": branch, "commit_sha": commit, "rank": rank}
        for rank, (branch, commit) in enumerate(commits)
    ]
    with bound(db, ordered=table_like(db, "FROM stored.commit_order", rows)):
        shuffled = column(
            db,
            """SELECT branch FROM ordered new JOIN stored.commit_order old
                USING (branch, commit_sha)
            QUALIFY old.rank < lag(old.rank) OVER (PARTITION BY branch ORDER BY new.rank)""",
        )
        db.execute(f"""
            DELETE FROM stored.commit_order;
            INSERT INTO stored.commit_order SELECT branch, commit_sha, rank, min(run_time)
            FROM ordered JOIN {_PLACED} USING (branch, commit_sha) GROUP BY ALL
                ORDER BY rank""")
    return set(shuffled)


def file_times_mislead(db: Database, branch: str) -> bool:
    """Whether a run whose time is in doubt would seem to have come after one of a later commit."""
    query = """SELECT true FROM stored.run JOIN stored.commit_order USING (branch, commit_sha)
        WHERE branch = ? AND pr IS NULL
        QUALIFY doubted_time >= min(coalesce(doubted_time, run_time)) OVER (
            PARTITION BY case_name, gpu ORDER BY rank DESC
            RANGE BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
        LIMIT 1"""
    return bool(column(db, query, branch))


def retime(db: Database, branch: str, times: Mapping[str, datetime]) -> bool:
    """Give each run whose time is in doubt its commit's time, or with none given, its file's.

    Returns whether any changed.
    """
    rows = [{"commit_sha": commit, "first_run": time} for commit, time in times.items()]
    with bound(db, fitted=table_like(db, "FROM stored.commit_order", rows)):
        refitted = arrow(
            db,
            """SELECT run_id, case_name, gpu, run_time,
                coalesce(first_run, doubted_time) AS now_run_time
            FROM stored.run r LEFT JOIN fitted USING (commit_sha)
            WHERE r.branch = ? AND pr IS NULL AND doubted_time IS NOT NULL
                AND run_time <> now_run_time""",
            branch,
        )
    if not len(refitted):
        return False
    with bound(db, refitted=refitted):
        db.execute("""
            UPDATE stored.every_run run SET run_time = now_run_time
            FROM refitted WHERE run.run_id = refitted.run_id;
            UPDATE stored.commit_order old SET first_run = new.first_run FROM (
                SELECT branch, commit_sha, min(run_time) AS first_run FROM stored.run
                WHERE pr IS NULL GROUP BY ALL
            ) new WHERE old.branch = new.branch AND old.commit_sha = new.commit_sha""")
    revision.follow_times(db, refitted)
    cases.note_latest(db)
    return True


def branches(db: Database) -> set[str]:
    return set(column(db, "SELECT DISTINCT branch FROM stored.every_run"))


def given_commits(db: Database) -> set[str]:
    """The hashes and labels that the stored runs came with."""
    return set(column(db, "SELECT DISTINCT given_commit FROM stored.every_run"))


def are_connected(db: Database) -> bool:
    """Whether the stored history is one piece. Each shallow clone can show a piece of its own."""
    return amount(db, "stored.git_commit WHERE in_repository AND parent IS NULL") <= 1


def commits_by_hash(db: Database) -> dict[str, list[str]]:
    """By branch, its commits that git has shown, but for those that ran under a version label."""
    query = """SELECT branch, list(commit_sha) FROM (
        SELECT branch, commit_sha FROM stored.every_run
        WHERE pr IS NULL AND commit_sha IN (SELECT sha FROM stored.git_commit WHERE in_repository)
        GROUP BY ALL HAVING NOT bool_or(given_commit IN (SELECT label FROM stored.label))
        ) GROUP BY branch"""
    return dict(db.execute(query).fetchall())


def off_branch(db: Database, branch: str) -> set[str]:
    return set(column(db, "SELECT commit_sha FROM stored.off_branch WHERE branch = ?", branch))


def ever_reached(db: Database, branch: str, reached_now: Collection[str]) -> set[str]:
    """Note that a branch reaches these commits, and return all that it was ever seen to reach."""
    noted = set(column(db, "SELECT commit_sha FROM stored.reached WHERE branch = ?", branch))
    new = sorted(set(reached_now) - noted)
    insert(db, "stored.reached", [{"branch": branch, "commit_sha": commit} for commit in new])
    parents = dict(db.execute("SELECT sha, parent FROM stored.git_commit").fetchall())
    reached: set[str] = set()
    for commit in [*noted, *new]:
        while commit and commit not in reached:
            reached.add(commit)
            commit = parents.get(commit, "")
    return reached


def set_off_branch(db: Database, branch: str, commits: Collection[str]) -> set[LaneKey]:
    """Store which commits a branch does not reach.

    Returns the lanes that have runs of a commit that this takes out, or lets in.
    """
    moved = sorted(off_branch(db, branch).symmetric_difference(commits))
    if not moved:
        return set()
    db.execute("DELETE FROM stored.off_branch WHERE branch = ?", [branch])
    insert(
        db, "stored.off_branch", [{"branch": branch, "commit_sha": commit} for commit in commits]
    )
    query = """SELECT DISTINCT case_name, gpu, branch FROM stored.any_run
        WHERE branch = ? AND pr IS NULL AND commit_sha IN (SELECT unnest(?::VARCHAR[]))"""
    return {LaneKey(*row) for row in db.execute(query, [branch, moved]).fetchall()}
