"""What a comparison finds. `compare --format json` prints it as it is."""

from enum import StrEnum

from msgspec import Struct, field

from analysis.gate.rollup import Geomeans, Rollup
from analysis.gate.verdicts import Verdict
from data.model.profiles import KernelDiff
from data.model.sides import Between, Place

PASS, FAIL, CANNOT_TELL = 0, 1, 3


class Relation(StrEnum):
    """How a failure relates to the two sides."""

    SAME = "the same on both"
    WORSE = "the same, but worse on the head"
    DIFFERENT = "different"
    ONLY_BASE = "only on the base"
    ONLY_HEAD = "only on the head"
    RETRIED = "forgiven, as its retry ran well"
    INFRA = "infrastructure"


class OfCase(Struct, frozen=True):
    case_name: str
    gpu: str

    @property
    def place(self) -> Place:
        return self.case_name, self.gpu


class Failure(OfCase, frozen=True):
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


class Kernels(OfCase, frozen=True):
    diff: KernelDiff


class Difference(Struct, frozen=True):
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
    failures: list[Failure] = field(default_factory=list)
    limits: list[BrokenLimit] = field(default_factory=list)
    only_base: list[str] = field(default_factory=list)
    only_head: list[str] = field(default_factory=list)
    # What the head had to run and did not.
    skipped: list[str] = field(default_factory=list)
    not_fixed: list[str] = field(default_factory=list)
    # The cases in which a serious loss could not show, and why.
    unverified: list[Unverified] = field(default_factory=list)
    incidents: list[Between] = field(default_factory=list)
    kernels: list[Kernels] = field(default_factory=list)
    config: list[Difference] = field(default_factory=list)
    new_events: list[Difference] = field(default_factory=list)


def name_of(place: Place) -> str:
    return "{} on {}".format(*place)
