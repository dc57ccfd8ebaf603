"""Which runs are one case, and what it is called.

A given name is the identity. With none, the traits that define the workload are. Either way,
workloads that ran side by side at one commit are different cases.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from data.model.clustering import Arrival, cluster, distance, log_figure
from data.model.workload import ROUGH

# How far a measured figure may vary within one case, as a log ratio. Over time the outputs and
# the concurrency reached follow the engine, so they get more room than repeats at one commit do.
TOLERANCE = 0.07
OVER_TIME = {"out": 0.15, "con": 0.25, "n": math.inf}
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
    arrivals: Sequence[Arrival], side_by_side: Iterable[Collection[Arrival]]
) -> dict[Arrival, Name]:
    """`arrivals` are oldest first. Each set in `side_by_side` ran at one commit on one GPU type."""
    by_name = defaultdict(list)
    for arrival in arrivals:
        by_name[arrival.given_case].append(arrival)
    unnamed = by_name.pop(None, [])
    defining = {key for one in unnamed for key in one.traits.defining}
    by_workload = cluster(unnamed, _tolerances(defining), _defining)
    groups = [*by_name.values(), *by_workload]

    group_of = {arrival: index for index, group in enumerate(groups) for arrival in group}
    sweeps = defaultdict(list)
    for together in side_by_side:
        parts = defaultdict(list)
        for arrival in together:
            parts[group_of[arrival]].append(arrival)
        for index, part in parts.items():
            sweeps[index].append(part)

    names: dict[Arrival, Name] = {}
    for index, group in enumerate(groups):
        names |= _name_points(group, _splitting(sweeps[index]))
    firsts = [_speaker(group) for group in by_workload]
    for family in cluster(firsts, _tolerances(defining - set(LOAD)), _defining):
        for first in family[1:]:
            for arrival in groups[group_of[first]]:
                if names[arrival].case == names[first].case:
                    names[arrival] = Name(names[arrival].case, names[family[0]].case)
    return names


def _defining(arrival: Arrival) -> Mapping[str, str]:
    return arrival.traits.defining


def _every(arrival: Arrival) -> Mapping[str, str]:
    return arrival.traits.every


def _tolerances(keys: Iterable[str]) -> dict[str, float]:
    return {key: OVER_TIME.get(key, TOLERANCE) for key in keys}


def _speaker(group: Sequence[Arrival]) -> Arrival:
    """The one whose title names the group."""
    return min(group, key=lambda one: (not one.ran_well, not one.traits.title))


def _name_points(group: Sequence[Arrival], splitting: Mapping[str, float]) -> dict[Arrival, Name]:
    given = group[0].given_case
    if not splitting:
        name = given or _speaker(group).traits.title
        return dict.fromkeys(group, Name(name, name))
    points = cluster(group, splitting, _every)
    speakers = list(map(_speaker, points))
    titles = Counter(one.traits.title for one in speakers)
    cases = {}
    for speaker in speakers:
        title, traits = speaker.traits.title, speaker.traits.every
        words = [given, title]
        if not title or titles[title] > 1:
            untold = [key for key in splitting if key not in speaker.traits.defining] or splitting
            words += [_word(key, traits[key]) for key in untold if key in traits]
        cases[speaker] = "_".join(filter(None, words))
    unloaded = {key: tolerance for key, tolerance in splitting.items() if key not in LOAD}
    siblings = {one: family[0] for family in cluster(speakers, unloaded, _every) for one in family}
    return {
        arrival: Name(cases[speaker], cases[siblings[speaker]], bool(given))
        for speaker, point in zip(speakers, points, strict=True)
        for arrival in point
    }


def _word(key: str, text: str) -> str:
    text = text.replace(" ", "-")
    if key == "model":
        return text.rstrip("/").rpartition("/")[2]
    return f"{key}-{text}" if text[:1].isalpha() and text != "inf" else f"{key}{text}"


def _splitting(sweeps: Sequence[Sequence[Arrival]]) -> dict[str, float]:
    """The fewest traits that tell the points of these sweeps apart, each with its tolerance.

    A trait that only follows another, as the number of prompts follows the concurrency, is left
    out, so that it can change over time without starting a new case.
    """
    stated = [pair for sweep in sweeps for one in sweep for pair in one.traits.every.items()]
    rough = {key for key, text in stated if text.startswith(ROUGH)}

    def precedence(key: str) -> tuple[object, ...]:
        return key in rough, TELLING.index(key) if key in TELLING else len(TELLING), key

    splitting: dict[str, float] = {}
    for key in sorted({key for key, _ in stated}, key=precedence):
        near = {key: AT_ONE_COMMIT.get(key, TOLERANCE)}
        divided = [cluster(sweep, near, _every, share_unknown=True) for sweep in sweeps]
        gaps = [gap for parts in divided for gap in _gaps(parts, key)]
        if gaps:
            splitting[key] = min(OVER_TIME.get(key, TOLERANCE), min(gaps) / 2)
        sweeps = [part for parts in divided for part in parts if len(part) > 1]
    return splitting


def _gaps(parts: Sequence[Sequence[Arrival]], key: str) -> list[float]:
    texts = [next(filter(None, (one.traits.every.get(key) for one in part)), "") for part in parts]
    texts.sort(key=log_figure)
    return [distance(one, other) for one, other in pairwise(texts)]
