"""Geometric means of many cases' changes, with the interval that their noise allows."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean, median

from msgspec import Struct, field
from msgspec.structs import asdict
from scipy.special import stdtrit

from analysis.gate.shifts import Shift
from data.model.sides import Place

CONFIDENCE = 0.95


class Geomeans(Struct, kw_only=True):
    """Each has an entry for each metric."""

    geomean_pct: dict[str, float] = field(default_factory=dict)
    geomean_interval_pct: dict[str, tuple[float, float]] = field(default_factory=dict)
    geomean_cases: dict[str, int] = field(default_factory=dict)


class Rollup(Geomeans, kw_only=True):
    model: str | None
    gpu: str
    cases: int


def geomeans(shifts: Iterable[Shift]) -> Geomeans:
    """A series that reaches zero has no ratio, and is left out."""
    by_metric = defaultdict(list)
    for shift in shifts:
        if shift.base > 0 and shift.head > 0:
            by_metric[shift.metric.name].append(shift)
    found = Geomeans()
    for name, own in by_metric.items():
        middle, reach = fmean(math.log(one.head / one.base) for one in own), _half_width(own)
        found.geomean_pct[name] = _percent(middle)
        found.geomean_interval_pct[name] = _percent(middle - reach), _percent(middle + reach)
        found.geomean_cases[name] = len(own)
    return found


def roll_up(shifts: Iterable[Shift], models: Mapping[Place, str | None]) -> list[Rollup]:
    groups = defaultdict(list)
    for shift in shifts:
        groups[models.get(shift.place) or "", shift.place[1]].append(shift)
    return [
        Rollup(
            model=model or None,
            gpu=gpu,
            cases=len({shift.place for shift in own}),
            **asdict(geomeans(own)),
        )
        for (model, gpu), own in sorted(groups.items())
    ]


def _half_width(shifts: Sequence[Shift]) -> float:
    """The noise that cases share, as on a slow night, does not average out."""
    errors, shared = [shift.error for shift in shifts], shifts[0].past.shared
    variance = shared * fmean(errors) ** 2 + (1 - shared) * (math.hypot(*errors) / len(errors)) ** 2
    freedom = median(shift.freedom for shift in shifts)
    return float(stdtrit(freedom, (1 + CONFIDENCE) / 2)) * math.sqrt(variance)


def _percent(log_ratio: float) -> float:
    # Adding zero turns -0.0 into 0.0.
    return round(100 * math.expm1(log_ratio), 1) + 0.0
