"""Load what explains findings, and hand it to `analysis`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from analysis.explain import changes as explain
from analysis.explain import kernel_clue
from analysis.explain.kernels import diff_profiles
from analysis.explain.past import past_runs, runs_around
from analysis.explain.sides import Sides
from analysis.findings import failures
from analysis.findings.shortfall import find_shortfalls
from data.model.clues import Kernels
from data.model.findings import Finding, LaneKey
from data.model.history import CommitOrder, Lane, RunDetails
from data.model.series import SeriesRow
from data.model.words import Kind
from data.store import Database, evidence, history, profiles, requests


def explain_lanes(
    db: Database,
    lanes: Sequence[Lane],
    order: CommitOrder,
    changes: Sequence[Finding],
    series: Sequence[SeriesRow],
) -> list[Finding]:
    """Give these lanes' changes their clues, and return the lanes' failures."""
    by_key = {lane.key: lane for lane in lanes}
    noises: dict[LaneKey, dict[str, float]] = defaultdict(dict)
    for row in series:
        noises[LaneKey(row.case_name, row.gpu, row.branch)][row.metric] = row.noise
    failing = [lane for lane in lanes if not lane.is_ok.all()]
    needed = {run for one in changes for run in one.evidence.good_runs + one.evidence.bad_runs}
    details = history.run_details(db, needed.union(*map(failures.runs_needed, failing)))

    for run_id, workload in evidence.settings_of(db, [(needed, evidence.WORKLOAD_KEYS)]).items():
        details[run_id].config = details[run_id].config | workload

    every = [_sides(finding, details) for finding in changes]
    timed = requests.load_timings(db, needed).keys()
    for sides in every:
        key = sides.finding.lane
        sides.finding.evidence = explain.explained(sides, by_key[key], order, noises[key], timed)
    _look_back(db, every, by_key)
    _compare_profiles(db, changes, order)
    return [
        *(found for lane in failing for found in failures.find_failures(lane, details)),
        *(found for lane in lanes for found in find_shortfalls(lane, order)),
    ]


def _sides(finding: Finding, details: Mapping[int, RunDetails]) -> Sides:
    both = finding.evidence.good_runs, finding.evidence.bad_runs
    return Sides(finding, *([details[run_id] for run_id in side] for side in both))


def _look_back(db: Database, every: Sequence[Sides], lanes: Mapping[LaneKey, Lane]) -> None:
    """Hold what differs next to each change against the rest of its series."""
    asked = [
        (sides, runs_around(sides.finding, lanes[sides.finding.lane]), keys)
        for sides in every
        if (keys := explain.keys_to_follow(sides))
    ]
    configs = evidence.settings_of(db, ((values, keys) for _, values, keys in asked))
    for sides, values, _ in asked:
        sides.finding.evidence = explain.in_hindsight(sides, past_runs(values, configs))


def _compare_profiles(db: Database, changes: Sequence[Finding], order: CommitOrder) -> None:
    profiled = profiles.profiled_runs(db) if changes else {}
    by_lane = defaultdict(list)
    for finding in changes:
        by_lane[finding.lane].append(finding)
    for finding in changes:
        runs = profiled.get((finding.case_name, finding.gpu))
        if runs and finding.kind == Kind.REGRESSION and not finding.evidence.drift:
            others = [one for one in by_lane[finding.lane] if one is not finding]
            good, bad = kernel_clue.nearest(finding, others, runs, order)
            diff = diff_profiles(profiles.load_profiles(db, good), profiles.load_profiles(db, bad))
            if diff:
                clue = Kernels(diff, cause=kernel_clue.cause_of(diff, finding))
                finding.evidence.clues.append(clue)
