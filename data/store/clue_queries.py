"""What explanations ask of the store, beyond the runs next to a finding."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

import msgspec

from data.model.findings import LaneKey
from data.model.records import Config
from data.model.witnesses import Life, Window, WindowLevel
from data.model.workload import Workload
from data.store import Database

# A run's own workload can be asked for as if it were config.
WORKLOAD_KEYS = [f"workload.{name}" for name in Workload.__struct_fields__]
_WORKLOAD_COLUMNS = " ".join(
    f"WHEN 'workload.{name}' THEN {name}::VARCHAR" for name in Workload.__struct_fields__
)


def settings_of(
    db: Database, asked: Iterable[tuple[Collection[int], Collection[str]]]
) -> dict[int, Config]:
    """For each set of runs, their values of some config keys. By run id."""
    wanted = [{"runs": list(runs), "keys": list(keys)} for runs, keys in asked if runs and keys]
    configs: dict[int, Config] = defaultdict(dict)
    if not wanted:
        return configs
    # As one text: DuckDB is slow to take a long list as a parameter.
    query = f"""
        WITH asked AS (SELECT unnest(?::JSON::STRUCT(runs BIGINT[], keys VARCHAR[])[]) AS one),
        wanted AS (
            SELECT DISTINCT run_id, unnest(keys) AS key
            FROM (SELECT unnest(one.runs) AS run_id, one.keys FROM asked)
        )
        SELECT run_id, key, coalesce(value, CASE key {_WORKLOAD_COLUMNS} END) AS text
        FROM wanted JOIN stored.run USING (run_id) LEFT JOIN stored.config USING (config_id, key)
        WHERE text IS NOT NULL ORDER BY key"""
    for run_id, key, text in db.execute(query, [json.dumps(wanted)]).fetchall():
        configs[run_id][key] = text
    return configs


def distinct_values(db: Database) -> dict[str, int]:
    """How many values each config key has ever had."""
    query = "SELECT key, count(DISTINCT value) FROM stored.config GROUP BY key"
    return dict(db.execute(query).fetchall())


def sightings(db: Database, windows: Sequence[Window]) -> list[dict[LaneKey, WindowLevel]]:
    """For each window, the lanes that ran in it."""
    query = """
        WITH windows AS (
            SELECT generate_subscripts(every, 1) - 1 AS place, unnest(every, recursive := true)
            FROM (SELECT ?::JSON::STRUCT(branch VARCHAR, metric VARCHAR, first_rank BIGINT,
                last_rank BIGINT, start TIMESTAMP, "end" TIMESTAMP)[] AS every)
        ), days AS (
            -- A join on the day is far quicker than one on a range of times.
            SELECT *, unnest(generate_series(start::DATE, "end"::DATE, INTERVAL 1 DAY))::DATE AS day
            FROM windows
        ), near AS (
            SELECT place, metric, case_name, gpu, r.branch, run_id, rank, run_time
            FROM stored.run r JOIN days w ON r.branch = w.branch AND run_time::DATE = day
            JOIN stored.commit_order o ON r.branch = o.branch AND r.commit_sha = o.commit_sha
            WHERE status = 'ok' AND pr IS NULL AND run_time BETWEEN start AND "end"
                AND rank BETWEEN first_rank AND last_rank
        )
        SELECT place, case_name, gpu, branch, median(value),
            arg_min(run_id, (rank, run_time)), arg_max(run_id, (rank, run_time))
        FROM near LEFT JOIN stored.measurement USING (run_id, metric) GROUP BY ALL ORDER BY ALL"""
    found: list[dict[LaneKey, WindowLevel]] = [{} for _ in windows]
    for row in db.execute(query, [msgspec.json.encode(windows).decode()]).fetchall():
        found[row[0]][LaneKey(*row[1:4])] = WindowLevel(*row[4:])
    return found


def lives(db: Database) -> dict[LaneKey, Life]:
    rows = db.execute("""
        SELECT case_name, gpu, branch, min(run_time), max(run_time),
            arg_min(run_id, run_time), arg_max(run_id, run_time)
        FROM stored.run WHERE status = 'ok' AND pr IS NULL GROUP BY ALL ORDER BY ALL""")
    return {LaneKey(*row[:3]): Life(LaneKey(*row[:3]), *row[3:]) for row in rows.fetchall()}
