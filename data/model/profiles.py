"""A run's GPU time by kernel, and how two such profiles differ."""

from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum, auto

from msgspec import Struct

# The categories that the diff reasons about. ingest/profiles/categories.toml has them all.
ATTENTION, GEMM, MOE, COMMUNICATION, OTHER = "attention", "GEMM", "MoE", "communication", "other"
# Why a run that has a profile may be excluded.
PROFILED = "profiled, which slows a run; the case has plain runs"


class Kernel(Struct, frozen=True, gc=False):
    """Times are whole nanoseconds, so that ranks add up alike in any order."""

    name: str
    category: str
    calls: int
    total_ns: int
    # The mean call on the rank where it is shortest. For a collective, that rank waited least.
    quickest_ns: int


class Profile(Struct, frozen=True):
    """One trace or kernel summary, or the sum of a run's."""

    # A digest of each file's content, so that none counts twice.
    traces: frozenset[int]
    kernels: tuple[Kernel, ...]
    # From the first GPU work to the last, summed over GPUs. A kernel summary has none of these.
    wall_ns: int = 0
    idle_ns: int = 0
    # The part of the idle time that came in a few long gaps, as before the first request.
    lull_ns: int = 0

    def joined(self, other: "Profile") -> "Profile":
        """The sum of both. Sums that share a file cannot be taken apart, so the fuller stands."""
        if self.traces & other.traces:
            return max(self, other, key=lambda profile: len(profile.traces))
        return Profile(
            self.traces | other.traces,
            summed([*self.kernels, *other.kernels]),
            self.wall_ns + other.wall_ns,
            self.idle_ns + other.idle_ns,
            self.lull_ns + other.lull_ns,
        )


def summed(kernels: Iterable[Kernel]) -> tuple[Kernel, ...]:
    """One entry for each name, the costliest first."""
    by_name: dict[str, Kernel] = {}
    for new in kernels:
        old = by_name.get(new.name, Kernel(new.name, new.category, 0, 0, new.quickest_ns))
        by_name[new.name] = Kernel(
            new.name,
            new.category,
            old.calls + new.calls,
            old.total_ns + new.total_ns,
            min(old.quickest_ns, new.quickest_ns),
        )
    return tuple(sorted(by_name.values(), key=lambda kernel: (-kernel.total_ns, kernel.name)))


class ProfiledRun(Struct, frozen=True):
    """A run that has a profile."""

    run_id: int
    branch: str
    pr: str | None
    commit_sha: str
    run_time: datetime


class Profiled(Struct, frozen=True):
    """A stored profile, and the run that it is of."""

    run_id: int
    commit_sha: str
    profile: Profile


class KernelShift(StrEnum):
    """What became of a kernel."""

    SLOWER = auto()
    FASTER = auto()
    MORE_CALLS = "called more often"
    FEWER_CALLS = "called less often"
    NEW = auto()
    GONE = auto()
    REPLACED = auto()
    SAME = auto()
    # It differs, but as much between two good profiles, or not in the other bad ones.
    UNSTEADY = auto()


class Diagnosis(StrEnum):
    """What a kernel diff points at."""

    KERNELS = auto()
    # The kernels are the same, and the GPU waits longer: for the host, or for another rank.
    HOST = auto()
    RANKS = auto()
    # Most kernels are slower, as with a lower clock or larger batches.
    ALL_SLOWER = auto()
    # The profiles hold different work, such as prefill in one and decode in the other.
    UNLIKE = auto()
    NOTHING = auto()


class KernelChange(Struct, frozen=True):
    """The bad profile's calls and time are scaled to the length of the good one."""

    name: str
    # Short enough for a sentence, and unlike any other label in the diff.
    label: str
    category: str
    shift: KernelShift
    calls_before: float
    calls_after: float
    us_before: float
    us_after: float
    # Its part of all the GPU time that kernels added, from 0 to 1.
    share: float
    blamed: bool
    # The label of the kernel that it took the place of, whose figures are those before.
    replaces: str | None = None

    @property
    def added_us(self) -> float:
        return self.us_after - self.us_before

    @property
    def time_ratio(self) -> float | None:
        """How many times as long a call takes, for a kernel that both profiles have."""
        if not (self.us_before and self.calls_after):
            return None
        return (self.us_after / self.calls_after) / (self.us_before / self.calls_before)

    @property
    def calls_ratio(self) -> float | None:
        return self.calls_after / self.calls_before if self.calls_before else None


class KernelDiff(Struct, frozen=True):
    good_run_id: int
    good_commit: str
    bad_run_id: int
    bad_commit: str
    reading: Diagnosis
    # The kernels that matter most, the blamed first and then by the time that they added.
    changes: tuple[KernelChange, ...]
    # How much more time all kernels take for the same work.
    growth_pct: float
    # The share of the time in which the GPU had nothing to do, lulls aside. None for a summary.
    idle_pct_before: float | None
    idle_pct_after: float | None

    @property
    def blamed(self) -> list[KernelChange]:
        return [change for change in self.changes if change.blamed]
