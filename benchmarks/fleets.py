"""Analyse a fleet that is given as numbers, with no database."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from analysis.findings.lanes import Analysed, analyse
from analysis.incidents.grouping import group
from data.model.findings import Finding, LaneKey
from data.model.history import NEVER, CommitOrder, Lane
from data.model.metrics import metric_named
from data.model.settings import Settings

THROUGHPUT = "output_token_throughput"
FIRST_NIGHT = np.datetime64("2026-01-01T02", "us")
DAY = np.timedelta64(1, "D")

# For each case, its throughput or its metrics, night by night. NaN is a night off.
Fleet = Mapping[str, ArrayLike | Mapping[str, ArrayLike]]


def commit_order(nights: int) -> CommitOrder:
    """Each night's commit is named by its number."""
    shas = list(map(str, range(nights)))
    ranks = {("main", sha): rank for rank, sha in enumerate(shas)}
    return CommitOrder(shas, ranks, {}, np.full(nights, NEVER))


def lane(case: str, ranks: ArrayLike, days: ArrayLike, metrics: Mapping[str, ArrayLike]) -> Lane:
    """Runs that all went well, by commit and then by time."""
    times = FIRST_NIGHT + (np.asarray(days) * 24 * 60).astype("timedelta64[m]")
    zeros = np.zeros(len(times), dtype=np.int64)
    return Lane(
        key=LaneKey(case, "B200", "main"),
        run_ids=np.arange(len(times)),
        ranks=np.asarray(ranks),
        times=times,
        statuses=zeros,
        knobs=zeros,
        completed=np.full(len(times), np.nan),
        values={name: np.asarray(values, dtype=float) for name, values in metrics.items()},
    )


def nightly(fleet: Fleet) -> list[Lane]:
    lanes = []
    for case, given in fleet.items():
        metrics = given if isinstance(given, Mapping) else {THROUGHPUT: given}
        nights = np.arange(len(next(iter(metrics.values()))))
        lanes.append(lane(case, nights, nights, metrics))
    return lanes


def analysed(siblings: Sequence[Lane], settings: Settings | None = None) -> Analysed:
    metrics = {name: metric_named(name) for sibling in siblings for name in sibling.values}
    return analyse([siblings], _order(siblings), metrics, settings or Settings())


def incidents(siblings: Sequence[Lane], settings: Settings | None = None) -> list[list[Finding]]:
    return group(analysed(siblings, settings).findings, _order(siblings), {})


def _order(lanes: Sequence[Lane]) -> CommitOrder:
    return commit_order(max(int(one.ranks[-1]) for one in lanes) + 1)
