"""Throughput against latency for a family, and the most that it serves within limits.

Nothing is interpolated: every figure is that of a load which was run.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from math import inf

from data.model.fleet import Point
from data.model.metrics import Metric, metric_named
from data.model.workload import Workload

# A load that has not been run for this long is taken to have left the sweep.
REMEMBERED = timedelta(days=14)


@dataclass(frozen=True, slots=True)
class Sweep:
    """A family's points at one commit, from the lightest load to the heaviest."""

    points: list[Point]

    @property
    def commit(self) -> str:
        return self.points[0].commit_sha

    @property
    def time(self) -> datetime:
        return min(point.time for point in self.points)


@dataclass(frozen=True, slots=True)
class Yardstick:
    """How points are measured against each other."""

    throughput: Metric
    per_gpu: bool
    # The highest value that each latency may have.
    limits: Mapping[str, float]

    @property
    def unit(self) -> str:
        unit = self.throughput.unit
        return f"{unit} per GPU".strip() if self.per_gpu else unit

    def rate(self, point: Point) -> float | None:
        total, gpus = point.values.get(self.throughput.name), point.gpu_count if self.per_gpu else 1
        return total / gpus if total is not None and gpus else None

    def served(self, point: Point) -> float:
        """Its throughput if it is known to meet the limits, and otherwise nothing."""
        meets = all(
            name in point.values and point.values[name] <= most
            for name, most in self.limits.items()
        )
        return (self.rate(point) or 0.0) if meets else 0.0

    def best(self, sweep: Sweep) -> Point | None:
        return max(filter(self.served, sweep.points), key=self.served, default=None)

    def can_judge(self, point: Point) -> bool:
        return self.rate(point) is not None and self.limits.keys() <= point.values.keys()


@dataclass(frozen=True, slots=True)
class Capacity:
    sweep: Sweep
    # None where no load meets the limits.
    best: Point | None
    # A load that lately served more gave no result here, so the capacity may be higher.
    is_partial: bool


def sweeps(points: Iterable[Point], workloads: Mapping[str, Workload]) -> list[Sweep]:
    """One family's points by commit, in the branch's order. `workloads` is by case name."""

    def order(point: Point) -> tuple[float, ...]:
        workload = workloads[point.case_name]
        return point.rank or 0, workload.concurrency or inf, workload.request_rate or inf

    by_commit = defaultdict(list)
    for point in sorted(points, key=order):
        by_commit[point.commit_sha].append(point)
    return list(map(Sweep, by_commit.values()))


def newest(history: Sequence[Sweep]) -> Sweep:
    """The last sweep that ran most of the loads. Someone's rerun of one or two is no curve."""
    lately = [sweep for sweep in history if history[-1].time - sweep.time < REMEMBERED]
    most = max(len(sweep.points) for sweep in lately)
    return next(sweep for sweep in reversed(lately) if 2 * len(sweep.points) > most)


def nearest_metric(wanted: str, points: Iterable[Point]) -> Metric | None:
    """That metric or a stand-in: whichever most points have, and of those the nearest."""
    present = Counter(name for point in points for name in point.values)
    name = max((wanted, *metric_named(wanted).stand_ins), key=present.__getitem__)
    return metric_named(name) if present[name] else None


def capacities(history: Sequence[Sweep], yardstick: Yardstick) -> list[Capacity]:
    found = []
    latest: dict[str, Point] = {}
    for sweep in history:
        judged = {point.case_name: point for point in sweep.points if yardstick.can_judge(point)}
        if not judged:
            continue
        latest |= judged
        best = yardstick.best(sweep)
        served = yardstick.served(best) if best else 0.0
        is_partial = any(
            yardstick.served(point) > served and sweep.time - point.time < REMEMBERED
            for point in latest.values()
        )
        found.append(Capacity(sweep, best, is_partial))
    return found
