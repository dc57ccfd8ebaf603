"""Questions that the dashboard, the report and `status` ask of the store."""

import re
from collections.abc import Collection
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from data.model.findings import LaneKey, LaneRow
from data.model.records import UNFINISHED
from data.model.series import ChangeRow
from data.model.short_names import ShortNames
from data.store import Database, column, records, select_lanes, value

Records = list[dict[str, Any]]
# The demo's models end in this, so that its figures are never taken for measurements.
SYNTHETIC = " (synthetic)"


def has_runs(db: Database) -> bool:
    return bool(value(db, "SELECT count(*) FROM stored.any_run"))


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


def retirements(
    db: Database, lanes: Collection[LaneKey]
) -> dict[LaneKey, tuple[str | None, datetime]]:
    """Who retired those of these lanes that are retired, and when."""
    query = (
        "SELECT case_name, gpu, branch, retired_by, retire_time FROM stored.retired ORDER BY ALL"
    )
    found = {LaneKey(*row[:3]): row[3:] for row in db.execute(query).fetchall()}
    return {lane: retirement for lane, retirement in found.items() if lane in lanes}


def changes_of(db: Database, lanes: Collection[LaneKey]) -> list[ChangeRow]:
    select_lanes(db, lanes)
    query = "FROM stored.change SEMI JOIN chosen USING (case_name, gpu, branch)"
    return msgspec.convert(records(db, query), list[ChangeRow])


def series_of(db: Database, lanes: Collection[LaneKey]) -> Records:
    select_lanes(db, lanes)
    return records(
        db, "FROM series SEMI JOIN chosen USING (case_name, gpu, branch) ORDER BY metric"
    )


def short_names(db: Database) -> ShortNames:
    return ShortNames(column(db, "SELECT DISTINCT case_name FROM stored.health"))


def marked(db: Database, mark: str) -> list[tuple[int, LaneKey]]:
    """The lanes that have a mark, each with its incident."""
    query = """SELECT incident_id, case_name, gpu, i.branch
        FROM incident_cases c JOIN incidents i USING (incident_id) WHERE c.triage = ?"""
    return [(row[0], LaneKey(*row[1:])) for row in db.execute(query, [mark]).fetchall()]


def health(db: Database) -> dict[LaneKey, str]:
    rows = db.execute("SELECT case_name, gpu, branch, health FROM stored.health").fetchall()
    return {LaneKey(*row[:3]): row[3] for row in rows}


def states_with_no_incident(db: Database) -> dict[LaneKey, str]:
    """The state of each lane that no open incident speaks for."""
    query = "SELECT case_name, gpu, branch, health FROM stored.health WHERE incident_id IS NULL"
    return {LaneKey(*row[:3]): row[3] for row in db.execute(query).fetchall()}


def run_hovers(db: Database, run_ids: Collection[int], metrics: Collection[str]) -> Records:
    """Each run's own time and values, and the kinds of its events that are worth a mark."""
    return records(
        db,
        """WITH wanted AS (SELECT unnest($1::VARCHAR::BIGINT[]) AS run_id)
        SELECT run_id, run_time, coalesce(measured, MAP {}) AS values, events
        FROM stored.run JOIN wanted USING (run_id) LEFT JOIN (
            SELECT run_id, map(list(metric), list(value)) AS measured
            FROM stored.measurement SEMI JOIN wanted USING (run_id)
            WHERE metric IN (SELECT unnest($2::VARCHAR[])) GROUP BY 1
        ) USING (run_id) LEFT JOIN (
            SELECT run_id, string_agg(DISTINCT kind, ', ') AS events
            FROM stored.event SEMI JOIN wanted USING (run_id)
            WHERE kind NOT IN ('prefix_cache', 'error') GROUP BY 1
        ) USING (run_id)""",
        # As one text: DuckDB is slow to take a long list as a parameter.
        str(list(run_ids)),
        list(metrics),
    )


def log_paths(db: Database, run_ids: Collection[int]) -> list[str]:
    query = """SELECT DISTINCT unnest(logs ->> '$.files[*].path') FROM stored.every_run
        WHERE list_contains(?::BIGINT[], run_id) ORDER BY 1"""
    return column(db, query, list(run_ids))


def why_excluded(db: Database, run_id: int) -> str | None:
    reason: str | None = value(db, "SELECT excluded FROM stored.any_run WHERE run_id = ?", run_id)
    return reason


def excluded_runs(db: Database, lanes: Collection[LaneKey]) -> list[tuple[datetime, str, int, str]]:
    """The time, commit, id and status of each."""
    select_lanes(db, lanes)
    return db.execute("""
        SELECT run_time, commit_sha, run_id, status FROM stored.any_run
        SEMI JOIN chosen USING (case_name, gpu, branch)
        WHERE excluded IS NOT NULL AND pr IS NULL""").fetchall()


def first_runs(db: Database, branch: str, commits: Collection[str]) -> dict[str, datetime]:
    query = """SELECT commit_sha, first_run FROM stored.commit_order
        WHERE branch = ? AND commit_sha IN (SELECT unnest(?::VARCHAR[]))"""
    return dict(db.execute(query, [branch, list(commits)]).fetchall())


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
