"""What a comparison finds. `compare --format json` prints it as it is."""

from enum import StrEnum

from msgspec import Struct, field

from data.model.profiles import KernelDiff
from data.model.sides import Between, Place

PASS, FAIL, CANNOT_TELL = 0, 1, 3


class Outcome(StrEnum):
    """What became of one series, in the order that a reader should see them."""

    REGRESSION = "regression"
    # A large drop that noise does not explain, and that these runs do not prove.
    UNSETTLED = "unsettled"
    # The head did other work than the base, which accounts for what moved.
    UNLIKE = "not like for like"
    SLOW_HOST = "slow host"
    BLIP = "blip"
    IMPROVEMENT = "improvement"
    TOO_NOISY = "too noisy"
    NO_HISTORY = "no history"
    UNCHANGED = "unchanged"


class OfCase(Struct, frozen=True):
    case_name: str
    gpu: str

    @property
    def place(self) -> Place:
        return self.case_name, self.gpu


class Verdict(OfCase, frozen=True):
    metric: str
    base: float | None
    head: float
    change_pct: float | None
    verdict: Outcome
    noise_pct: float | None = None
    # For an open question: how many runs in all would settle it, if any would. The base needs
    # more only where its number is given.
    repeats_needed: int | None = None
    base_repeats_needed: int | None = None
    note: str = ""
    advisory: bool = False


class Geomeans(Struct, kw_only=True):
    """Each has an entry for each metric."""

    geomean_pct: dict[str, float] = field(default_factory=dict)
    geomean_interval_pct: dict[str, tuple[float, float]] = field(default_factory=dict)
    geomean_cases: dict[str, int] = field(default_factory=dict)


class Rollup(Geomeans, kw_only=True):
    model: str | None
    gpu: str
    cases: int


class Relation(StrEnum):
    """How a failure relates to the two sides."""

    SAME = "the same on both"
    WORSE = "the same, but worse on the head"
    DIFFERENT = "different"
    ONLY_BASE = "only on the base"
    ONLY_HEAD = "only on the head"
    RETRIED = "forgiven, as its retry ran well"
    INFRA = "infrastructure"


class CaseFailure(OfCase, frozen=True):
    relation: Relation
    base: str | None
    head: str | None
    advisory: bool = False


class BrokenLimit(OfCase, frozen=True):
    """The head is beyond a hard limit or, with no value, has stopped measuring it."""

    metric: str
    limit: float
    head: float | None
    advisory: bool = False


class Unverified(OfCase, frozen=True):
    reason: str
    advisory: bool = False


class CaseKernels(OfCase, frozen=True):
    diff: KernelDiff


class HeadDifference(Struct, frozen=True):
    """A config key that differs, or an event that only the head has, and the cases it is in."""

    what: str
    base: str | None
    head: str | None
    cases: list[str]


class Comparison(Geomeans, kw_only=True):
    """The geometric means are over the cases that both sides ran."""

    base: str
    head: str
    # As they were asked for, such as a tag or a branch.
    base_name: str = ""
    head_name: str = ""
    # True where the sides are GPU types, so that worse is no regression.
    of_gpus: bool = False
    exit_code: int = PASS
    summary: str = ""
    rollup: list[Rollup] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)
    failures: list[CaseFailure] = field(default_factory=list)
    limits: list[BrokenLimit] = field(default_factory=list)
    only_base: list[str] = field(default_factory=list)
    only_head: list[str] = field(default_factory=list)
    # What the head had to run and did not.
    skipped: list[str] = field(default_factory=list)
    not_fixed: list[str] = field(default_factory=list)
    # The cases in which a serious loss could not show, and why.
    unverified: list[Unverified] = field(default_factory=list)
    incidents: list[Between] = field(default_factory=list)
    kernels: list[CaseKernels] = field(default_factory=list)
    config: list[HeadDifference] = field(default_factory=list)
    new_events: list[HeadDifference] = field(default_factory=list)


def name_of(place: Place) -> str:
    return "{} on {}".format(*place)
