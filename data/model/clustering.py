"""Gather the descriptions of workloads that agree, allowing for unknown and measured traits."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache

from data.model.workload import ROUGH, Traits


@dataclass(frozen=True, slots=True, eq=False)
class Arrival:
    """One way in which runs have described themselves."""

    given_case: str | None
    traits: Traits
    # A run that is not ok has measured figures that are off by the requests it lost.
    ran_well: bool = True
    first_run: datetime = datetime.min


@cache
def log_figure(text: str) -> float:
    """A figure on the log scale, or infinity for a word."""
    try:
        return math.log1p(abs(float(text.removeprefix(ROUGH))))
    except ValueError:
        return math.inf


def distance(one: str, other: str) -> float:
    """How far apart two values are.

    Stated values are the same or not. A measured one is as far off as its figure.
    """
    if one == other:
        return 0.0
    if one.startswith(ROUGH) or other.startswith(ROUGH):
        return abs(log_figure(one) - log_figure(other))
    return math.inf


def cluster(
    arrivals: Sequence[Arrival],
    tolerances: Mapping[str, float],
    traits_of: Callable[[Arrival], Mapping[str, str]],
    *,
    share_unknown: bool = False,
) -> list[list[Arrival]]:
    """Gather those that agree in the traits named, keeping their order. Unknown agrees with all.

    One that fits several groups equally stays apart, unless it did not run well, and has to be
    seen by a case that can recover. With `share_unknown` it joins the first.
    """
    stated = {
        arrival: {key: text for key, text in traits_of(arrival).items() if key in tolerances}
        for arrival in arrivals
    }
    groups = _Groups(tolerances)
    place = {}
    # Those that state most go first, so that a vague one never bridges two that differ.
    for one in sorted(arrivals, key=lambda arrival: (not arrival.ran_well, -len(stated[arrival]))):
        fitting = groups.best(stated[one], trust_figures=one.ran_well)
        is_clear = len(fitting) == 1 or (fitting and (share_unknown or not one.ran_well))
        place[one] = fitting[0] if is_clear else groups.open()
        if one.ran_well or not is_clear:
            groups.learn(place[one], stated[one])
    gathered = defaultdict(list)
    for one in arrivals:
        gathered[place[one]].append(one)
    return list(gathered.values())


class _Groups:
    """The traits of each group so far, indexed so that thousands of groups stay quick to search."""

    def __init__(self, tolerances: Mapping[str, float]) -> None:
        self._tolerances = tolerances
        self._traits: list[dict[str, str]] = []
        self._with: dict[tuple[str, str], set[int]] = defaultdict(set)
        self._open_to: dict[str, set[int]] = {key: set() for key in tolerances}

    def open(self) -> int:
        self._traits.append({})
        for indexes in self._open_to.values():
            indexes.add(len(self._traits) - 1)
        return len(self._traits) - 1

    def learn(self, index: int, traits: Mapping[str, str]) -> None:
        for key, text in traits.items():
            if self._traits[index].setdefault(key, text) == text and not text.startswith(ROUGH):
                self._open_to[key].discard(index)
                self._with[key, text].add(index)

    def best(self, traits: Mapping[str, str], *, trust_figures: bool) -> list[int]:
        """The groups that these traits fit best: most in common, then nearest, then least more."""
        exact = [pair for pair in traits.items() if not pair[1].startswith(ROUGH)]
        candidates: Iterable[int] = range(len(self._traits))
        if exact:
            rarest = min(
                exact, key=lambda pair: len(self._with[pair]) + len(self._open_to[pair[0]])
            )
            candidates = sorted(self._with[rarest] | self._open_to[rarest[0]])
        by_fit = defaultdict(list)
        for index in candidates:
            known = self._traits[index]
            gaps = {key: distance(traits[key], known[key]) for key in traits.keys() & known.keys()}
            # Figures that may be off are passed over only where all that is stated agrees.
            is_vouched = not trust_figures and all(key in known for key, _ in exact)
            if all(
                gap < math.inf and (gap <= self._tolerances[key] or is_vouched)
                for key, gap in gaps.items()
            ):
                is_as_vague = trust_figures and len(known) == len(traits)
                by_fit[-len(gaps), sum(gaps.values()), not is_as_vague].append(index)
        return by_fit[min(by_fit)] if by_fit else []
