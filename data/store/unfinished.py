"""Runs with logs and no result: when a result takes their place, and whose failure they are."""

from data.model.findings import LaneKey
from data.model.records import UNFINISHED, Role
from data.store import Database, amount, runs, value
from data.store.matching import SAME_NIGHT
from data.store.sql import lanes_of

_INSIDE = "starts_with(result.source, logs.source || '/')"
_RELATED = f"""({_INSIDE} OR starts_with(logs.source, parse_dirpath(result.source) || '/')
    OR parse_dirpath(logs.source) = parse_dirpath(parse_dirpath(result.source))
        AND regexp_matches(parse_filename(logs.source), '(?i)^(server[_-]?)?logs?$'))"""


def _near(one: str, other: str, hours: str = SAME_NIGHT) -> str:
    return f"{one}.run_time BETWEEN {other}.run_time - {hours} AND {other}.run_time + {hours}"


def _at_one_commit(one: str, other: str) -> str:
    same = (f"{one}.{name} = {other}.{name}" for name in ("gpu", "branch", "commit_sha"))
    return f"{' AND '.join(same)} AND {one}.pr IS NOT DISTINCT FROM {other}.pr"


def settle(db: Database) -> set[LaneKey]:
    """Bring them up to date with the stored results. Returns the lanes that this alters."""
    if not amount(db, f"stored.every_run WHERE tool = '{UNFINISHED}'"):
        return set()
    return _give_way(db) | _share_out(db)


def _give_way(db: Database) -> set[LaneKey]:
    """A result replaces the unfinished run that it belongs to, and no other attempt."""
    db.execute(f"""
        CREATE OR REPLACE TEMP TABLE finished AS
        FROM (
            SELECT *,
                (SELECT traits ->> 'title' FROM stored.case c WHERE c.case_id = r.case_id) AS title,
                run_id IN (SELECT run_id FROM stored.event WHERE fatal) AS shows_failure
            FROM stored.named_run r
            WHERE tool = '{UNFINISHED}' AND role IN ('{Role.RUN}', '{Role.SWEEP}')
                AND stands_for IS NULL
        ) logs SEMI JOIN (FROM stored.any_run WHERE tool <> '{UNFINISHED}') result
        ON {_at_one_commit("logs", "result")}
            AND (logs.case_name = result.case_name
                OR title = '' AND logs.given_case = result.given_case)
            AND CASE WHEN logs.time_stated
                -- Logs that show a failure, in a folder of their own, are another attempt.
                THEN logs.run_time IN (result.run_time, result.folder_time, result.own_time)
                    AND ({_RELATED} OR NOT shows_failure)
                -- A folder may be used again, by a later run that crashes.
                ELSE {_RELATED} AND {_near("logs", "result", "INTERVAL 20 HOUR")}
                    AND (result.run_id > logs.run_id OR NOT {_INSIDE})
                    AND (result.time_stated OR result.run_time >= logs.run_time OR NOT {_INSIDE})
            END;
        UPDATE stored.every_run SET role = '{Role.REPLACED}', last_lines = NULL
        WHERE run_id IN (SELECT run_id FROM finished);
        DELETE FROM stored.event WHERE run_id IN (SELECT run_id FROM finished)""")
    return lanes_of(db, "finished")


def _share_out(db: Database) -> set[LaneKey]:
    """A crash in a sweep is a failed run of each workload that it left without a result.

    Those are the workloads that ran on the last night with no crash, or since. Where some had
    their results in a folder of the same name as the crash's, it is theirs alone.
    """
    db.execute(f"""
        CREATE OR REPLACE TEMP TABLE crash AS
        FROM stored.named_run WHERE tool = '{UNFINISHED}' AND stands_for IS NULL AND in_sweep
            AND role <> '{Role.REPLACED}' AND case_id IN (
                SELECT case_id FROM stored.case
                WHERE (traits ->> 'title') = '' AND (traits ->> '$.minor.con') IS NULL
                    AND (traits ->> '$.minor.rate') IS NULL);
        CREATE OR REPLACE TEMP TABLE due AS
        WITH result AS (
            SELECT *, parse_dirpath(source) AS folder
            FROM stored.any_run SEMI JOIN crash USING (given_case, gpu, branch)
            WHERE tool <> '{UNFINISHED}'
        ), earlier AS (
            SELECT crash.run_id, result.case_name, result.case_id, result.run_time,
                result.run_id NOT IN (
                    SELECT result.run_id FROM result JOIN crash USING (given_case)
                    WHERE {_at_one_commit("crash", "result")} AND {_near("crash", "result")}
                ) AS is_whole,
                folder <> crash.source AND parse_filename(folder) = parse_filename(crash.source)
                    AS is_namesake
            FROM crash JOIN result USING (given_case, gpu, branch)
            WHERE result.pr IS NULL AND result.run_time <= crash.run_time
            QUALIFY is_namesake OR NOT bool_or(is_namesake) OVER (PARTITION BY crash.run_id)
        ), expected AS (
            SELECT run_id, case_name, arg_max(case_id, run_time) AS case_id FROM (
                FROM earlier QUALIFY run_time > coalesce(
                    max(run_time) FILTER (is_whole) OVER (PARTITION BY run_id) - {SAME_NIGHT},
                    '-infinity')
            ) GROUP BY ALL
        )
        SELECT crash.run_id AS stands_for, expected.case_id
        FROM expected JOIN crash USING (run_id) ANTI JOIN result
            ON result.case_name = expected.case_name AND {_at_one_commit("crash", "result")}
            AND {_near("crash", "result")}""")
    # A share that is still due keeps its id, unless the crash was read again.
    told = "(status, logged_id, run_time, commit_sha, branch, coalesce(pr, ''), config_id)"
    lanes = runs.remove(
        db,
        f"""SELECT run_id FROM stored.every_run WHERE stands_for IS NOT NULL
        AND (stands_for, case_id, {told}) NOT IN (
            SELECT (due.stands_for, due.case_id, {told}) FROM due JOIN crash
                ON run_id = due.stands_for)""",
    )
    last = value(db, "SELECT last_run_id FROM stored.format")
    db.execute(f"""
        CREATE OR REPLACE TEMP TABLE share AS
        SELECT *, {last} + row_number() OVER (ORDER BY stands_for, case_id) AS run_id
        FROM due ANTI JOIN stored.every_run USING (stands_for, case_id);
        INSERT INTO stored.every_run BY NAME
        SELECT r.* EXCLUDE (run_id, case_id, stands_for) REPLACE ('{Role.RUN}' AS role), share.*
        FROM share JOIN stored.every_run r ON r.run_id = share.stands_for;
        INSERT INTO stored.event SELECT share.run_id, e.* EXCLUDE (run_id)
        FROM share JOIN stored.event e ON e.run_id = stands_for ORDER BY share.run_id, e.rowid;
        UPDATE stored.format SET last_run_id = {last} + (SELECT count(*) FROM share);

        CREATE OR REPLACE TEMP TABLE recast AS
        SELECT *, if(run_id IN (SELECT stands_for FROM due), '{Role.SWEEP}', '{Role.RUN}')
            AS now_role
        FROM stored.named_run WHERE role <> now_role AND (role = '{Role.SWEEP}'
            OR role = '{Role.RUN}' AND run_id IN (SELECT run_id FROM crash));
        UPDATE stored.every_run r SET role = now_role FROM recast WHERE r.run_id = recast.run_id""")
    shared = lanes_of(db, "stored.named_run SEMI JOIN share USING (run_id)")
    return lanes | shared | lanes_of(db, "recast")
