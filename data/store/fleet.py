"""Questions about many cases at once: their nights, their commits and their curves."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime

import msgspec
import pandas as pd

from data.model.findings import LaneKey
from data.model.fleet import Point, RecentCommit
from data.model.records import STATUSES
from data.model.sides import Place
from data.store import Database, records, select_lanes

RECENT = 500


def first_metrics(db: Database) -> dict[LaneKey, tuple[str, float]]:
    """Each lane's most telling metric, with its noise."""
    rows = db.execute("""
        SELECT case_name, gpu, branch, metric, noise FROM stored.series
        QUALIFY row_number() OVER (PARTITION BY case_name, gpu, branch ORDER BY precedence,
            NOT opens_incidents, NOT ends_with(metric, 'token_throughput'), metric) = 1""")
    return {LaneKey(*row[:3]): row[3:] for row in rows.fetchall()}


def nightly_runs(
    db: Database, keys: Sequence[LaneKey], metrics: Mapping[LaneKey, str], since: datetime
) -> pd.DataFrame:
    """The runs of these lanes, each with its lane's row and one metric.

    A run of an older commit, as in a bisection, says nothing of its night and is left out.
    """
    select_lanes(db, keys)
    db.register("leading", pd.DataFrame({"metric": list(map(metrics.get, keys))}).reset_index())
    return db.execute(
        f"""WITH ran AS (
            SELECT lane, run_time, run_id, status, metric::VARCHAR AS metric
            FROM stored.run JOIN chosen USING (case_name, gpu, branch)
            JOIN "leading" ON index = lane JOIN stored.commit_order USING (branch, commit_sha)
            WHERE pr IS NULL AND run_time >= ?
            QUALIFY rank = max(rank) OVER (PARTITION BY lane ORDER BY run_time, rank)
        )
        SELECT lane AS row, run_time, run_id, if(status = 'ok', value, NULL) AS value,
            list_position({list(map(str, STATUSES))}, status) - 1 AS status
        FROM ran LEFT JOIN stored.measurement USING (run_id, metric)""",
        [since],
    ).df()


def _select_places(db: Database, places: Collection[Place]) -> None:
    select_lanes(db, [(*place, "") for place in places])


def recent_commits(
    db: Database, places: Collection[Place], branch: str | None
) -> list[RecentCommit]:
    """The commits that these cases ran last, on a branch or on any, and in pull requests."""
    _select_places(db, places)
    rows = records(
        db,
        """SELECT commit_sha, branch, pr, time, gpus, subject FROM (
            SELECT commit_sha, branch, pr, min(run_time) AS time,
                list(DISTINCT gpu) AS gpus
            FROM stored.run SEMI JOIN chosen USING (case_name, gpu)
            WHERE branch = coalesce(?, branch) GROUP BY ALL
        ) LEFT JOIN stored.git_commit ON sha = commit_sha
        ORDER BY time DESC, commit_sha DESC LIMIT ?""",
        branch,
        RECENT,
    )
    return msgspec.convert(rows, list[RecentCommit])


def places_at(db: Database, commit: str) -> set[Place]:
    query = "SELECT DISTINCT case_name, gpu FROM stored.run WHERE commit_sha = ?"
    return set(db.execute(query, [commit]).fetchall())


def points(
    db: Database, places: Collection[Place], branch: str, commits: Collection[str], most: int
) -> list[Point]:
    """Each case at its `most` latest commits of the branch, and at `commits` wherever they are."""
    _select_places(db, places)
    rows = records(
        db,
        """WITH ran AS (
            SELECT r.*, rank FROM stored.run r SEMI JOIN chosen USING (case_name, gpu)
            LEFT JOIN stored.commit_order o ON o.branch = $1 AND r.branch = $1 AND pr IS NULL
                AND o.commit_sha = r.commit_sha
            QUALIFY r.commit_sha IN (SELECT unnest($2::VARCHAR[])) OR rank IS NOT NULL
                AND dense_rank() OVER (PARTITION BY case_name, gpu ORDER BY rank DESC) <= $3
        ), sized AS (
            -- Runs on different numbers of GPUs are no repeats: the last number counts.
            FROM ran QUALIFY gpu_count IS NOT DISTINCT FROM last(gpu_count ORDER BY run_time)
                OVER (PARTITION BY case_name, gpu, commit_sha)
        ), medians AS (
            SELECT case_name, gpu, commit_sha, metric, median(value) AS value
            FROM sized JOIN stored.measurement USING (run_id) WHERE status = 'ok' GROUP BY ALL
        )
        SELECT * EXCLUDE (measured), coalesce(measured, MAP {}) AS values FROM (
            SELECT case_name, gpu, commit_sha, gpu_count, max(rank) AS rank, min(run_time) AS time,
                arg_max(run_id, (status = 'ok', run_time)) AS run_id
            FROM sized GROUP BY ALL
        ) LEFT JOIN (
            SELECT case_name, gpu, commit_sha, map(list(metric), list(value)) AS measured
            FROM medians GROUP BY ALL
        ) USING (case_name, gpu, commit_sha)""",
        branch,
        list(commits),
        most,
    )
    return msgspec.convert(rows, list[Point])
