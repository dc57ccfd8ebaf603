"""Remove runs stored by mistake, with all that came with them."""

from data.model.findings import LaneKey
from data.model.records import Role
from data.store import Database, cases, column, runs
from data.store.selection import Selected
from data.store.sql import bound


def forget(db: Database, selected: Selected) -> set[LaneKey]:
    """Remove these runs, and return their lanes."""
    with bound(db, selected=selected.rows):
        # What is hidden behind a run goes too, or it would come forward in its place. A sweep's
        # crash stays while it has other shares, and a mark stays in place of those that go.
        run_ids = column(
            db,
            f"""WITH shown AS (FROM selected WHERE role IN ('{Role.RUN}', '{Role.PROFILE}')),
            crash AS (
                SELECT stands_for FROM stored.any_run WHERE stands_for IS NOT NULL GROUP BY 1
                HAVING bool_and(run_id IN (SELECT run_id FROM shown)))
            SELECT run_id FROM shown WHERE stands_for IS NULL
            UNION SELECT run_id FROM stored.every_run
                WHERE coalesce(stands_for, run_id) IN (FROM crash)
            UNION SELECT run_id FROM stored.named_run SEMI JOIN shown
                USING (given_case, gpu, commit_sha)
            WHERE role = '{Role.REPLACED}' AND stands_for IS NULL""",
        )
        shares = column(db, "SELECT run_id FROM selected WHERE stands_for IS NOT NULL")
    lanes = runs.replace_unfinished(db, shares) | runs.remove(db, run_ids)
    runs.drop_idle_companions(db)
    db.execute("UPDATE stored.format SET holds_removed = true")
    runs.unsee(db)
    drop_unused(db)
    return lanes


def drop_unused(db: Database) -> None:
    """Remove what only runs that are gone, or have changed, referred to."""
    cases.drop_unused(db)
    db.execute("""
        DELETE FROM stored.config WHERE config_id NOT IN (SELECT config_id FROM stored.every_run);
        DELETE FROM stored.kernel_name WHERE kernel_id NOT IN (SELECT kernel_id FROM stored.kernel);
        DELETE FROM stored.metric WHERE name NOT IN (SELECT DISTINCT metric
        FROM stored.measurement)""")
