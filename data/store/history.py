"""Load stored runs for `analysis`."""

from collections import defaultdict
from collections.abc import Collection
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np

from data.model.findings import LaneKey
from data.model.history import NEVER, CommitOrder, Lane, RunDetails
from data.model.metrics import Metric, metric_named
from data.model.records import STATUSES, Config, Event
from data.model.settings import Settings
from data.store import Database, column, records, select_lanes


def commit_order(db: Database) -> CommitOrder:
    rows = db.execute(f"""
        SELECT branch, commit_sha, epoch_us(coalesce(min(first_run) OVER (
            PARTITION BY branch ORDER BY rank DESC ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW
        ), '{NEVER}'))
        FROM stored.commit_order ORDER BY rank
    """).fetchall()
    return CommitOrder(
        shas=[row[1] for row in rows],
        ranks={row[:2]: rank for rank, row in enumerate(rows)},
        parents=dict(db.execute("SELECT sha, parent FROM stored.git_commit").fetchall()),
        superseded=np.array([row[2] for row in rows], dtype="datetime64[us]"),
    )


def metrics(db: Database, settings: Settings) -> dict[str, Metric]:
    """Every stored metric. The settings have the last word on its direction."""
    found = {}
    for name, unit, higher in db.execute("FROM stored.metric ORDER BY name").fetchall():
        known = metric_named(name)
        if known.higher_is_better is not None:
            higher = known.higher_is_better
        if name in settings.metrics:
            higher = settings.metrics[name].better == "higher"
        found[name] = Metric(name, known.label, unit, higher)
    return found


def lane_sizes(db: Database) -> dict[LaneKey, int]:
    """Every lane that has runs to judge, with their number."""
    rows = db.execute("""
        SELECT case_name, gpu, branch, sum(runs) FROM stored.case JOIN (
            SELECT case_id, branch, count(*) AS runs FROM stored.run WHERE pr IS NULL GROUP BY ALL
        ) USING (case_id) GROUP BY ALL ORDER BY ALL""")
    return {LaneKey(*row[:3]): row[3] for row in rows.fetchall()}


def load_lanes(
    db: Database, keys: list[LaneKey], where: str = "true", only: Collection[str] | None = None
) -> list[Lane]:
    """The lanes that have runs. `where` narrows the runs, and `only` the metrics."""
    select_lanes(db, keys)
    db.execute(f"""
        CREATE OR REPLACE TEMP TABLE loaded AS
        SELECT row_number() OVER (ORDER BY lane, rank, run_time, knobs_id, digest) - 1 AS place,
            lane, run_id, rank, run_time, knobs_id, model,
            coalesce(if(requests_asked IS NULL, requests_completed::DOUBLE, NULL), 'NaN')
                AS completed,
            list_position({list(map(str, STATUSES))}, status) - 1 AS status
        FROM stored.run JOIN chosen USING (case_name, gpu, branch)
        JOIN stored.commit_order USING (branch, commit_sha) WHERE pr IS NULL AND {where}
    """)
    runs = _arrays(db, "SELECT * EXCLUDE (model, place) FROM loaded ORDER BY place")
    models = dict(
        db.execute("SELECT lane, arg_max(model, place) FROM loaded GROUP BY 1").fetchall()
    )
    names = sorted(column(db, "SELECT name FROM stored.metric") if only is None else only)
    measured = _arrays(
        db,
        """SELECT lane::INTEGER AS lane, number::INTEGER AS number, place, value
        FROM stored.measurement JOIN loaded USING (run_id)
        JOIN (SELECT unnest($1::VARCHAR[]) AS metric, unnest(range(len($1))) AS number)
            USING (metric)
        ORDER BY lane, number""",
        names,
    )
    bounds = np.searchsorted(runs["lane"], np.arange(len(keys) + 1))
    values: list[dict[str, Any]] = [{} for _ in keys]
    series = measured["lane"].astype(np.int64) * len(names) + measured["number"]
    for start, end in pairwise(np.flatnonzero(np.diff(series, prepend=-1, append=-1))):
        lane, number = divmod(int(series[start]), len(names))
        aligned = values[lane][names[number]] = np.full(bounds[lane + 1] - bounds[lane], np.nan)
        aligned[measured["place"][start:end] - bounds[lane]] = measured["value"][start:end]
    fields = ("run_id", "rank", "run_time", "status", "knobs_id", "completed")
    columns = [runs[name] for name in fields]
    return [
        Lane(key, models[lane], *(one[start:end] for one in columns), values=values[lane])  # type: ignore[misc]
        for lane, (key, (start, end)) in enumerate(zip(keys, pairwise(bounds), strict=True))
        if end > start
    ]


def _arrays(db: Database, query: str, *parameters: object) -> dict[str, Any]:
    return db.execute(query, parameters).fetchnumpy()


def run_details(db: Database, run_ids: Collection[int]) -> dict[int, RunDetails]:
    # As one text: DuckDB is slow to take a long list as a parameter.
    db.execute(
        "CREATE OR REPLACE TEMP TABLE wanted AS FROM stored.any_run "
        "WHERE run_id IN (SELECT unnest(?::VARCHAR::BIGINT[]))",
        [str([int(run_id) for run_id in run_ids])],
    )
    configs: dict[int, Config] = defaultdict(dict)
    for config_id, key, text in db.execute(
        "FROM stored.config WHERE config_id IN (SELECT config_id FROM wanted) ORDER BY key"
    ).fetchall():
        configs[config_id][key] = text
    details = {
        row["run_id"]: msgspec.convert(row | {"config": configs[row["config_id"]]}, RunDetails)
        for row in records(
            db,
            """
            SELECT config_id, run_id, case_name, gpu, commit_sha, run_time, status, source,
                requests_asked, requests_completed, duration_seconds, last_lines,
                log_bytes > 0 AS has_logs
            FROM wanted""",
        )
    }
    for run_id, metric, measured in db.execute(
        "FROM stored.measurement SEMI JOIN wanted USING (run_id)"
    ).fetchall():
        details[run_id].values[metric] = measured
    for row in records(db, "FROM stored.event SEMI JOIN wanted USING (run_id) ORDER BY rowid"):
        details[row.pop("run_id")].events.append(msgspec.convert(row, Event))
    return details
