"""Remove runs stored by mistake, with all that came with them."""

from data.model.findings import LaneKey
from data.model.records import Role
from data.store import Database, runs


def forget_selected(db: Database) -> set[LaneKey]:
    """Remove the runs of `selection.select`, and return their lanes."""
    # What is hidden behind a run goes too, or it would come forward in its place.
    lanes = runs.remove(
        db,
        f"""SELECT run_id FROM selected UNION SELECT stands_for FROM selected
        UNION SELECT run_id FROM stored.every_run WHERE stands_for IN (
            SELECT coalesce(stands_for, run_id) FROM selected)
        UNION SELECT run_id FROM stored.named_run hidden SEMI JOIN selected
            ON (hidden.given_case, hidden.gpu, hidden.commit_sha)
                = (selected.given_case, selected.gpu, selected.commit_sha)
            AND (hidden.role = '{Role.REPLACED}'
            OR starts_with(selected.source, hidden.source || '/'))
        WHERE hidden.role <> '{Role.RUN}'""",
    )
    db.execute("""
        DELETE FROM stored.case WHERE (case_name, gpu) NOT IN (
            SELECT (case_name, gpu) FROM stored.case
            WHERE case_id IN (SELECT case_id FROM stored.every_run
                UNION SELECT case_id FROM stored.retired_case
                UNION SELECT unnest(case_ids) FROM stored.exclusion));
        UPDATE stored.format SET holds_removed = true""")
    runs.unsee(db)
    drop_unused(db)
    return lanes


def drop_unused(db: Database) -> None:
    db.execute("""
        DELETE FROM stored.config WHERE config_id NOT IN (SELECT config_id FROM stored.every_run);
        DELETE FROM stored.kernel_name WHERE kernel_id NOT IN (SELECT kernel_id FROM stored.kernel);
        DELETE FROM stored.metric WHERE name NOT IN (SELECT DISTINCT metric
        FROM stored.measurement)""")
