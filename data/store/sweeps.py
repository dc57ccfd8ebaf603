"""A crash in a sweep is a failed run of each workload that it left without a result."""

from data.model.findings import LaneKey
from data.model.records import SAME_NIGHT, UNFINISHED, Role
from data.store import Database, column, runs
from data.store.sql import Table, among, arrow, bound

_NIGHT = f"INTERVAL '{SAME_NIGHT}'"


_SAME_JOB = f"""(crash.gpu, crash.branch, crash.commit_sha) = (result.gpu, result.branch,
    result.commit_sha)
    AND crash.pr IS NOT DISTINCT FROM result.pr
    AND crash.run_time BETWEEN result.run_time - {_NIGHT} AND result.run_time + {_NIGHT}"""


def share_crashes(db: Database) -> set[LaneKey]:
    """Bring the workloads' shares of crashes up to date. Returns the lanes that this alters."""
    crashes = _crashes(db)
    has_shares = column(db, "SELECT 1 FROM stored.every_run WHERE stands_for IS NOT NULL LIMIT 1")
    if not (len(crashes) or has_shares):
        return set()
    due = _due(db, crashes)
    return _remove_undue(db, crashes, due) | _add(db, due) | _hide_shared(db, due)


def _crashes(db: Database) -> Table:
    """The unfinished runs that name a sweep, and none of its workloads."""
    return arrow(
        db,
        f"""FROM stored.named_run WHERE tool = '{UNFINISHED}' AND stands_for IS NULL AND in_sweep
        AND role IN ('{Role.RUN}', '{Role.SWEEP}', '{Role.REST}') AND case_id IN (
            SELECT case_id FROM stored.case
            WHERE (traits ->> 'title') = '' AND (traits ->> '$.minor.con') IS NULL
                AND (traits ->> '$.minor.rate') IS NULL)""",
    )


def _due(db: Database, crashes: Table) -> Table:
    """The `case_id` of each workload that a crash, `stands_for`, left without a result.

    Those are the workloads that ran on the last night with no crash, or since. Where some had
    their results in a folder of the same name as the crash's, it is theirs alone.
    """
    with bound(db, crash=crashes):
        return arrow(
            db,
            f"""WITH result AS (
                SELECT *, parse_dirpath(source) AS folder
                FROM stored.any_run SEMI JOIN crash USING (given_case, gpu, branch)
                WHERE tool <> '{UNFINISHED}'
            ), earlier AS (
                SELECT crash.run_id, result.case_name, result.case_id, result.run_time,
                    result.run_id NOT IN (
                        SELECT result.run_id FROM result JOIN crash USING (given_case)
                        WHERE {_SAME_JOB}
                    ) AS is_whole,
                    folder <> crash.source AND parse_filename(folder) = parse_filename(crash.source)
                        AS is_namesake
                FROM crash JOIN result USING (given_case, gpu, branch)
                WHERE result.pr IS NULL AND result.run_time <= crash.run_time
                QUALIFY is_namesake OR NOT bool_or(is_namesake) OVER (PARTITION BY crash.run_id)
            ), expected AS (
                SELECT run_id, case_name, arg_max(case_id, run_time) AS case_id FROM (
                    FROM earlier QUALIFY run_time > coalesce(
                        max(run_time) FILTER (is_whole) OVER (PARTITION BY run_id) - {_NIGHT},
                        '-infinity')
                ) GROUP BY ALL
            )
            SELECT crash.run_id AS stands_for, expected.case_id
            FROM expected JOIN crash USING (run_id) ANTI JOIN result
                ON result.case_name = expected.case_name AND {_SAME_JOB}""",
        )


def _remove_undue(db: Database, crashes: Table, due: Table) -> set[LaneKey]:
    """Remove the shares that are no longer due, or whose crash reads otherwise now."""
    told = "(status, logged_id, run_time, commit_sha, branch, coalesce(pr, ''), config_id)"
    with bound(db, crash=crashes, due=due):
        undue = column(
            db,
            f"""SELECT run_id FROM stored.every_run WHERE stands_for IS NOT NULL
            AND (stands_for, case_id, {told}) NOT IN (
                SELECT (due.stands_for, due.case_id, {told}) FROM due
                JOIN crash ON run_id = due.stands_for)""",
        )
    return runs.remove(db, undue)


def _add(db: Database, due: Table) -> set[LaneKey]:
    with bound(db, due=due):
        lacking = arrow(
            db, "FROM due ANTI JOIN stored.every_run USING (stands_for, case_id) ORDER BY ALL"
        )
    if not len(lacking):
        return set()
    run_ids = runs.new_ids(db, len(lacking))
    with bound(db, share=lacking.append_column("run_id", [run_ids])):
        db.execute(f"""
            INSERT INTO stored.every_run BY NAME
            SELECT r.* EXCLUDE (run_id, case_id, stands_for, folder_key)
                REPLACE ('{Role.RUN}' AS role), share.*
            FROM share JOIN stored.every_run r ON r.run_id = share.stands_for;
            INSERT INTO stored.event SELECT share.run_id, e.* EXCLUDE (run_id)
            FROM share JOIN stored.event e ON e.run_id = stands_for
            ORDER BY share.run_id, e.rowid""")
    return runs.lanes_with(db, run_ids)


def _hide_shared(db: Database, due: Table) -> set[LaneKey]:
    """Hide each crash that its shares stand for, and show those that have none."""
    shared = among(due["stands_for"].to_pylist())
    role = f"if(run_id IN {shared}, '{Role.SWEEP}', '{Role.RUN}')"
    changed = column(
        db,
        f"""UPDATE stored.every_run SET role = {role}
        WHERE role IN ('{Role.RUN}', '{Role.SWEEP}') AND tool = '{UNFINISHED}' AND role <> {role}
        RETURNING run_id""",
    )
    return runs.lanes_with(db, changed)
