"""Put runs into temporary tables as whole frames, ready for `runs.store_staged`."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from data.model.metrics import CATALOGUE
from data.model.records import INCIDENTAL_KEY, UNFINISHED, Config, Rows, Run
from data.store import Database, insert

_TABLES = """
    CREATE OR REPLACE TEMP TABLE template AS
    SELECT run_id AS template, * EXCLUDE (run_id, time_stated), run_time AS folder_time,
        run_time AS file_time, false AS superseded FROM stored.run LIMIT 0;
    CREATE OR REPLACE TEMP TABLE template_event AS FROM stored.event LIMIT 0;
    CREATE OR REPLACE TEMP TABLE staged_config AS FROM stored.config LIMIT 0;
    CREATE OR REPLACE TEMP TABLE staged_metric AS FROM stored.metric LIMIT 0;
"""
_EXPAND = """
    CREATE OR REPLACE TEMP TABLE staged_value AS
    SELECT run_id, metric::VARCHAR AS metric, value FROM new_values;

    CREATE OR REPLACE TEMP TABLE staged_run AS
    WITH measured AS (
        SELECT run_id, bit_xor(md5_number_lower(metric || '=' || value)) AS digest,
            bool_or(value = 0 AND list_contains($throughputs, metric)) AS idle
        FROM staged_value GROUP BY run_id
    )
    SELECT r.run_id, t.* EXCLUDE (file_time) REPLACE (
        coalesce(r.commit::VARCHAR, t.given_commit) AS given_commit,
        coalesce(r.commit::VARCHAR, t.given_commit) AS commit_sha,
        coalesce(r.time, t.run_time, t.file_time + to_microseconds(r.place)) AS run_time,
        coalesce(measured.digest, t.digest) AS digest,
        -- A throughput of 0 is a run that failed.
        CASE WHEN idle AND status = 'ok' THEN 'failed' ELSE status END AS status
    ), coalesce(r.time, t.run_time) IS NOT NULL AS time_stated
    FROM new_runs r JOIN template t USING (template) LEFT JOIN measured USING (run_id)
"""
_FINISH = """
    DELETE FROM staged_value v USING staged_run r
    WHERE v.run_id = r.run_id AND (status NOT IN ('ok', 'degraded')
        OR value = 0 AND (status = 'degraded' OR metric = 'request_throughput'));
    CREATE OR REPLACE TEMP TABLE staged_event AS
    SELECT r.run_id, e.* EXCLUDE (run_id) FROM template_event e JOIN staged_run r
    ON e.run_id = r.template ORDER BY r.run_id, e.rowid;
    ALTER TABLE staged_run DROP template;
"""


def stage(db: Database, runs: Sequence[Run]) -> None:
    """Every run must have its facts. One with `rows` is a template for each of them."""
    db.execute(_TABLES)
    configs: dict[int, Config] = {}
    insert(db, "template", [_template(number, run, configs) for number, run in enumerate(runs)])
    insert(
        db,
        "staged_config",
        [
            {"config_id": config_id, "key": key, "value": text}
            for config_id, config in configs.items()
            for key, text in config.items()
        ],
    )
    events = [(number, event) for number, run in enumerate(runs) for event in run.events]
    insert(db, "template_event", [{"run_id": number, **asdict(event)} for number, event in events])

    new_runs, new_values = _frames(runs)
    known = CATALOGUE | {metric.name: metric for run in runs for metric in run.own_metrics}
    insert(
        db,
        "staged_metric",
        [
            {
                "name": name,
                "unit": known[name].unit,
                "higher_is_better": known[name].higher_is_better,
            }
            for name in new_values["metric"].unique()
        ],
    )
    throughputs = [name for name, metric in CATALOGUE.items() if metric.higher_is_better]
    # Slow requests print as 0.00 a second in a run that went well.
    throughputs.remove("request_throughput")
    db.register("new_runs", new_runs).register("new_values", new_values)
    db.execute(_EXPAND, {"throughputs": throughputs}).execute(_FINISH)
    db.unregister("new_runs").unregister("new_values")


def _template(number: int, run: Run, configs: dict[int, Config]) -> dict[str, Any]:
    config_id = _hash(run.config)
    configs[config_id] = run.config
    # With no values to tell it from others, a run is known by how it ended.
    ending = [event.signature for event in run.events[:1] if run.tool == UNFINISHED]
    ending += [run.last_lines] if run.last_lines and not run.time else []
    return {
        "template": number,
        **dict.fromkeys(("case_name", "given_case"), run.case),
        **dict.fromkeys(("gpu", "given_gpu"), run.gpu),
        "given_commit": run.commit,
        "run_time": run.time,
        "digest": 0 if run.values else _hash([run.status, *ending]),
        "config_id": config_id,
        "knobs_id": _hash({key: text for key, text in run.config.items() if _is_knob(key)}),
        **{name: getattr(run, name) for name in _COPIED},
    }


_COPIED = (
    *("given_workload", "in_sweep", "superseded"),
    *("branch", "pr", "folder_time", "file_time", "status", "tool", "source", "model"),
    *("requests_asked", "requests_completed", "duration_seconds", "log_bytes", "last_lines"),
)


@cache
def _is_knob(key: str) -> bool:
    return not INCIDENTAL_KEY.search(key)


def _hash(content: object) -> int:
    digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode()).digest()
    return int.from_bytes(digest[:8]) >> 1


def _frames(runs: Sequence[Run]) -> tuple[pd.DataFrame, pd.DataFrame]:
    single = [number for number, run in enumerate(runs) if run.rows is None]
    measured = [runs[number].values for number in single]
    parts = [
        Rows(
            commits=np.full(len(single), None),
            places=np.zeros(len(single), dtype=np.int32),
            times=np.full(len(single), "NaT", dtype="datetime64[us]"),
            runs=np.repeat(np.arange(len(single)), list(map(len, measured))),
            metrics=np.array([name for values in measured for name in values], dtype=object),
            values=np.array([one for values in measured for one in values.values()], dtype=float),
        )
    ]
    templates = [np.array(single, dtype=np.int64)]
    for number, run in enumerate(runs):
        if run.rows is not None:
            parts.append(run.rows)
            templates.append(np.full(len(run.rows.times), number))
    starts = np.cumsum([0, *map(len, templates)])

    def joined(name: str) -> Any:
        return np.concatenate([getattr(part, name) for part in parts])

    def text(name: str) -> "pd.Series[Any]":
        return pd.Series(joined(name), dtype=object, copy=False)

    new_runs = {
        "run_id": np.arange(starts[-1]),
        "template": np.concatenate(templates),
        "commit": text("commits"),
        # With no times, the order of its rows is all that a table says about its commits.
        "place": joined("places"),
        "time": joined("times"),
    }
    owners = np.concatenate([part.runs + start for part, start in zip(parts, starts, strict=False)])
    new_values = {"run_id": owners, "metric": text("metrics"), "value": joined("values")}
    return pd.DataFrame(new_runs, copy=False), pd.DataFrame(new_values, copy=False)
