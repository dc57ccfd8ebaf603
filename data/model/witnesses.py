"""What the rest of the fleet did when an incident began."""

from dataclasses import dataclass, field
from datetime import datetime

from data.model.findings import LaneKey
from data.model.records import Config
from data.model.workload import Workload


@dataclass(frozen=True, slots=True)
class Window:
    """The ok runs of a branch on one side of a change: within both these ranks and these times."""

    branch: str
    metric: str
    first_rank: int
    last_rank: int
    start: datetime
    end: datetime


@dataclass(frozen=True, slots=True)
class WindowLevel:
    """One lane in one window."""

    # The median of the window's metric, where the lane has it.
    level: float | None
    first_run: int
    last_run: int


@dataclass(frozen=True, slots=True)
class Witness:
    """A case that ran on both sides of an incident, whether it was hit or not."""

    lane: LaneKey
    workload: Workload
    before: float | None = None
    after: float | None = None
    config_before: Config = field(default_factory=dict)
    config_after: Config = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Life:
    """When a lane first and last ran well, and which runs those were."""

    lane: LaneKey
    start: datetime
    end: datetime
    first_run: int
    last_run: int
