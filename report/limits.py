"""The cases whose newest result is worse than a hard limit that `[[cases]]` sets."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from data.model.findings import LaneKey, LaneRow
from data.model.metrics import Metric
from data.model.settings import Settings
from data.store import Database
from data.store.teams import LAST_MONTH
from data.text import day, number, short


@dataclass(frozen=True, slots=True)
class Breach:
    lane: LaneKey
    metric: Metric
    limit: float
    value: float
    commit: str
    time: datetime
    # How many points in a row, up to the newest, are beyond the limit.
    streak: int
    # Whether the streak reaches the oldest point that was looked at.
    may_be_longer: bool

    @property
    def sentence(self) -> str:
        value, limit = number(self.value), f"{self.limit:,.12g}"
        if value == number(self.limit):
            # Rounding would hide the difference.
            value = f"{self.value:,.7g}"
        measured = f"{value} {self.metric.unit}".strip()
        side = "below" if self.value < self.limit else "above"
        least = "at least " if self.may_be_longer else ""
        streak = f" That makes {least}{self.streak:,} results in a row." if self.streak > 1 else ""
        return (
            f"{self.metric.label} was {measured} at {short(self.commit)} on {day(self.time)}, "
            f"{side} the limit of {limit}.{streak}"
        )


def breaches(db: Database, settings: Settings, lanes: Sequence[LaneRow]) -> list[Breach]:
    """The newest breaches first."""
    if not any(rule.limits for rule in settings.cases):
        return []
    # These bring numpy, which `status` otherwise does without.
    from analysis.findings.outcomes import beyond_limit
    from analysis.model.points import points_of
    from data.store import history

    limits = {lane.key: settings.policy(lane.case_name, lane.gpu).limits for lane in lanes}
    limited = [key for key, own in limits.items() if own]
    names = {name for own in limits.values() for name in own}
    metrics, order = history.metrics(db, settings), history.commit_order(db)
    found = []
    for lane in history.load_lanes(db, limited, LAST_MONTH, only=names) if limited else ():
        for name in limits[lane.key].keys() & lane.values.keys():
            metric, limit, points = metrics[name], limits[lane.key][name], points_of(lane, name)
            if metric.higher_is_better is None:
                continue
            if streak := beyond_limit(points, limit, higher_is_better=metric.higher_is_better):
                value, commit = float(points.values[-1]), order.shas[points.ranks[-1]]
                time = points.times[-1].item()
                found.append(
                    Breach(
                        lane.key, metric, limit, value, commit, time, streak, streak == len(points)
                    )
                )
    return sorted(found, key=lambda one: (one.streak, one.lane, one.metric.name))
