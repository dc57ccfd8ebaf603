"""Many runs and their values as two Arrow tables."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow
from numpy.typing import NDArray

from data.model.metrics import TOKEN_RATES, Metric, metric_named
from data.model.records import Run


def _digests(metric: str, amounts: NDArray[np.float64]) -> NDArray[np.uint64]:
    """A number for each value, whose sum over a run stands for them all (SplitMix64's mixer)."""
    salt = int.from_bytes(hashlib.sha256(metric.encode(errors="replace")).digest()[:8])
    mixed: NDArray[np.uint64] = (amounts + 0.0).view(np.uint64) ^ np.uint64(salt)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))


class Frames:
    """The columns of all runs, and of all values by metric."""

    def __init__(self) -> None:
        self.kinds: dict[Metric, int] = {}
        self._count = 0
        self._runs: list[dict[str, Any]] = []
        # The runs, their values, and whether these are what the runs are known by.
        self._values: dict[tuple[Metric, bool], list[tuple[Any, Any]]] = defaultdict(list)
        self._commit_names: list[str | None] = [None]
        self._first_name: dict[int, int] = {}

    def add_results(self, runs: Mapping[int, Run]) -> None:
        found: dict[tuple[Metric, bool], dict[int, float]] = defaultdict(dict)
        for run_id, run in enumerate(runs.values(), self._count):
            own = {metric.name: metric for metric in run.result.own_metrics}
            for name, amount in {
                **run.logged.values,
                **run.result.extras,
                **run.result.values,
            }.items():
                identifies = name in run.result.values and name not in run.result.borrowed
                found[own.get(name) or metric_named(name), identifies][run_id] = amount
        for key, amounts in found.items():
            self._add_values(*key, np.array(list(amounts)), np.array(list(amounts.values())))
        zeros = np.zeros(len(runs), dtype=np.int32)
        no_times = np.full(len(runs), "NaT", dtype="datetime64[us]")
        self._add_runs(np.array(list(runs), dtype=np.int32), zeros, zeros, no_times, zeros)

    def add_rows(self, template: int, run: Run) -> None:
        if not (rows := run.result.rows):
            return
        # The results of one table share its list of commits.
        if id(rows.commit_names) not in self._first_name:
            self._first_name[id(rows.commit_names)] = len(self._commit_names)
            self._commit_names += rows.commit_names
        for metric, amounts in rows.values.items():
            present = np.flatnonzero(~np.isnan(amounts))
            self._add_values(metric, True, self._count + present, amounts[present])
        commits = self._first_name[id(rows.commit_names)] + rows.commits
        templates = np.full(len(commits), template, dtype=np.int32)
        self._add_runs(templates, commits, rows.commits, rows.times, rows.places)

    def _add_values(self, metric: Metric, identifies: bool, run_ids: Any, amounts: Any) -> None:
        if len(run_ids):
            self.kinds.setdefault(metric, len(self.kinds))
            self._values[metric, identifies].append((run_ids, amounts))

    def _add_runs(self, *columns: Any) -> None:
        names = ("template", "commit", "commit_place", "time", "place")
        self._runs.append(dict(zip(names, columns, strict=True)))
        self._count += len(columns[0])

    def _joined(self) -> Iterator[tuple[Metric, bool, Any, Any]]:
        for (metric, identifies), parts in self._values.items():
            run_ids, amounts = (np.concatenate(side) for side in zip(*parts, strict=True))
            yield metric, identifies, run_ids.astype(np.int64), amounts.astype(np.float64)

    def runs(self) -> Any:
        digests, is_idle = np.zeros(self._count, dtype=np.uint64), np.zeros(self._count, dtype=bool)
        for metric, identifies, run_ids, amounts in self._joined():
            if identifies:
                digests[run_ids] += _digests(metric.name, amounts)
            if metric.name in TOKEN_RATES:
                is_idle[run_ids] |= amounts == 0
        columns = {
            name: np.concatenate([part[name] for part in self._runs]) for name in self._runs[0]
        }
        names = [name and name.encode(errors="replace").decode() for name in self._commit_names]
        columns["commit"] = pyarrow.array(names, pyarrow.string()).take(columns["commit"])
        own = {"run_id": np.arange(self._count), "digest": digests, "is_idle": is_idle}
        return pyarrow.table(columns | own)

    def values(self) -> Any:
        schema = pyarrow.schema({"run_id": "int64", "kind": "int32", "value": "float64"})
        batches = [
            pyarrow.record_batch(
                [run_ids, np.full(len(run_ids), self.kinds[metric], dtype=np.int32), amounts],
                schema,
            )
            for metric, _, run_ids, amounts in self._joined()
        ]
        return pyarrow.Table.from_batches(batches, schema)
