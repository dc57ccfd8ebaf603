"""Put runs into temporary tables as whole frames, ready for `runs.store_staged`."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cache
from typing import Any

from data.model.records import INCIDENTAL_KEY, PROFILE, UNFINISHED, Run, in_utc
from data.store import Database, cases, insert, profiles, requests
from data.store.frames import Frames

# `staged_value` has each value in the unit of its file. `kind` leads to its metric and that unit.
_TABLES = """
    CREATE OR REPLACE TEMP TABLE template AS
    SELECT run_id AS template, * EXCLUDE (run_id), run_time AS file_time, time_zoned AS own_zoned,
        time_zoned AS folder_zoned, time_zoned AS keeps_own_time, time_zoned AS time_doubted
    FROM stored.every_run LIMIT 0;
    CREATE OR REPLACE TEMP TABLE template_event AS FROM stored.event LIMIT 0;
    CREATE OR REPLACE TEMP TABLE staged_case AS FROM stored.case LIMIT 0;
    CREATE OR REPLACE TEMP TABLE staged_config AS FROM stored.config LIMIT 0;
    CREATE OR REPLACE TEMP TABLE staged_metric AS SELECT 0 AS kind, * FROM stored.metric LIMIT 0;
"""
_EXPAND = """
    CREATE OR REPLACE TEMP TABLE staged_value AS FROM new_values;

    CREATE OR REPLACE TEMP TABLE staged_run AS
    SELECT run_id, t.* EXCLUDE (
        file_time, own_zoned, folder_zoned, keeps_own_time, time_doubted
    ) REPLACE (
        coalesce(r.commit, given_commit) AS given_commit,
        coalesce(r.commit, given_commit) AS commit_sha,
        r.own AS own_time,
        -- With no times, the order of its rows is all that a table says about its commits.
        coalesce(r.stated, file_time) + to_microseconds(if(r.own IS NULL, commit_place, 0))
            AS run_time,
        if(time_doubted AND r.stated IS NULL, file_time + to_microseconds(commit_place), NULL)
            AS doubted_time,
        r.stated IS NOT NULL AS time_stated,
        if(keeps_own_time AND r.own IS NOT NULL, own_zoned, folder_zoned) AS time_zoned,
        if(r.digest = 0, t.digest, r.digest) AS digest,
        file_key + place AS file_key,
        if(is_idle AND status = 'ok', 'failed', status) AS status
    )
    FROM (
        SELECT n.*, coalesce(time, own_time) AS own,
            coalesce(if(keeps_own_time, own, NULL), folder_time) AS stated
        FROM new_runs n JOIN template USING (template)
    ) r JOIN template t USING (template);

    CREATE OR REPLACE TEMP TABLE staged_event AS
    SELECT r.run_id, e.* EXCLUDE (run_id) FROM template_event e JOIN staged_run r
    ON e.run_id = r.template ORDER BY r.run_id, e.rowid;
    ALTER TABLE staged_run DROP template;
"""


def stage(db: Database, runs: Sequence[Run]) -> None:
    """A run whose result has `rows` is a template for each of them."""
    db.execute(_TABLES)
    known_cases: dict[int, dict[str, Any]] = {}
    configs: dict[int, Mapping[str, str]] = {}
    templates = []
    for number, run in enumerate(runs):
        case = cases.row_of(run.facts.case, run.facts.gpu or "", run.result.traits, run.workload)
        known_cases[case["case_id"]] = case
        configs[config_id := _hash(run.config)] = run.config
        ids = {"template": number, "case_id": case["case_id"], "config_id": config_id}
        templates.append(ids | _template(run))
    insert(db, "template", templates)
    insert(db, "staged_case", list(known_cases.values()))
    insert(
        db,
        "staged_config",
        [
            {"config_id": config_id, "key": key, "value": text}
            for config_id, config in configs.items()
            for key, text in config.items()
        ],
    )
    events = [(number, event) for number, run in enumerate(runs) for event in run.logged.events]
    insert(db, "template_event", [{"run_id": number, **asdict(event)} for number, event in events])

    frames = Frames()
    singles = {at: run for at, run in enumerate(runs) if not run.result.rows}
    frames.add_results(singles)
    # These were added first, so their places among themselves are their staged ids.
    staged = list(enumerate(singles.values()))
    profiles.stage(db, {run_id: run.profile for run_id, run in staged if run.profile})
    requests.stage(db, {run_id: one for run_id, run in staged if (one := run.result.timings)})
    for number, run in enumerate(runs):
        frames.add_rows(number, run)
    insert(
        db,
        "staged_metric",
        [
            {
                "kind": kind,
                "name": one.name,
                "unit": one.unit,
                "higher_is_better": one.higher_is_better,
            }
            for one, kind in frames.kinds.items()
        ],
    )
    db.register("new_runs", frames.runs()).register("new_values", frames.values())
    db.execute(_EXPAND).unregister("new_runs").unregister("new_values")


def _template(run: Run) -> dict[str, Any]:
    result, logged, own, given = run.result, run.logged, run.result.facts.time, run.facts.time
    # With no values to tell it from others, a run is known by how it ended.
    ending = [event.signature for event in logged.events[:1] if result.tool == UNFINISHED]
    if result.tool == UNFINISHED and not (own or given):
        ending.append(logged.last_lines or "")
    if run.profile and result.tool == PROFILE:
        ending += map(str, sorted(run.profile.traces))
    return {
        "given_commit": run.facts.commit,
        "branch": run.facts.branch,
        "pr": run.facts.pr,
        "own_time": own and in_utc(own),
        "own_zoned": result.rows.has_zones if result.rows else bool(own and own.tzinfo),
        "folder_time": given and in_utc(given),
        "folder_zoned": bool(given and given.tzinfo),
        "keeps_own_time": run.keeps_own_time,
        "time_doubted": run.time_doubted,
        "file_time": run.origin.modified,
        "file_key": run.origin.key,
        "source": run.origin.source,
        "digest": _hash([run.status, *ending]),
        "knobs_id": _hash({key: text for key, text in run.config.items() if _is_knob(key)}),
        "status": run.status,
        "role": run.role,
        "tool": result.tool,
        "model": result.model,
        "requests_asked": result.counts.asked,
        "requests_completed": result.counts.completed,
        "duration_seconds": result.counts.seconds,
        "log_bytes": logged.size,
        "logged_id": _hash(repr((logged.events, logged.values, logged.last_lines))),
        "last_lines": logged.last_lines,
    }


@cache
def _is_knob(key: str) -> bool:
    return not INCIDENTAL_KEY.search(key)


def _hash(content: object) -> int:
    digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode()).digest()
    return int.from_bytes(digest[:8]) >> 1
