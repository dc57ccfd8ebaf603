"""One line for each model, which moves when its cases do, and not when they come or go."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd

from analysis.fleet.nights import Nights
from analysis.model.noise import noise_of
from analysis.model.shift import Level, shift
from data.model.findings import LaneKey
from data.model.history import Floats
from data.model.metrics import Metric

WEEK = 7
LEAST_PCT = 3


@dataclass(frozen=True, slots=True)
class Index:
    model: str | None
    metric: Metric
    cases: int
    # The nights on which a case ran. 100 is the median of the first seven.
    days: list[date]
    values: Floats

    @property
    def change_pct(self) -> float:
        return float(self.values[-1]) - 100

    @property
    def loss_pct(self) -> float:
        return -self.change_pct if self.metric.higher_is_better else self.change_pct

    @property
    def has_moved(self) -> bool:
        """Whether it is far enough from its base to matter, and further than its noise explains."""
        logs = np.log(self.values / 100)
        step = shift(Level(0, _base_nights(len(logs))), Level(logs[-1]), noise_of(logs[:-1]))
        return abs(self.change_pct) >= LEAST_PCT and step.has_moved()


def _base_nights(nights: int) -> int:
    """How many first nights make the base. A short history would hide its own change in it."""
    return min(WEEK, nights // 2)


def model_indexes(nights: Nights, models: Mapping[LaneKey, str | None]) -> list[Index]:
    """An index for each model, of the metric that leads in most of its lanes: the worst first."""
    by_model: dict[str | None, list[tuple[int, Metric]]] = defaultdict(list)
    for row, (key, metric) in enumerate(zip(nights.keys, nights.metrics, strict=True)):
        is_measured = (nights.values[row] > 0).any()
        if key in models and metric and metric.higher_is_better is not None and is_measured:
            by_model[models[key]].append((row, metric))
    found = []
    for model, lanes in by_model.items():
        [(metric, cases)] = Counter(metric for _, metric in lanes).most_common(1)
        values = nights.values[[row for row, own in lanes if own == metric]]
        ran = np.flatnonzero((values > 0).any(axis=0))
        levels = chained(values)[ran]
        days = [nights.days[night] for night in ran]
        if len(days) > 1:
            base = np.median(levels[: _base_nights(len(levels))])
            found.append(Index(model, metric, cases, days, 100 * levels / base))
    lately = nights.days[-1] - timedelta(days=WEEK)

    def order(index: Index) -> tuple[bool, float, int]:
        lost = max(index.loss_pct, 0) if index.has_moved else 0
        return index.days[-1] < lately, -lost, -index.cases

    return sorted(found, key=order)


def chained(values: Floats) -> Floats:
    """A chained Jevons index of the rows: each night's geometric mean of ratios, multiplied up.

    A case counts from its second run until a week after its last. On a night off it counts as
    unchanged, so that the few that ran do not speak for all.
    """
    logs = pd.DataFrame(np.log(np.where(values > 0, values, np.nan)).T)
    held = logs.ffill(limit_area="inside").ffill(limit=WEEK)
    return np.exp(held.diff().mean(axis=1).fillna(0).cumsum().to_numpy())
