"""The cases whose newest result is worse than a hard limit that `[[cases]]` sets."""

from dataclasses import dataclass
from datetime import datetime

from data.model.findings import LaneKey
from data.model.metrics import Metric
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
