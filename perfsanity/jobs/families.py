"""Load the families that the curves draw."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from analysis.fleet.curves import Sweep, newest, sweeps
from data.model.fleet import Point
from data.model.workload import Case, Workload
from data.store import Database, fleet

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
    db: Database, cases: Sequence[Case], branch: str, commit: str | None, overlay: str | None
) -> list[Family]:
    """Each family at the commit, or else at its newest sweep on the branch."""
    grouped = defaultdict(list)
    for case in cases:
        grouped[case.family, case.gpu].append(case)
    wanted = list(filter(None, [commit, overlay]))
    points = defaultdict(list)
    for point in fleet.points(db, list(map(_place, cases)), branch, wanted, MOST_COMMITS):
        points[point.case_name, point.gpu].append(point)
    families = (
        _family(own, [point for case in own for point in points[_place(case)]], commit, overlay)
        for own in grouped.values()
    )
    return list(filter(None, families))


def _place(case: Case) -> tuple[str, str]:
    return case.case_name, case.gpu


def _family(
    cases: Sequence[Case], points: Sequence[Point], commit: str | None, overlay: str | None
) -> Family | None:
    name, gpu = cases[0].family, cases[0].gpu
    workloads = {case.case_name: case.workload for case in cases}
    at: dict[str | None, Sweep] = {sweep.commit: sweep for sweep in sweeps(points, workloads)}
    history = [sweep for sweep in at.values() if sweep.points[0].rank is not None]
    shown = newest(history) if history and not commit else at.get(commit)
    return Family(f"{name} on {gpu}", workloads, shown, at.get(overlay), history) if shown else None
