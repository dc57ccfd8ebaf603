"""The two sides of a comparison, in the shapes that `analysis` works on."""

from dataclasses import dataclass, field

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from data.model.enums import Kind, State
from data.model.history import Integers, Lane, RunDetails
from data.model.metrics import Metric

# A case's name and its GPU type.
Place = tuple[str, str]
Matrix = NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class Panel:
    """One metric across the fleet, with a row for each place.

    Each matrix has the newest value first, and is filled up with NaN. Places that the head did
    not run are there too, since their history tells how this metric behaves.
    """

    metric: Metric
    places: list[Place]
    # A number that the cases of one family on one GPU type have in common.
    families: Integers
    head: Matrix
    # The runs at the base commit or, where it has none, at the latest commit before it.
    base: Matrix
    # The branch up to the base, with one point for each commit, and those commits' ranks.
    history: Matrix
    ranks: Integers
    # How many runs a point of the history usually stands for.
    repeats: NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class Base:
    """What a head is compared with."""

    # The commit, or the name that was given if it stands for none that ran.
    commit: str
    branch: str
    # The last commit of the history: the base itself if it is in the branch's series.
    rank: int | None = None
    in_series: bool = True
    # A branch stands for each case's latest runs, at whichever commit.
    is_branch: bool = False

    @property
    def has_runs(self) -> bool:
        return self.rank is not None or not self.in_series


class Between(Struct, frozen=True):
    """An incident that began or ended after one side, and by the other."""

    incident_id: int
    kind: Kind
    state: State
    summary: str
    url: str | None = None


@dataclass(frozen=True, slots=True)
class Sides:
    base: str
    head: str
    # True where the sides are GPU types. The base's runs then stand under the head's places.
    of_gpus: bool = False
    # True where only some cases are compared.
    is_narrowed: bool = False
    # False where the base is not a point of the branch's series, as a pull request is not.
    base_in_series: bool = True
    metrics: dict[str, Metric] = field(default_factory=dict)
    panels: list[Panel] = field(default_factory=list)
    # The metrics that are judged: those that open incidents, or the nearest that each case has.
    # Each has its margin, in percent.
    judged: dict[Place, dict[str, float]] = field(default_factory=dict)
    models: dict[Place, str | None] = field(default_factory=dict)
    # Oldest first. The base's are its last few, for the places that the head ran.
    base_runs: dict[Place, list[RunDetails]] = field(default_factory=dict)
    head_runs: dict[Place, list[RunDetails]] = field(default_factory=dict)
    # For the places with a failure, a limit or a varying count of requests: the base's history with
    # the head at its end, and the details of the runs of its last few commits.
    lanes: dict[Place, Lane] = field(default_factory=dict)
    details: dict[int, RunDetails] = field(default_factory=dict)
    # What the base ran, and what it runs so regularly that the head has to as well.
    on_base: set[Place] = field(default_factory=set)
    regular: set[Place] = field(default_factory=set)
    incidents: list[Between] = field(default_factory=list)
    # The places and metrics in which one of those is a confirmed regression.
    confirmed: set[tuple[Place, str]] = field(default_factory=set)
