"""Runs on their way into the store, as whole Arrow tables."""

import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import msgspec
import pyarrow
import pyarrow.compute

from data.model.metrics import Metric
from data.model.profiles import Profile
from data.model.records import (
    PROFILE,
    STANDBYS,
    TABLES,
    UNFINISHED,
    LogMarks,
    Role,
    Run,
    in_utc,
    is_incidental,
)
from data.model.requests import Timings
from data.store import Database, cases
from data.store.frames import Frames
from data.store.sql import Table, arrow, bound, table_like

_TEMPLATE = """SELECT run_id AS template, * EXCLUDE (run_id), false AS is_copy, false AS own_zoned,
    false AS folder_zoned, false AS keeps_own_time, false AS time_doubted FROM stored.every_run"""
_EXPAND = """
    SELECT run_id, t.* EXCLUDE (
        template, own_zoned, folder_zoned, keeps_own_time, time_doubted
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
        FROM framed n JOIN template USING (template)
    ) r JOIN template t USING (template)"""


@dataclass(frozen=True, slots=True)
class Batch:
    """The tables have the columns of their stored namesakes, with run ids of the batch's own."""

    # With `is_copy` besides. What the others hold of a run that is not in here is ignored.
    runs: Table
    cases: Table
    configs: Table
    events: Table
    # `run_id`, `kind` and `value`. A kind is a place in `metrics`, which has the value's unit.
    values: Table
    metrics: Sequence[Metric]
    profiles: Mapping[int, Profile]
    timings: Mapping[int, Timings]

    @property
    def measurements(self) -> Table:
        names = [metric.name.encode(errors="replace").decode() for metric in self.metrics]
        metrics = pyarrow.DictionaryArray.from_arrays(
            self.values["kind"].combine_chunks(), pyarrow.array(names, pyarrow.string())
        )
        return self.values.set_column(1, "metric", metrics)

    @property
    def commits(self) -> list[str]:
        return list(self.runs["given_commit"].unique().to_pylist())

    @property
    def shown(self) -> int:
        """How many of its runs people would see."""
        return int(pyarrow.compute.equal(self.runs["role"], Role.RUN.value).to_numpy().sum())

    @property
    def tools(self) -> set[str]:
        return set(self.runs["tool"].unique().to_pylist())

    @property
    def needs_sorting_out(self) -> bool:
        """Whether it holds anything but finished runs that each have their own figures."""
        runs = self.without("role", STANDBYS).runs
        return (
            self.shown < len(runs)
            or len(runs["digest"].unique()) < len(runs)
            or UNFINISHED in runs["tool"].unique().to_pylist()
        )

    def ids_with_role(self, role: Role) -> set[int]:
        has_role = pyarrow.compute.equal(self.runs["role"], role.value)
        return set(self.runs["run_id"].filter(has_role).to_pylist())

    def with_role(self, role: Role, run_ids: Collection[int]) -> "Batch":
        roles = pyarrow.compute.if_else(self._has("run_id", run_ids), role.value, self.runs["role"])
        return self._with_column("role", roles) if run_ids else self

    def without(self, column: str, items: Collection[object]) -> "Batch":
        """The batch less the runs that have one of these items in a column."""
        is_kept = pyarrow.compute.invert(self._has(column, items))
        return self if is_kept.to_numpy().all() else replace(self, runs=self.runs.filter(is_kept))

    def with_commits(self, fullest: Mapping[str, str]) -> "Batch":
        """The batch with each run under its commit's fullest name."""
        given = self.runs["given_commit"].combine_chunks().dictionary_encode()
        names = [fullest.get(name, name) for name in given.dictionary.to_pylist()]
        shas = pyarrow.array(names, pyarrow.string()).take(given.indices)
        return self._with_column("commit_sha", shas)

    def _has(self, column: str, items: Collection[object]) -> Any:
        wanted = pyarrow.array(items, self.runs[column].type)
        return pyarrow.compute.is_in(self.runs[column], wanted)

    def _with_column(self, name: str, column: Any) -> "Batch":
        place = self.runs.column_names.index(name)
        return replace(self, runs=self.runs.set_column(place, name, column))


def batch_of(db: Database, runs: Sequence[Run]) -> Batch:
    """Turn runs into tables. A run whose result has `rows` is a template for each of them.

    The other runs get their ids first, so where they lead the list their places are their ids.
    """
    case_rows: dict[int, dict[str, Any]] = {}
    configs: dict[int, Mapping[str, str]] = {}
    templates = []
    for number, run in enumerate(runs):
        case = cases.row_of(run.facts.case, run.facts.gpu or "", run.result.traits, run.workload)
        case_rows[case["case_id"]] = case
        configs[config_id := _hash(run.config)] = run.config
        ids = {"template": number, "case_id": case["case_id"], "config_id": config_id}
        templates.append(ids | _template(run))
    settings = [
        {"config_id": config_id, "key": key, "value": text}
        for config_id, config in configs.items()
        for key, text in config.items()
    ]
    singles = {number: run for number, run in enumerate(runs) if not run.result.rows}
    frames = Frames()
    frames.add_results(singles)
    for number, run in enumerate(runs):
        frames.add_rows(number, run)
    framed = frames.runs()
    events = [
        {"run_id": number, **asdict(event)}
        for number, run in enumerate(runs)
        for event in run.logged.events
    ]
    told = table_like(db, "FROM stored.event", events)
    with bound(db, framed=framed, template=table_like(db, _TEMPLATE, templates)):
        expanded = arrow(db, _EXPAND)
        if events:
            with bound(db, told=told.append_column("place", [range(len(told))])):
                told = arrow(
                    db,
                    """SELECT framed.run_id, told.* EXCLUDE (run_id, place)
                    FROM told JOIN framed ON told.run_id = template ORDER BY 1, told.place""",
                )
    by_id = dict(enumerate(singles.values()))
    return Batch(
        expanded,
        table_like(db, "FROM stored.case", list(case_rows.values())),
        table_like(db, "FROM stored.config", settings),
        told,
        frames.values(),
        list(frames.kinds),
        {run_id: run.profile for run_id, run in by_id.items() if run.profile},
        {run_id: run.result.timings for run_id, run in by_id.items() if run.result.timings},
    )


def _template(run: Run) -> dict[str, Any]:
    result, logged, own, given = run.result, run.logged, run.result.facts.time, run.facts.time
    traces = sorted(run.profile.traces) if run.profile and result.tool == PROFILE else []
    knobs = {key: text for key, text in run.config.items() if not is_incidental(key)}
    values = {**logged.values, **result.extras}
    marks = LogMarks(run.log_marks, logged.has_clock)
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
        "file_results": None if result.tool in TABLES else run.origin.results,
        "source": run.origin.source,
        "is_copy": result.is_copy,
        "is_pinned": False,
        "logs": json.dumps(msgspec.to_builtins(marks)) if run.log_marks else None,
        "folder_key": run.folder_key,
        # For a run with no values.
        "digest": _hash([run.status, *map(str, traces)]),
        "knobs_id": _hash(knobs),
        "status": run.status,
        "role": run.role,
        "tool": result.tool,
        "model": result.model,
        "requests_asked": result.counts.asked,
        "requests_completed": result.counts.completed,
        "duration_seconds": result.counts.seconds,
        "log_bytes": logged.size,
        "logged_id": _hash(repr((logged.events, values, logged.last_lines))),
        "last_lines": logged.last_lines,
    }


def _hash(content: object) -> int:
    digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode()).digest()
    return int.from_bytes(digest[:8]) >> 1
