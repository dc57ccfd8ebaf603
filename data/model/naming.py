"""Which runs are one case, and what it is called.

A given name is the identity. With none, the traits that define the workload are. Either way,
workloads that ran side by side at one commit are different cases, and a case keeps the name that
it was stored under.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from data.model.clustering import Arrival, cluster, distance, log_figure
from data.model.records import LONGEST_JOB
from data.model.variants import SETTING
from data.model.workload import ROUGH

# How far a measured figure may vary within one case, as a log ratio. The answers' length and the
# concurrency reached follow the engine, so over time they get more room than at one commit.
TOLERANCE = 0.07
OVER_TIME = {"out": math.inf, "con": 0.25, "n": math.inf}
IN_ONE_FAMILY = {"out": 0.15}
AT_ONE_COMMIT = {"con": 0.25}
# The traits that are tried first to tell the points of a sweep apart.
TELLING = ("stage", "step", "model", "con", "rate", "in", "out", "batch", "gpus", "tp")
LOAD = ("con", "rate", "batch", "n", "step", "stage")


@dataclass(frozen=True, slots=True)
class Name:
    case: str
    # The first case that differs from this one only in load.
    sibling: str
    # Whether other workloads share its given name.
    in_sweep: bool = False


class Together(NamedTuple):
    """Workloads that ran at one commit on one GPU type."""

    arrivals: Sequence[Arrival]
    start: datetime = datetime.min


@dataclass(slots=True, eq=False)
class _Point:
    """The arrivals of one workload."""

    arrivals: list[Arrival]
    # The traits that tell it from the others of its group.
    splitting: Mapping[str, float]
    name: str

    @property
    def representative(self) -> Arrival:
        return _representative(self.arrivals)


def alias(name: str, aliases: Mapping[str, str]) -> str:
    """Follow renames. A `*` in the old name stands for the same text in the new one."""
    unused = dict(aliases)
    while True:
        for old, new in unused.items():
            start, star, end = old.partition("*")
            if name == old or (star and name.startswith(start) and name.endswith(end)):
                name = new.replace("*", name[len(start) : len(name) - len(end)])
                del unused[old]
                break
        else:
            return name


def alias_in(sweep: str, name: str, aliases: Mapping[str, str]) -> str:
    """A case's own alias or, with none, that of the sweep whose name its own begins with."""
    if (renamed := alias(name, aliases)) != name or not sweep:
        return renamed
    return alias(sweep, aliases) + name.removeprefix(sweep)


def name_cases(
    arrivals: Sequence[Arrival],
    side_by_side: Sequence[Together],
    held: Mapping[Arrival, tuple[str, int]],
) -> dict[Arrival, Name]:
    """Name the case of each arrival. `arrivals` are oldest first.

    `held` has the names that arrivals were stored under, each with the number of its runs.
    """
    by_name = defaultdict(list)
    for arrival in arrivals:
        by_name[arrival.given_case].append(arrival)
    unnamed = by_name.pop(None, [])
    defining = {key for arrival in unnamed for key in arrival.traits.defining}
    tolerances = {key: OVER_TIME.get(key, TOLERANCE) for key in defining}
    groups = [*by_name.values(), *cluster(unnamed, tolerances, _defining)]
    sweeps = _within_groups(groups, side_by_side)
    points = [
        point
        for index, group in enumerate(groups)
        for point in _points(group, _splitting(group, sweeps[index]))
    ]
    _keep_names(points, side_by_side, held)
    kin = defaultdict(list)
    for point in points:
        kin[point.representative.given_case].append(point)
    names: dict[Arrival, Name] = {}
    for given, namesakes in kin.items():
        names |= _with_families(namesakes, set() if given else defining)
    return names


def _within_groups(
    groups: Sequence[Sequence[Arrival]], side_by_side: Iterable[Together]
) -> dict[int, list[Together]]:
    group_of = {arrival: index for index, group in enumerate(groups) for arrival in group}
    sweeps = defaultdict(list)
    for together in side_by_side:
        parts = defaultdict(list)
        for arrival in together.arrivals:
            parts[group_of[arrival]].append(arrival)
        for index, part in parts.items():
            sweeps[index].append(Together(part, together.start))
    return sweeps


def _keep_names(
    points: Sequence[_Point],
    side_by_side: Sequence[Together],
    held: Mapping[Arrival, tuple[str, int]],
) -> None:
    """Give points the names that they were stored under.

    Points that shared a name go on sharing it, as a workload may change over time, unless they
    have run side by side. Then the one with most runs keeps it.
    """
    point_of = {arrival: point for point in points for arrival in point.arrivals}
    occasions = defaultdict(set)
    for index, together in enumerate(side_by_side):
        for arrival in together.arrivals:
            occasions[point_of[arrival]].add(index)
    runs: dict[_Point, Counter[str]] = defaultdict(Counter)
    for arrival, (name, count) in held.items():
        runs[point_of[arrival]][name] += count
    claims = {
        point: runs[point].most_common(1)[0][0]
        for point in sorted(runs, key=lambda point: -runs[point].total())
        # Cases that turn out to be one workload go back to their given name.
        if len(runs[point]) == 1 or point.splitting or not point.representative.given_case
    }
    busy: dict[str, set[int]] = defaultdict(set)
    for point in dict.fromkeys([*claims, *points]):
        traits = point.representative.traits.every
        spelt_out = [
            point.name,
            *(_word(key, traits[key]) for key in point.splitting if key in traits),
        ]
        choices = filter(None, [claims.get(point), point.name])
        free = (name for name in choices if busy[name].isdisjoint(occasions[point]))
        point.name = next(free, "_".join(spelt_out))
        busy[point.name] |= occasions[point]


def _with_families(points: Sequence[_Point], defining: set[str]) -> dict[Arrival, Name]:
    """Name the arrivals of the points that have one given name, or none."""
    tolerances = {key: IN_ONE_FAMILY.get(key, OVER_TIME.get(key, TOLERANCE)) for key in defining}
    for point in points:
        tolerances |= point.splitting
    unloaded = {key: tolerance for key, tolerance in tolerances.items() if key not in LOAD}
    by_representative = {point.representative: point for point in points}
    given = points[0].representative.given_case
    in_sweep = bool(given) and any(point.name != given for point in points)
    names = {
        arrival: Name(
            by_representative[representative].name, by_representative[family[0]].name, in_sweep
        )
        for family in cluster(list(by_representative), unloaded, _every)
        for representative in family
        for arrival in by_representative[representative].arrivals
    }
    # What states nothing but the name means the workload that has kept that name.
    if plain := next((name for name in names.values() if name.case == given), None):
        names |= {arrival: plain for arrival in names if not arrival.traits.every}
    return names


def _defining(arrival: Arrival) -> Mapping[str, str]:
    return arrival.traits.defining


def _every(arrival: Arrival) -> Mapping[str, str]:
    return arrival.traits.every


def _representative(group: Sequence[Arrival]) -> Arrival:
    """The one whose title names the group."""
    return min(group, key=lambda one: (not one.ran_well, not one.traits.title))


def _points(group: list[Arrival], splitting: Mapping[str, float]) -> list[_Point]:
    """Divide a group into its workloads, each with a name made of its traits."""
    given = group[0].given_case
    if not splitting:
        return [_Point(group, splitting, given or _representative(group).traits.title)]
    parts = cluster(group, splitting, _every)
    titles = Counter(_representative(part).traits.title for part in parts)
    points = []
    for part in parts:
        traits = _representative(part).traits
        words = [given, traits.title]
        if not traits.title or titles[traits.title] > 1:
            untold = [key for key in splitting if key not in traits.defining] or splitting
            words += [_word(key, traits.every[key]) for key in untold if key in traits.every]
        points.append(_Point(part, splitting, "_".join(filter(None, words))))
    return points


def _word(key: str, text: str) -> str:
    text = text.replace(" ", "-")
    if key.startswith(SETTING):
        return f"{key.removeprefix(SETTING).rpartition('.')[2]}-{text}"
    if key == "model":
        return text.rstrip("/").rpartition("/")[2]
    return f"{key}-{text}" if text[:1].isalpha() and text != "inf" else f"{key}{text}"


def _splitting(group: Sequence[Arrival], sweeps: Sequence[Together]) -> dict[str, float]:
    """The fewest traits that tell the points of these sweeps apart, each with its tolerance.

    A trait that only follows another, as the number of prompts follows the concurrency, is left
    out, so that it can change over time without starting a new case.
    """
    stated = [
        pair
        for sweep in sweeps
        for arrival in sweep.arrivals
        for pair in arrival.traits.every.items()
    ]
    rough = {key for key, text in stated if text.startswith(ROUGH)}

    def precedence(key: str) -> tuple[object, ...]:
        return key in rough, TELLING.index(key) if key in TELLING else len(TELLING), key

    splitting: dict[str, float] = {}
    for key in sorted({key for key, _ in stated}, key=precedence):
        near = {key: AT_ONE_COMMIT.get(key, TOLERANCE)}
        dividing = _from_the_start(group, sweeps, splitting) if key == "out" else sweeps
        gaps = [gap for sweep in dividing for gap in _gaps(_divided(sweep, near), key)]
        if gaps:
            splitting[key] = min(OVER_TIME.get(key, TOLERANCE), min(gaps) / 2)
            sweeps = [
                Together(part, sweep.start)
                for sweep in sweeps
                for part in _divided(sweep, near)
                if len(part) > 1
            ]
    return splitting


def _divided(sweep: Together, tolerances: Mapping[str, float]) -> list[list[Arrival]]:
    return cluster(sweep.arrivals, tolerances, _every, share_unknown=True)


def _from_the_start(
    group: Sequence[Arrival], sweeps: Sequence[Together], splitting: Mapping[str, float]
) -> list[Together]:
    """The sweeps less the runs whose answers' length was only measured, and came after a history.

    An engine that begins to cut its answers short has not been given another workload.
    """
    began: dict[Arrival, datetime] = {}
    for part in cluster(group, splitting, _every):
        began |= dict.fromkeys(part, _representative(part).first_run)

    def counts(arrival: Arrival, start: datetime) -> bool:
        is_first = start <= began[arrival] and arrival.first_run - began[arrival] < LONGEST_JOB
        return is_first or not arrival.traits.every.get("out", "").startswith(ROUGH)

    return [
        Together([arrival for arrival in arrivals if counts(arrival, start)], start)
        for arrivals, start in sweeps
    ]


def _gaps(parts: Sequence[Sequence[Arrival]], key: str) -> list[float]:
    texts = [
        next(filter(None, (member.traits.every.get(key) for member in part)), "") for part in parts
    ]
    texts.sort(key=log_figure)
    return [distance(one, other) for one, other in pairwise(texts)]
