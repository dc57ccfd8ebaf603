"""What detection takes and gives."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from analysis.detect.noise import Block, Floats, median

# Where a drift has not settled, its level is that of its last few points.
DRIFT_POINTS = 5
# A move of one printed digit is rounding, unless it is this share of the value.
MOST_ROUNDING = 0.05


class Version(NamedTuple):
    """Every run of one commit, and the points from `start` up to `end` that they make."""

    start: int
    end: int
    runs: Floats


class Series(Struct, frozen=True, gc=False):
    values: Floats
    repeats: Floats
    # Its first few commits, where any ran more than once.
    versions: Sequence[Version] = ()


class Shared(NamedTuple):
    """What sibling series say of a change that they made together."""

    # Their typical move, on the log scale.
    size: float
    # The earliest and the latest point at which it can start.
    doubt: tuple[int, int]


class Cut(Struct, frozen=True, gc=False):
    """A new level begins at the point `start`."""

    start: int
    # The chance that noise alone gives such a difference at a place named beforehand.
    p_value: float
    # For a drift, the point by which it has reached the new level.
    drift_end: int | None = None
    # Whether repeats on both sides bear it out, which takes no history.
    repeated: bool = False
    shared: Shared | None = None


class Change(Cut, frozen=True, kw_only=True, gc=False):
    """A cut with its two levels. The new one lasts up to the point `end`."""

    end: int
    before: float
    after: float
    points_before: int
    confirmed: bool

    @property
    def size(self) -> float:
        return distance(self.before, self.after)

    @property
    def is_step(self) -> bool:
        return self.confirmed and self.drift_end is None

    def is_at_least(self, change_pct: float) -> bool:
        return abs(self.after - self.before) >= abs(self.before) * change_pct / 100


class Detection(Struct, frozen=True, gc=False):
    changes: list[Change]
    # The standard deviation of recent points, as a fraction of their level.
    noise: float
    two_level: bool
    # The least that the next point must move to be an outlier; None if too young.
    smallest_jump: float | None
    # How far each point lies from its level, as a signed log ratio.
    residuals: Block
    # Those of the earlier points that jumped clear of the noise and came back.
    blips: list[float]


def distance(before: float, after: float) -> float:
    """The size of a move as a log ratio, or infinity if it leaves, reaches or crosses zero."""
    if before == after:
        return 0.0
    return abs(math.log(after / before)) if before * after > 0 else math.inf


def describe(values: Floats, cuts: Iterable[Cut]) -> list[Change]:
    """Give each cut its levels, in the metric's own unit."""
    ordered = sorted(cuts, key=lambda cut: cut.start)
    if not ordered:
        return []
    stretches = list(pairwise([0, *(cut.start for cut in ordered), len(values)]))
    settled = [0, *(cut.drift_end or 0 for cut in ordered)]
    levels = [
        median(values[max(start, min(drift_end, end - DRIFT_POINTS)) : end])
        for (start, end), drift_end in zip(stretches, settled, strict=True)
    ]
    return [
        Change(
            start,
            cut.p_value,
            cut.drift_end,
            cut.repeated,
            cut.shared,
            end=end,
            before=before,
            after=after,
            points_before=start - previous,
            confirmed=cut.repeated or start < len(values) - 1,
        )
        for cut, ((previous, start), (_, end)), (before, after) in zip(
            ordered, pairwise(stretches), pairwise(levels), strict=True
        )
        if not _is_rounding(values, before, after)
    ]


def _is_rounding(values: Floats, before: float, after: float) -> bool:
    """Whether the move is one unit of the last printed digit, as from 0.22 to 0.23."""
    size = abs(after - before)
    if size == 0:
        return True
    digit = 10.0 ** round(math.log10(size))
    if not math.isclose(size, digit) or size >= MOST_ROUNDING * abs(before):
        return False
    return digit <= 1 and bool(np.allclose(values / digit, np.round(values / digit), rtol=0))
