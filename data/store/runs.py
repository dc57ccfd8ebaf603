"""Add runs and remove them, with all that hangs on them."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow
import pyarrow.compute

from data.model.findings import LaneKey
from data.model.records import COMPANIONS, STANDBYS, Role
from data.store import Database, column, insert, records, value
from data.store.batch import Batch
from data.store.sql import Table, among, arrow, bound, lanes_of

# Repeats that differ by more than this ratio are probably different workloads.
WIDE_DISAGREEMENT = 1.5
# What hangs on a run, and goes with it.
PARTS = ("measurement", "event", "profile", "kernel", "timings")
_SHOWN = f"(FROM new JOIN stored.case USING (case_id) WHERE role = '{Role.RUN}')"


def keeps_value(status: str) -> str:
    """The condition for a value to be stored, given the column with its run's status.

    A run that failed measured nothing, and a zero from lost or very slow requests is no rate.
    """
    return f"""({status} = 'ok' AND NOT (value = 0 AND metric = 'request_throughput')
        OR {status} = 'degraded' AND value <> 0)"""


def new_ids(db: Database, count: int) -> range:
    """Run ids that were never given out."""
    last = value(db, "SELECT last_run_id FROM stored.format")
    db.execute(f"UPDATE stored.format SET last_run_id = {last + count}")
    return range(last + 1, last + count + 1)


def add_configs(db: Database, batch: Batch) -> None:
    if len(batch.configs):
        with bound(db, new=batch.configs):
            db.execute(
                "INSERT INTO stored.config FROM new ANTI JOIN stored.config USING (config_id)"
            )


def add(db: Database, batch: Batch) -> Table:
    """Store a batch's runs, but not their companions. Returns each one's `new_id` and `run_id`."""
    runs = batch.without("role", COMPANIONS).runs
    given = new_ids(db, len(runs))
    ids = pyarrow.table(
        {"new_id": np.sort(runs["run_id"].to_numpy()), "run_id": np.arange(given.start, given.stop)}
    )
    _insert(db, batch, ids)
    return ids


def add_companions(db: Database, batch: Batch) -> None:
    """Store the standbys and copies of the jobs that have stored results, in place of any before.

    They take no number, which would leave gaps between those of the runs that people see.
    """
    if not any(role in COMPANIONS for role in batch.runs["role"].unique().to_pylist()):
        return
    with bound(db, new=batch.runs):
        ids = arrow(
            db,
            f"""SELECT min(run_id) AS new_id,
                -if(role = '{Role.COPY}', xor(folder_key, file_key), folder_key) AS run_id
            FROM new WHERE role IN {COMPANIONS} AND folder_key IN (
                SELECT folder_key FROM stored.every_run WHERE role = '{Role.RUN}') GROUP BY 2""",
        )
    _delete(db, ids["run_id"].to_pylist())
    _insert(db, batch, ids)


def _insert(db: Database, batch: Batch, ids: Table) -> None:
    if not len(ids):
        return
    tables = {"new": batch.runs, "new_value": batch.measurements, "new_event": batch.events}
    with bound(db, ids=ids, **tables):
        # In order, the rows fill whole row groups, which DuckDB need not merge in memory later.
        db.execute(f"""
            INSERT INTO stored.every_run BY NAME
            SELECT ids.run_id, new.* EXCLUDE (run_id, is_copy)
            FROM new JOIN ids ON new.run_id = new_id ORDER BY 1;
            INSERT INTO stored.measurement SELECT ids.run_id, metric, value
            FROM new_value JOIN (
                SELECT ids.*, status FROM ids JOIN new ON new.run_id = new_id
                WHERE role <> '{Role.COPY}'
            ) ids ON new_value.run_id = new_id WHERE {keeps_value("status")};
            INSERT INTO stored.event SELECT ids.run_id, e.* EXCLUDE (run_id, place)
            FROM (SELECT *, row_number() OVER () AS place FROM new_event) e
            JOIN ids ON e.run_id = new_id ORDER BY place""")


def replace_unfinished(db: Database, run_ids: Collection[int]) -> set[LaneKey]:
    """Hide unfinished runs for good, so that they are not stored anew. Returns their lanes."""
    if not run_ids:
        return set()
    db.execute(f"""
        UPDATE stored.every_run SET role = '{Role.REPLACED}', last_lines = NULL
        WHERE run_id IN {among(run_ids)};
        DELETE FROM stored.event WHERE run_id IN {among(run_ids)}""")
    return lanes_with(db, run_ids)


def remove_leftovers(db: Database, run_ids: Collection[int], idle: Collection[int]) -> set[LaneKey]:
    """Remove results that belong to an earlier job, and return their lanes.

    A folder that is left with no result has its standby as a run that did not finish, unless
    its results are among the `idle` ones, whose logs were left over too.
    """
    if not run_ids:
        return set()
    standbys = column(
        db,
        f"""SELECT run_id FROM stored.every_run WHERE role IN {STANDBYS} AND folder_key IN (
            SELECT folder_key FROM stored.every_run WHERE role = '{Role.RUN}' GROUP BY 1
            HAVING bool_and(run_id IN {among(set(run_ids) - set(idle))})) ORDER BY run_time""",
    )
    lanes = remove(db, run_ids)
    promoted = new_ids(db, len(standbys))
    for standby, run_id in zip(standbys, promoted, strict=True):
        db.execute(f"""
            UPDATE stored.every_run SET run_id = {run_id}, role = '{Role.RUN}', own_time = NULL,
                run_time = coalesce(folder_time, file_time, run_time),
                time_stated = folder_time IS NOT NULL
            WHERE run_id = {standby};
            UPDATE stored.event SET run_id = {run_id} WHERE run_id = {standby}""")
    return lanes | lanes_with(db, promoted)


def drop_idle_companions(db: Database) -> None:
    """Remove the standbys and copies whose results are gone, or have other logs now."""
    query = f"""SELECT run_id FROM stored.every_run WHERE folder_key IS NOT NULL
        QUALIFY role IN {COMPANIONS}
            AND NOT bool_or(role = '{Role.RUN}') OVER (PARTITION BY folder_key)"""
    _delete(db, column(db, query))


def remove(db: Database, run_ids: Collection[int]) -> set[LaneKey]:
    """Delete runs, and return their lanes."""
    lanes = lanes_with(db, run_ids)
    _delete(db, run_ids)
    return lanes


def _delete(db: Database, run_ids: Collection[int]) -> None:
    for table in ("every_run", *PARTS) if run_ids else ():
        db.execute(f"DELETE FROM stored.{table} WHERE run_id IN {among(run_ids)}")


def lanes_with(db: Database, run_ids: Collection[int]) -> set[LaneKey]:
    runs = f"(FROM stored.named_run WHERE run_id IN {among(run_ids)})"
    return lanes_of(db, runs) if run_ids else set()


def lanes_in(db: Database, batch: Batch) -> set[LaneKey]:
    with bound(db, new=batch.runs):
        return lanes_of(db, "new JOIN stored.case USING (case_id)")


def sample(db: Database, batch: Batch) -> list[dict[str, Any]]:
    """The first few runs of a batch, for a person to look over."""
    with bound(db, new=batch.runs, new_value=batch.measurements):
        return records(
            db,
            f"""SELECT case_name, gpu, commit_sha, run_time, status, value AS throughput
            FROM (FROM {_SHOWN} ORDER BY run_id LIMIT 20) LEFT JOIN (
                FROM new_value WHERE metric = 'output_token_throughput') USING (run_id)
            ORDER BY run_id""",
        )


def disagreeing(db: Database, batch: Batch) -> list[tuple[str, str, float, float]]:
    """The case, commit and least and greatest throughput of repeats that disagree widely."""
    with bound(db, new=batch.runs, new_value=batch.measurements):
        if not column(
            db, "SELECT 1 FROM new GROUP BY case_id, commit_sha HAVING count(*) > 1 LIMIT 1"
        ):
            return []
        return db.execute(f"""
            SELECT case_name, commit_sha, min(value), max(value)
            FROM {_SHOWN} JOIN new_value USING (run_id)
            WHERE metric = 'output_token_throughput' AND status = 'ok'
            GROUP BY case_name, gpu, branch, pr, commit_sha, run_time::DATE
            HAVING max(value) > {WIDE_DISAGREEMENT} * min(value) ORDER BY ALL""").fetchall()


def all_lanes(db: Database) -> set[LaneKey]:
    """Those that have runs, and those that had when they were last analysed."""
    had = "(SELECT case_name, gpu, branch, NULL AS pr FROM stored.{})"
    tables = ("stored.any_run", had.format("lane"), had.format("finding"))
    return {lane for table in tables for lane in lanes_of(db, table)}


def seen(db: Database) -> set[str]:
    """Signatures of the folders that were read whole, and need no reading while they hold."""
    return set(column(db, "FROM stored.seen"))


def remember(db: Database, signatures: list[str]) -> None:
    insert(db, "stored.seen", [{"signature": signature} for signature in signatures])


def unsee(db: Database) -> None:
    db.execute("DELETE FROM stored.seen")
