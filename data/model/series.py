"""What detection says of each series, as it is stored."""

from datetime import datetime

from msgspec import Struct

from data.model.enums import Kind, State
from data.model.findings import Change, LaneKey


class ChangeRow(Struct, kw_only=True):
    case_name: str
    gpu: str
    branch: str
    metric: str
    previous_commit_sha: str
    commit_sha: str
    run_time: datetime
    drift_end_commit: str | None
    before_value: float
    after_value: float
    change_pct: float | None
    direction: Kind
    state: State
    noise: float
    points_before: int
    points_after: int
    p_value: float
    # The one that it opens, supports or ends.
    finding: Change | None = None


class SeriesRow(Struct, kw_only=True):
    case_name: str
    gpu: str
    branch: str
    metric: str
    higher_is_better: bool | None
    opens_incidents: bool
    # Its place among those of its lane that do.
    precedence: int | None
    points: int
    noise: float
    two_level: bool
    smallest_jump: float | None
    # How far each past blip went in the worse direction, on the log scale.
    blips: list[float]
    # Known only where it opens incidents.
    first_level: float | None

    @property
    def lane(self) -> LaneKey:
        return LaneKey(self.case_name, self.gpu, self.branch)
