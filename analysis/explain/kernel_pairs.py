"""Set two profiles side by side, kernel by kernel, as if they covered the same number of steps."""

import math
import re
from bisect import bisect_left
from dataclasses import dataclass, replace
from itertools import accumulate, product

from data.model.profiles import COMMUNICATION, OTHER, Kernel, KernelShift, Profile

# A kernel that takes another's place is called within this factor as often, or is of its category.
LIKE_CALLS = 1.25
# Only so many of the costliest new and vanished kernels are tried against one another.
MOST_REPLACED = 60


@dataclass(frozen=True, slots=True)
class KernelPair:
    """A kernel in both profiles, or in one. The figures after are scaled to those before."""

    name: str
    category: str
    calls_before: float
    calls_after: float
    us_before: float
    us_after: float
    replaces: str | None = None

    @property
    def added_us(self) -> float:
        return self.us_after - self.us_before

    @property
    def is_shared(self) -> bool:
        return bool(self.us_before and self.us_after and not self.replaces)

    @property
    def time_ratio(self) -> float:
        return (self.us_after / self.calls_after) / (self.us_before / self.calls_before)

    @property
    def shift(self) -> KernelShift:
        """The way in which it moved most, given that it did."""
        if self.replaces:
            return KernelShift.REPLACED
        if not self.is_shared:
            return KernelShift.NEW if self.us_after else KernelShift.GONE
        by_calls = self.calls_after / self.calls_before
        if self.added_us > 0:
            return KernelShift.MORE_CALLS if by_calls > self.time_ratio else KernelShift.SLOWER
        return KernelShift.FEWER_CALLS if by_calls < self.time_ratio else KernelShift.FASTER


@dataclass(frozen=True, slots=True)
class Pairing:
    pairs: dict[str, KernelPair]
    us_before: float
    added_us: float
    # The share of calls that went to kernels that both have, in the profile where it is less.
    shared_calls: float
    idle_us_before: float
    added_idle_us: float
    added_rank_wait_us: float

    def added_by(self, name: str) -> float:
        return self.pairs[name].added_us if name in self.pairs else 0.0


def pair_up(good: Profile, bad: Profile) -> Pairing:
    before, after = ({kernel.name: kernel for kernel in side.kernels} for side in (good, bad))
    shared = [name for name in before if name in after]
    scale = _length_ratio([(before[name].calls, after[name].calls) for name in shared])
    pairs = {}
    for name, kernel in (before | after).items():
        absent = Kernel(name, kernel.category, 0, 0, 0)
        old, new = before.get(name, absent), after.get(name, absent)
        # Less than one call in either trace is only where the trace happened to begin or end.
        is_edge = old.calls and new.calls and abs(new.calls - scale * old.calls) < max(scale, 1)
        length = new.calls / old.calls if is_edge else scale
        times = _own_us(old), _own_us(new) / length
        pairs[name] = KernelPair(name, kernel.category, old.calls, new.calls / length, *times)
    idle_before, idle_after = ((side.idle_ns - side.lull_ns) / 1000 for side in (good, bad))
    return Pairing(
        pairs=_with_replacements(pairs),
        us_before=sum(pair.us_before for pair in pairs.values()),
        added_us=sum(pair.added_us for pair in pairs.values()),
        shared_calls=min(
            sum(side[name].calls for name in shared) / sum(kernel.calls for kernel in side.values())
            for side in (before, after)
        ),
        idle_us_before=idle_before,
        added_idle_us=idle_after / scale - idle_before if good.wall_ns and bad.wall_ns else 0.0,
        added_rank_wait_us=_rank_wait_us(bad) / scale - _rank_wait_us(good),
    )


def _length_ratio(calls: list[tuple[int, int]]) -> float:
    """How many times as many steps the second profile has: the median ratio of calls.

    A kernel that runs in every layer says more than one that ran once, but the weights are
    logarithms so that no single kernel decides.
    """
    votes = sorted((after / before, math.log1p(min(before, after))) for before, after in calls)
    if not votes:
        return 1.0
    totals = list(accumulate(weight for _, weight in votes))
    return votes[bisect_left(totals, totals[-1] / 2)][0]


def _own_us(kernel: Kernel) -> float:
    """A collective's time, less what its ranks spent waiting for the slowest."""
    is_collective = kernel.category == COMMUNICATION
    return (kernel.calls * kernel.quickest_ns if is_collective else kernel.total_ns) / 1000


def _rank_wait_us(profile: Profile) -> float:
    return sum(kernel.total_ns / 1000 - _own_us(kernel) for kernel in profile.kernels)


def _with_replacements(pairs: dict[str, KernelPair]) -> dict[str, KernelPair]:
    """Join each kernel that is gone with the new one most like it, if any is."""
    gone = [pair for pair in pairs.values() if not pair.calls_after][:MOST_REPLACED]
    new = [pair for pair in pairs.values() if not pair.calls_before][:MOST_REPLACED]
    words = {pair.name: set(re.findall(r"[a-z]+|\d+", pair.name.lower())) for pair in gone + new}

    def likeness(old: KernelPair, heir: KernelPair) -> float:
        like_calls = 1 / LIKE_CALLS <= heir.calls_after / old.calls_before <= LIKE_CALLS
        like_work = old.category == heir.category != OTHER
        if not (like_calls or like_work):
            return 0.0
        ours, theirs = words[old.name], words[heir.name]
        like_name = len(ours & theirs) / max(len(ours | theirs), 1)
        like_time = min(old.us_before, heir.us_after) / max(old.us_before, heir.us_after, 0.001)
        return like_calls + like_work + like_name + like_time

    joined = dict(pairs)
    taken: set[str] = set()
    for old, heir in sorted(product(gone, new), key=lambda both: -likeness(*both)):
        if taken.isdisjoint([old.name, heir.name]) and likeness(old, heir):
            taken |= {old.name, heir.name}
            del joined[old.name]
            joined[heir.name] = replace(
                heir, calls_before=old.calls_before, us_before=old.us_before, replaces=old.name
            )
    return joined
