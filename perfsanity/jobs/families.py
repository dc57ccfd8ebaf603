"""Load the families that the curves draw."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from analysis.fleet.curves import Sweep, newest, sweeps
from data.model.findings import LaneRow
from data.model.fleet import Point
from data.model.workload import Case, Workload
from data.store import Database, fleet

# As many as there are colours that stay apart.
MOST_FAMILIES = 8
MOST_COMMITS = 120


@dataclass(frozen=True, slots=True)
class Family:
    """One family on one GPU type."""

    name: str
    # By case name.
    workloads: dict[str, Workload]
    shown: Sweep
    overlaid: Sweep | None
    # Its sweeps on the branch, oldest first.
    history: list[Sweep]

    def load(self, point: Point) -> str:
        workload = self.workloads[point.case_name]
        parts = []
        if workload.concurrency:
            parts.append(f"c={workload.concurrency}")
        if workload.request_rate:
            parts.append(f"{workload.request_rate:g} req/s")
        return ", ".join(parts) or point.case_name


def load_families(
    db: Database,
    cases: Sequence[Case],
    lanes: Sequence[LaneRow],
    branch: str,
    commit: str | None,
    overlay: str | None,
) -> tuple[list[Family], int]:
    """Those that ran last, at the commit or else at their newest sweep; and how many more ran."""
    last_runs = {lane.key[:2]: lane.last_run.date() for lane in lanes if lane.branch == branch}
    ran = fleet.places_at(db, commit) if commit else set(last_runs)
    grouped = defaultdict(list)
    for case in cases:
        grouped[case.family, case.gpu].append(case)

    def rank(own: Sequence[Case]) -> tuple[bool, date, int]:
        last_run = max(last_runs.get(_place(case), date.min) for case in own)
        return len(own) > 1, last_run, len(own)

    there = [own for own in grouped.values() if not ran.isdisjoint(map(_place, own))]
    drawn = sorted(there, key=rank, reverse=True)[:MOST_FAMILIES]
    places = [_place(case) for own in drawn for case in own]
    points = fleet.points(db, places, branch, list(filter(None, [commit, overlay])), MOST_COMMITS)
    families = (_family(own, points, commit, overlay) for own in drawn)
    return list(filter(None, families)), len(there) - len(drawn)


def _place(case: Case) -> tuple[str, str]:
    return case.case_name, case.gpu


def _family(
    cases: Sequence[Case], points: Sequence[Point], commit: str | None, overlay: str | None
) -> Family | None:
    name, gpu = cases[0].family, cases[0].gpu
    workloads = {case.case_name: case.workload for case in cases}
    own = [point for point in points if point.gpu == gpu and point.case_name in workloads]
    at: dict[str | None, Sweep] = {sweep.commit: sweep for sweep in sweeps(own, workloads)}
    history = [sweep for sweep in at.values() if sweep.points[0].rank is not None]
    shown = newest(history) if history and not commit else at.get(commit)
    return Family(f"{name} on {gpu}", workloads, shown, at.get(overlay), history) if shown else None
