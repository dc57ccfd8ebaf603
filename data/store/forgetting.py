"""Remove runs stored by mistake, with all that came with them."""

from data.model.findings import LaneKey
from data.model.records import Role
from data.store import Database, cases, column, runs
from data.store.selection import Selected
from data.store.sql import bound


def forget(db: Database, selected: Selected) -> set[LaneKey]:
    """Remove these runs, and return their lanes."""
    # What is hidden behind a run goes too, or it would come forward in its place.
    with bound(db, selected=selected.rows):
        run_ids = column(
            db,
            f"""SELECT run_id FROM selected
            UNION SELECT run_id FROM stored.every_run
            WHERE coalesce(stands_for, run_id) IN (SELECT coalesce(stands_for, run_id)
                FROM selected)
            UNION SELECT run_id FROM stored.named_run
            SEMI JOIN selected USING (given_case, gpu, commit_sha)
                WHERE role = '{Role.REPLACED}' """,
        )
    lanes = runs.remove(db, run_ids)
    runs.drop_idle_standbys(db)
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
