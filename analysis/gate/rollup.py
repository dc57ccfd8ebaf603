"""Geometric means of many cases' changes, with the interval that their noise allows."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean, median

from msgspec.structs import asdict

from analysis.gate.measure import Measured
from analysis.model.night_effect import error_of_mean
from analysis.model.shift import Shift
from data.model.comparison import Geomeans, Rollup
from data.model.sides import Place


def geomeans(measured: Iterable[Measured]) -> Geomeans:
    """The mean change of each metric, with its 95 % interval. A value of zero has no ratio."""
    by_metric = defaultdict(list)
    for series in measured:
        if series.base > 0 and series.head > 0:
            by_metric[series.metric.name].append(series)
    found = Geomeans()
    for name, own in by_metric.items():
        middle, reach = fmean(math.log(one.head / one.base) for one in own), _half_width(own)
        found.geomean_pct[name] = _percent(middle)
        found.geomean_interval_pct[name] = _percent(middle - reach), _percent(middle + reach)
        found.geomean_cases[name] = len(own)
    return found


def roll_up(measured: Iterable[Measured], models: Mapping[Place, str | None]) -> list[Rollup]:
    groups = defaultdict(list)
    for series in measured:
        groups[models.get(series.place) or "", series.place[1]].append(series)
    return [
        Rollup(
            model=model or None,
            gpu=gpu,
            cases=len({series.place for series in own}),
            **asdict(geomeans(own)),
        )
        for (model, gpu), own in sorted(groups.items())
    ]


def _half_width(measured: Sequence[Measured]) -> float:
    error = math.sqrt(fmean(series.shift.error**2 for series in measured))
    error *= error_of_mean(measured[0].history.night_share, len(measured))
    return Shift(0, error, median(series.shift.freedom for series in measured)).needed(0.05)


def _percent(log_ratio: float) -> float:
    # Adding zero turns -0.0 into 0.0.
    return round(100 * math.expm1(log_ratio), 1) + 0.0
