"""What `analysis` hands to the store, and what people are shown."""

from datetime import datetime
from typing import Any, NamedTuple, Self

from msgspec import Struct, field
from msgspec.structs import replace

from data.model.clues import AnyClue, Kernels, RootError
from data.model.enums import Cause, Kind, State, Status, Triage
from data.model.profiles import KernelDiff
from data.model.records import Event
from data.text import change_pct, day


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


class Explanation(Struct, frozen=True, omit_defaults=True):
    """What the runs on both sides of a finding show."""

    # The runs just before it and the first that show it, oldest first.
    good_runs: list[int] = field(default_factory=list)
    bad_runs: list[int] = field(default_factory=list)
    has_logs: bool = False
    # Format 1 stored plain words under the name `clues`.
    clues: list[AnyClue] = field(default_factory=list, name="found")
    # What backs the clues, as it is shown.
    events: list[Event] = field(default_factory=list)
    last_lines: str | None = None
    config: list[ConfigChange] = field(default_factory=list)
    # The settings that an error message names.
    named: dict[str, str] = field(default_factory=dict)
    # What both sides showed, in words.
    compared: list[str] = field(default_factory=list)

    @property
    def kernels(self) -> KernelDiff | None:
        return next((clue.diff for clue in self.clues if isinstance(clue, Kernels)), None)

    def without_quotes(self) -> "Explanation":
        """Its runs, and nothing that was read from a log, a config or a profile."""
        return Explanation(self.good_runs, self.bad_runs, self.has_logs)


class Filing(Struct, frozen=True):
    """What a finding keeps when it is worked out anew."""

    # Its own key first, then those of findings that it absorbed. Triage hangs on them.
    keys: tuple[str, ...] = ()
    incident_id: int | None = None
    # The incident that it was first filed under, which may since have been merged into that one.
    first_incident_id: int | None = None
    # The id of the case that it was first found in, whose name it follows.
    case_id: int | None = None
    # When it could first have been news: later than `since` for a step that took nights to see.
    noticed: datetime | None = None


class Finding(Struct, frozen=True, kw_only=True):
    """What an incident means for one lane. It is a `Change`, a `Failure` or a `Silence`."""

    case_name: str
    gpu: str
    branch: str
    kind: Kind
    state: State = State.CONFIRMED
    # What tells it from the lane's others of its kind: a change's metric, a failure's signature.
    metric: str = ""
    signature: str = ""
    good_commit: str | None = None
    bad_commit: str | None = None
    good_time: datetime | None = None
    # The first and the last run that show it. They identify it while its commits may shift.
    since: datetime
    until: datetime
    recovered_commit: str | None = None
    recovered_time: datetime | None = None
    explanation: Explanation = field(default_factory=Explanation)
    filing: Filing = Filing()

    @property
    def lane(self) -> LaneKey:
        return LaneKey(self.case_name, self.gpu, self.branch)

    @property
    def key(self) -> str:
        return self.filing.keys[0]

    @property
    def ongoing(self) -> bool:
        return self.state in (State.SUSPECTED, State.CONFIRMED)

    @property
    def size_pct(self) -> float | None:
        """The one size that every place shows. Only a change has one."""
        return None

    @property
    def labels(self) -> list[str]:
        """What findings with one cause have in common."""
        labels = [label for clue in self.explanation.clues if (label := clue.label)]
        # What another test accounts for shares no cause with what it does not.
        return [Cause.WORKLOAD] if Cause.WORKLOAD in labels else labels

    def recovered(self, commit: str | None, time: datetime) -> Self:
        return replace(self, state=State.RECOVERED, recovered_commit=commit, recovered_time=time)

    def explained(self, **parts: Any) -> Self:
        return replace(self, explanation=replace(self.explanation, **parts))

    def filed(self, **parts: Any) -> Self:
        return replace(self, filing=replace(self.filing, **parts))


class SharedGain(Struct, frozen=True):
    """A gain that took a case back to its old level, and that the spared cases made too."""

    commit: str
    time: datetime
    spared_pct: float


class Change(Finding, frozen=True, kw_only=True):
    """A step or a drift of one metric that is worth attention."""

    before: float
    after: float
    # The level of the newest points, where a later step has made that another.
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
    # Whether it is one noisy metric that moved while its siblings and the others stayed flat.
    lone: bool = False
    # The level at which it recovered, and why that was no fix.
    regained: float | None = None
    shared_gain: SharedGain | None = None
    # The commits on each side of the largest gain that followed, and the level after it.
    largest_gain: tuple[str, str, float] | None = None
    # For a branch that began at the bad level of another's loss: that branch, and its bad commit.
    inherited: tuple[str, str] | None = None

    @property
    def change_pct(self) -> float | None:
        return change_pct(self.before, self.after)

    @property
    def level(self) -> float:
        """Where it leaves its series: at the level it moved to, less what has come back since.

        A further move the same way is another finding's, and so is the loss of a gain.
        """
        if (
            self.kind != Kind.REGRESSION
            or not self.ongoing
            or self.today is None
            or self.shared_gain
        ):
            return self.after
        return sorted((self.before, self.after, self.today))[1]

    @property
    def size_pct(self) -> float | None:
        return change_pct(self.before, self.level)

    def progress(self, value: float) -> float:
        """Where a value lies, from 0 at the level before to 1 at the level after."""
        return (value - self.before) / (self.after - self.before)


class Failure(Finding, frozen=True, kw_only=True):
    """Nights on which a case gave no usable result, or lost requests."""

    kind: Kind = Kind.FAILURE
    status: Status = Status.FAILED
    failed_runs: int = field(default=1, name="points_after")

    @property
    def labels(self) -> list[str]:
        """Its root error."""
        return [clue.label for clue in self.explanation.clues if isinstance(clue, RootError)]


class Silence(Finding, frozen=True, kw_only=True):
    """A case that stopped while others went on: due at `since`, and overdue at `until`."""

    kind: Kind = Kind.MISSING


def precedence(finding: Finding) -> int:
    """The position of its metric among those that open incidents, or 0 if it has none."""
    return finding.precedence if isinstance(finding, Change) else 0


def is_infra(finding: Finding) -> bool:
    return isinstance(finding, Failure) and finding.status == Status.INFRA


class Member(Struct, frozen=True):
    """A finding of an incident, with what holds for it today."""

    finding: Finding
    triage: Triage
    # When its lane last ran, whether it has stopped, and the `missing` incident that says so.
    last_run: datetime | None = None
    has_stopped: bool = False
    stopped_with: int | None = None
    # When its lane was retired.
    retire_time: datetime | None = None

    @property
    def lane(self) -> LaneKey:
        return self.finding.lane

    @property
    def is_open(self) -> bool:
        return self.finding.ongoing and self.triage in (Triage.NEW, Triage.ACKNOWLEDGED)


class LaneRow(Struct, kw_only=True):
    case_name: str
    gpu: str
    branch: str
    last_status: Status
    last_commit: str
    last_run: datetime
    # When its rhythm says the next run should come, and when that is no longer just late.
    due: datetime | None
    overdue: datetime | None
    # Why its runs do not show that it is well.
    doubt: str | None = None
    # Whether a try failed on its newest night, and was forgiven.
    was_retried: bool = False
    first_commit: str | None = None
    first_run: datetime | None = None

    @property
    def key(self) -> LaneKey:
        return LaneKey(self.case_name, self.gpu, self.branch)


class Fix(Struct, frozen=True):
    """A commit where a loss came back, and why it is taken for the fix."""

    sha: str
    subject: str
    # A clause, such as "which reverts 5d34e9e". For a guess it is a sentence.
    reason: str
    # The suspect that its message reverts or names. Without one it is a guess.
    undoes: str | None = None


class Comeback(Struct, frozen=True):
    """Where most or all of a loss came back."""

    last_bad: str
    better: str
    # Those after the one up to the other, newest first, if a repository has shown them all.
    commits: tuple[str, ...] = ()
    fix: Fix | None = None


class Frame(Struct, frozen=True, omit_defaults=True):
    """What the whole fleet says of an incident, whichever of its cases it is told for."""

    good: str | None = None
    bad: str | None = None
    # How many commits follow `good` up to `bad`, where a repository has shown them.
    commits: int | None = None
    # Whether other commits are known or likely to lie between the two.
    is_wide: bool = False
    # The days between the last good result and the first bad one, where that is a long pause.
    pause_days: int | None = None
    # The keys of findings whose own range misses this one.
    outliers: tuple[str, ...] = ()
    clues: tuple[AnyClue, ...] = ()
    comeback: Comeback | None = None
    # What people have added: the culprit's hash and subject, and the notes that fall in its range.
    culprit: tuple[str, str] | None = None
    notes: tuple[str, ...] = ()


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
    frame: Frame
    # Whether all its open cases have stopped running, and the `missing` incident that says so.
    has_stopped: bool = False
    stopped_with: int | None = None
    culprit_commit: str | None = None
    fix_commit: str | None = None


class Incident(IncidentRow, kw_only=True):
    """An incident as people see it: with its triage, and the finding that its summary tells of."""

    triage: Triage
    bug_url: str | None
    assignee: str | None
    is_open: bool
    lead: Finding
    # Who retired the lead's lane, and when.
    retired_by: str | None = None
    retire_time: datetime | None = None

    @property
    def mark(self) -> str:
        """Its triage as people read it. A retirement counts as `expected`, but is another thing."""
        if self.triage == Triage.EXPECTED and self.retire_time:
            return f"retired by {self.retired_by or 'someone'} on {day(self.retire_time)}"
        return self.triage
