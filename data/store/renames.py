"""Take findings and marks along when cases get other names."""

from typing import NamedTuple

from data.model.findings import LaneKey
from data.store import Database
from data.store.sql import Table, amount, arrow, bound


class Names(NamedTuple):
    """The names of one moment."""

    # Each row of `stored.case`, with its `case_name` and `gpu`.
    cases: Table
    # The `key` of each finding, with the `run_id` of its first run.
    first_runs: Table


def names_now(db: Database) -> Names:
    """Note the names before a write. A finding that has no case's id yet gets its first run's."""
    cases = arrow(db, "SELECT case_id, case_name, gpu FROM stored.case")
    if not amount(db, "stored.finding"):
        return Names(cases, arrow(db, "SELECT '' AS key, 0::BIGINT AS run_id LIMIT 0"))
    first_runs = arrow(
        db,
        """SELECT f.keys[1] AS key, run_id, r.case_id, f.case_id IS NULL AS is_new
        FROM stored.finding f JOIN stored.any_run r
            ON (f.case_name, f.gpu, f.branch) = (r.case_name, r.gpu, r.branch)
            AND run_time = if(kind = 'missing', good_time, since)
        WHERE pr IS NULL QUALIFY row_number() OVER (
            PARTITION BY key ORDER BY r.case_id IS DISTINCT FROM f.case_id, run_id) = 1""",
    )
    if any(first_runs["is_new"].to_pylist()):
        with bound(db, first_run=first_runs):
            db.execute("""UPDATE stored.finding f SET case_id = first_run.case_id FROM first_run
                WHERE key = f.keys[1] AND is_new""")
    return Names(cases, first_runs)


def follow(db: Database, before: Names) -> set[LaneKey]:
    """Move findings and marks from their names `before` to today's.

    Returns the lanes that have gained or lost runs by being renamed.
    """
    if not len(before.cases):
        return set()
    with bound(db, former=before.cases):
        moved = arrow(
            db,
            """SELECT case_id, old.case_name AS old_name, old.gpu AS old_gpu, new.case_name,
                new.gpu,
                (old_name, old_gpu) <> (new.case_name, new.gpu) AS has_moved,
                new.latest IS NULL AS is_idle
            FROM former old JOIN stored.case new USING (case_id)
            QUALIFY bool_or(has_moved) OVER (PARTITION BY old_name, old_gpu)""",
        )
    if not (len(moved) or len(before.first_runs)):
        return set()
    with bound(db, moved=moved, first_run=before.first_runs):
        # Where a case was split, or its runs were given another, a finding goes with its first run.
        followed = arrow(
            db,
            """SELECT key, r.case_name, r.gpu FROM first_run JOIN stored.any_run r USING (run_id)
            JOIN stored.finding f ON key = f.keys[1]
            WHERE (f.case_name, f.gpu) IN (SELECT (old_name, old_gpu) FROM moved)
                OR (f.case_name, f.gpu) NOT IN (
                    SELECT (case_name, gpu) FROM stored.case WHERE latest IS NOT NULL)""",
        )
    lanes = _move_to_heirs(db, moved) if len(moved) else set()
    if len(followed):
        with bound(db, followed=followed):
            db.execute("""UPDATE stored.finding f SET case_name = new.case_name, gpu = new.gpu
                FROM followed new WHERE key = f.keys[1]""")
    return lanes


def _move_to_heirs(db: Database, moved: Table) -> set[LaneKey]:
    """Rename all that was filed under a name, to that of a case that had it."""
    preference = "(is_idle, has_moved, case_id)"
    heirs = f"""SELECT old_name, old_gpu, arg_min(case_name, {preference}) AS case_name,
        arg_min(gpu, {preference}) AS gpu FROM moved GROUP BY ALL"""
    with bound(db, moved=moved):
        for table in ("finding", "triage", "untestable"):
            db.execute(f"""UPDATE stored.{table} t SET case_name = heir.case_name, gpu = heir.gpu
                FROM ({heirs}) heir WHERE (t.case_name, t.gpu) = (old_name, old_gpu)""")
        db.execute("""UPDATE stored.note n SET gpu = moved.gpu FROM moved
            WHERE n.gpu = old_gpu AND moved.gpu <> old_gpu""")
        rows = db.execute("""
            SELECT DISTINCT old_name, old_gpu, case_name, gpu, branch
            FROM moved JOIN stored.every_run USING (case_id) WHERE has_moved
            UNION SELECT old_name, old_gpu, m.case_name, m.gpu, branch
            FROM moved m JOIN stored.lane l
                ON (old_name, old_gpu) = (l.case_name, l.gpu)""").fetchall()
    return {LaneKey(name, gpu, row[4]) for row in rows for name, gpu in (row[:2], row[2:4])}
