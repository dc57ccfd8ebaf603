"""Load series ready for drawing, in the e-mail or on a page."""

from collections.abc import Mapping, Sequence
from typing import Any

from analysis.fleet.trend import Trend, trend, with_notes
from data.model.findings import Finding, LaneKey
from data.model.judged import MAIN_METRICS
from data.model.metrics import metric_named
from data.model.settings import Settings
from data.store import Database, fleet, history, lookups
from data.store.notes import load_notes


def load_trends(
    db: Database, settings: Settings, wanted: Sequence[tuple[LaneKey, str]]
) -> dict[tuple[LaneKey, str], Trend]:
    """For each lane and metric that has runs. An empty metric stands for the lane's leading one."""
    keys = list(dict.fromkeys(key for key, _ in wanted))
    lanes = {lane.key: lane for lane in history.load_lanes(db, keys)}
    order, metrics = history.commit_order(db), history.metrics(db, settings)
    changes = lookups.changes_of(db, keys)
    noises: Mapping[tuple[str, ...], float] = {
        (row["case_name"], row["gpu"], row["branch"], row["metric"]): row["noise_pct"] / 100
        for row in lookups.series_of(db, keys)
    }
    found, firsts, notes = {}, fleet.first_metrics(db), load_notes(db)
    for key, asked in wanted:
        if lane := lanes.get(key):
            name = asked or firsts.get(key, MAIN_METRICS)[0]
            own = [
                change
                for change in changes
                if (change.case_name, change.gpu, change.branch, change.metric) == (*key, name)
            ]
            metric = metrics.get(name) or metric_named(name)
            drawn = trend(lane, metric, order, own, noises.get((*key, name), 0.0))
            found[key, asked] = with_notes(drawn, notes)
    return found


def load_hovers(db: Database, trends: Sequence[Trend]) -> dict[int, dict[str, Any]]:
    """By run id, what `lookups.run_hovers` tells of each run that these trends draw."""
    run_ids = {mark.run_id for drawn in trends for mark in (*drawn.points, *drawn.failures)}
    metrics = {drawn.metric.name for drawn in trends}
    return {row["run_id"]: row for row in lookups.run_hovers(db, run_ids, metrics)}


def subject_of(finding: Finding) -> tuple[LaneKey, str]:
    return finding.lane, finding.metric
