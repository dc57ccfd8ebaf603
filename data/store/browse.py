"""Questions that the dashboard, the report and `status` ask of the store."""

import re
from collections.abc import Collection
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from data.model.findings import LaneKey, LaneRow
from data.model.records import STATUSES, UNFINISHED
from data.model.series import ChangeRow
from data.store import Database, column, records, select_lanes, value

Records = list[dict[str, Any]]
# The demo's models end in this, so that its figures are never taken for measurements.
SYNTHETIC = " (synthetic)"


def has_runs(db: Database) -> bool:
    return bool(value(db, "SELECT count(*) FROM stored.run"))


def is_demo(db: Database) -> bool:
    """Whether every result is the demo's. A run that left only logs names no model."""
    real = (
        """SELECT 1 FROM stored.run WHERE NOT coalesce(ends_with(model, $1), tool = $2) LIMIT 1"""
    )
    labelled = "SELECT 1 FROM stored.run WHERE ends_with(model, ?) LIMIT 1"
    return not value(db, real, SYNTHETIC, UNFINISHED) and bool(value(db, labelled, SYNTHETIC))


def active_lanes(db: Database) -> list[LaneRow]:
    query = "FROM stored.lane ANTI JOIN stored.retired USING (case_name, gpu, branch) ORDER BY ALL"
    return msgspec.convert(records(db, query), list[LaneRow])


def changes_of(db: Database, lanes: Collection[LaneKey]) -> list[ChangeRow]:
    select_lanes(db, lanes)
    query = "FROM stored.change SEMI JOIN chosen USING (case_name, gpu, branch)"
    return msgspec.convert(records(db, query), list[ChangeRow])


def series_of(db: Database, lanes: Collection[LaneKey]) -> Records:
    select_lanes(db, lanes)
    return records(
        db, "FROM series SEMI JOIN chosen USING (case_name, gpu, branch) ORDER BY metric"
    )


def event_kinds(db: Database, run_ids: Collection[int]) -> dict[int, str]:
    """For each of these runs that has events worth a mark, their kinds."""
    return dict(
        db.execute(
            """SELECT run_id, string_agg(DISTINCT kind, ', ') FROM stored.event
            WHERE run_id IN (SELECT unnest(?::VARCHAR::BIGINT[]))
                AND kind NOT IN ('prefix_cache', 'error') GROUP BY 1""",
            [str(list(run_ids))],
        ).fetchall()
    )


def health(db: Database) -> Records:
    """Each lane with the most serious thing that is open for it."""
    return records(
        db,
        """SELECT case_name, gpu, branch, last_status, kind, state, change_pct
        FROM stored.lane ANTI JOIN stored.retired USING (case_name, gpu, branch) LEFT JOIN (
            FROM stored.member WHERE kind <> 'improvement' AND state IN ('suspected', 'confirmed')
                AND triage IN ('new', 'acknowledged')
            QUALIFY row_number() OVER (PARTITION BY case_name, gpu, branch ORDER BY
                list_position(['missing', 'failure', 'regression'], kind), state,
                ends_with(metric, 'throughput') DESC, abs(change_pct) DESC) = 1
        ) USING (case_name, gpu, branch) ORDER BY case_name, gpu""",
    )


def nights(db: Database, branch: str, since: datetime) -> list[tuple[str, str, Any, str]]:
    """Case, GPU, date and the worst status, for each night on which a case ran."""
    return db.execute(
        f"""SELECT case_name, gpu, run_time::DATE,
            arg_max(status, list_position({list(map(str, STATUSES))}, status))
        FROM stored.run WHERE branch = ? AND pr IS NULL AND run_time::DATE >= ?::DATE
        GROUP BY ALL""",
        [branch, since],
    ).fetchall()


def noisiest(db: Database, branch: str, most: int) -> Records:
    return records(
        db,
        """SELECT case_name, gpu, metric, noise_pct, smallest_drop_pct, two_level, points
        FROM series WHERE branch = ? AND opens_incidents AND smallest_drop_pct IS NOT NULL
        ORDER BY noise_pct DESC LIMIT ?""",
        branch,
        most,
    )


def recent_commits(db: Database, most: int) -> Records:
    """The commits that ran last, on branches and in pull requests."""
    return records(
        db,
        """SELECT commit_sha, branch, pr, run_time, subject, runs FROM (
            SELECT commit_sha, branch, pr, min(run_time) AS run_time, count(*) AS runs
            FROM stored.run GROUP BY ALL
        ) LEFT JOIN stored.git_commit ON sha = commit_sha ORDER BY run_time DESC LIMIT ?""",
        most,
    )


def commit_details(db: Database, commit: str) -> dict[str, Any]:
    return next(iter(records(db, "FROM stored.git_commit WHERE sha = ?", commit)), {})


def unjudged_metrics(db: Database) -> list[str]:
    return column(
        db, "SELECT DISTINCT metric FROM stored.series WHERE higher_is_better IS NULL ORDER BY 1"
    )


def schema(db: Database) -> Records:
    return records(
        db,
        """SELECT view_name, v.comment AS about, column_name, data_type, c.comment
        FROM duckdb_views() v JOIN duckdb_columns() c ON view_oid = table_oid
        WHERE v.database_name = current_database() AND v.schema_name = 'main' AND NOT v.internal
        ORDER BY view_name, column_index""",
    )


def example_queries() -> dict[str, str]:
    text = Path(__file__).with_name("cookbook.sql").read_text(encoding="utf-8")
    return dict(re.findall(r"^-- (.*)\n([^;]*);", text, re.MULTILINE))
