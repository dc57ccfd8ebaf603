"""What `analysis` hands to the store, and what people are shown."""

from datetime import datetime
from typing import NamedTuple

from msgspec import Struct, field

from data.model.records import Event
from data.model.words import Cause, Kind, State, Status, Triage


class LaneKey(NamedTuple):
    """A lane is one case on one GPU type on one branch. It has a series for each metric."""

    case_name: str
    gpu: str
    branch: str

    def __str__(self) -> str:
        return f"{self.case_name} on {self.gpu}"


class ConfigChange(Struct, frozen=True):
    key: str
    before: str | None
    after: str | None


class Evidence(Struct, omit_defaults=True):
    before: float | None = None
    after: float | None = None
    today: float | None = None
    unit: str = ""
    noise: float = 0.0
    points_before: int = 0
    points_after: int = 0
    p_value: float | None = None
    drift: bool = False
    # The widest commit range that the noise allows, where it is more than the likeliest one.
    widest: tuple[str, str] | None = None
    # Position of the metric among those that open incidents.
    precedence: int = 0
    status: Status | None = None
    # Why it happened, as sentences, and as labels that findings with one cause have in common.
    reasons: list[str] = field(default_factory=list)
    clues: list[str] = field(default_factory=list)
    over_capacity: str | None = None
    # The settings that an error message names.
    named: dict[str, str] = field(default_factory=dict)
    # Whether an older commit, run again, showed it too.
    cleared: bool = False
    has_logs: bool = False
    events: list[Event] = field(default_factory=list)
    config: list[ConfigChange] = field(default_factory=list)
    moved: dict[str, float] = field(default_factory=dict)
    last_lines: str | None = None
    # The runs just before it and the first that show it, oldest first.
    good_runs: list[int] = field(default_factory=list)
    bad_runs: list[int] = field(default_factory=list)

    @property
    def labels(self) -> list[str]:
        """What findings with one cause have in common."""
        return self.clues


class Finding(Struct, kw_only=True):
    """What one incident means for one lane: a change worth attention, a failure or a silence."""

    case_name: str
    gpu: str
    branch: str
    kind: Kind
    state: State
    metric: str = ""
    signature: str = ""
    good_commit: str | None = None
    bad_commit: str | None = None
    recovered_commit: str | None = None
    good_time: datetime | None = None
    # The first and the last run that show it. They identify it while its commits may shift.
    since: datetime
    until: datetime
    recovered_time: datetime | None = None
    # When it could first have been news: later than `since` for a step that took nights to see.
    noticed: datetime | None = None
    change_pct: float | None = None
    cause: Cause = Cause.UNKNOWN
    evidence: Evidence = field(default_factory=Evidence)
    # Its own key first, then those of findings it absorbed. Triage hangs on them.
    keys: list[str] = field(default_factory=list)
    incident_id: int | None = None

    @property
    def lane(self) -> LaneKey:
        return LaneKey(self.case_name, self.gpu, self.branch)

    @property
    def ongoing(self) -> bool:
        return self.state in (State.SUSPECTED, State.CONFIRMED)

    def recover(self, commit: str, time: datetime) -> None:
        self.state, self.recovered_commit, self.recovered_time = State.RECOVERED, commit, time


class Member(Finding, kw_only=True):
    triage: Triage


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
    finding: Finding | None = None


class SeriesRow(Struct, kw_only=True):
    case_name: str
    gpu: str
    branch: str
    metric: str
    higher_is_better: bool | None
    opens_incidents: bool
    points: int
    noise: float
    two_level: bool
    smallest_jump: float | None
    # How far each past blip went in the worse direction, on the log scale.
    blips: list[float]


class LaneRow(Struct, kw_only=True):
    case_name: str
    gpu: str
    branch: str
    model: str | None
    last_status: Status
    last_commit: str
    last_run: datetime
    # When its rhythm says the next run should come, and when that is no longer just late.
    due: datetime | None
    overdue: datetime | None

    @property
    def key(self) -> LaneKey:
        return LaneKey(self.case_name, self.gpu, self.branch)


class IncidentRow(Struct, kw_only=True):
    incident_id: int
    kind: Kind
    state: State
    cause: Cause
    summary: str
    branch: str
    last_good_commit: str | None
    first_bad_commit: str | None
    recovered_commit: str | None
    case_count: int
    worst_change_pct: float | None
    since: datetime
    noticed: datetime
    recovered_time: datetime | None
    needs_attention: bool
    priority: float
    lead_key: str


class Incident(IncidentRow, kw_only=True):
    """An incident as people see it: with its triage, and the finding that its summary tells of."""

    triage: Triage
    bug_url: str | None
    is_open: bool
    lead: Finding
