"""Load stored runs for `analysis`."""

from collections import defaultdict
from collections.abc import Collection
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np

from data.model.findings import LaneKey, LaneRow
from data.model.history import NEVER, CommitOrder, Floats, Integers, Lane, RunDetails
from data.model.metrics import Metric, metric_named
from data.model.records import STATUSES, Config, Event
from data.model.settings import Settings
from data.model.workload import FIELDS, ROUGH
from data.store import Database, amount, column, literal, records, select_lanes

# Metrics are loaded about this many values at a time, since each lane may have few of them.
VALUES_AT_ONCE = 20_000_000
ROWS_AT_ONCE = 65_536
# A figure was asked for unless the traits have it only as measured.
_ASKED = ", ".join(
    f"""if(starts_with(coalesce(traits ->> '$.minor.{trait}', traits ->> '$.defining.{trait}'),
        '{ROUGH}'), NULL, {name}) AS {name}"""
    for name, trait in FIELDS.items()
)


def commit_order(db: Database) -> CommitOrder:
    rows = db.execute(f"""
        SELECT branch, commit_sha, epoch_us(coalesce(min(first_run) OVER (
            PARTITION BY branch ORDER BY rank DESC ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW
        ), '{NEVER}'))
        FROM stored.commit_order ORDER BY rank
    """).fetchall()
    superseded = np.array([row[2] for row in rows], dtype="datetime64[us]")
    return CommitOrder(
        shas=[row[1] for row in rows] * 2,
        ranks={row[:2]: rank for rank, row in enumerate(rows)},
        parents=dict(db.execute("SELECT sha, parent FROM stored.git_commit").fetchall()),
        superseded=np.append(superseded, np.full(len(rows), NEVER)),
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
            SELECT case_id, branch, count(*) AS runs FROM stored.branch_run GROUP BY ALL
        ) USING (case_id) GROUP BY ALL ORDER BY ALL""")
    return {LaneKey(*row[:3]): row[3] for row in rows.fetchall()}


def set_aside(db: Database) -> dict[LaneKey, LaneRow]:
    """For each lane with runs that are excluded or off its branch, how those alone leave it.

    One that has only runs off its branch has no `doubt`, as nothing is expected of it.
    """
    rows = records(
        db,
        """WITH aside AS (
            FROM stored.any_run LEFT JOIN (SELECT *, true AS is_off FROM stored.off_branch)
            USING (branch, commit_sha) WHERE pr IS NULL AND (excluded IS NOT NULL OR is_off)
        )
        SELECT case_name, gpu, branch, 'ok' AS last_status,
            arg_max(commit_sha, run_time) AS last_commit, max(run_time) AS last_run, NULL AS due,
            NULL AS overdue, if(bool_and(is_off IS NOT NULL), NULL, ?) AS doubt
        FROM aside GROUP BY case_name, gpu, branch""",
        "set aside: all its runs are excluded",
    )
    return {lane.key: lane for lane in msgspec.convert(rows, list[LaneRow])}


def load_lanes(
    db: Database, keys: list[LaneKey], where: str = "true", only: Collection[str] | None = None
) -> list[Lane]:
    """The lanes that have runs. `where` narrows the runs, and `only` the metrics."""
    runs = f"""(FROM stored.run JOIN stored.commit_order USING (branch, commit_sha)
        WHERE pr IS NULL AND {where})"""
    lap = amount(db, "stored.commit_order")
    return [lane.with_return(lap) for lane in lanes_among(db, runs, keys, only)]


def lanes_among(
    db: Database, source: str, keys: list[LaneKey], only: Collection[str] | None
) -> list[Lane]:
    """The lanes that a query's runs make, which gives each the `rank` of its commit.

    DuckDB only scans and filters. Millions of rows are put in order much faster as arrays.
    """
    select_lanes(db, keys)
    runs: dict[str, Any] = db.execute(f"""
        SELECT lane::INTEGER AS lane, run_id, rank, run_time, knobs_id, digest,
            (list_position({list(map(str, STATUSES))}, status) - 1)::TINYINT AS status,
            coalesce(if(requests_asked IS NULL, requests_completed::DOUBLE, NULL), 'NaN')
                AS completed
        FROM {source} JOIN chosen USING (case_name, gpu, branch)
    """).fetchnumpy()
    if not len(runs["lane"]):
        return []
    bounds = np.append(0, np.bincount(runs["lane"], minlength=len(keys)).cumsum()).tolist()
    order = _order(runs)
    fields = ("run_id", "rank", "run_time", "status", "knobs_id", "completed")
    columns = [runs.pop(name)[order] for name in fields]
    present = {lane: slice(a, b) for lane, (a, b) in enumerate(pairwise(bounds)) if a < b}
    names = sorted(column(db, "SELECT name FROM stored.metric") if only is None else only)
    values = _values(db, columns[0], list(present.values()), names)
    query = "SELECT lane, request_rate FROM chosen JOIN stored.current_case USING (case_name, gpu)"
    rates = dict(db.execute(query).fetchall())
    return [
        Lane(
            keys[lane],
            *(array[part] for array in columns),
            values=own,
            request_rate=rates.get(lane),
        )  # type: ignore[misc]
        for (lane, part), own in zip(present.items(), values, strict=True)
    ]


def _order(runs: dict[str, Any]) -> Integers:
    """The order of runs.

    By lane, commit and time, and beyond that in a way that the order of loading cannot alter.
    """
    places = runs["lane"].astype(np.int64) << 32 | runs["rank"]
    order: Integers = places.argsort(kind="stable")
    same = np.diff(places[order]) == 0
    is_tied = np.append(same, False) | np.append(False, same)
    tied = order[is_tied]
    later_keys = [runs[name][tied] for name in ("digest", "knobs_id", "run_time")]
    order[is_tied] = tied[np.lexsort([*later_keys, places[tied]])]
    return order


def _values(
    db: Database, run_ids: Integers, lanes: list[slice], names: list[str]
) -> list[dict[str, Floats]]:
    """For each lane's part of the runs, the metrics that it has."""
    values: list[dict[str, Floats]] = [{} for _ in lanes]
    at_once = max(VALUES_AT_ONCE // len(run_ids), 1)
    for some in (names[start : start + at_once] for start in range(0, len(names), at_once)):
        table = _table(db, run_ids, some)
        lacking = np.logical_and.reduceat(np.isnan(table), [lane.start for lane in lanes], axis=1)
        # A slice keeps the whole table alive, which is a waste where most of it is empty.
        is_sparse = lacking.mean() > 0.5
        for number, lane in np.argwhere(~lacking).tolist():
            own = table[number, lanes[lane]]
            values[lane][some[number]] = own.copy() if is_sparse else own
    return values


def _table(db: Database, run_ids: Integers, names: list[str]) -> Floats:
    """A row for each metric and a column for each run, with NaN where there is no value."""
    import pyarrow

    first, last, count = int(run_ids.min()), int(run_ids.max()), len(run_ids)
    # The runs that nobody asked for all land in one spare column.
    places = np.full(last - first + 1, count, dtype=np.int32)
    places[run_ids - first] = np.arange(count)
    table = np.full((len(names), count + 1), np.nan)
    # A join pays only where it spares most of the rows.
    is_few = count < len(places) / 8
    db.register("asked_runs", pyarrow.table({"run_id": run_ids}))
    measured = db.sql(f"""
        SELECT run_id - {first} AS run,
            list_position([{", ".join(map(literal, names))}], metric) - 1 AS number, value
        FROM stored.measurement {"SEMI JOIN asked_runs USING (run_id)" if is_few else ""}
        WHERE run_id BETWEEN {first} AND {last} AND number >= 0""")
    for batch in measured.to_arrow_reader(ROWS_AT_ONCE):
        run, number, value = (array.to_numpy() for array in batch.columns)
        table.reshape(-1)[number.astype(np.int64) * (count + 1) + places[run]] = value
    db.unregister("asked_runs")
    return table[:, :count]


def load_configs(db: Database, config_ids: str) -> dict[int, Config]:
    """The configs whose ids this SQL gives. Any other id has an empty one."""
    configs: dict[int, Config] = defaultdict(dict)
    query = f"FROM stored.config WHERE config_id IN {config_ids} ORDER BY key"
    for config_id, key, text in db.execute(query).fetchall():
        configs[config_id][key] = text
    return configs


def run_details(db: Database, run_ids: Collection[int]) -> dict[int, RunDetails]:
    # As one text: DuckDB is slow to take a long list as a parameter.
    db.execute(
        "CREATE OR REPLACE TEMP TABLE wanted AS FROM stored.any_run "
        "WHERE run_id IN (SELECT unnest(?::VARCHAR::BIGINT[]))",
        [str([int(run_id) for run_id in run_ids])],
    )
    configs = load_configs(db, "(SELECT config_id FROM wanted)")
    details = {
        row["run_id"]: msgspec.convert(
            row | {"config": configs[row["config_id"]], "asked": row}, RunDetails
        )
        for row in records(
            db,
            f"""
            SELECT config_id, run_id, case_name, gpu, commit_sha, run_time, status, source,
                requests_asked, requests_completed, duration_seconds, last_lines,
                log_bytes > 0 AS has_logs, {_ASKED}
            FROM wanted JOIN (SELECT case_id, traits FROM stored.case) USING (case_id)""",
        )
    }
    for run_id, metric, measured in db.execute(
        "FROM stored.measurement SEMI JOIN wanted USING (run_id)"
    ).fetchall():
        details[run_id].values[metric] = measured
    for row in records(db, "FROM stored.event SEMI JOIN wanted USING (run_id) ORDER BY rowid"):
        details[row.pop("run_id")].events.append(msgspec.convert(row, Event))
    return details
