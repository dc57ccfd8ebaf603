"""Load what explains findings, and hand it to `analysis`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from analysis.explain import changes as explain
from analysis.explain import kernel_clue
from analysis.explain.contrast import Contrast
from analysis.explain.kernels import diff_profiles
from analysis.explain.nearby_runs import past_runs, runs_around
from analysis.findings import failures
from data.model.clues import Kernels
from data.model.enums import Kind
from data.model.findings import Change, Finding, LaneKey
from data.model.history import CommitOrder, Lane
from data.model.readings import Reading
from data.model.series import SeriesRow
from data.store import Database, clue_queries, history, profiles, requests


def explain_lanes(
    db: Database,
    lanes: Sequence[Lane],
    order: CommitOrder,
    changes: Sequence[Change],
    series: Sequence[SeriesRow],
    readings: Mapping[str, Reading],
) -> list[Finding]:
    """These lanes' changes with their clues, and then their failures."""
    failing = [lane for lane in lanes if not lane.is_ok.all()]
    needed = {run_id for lane in failing for run_id in failures.runs_needed(lane)}
    details = history.run_details(db, needed) if needed else {}
    return [
        *(_with_clues(db, changes, lanes, order, series, readings) if changes else ()),
        *(found for lane in failing for found in failures.find_failures(lane, details)),
        *(found for lane in lanes for found in failures.find_shortfalls(lane, order)),
    ]


def _with_clues(
    db: Database,
    changes: Sequence[Change],
    lanes: Sequence[Lane],
    order: CommitOrder,
    series: Sequence[SeriesRow],
    readings: Mapping[str, Reading],
) -> list[Change]:
    by_key = {lane.key: lane for lane in lanes}
    noises: dict[LaneKey, dict[str, float]] = defaultdict(dict)
    for row in series:
        noises[row.lane][row.metric] = row.noise
    sides = [(change.explanation.good_runs, change.explanation.bad_runs) for change in changes]
    needed = {run_id for good, bad in sides for run_id in good + bad}
    details, timed = history.run_details(db, needed), requests.load_timings(db, needed).keys()
    for run_id, workload in clue_queries.settings_of(
        db, [(needed, clue_queries.WORKLOAD_KEYS)]
    ).items():
        details[run_id].config = details[run_id].config | workload

    contrasts = []
    for change, both in zip(changes, sides, strict=True):
        contrast = Contrast(change, *([details[run_id] for run_id in side] for side in both))
        lane = by_key[change.lane]
        found = explain.explain_change(contrast, lane, order, noises[lane.key], readings, timed)
        contrasts.append(replace(contrast, finding=found))
    return _with_kernels(db, _in_hindsight(db, contrasts, by_key), order)


def _in_hindsight(
    db: Database, contrasts: Sequence[Contrast[Change]], lanes: dict[LaneKey, Lane]
) -> list[Change]:
    """Hold what differs next to each change against the rest of its series."""
    asked = {
        place: (runs_around(contrast.finding, lanes[contrast.finding.lane]), keys)
        for place, contrast in enumerate(contrasts)
        if (keys := explain.keys_to_follow(contrast))
    }
    configs = clue_queries.settings_of(db, asked.values())
    return [
        explain.in_hindsight(contrast, past_runs(asked[place][0], configs))
        if place in asked
        else contrast.finding
        for place, contrast in enumerate(contrasts)
    ]


def _with_kernels(db: Database, changes: Sequence[Change], order: CommitOrder) -> list[Change]:
    profiled, by_lane = profiles.profiled_runs(db), defaultdict(list)
    for change in changes:
        by_lane[change.lane].append(change)

    def with_diff(change: Change) -> Change:
        runs = profiled.get(change.lane[:2])
        if not runs or change.kind != Kind.REGRESSION or change.drift:
            return change
        others = [other for other in by_lane[change.lane] if other is not change]
        near = [
            run.run_id
            for run in runs
            if (change.good_time or run.run_time) < run.run_time < change.since
        ]
        details = history.run_details(db, near).values() if near else ()
        values = {
            run.run_id: run.values[change.metric] for run in details if change.metric in run.values
        }
        good, bad = kernel_clue.nearest(change, others, runs, values, order)
        diff = diff_profiles(profiles.load_profiles(db, good), profiles.load_profiles(db, bad))
        clues = [Kernels(diff, cause=kernel_clue.cause_of(diff, change))] if diff else []
        return change.explained(clues=[*change.explanation.clues, *clues])

    return list(map(with_diff, changes))
