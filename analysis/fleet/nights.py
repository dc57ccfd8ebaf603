"""The fleet as a table: a row for each lane, and a column for each night."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from math import floor
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from data.model.findings import LaneKey
from data.model.history import Floats, Integers
from data.model.metrics import Metric

DAY = np.timedelta64(1, "D")
EPOCH = np.datetime64(0, "us")
NO_RUN = -1
NOON = 0.5
# Runs keep a time of day if their mean on the unit circle is this long: within about 3 hours.
PUNCTUAL = 0.75


@dataclass(frozen=True, slots=True)
class Nights:
    keys: list[LaneKey]
    # Each lane's leading metric. None for one that has never given a result.
    metrics: list[Metric | None]
    days: list[date]
    # The median of a night's ok runs, or NaN.
    values: Floats
    # The night's worst run, and its status as an index into STATUSES; or NO_RUN.
    run_ids: Integers
    statuses: Integers
    # When each lane usually runs, in days after the midnight that names the night.
    usual_times: Floats

    def column(self, row: int, time: datetime) -> int:
        """The night to which a run of this lane at this time would belong."""
        days = (time - datetime.combine(self.days[0], datetime.min.time())).total_seconds() / 86400
        return round(days - float(self.usual_times[row]))


def by_night(
    keys: Sequence[LaneKey],
    metrics: Sequence[Metric | None],
    runs: pd.DataFrame,
    newest: datetime,
    count: int,
) -> Nights:
    """The `count` nights up to `newest`. `runs` has row, run_time, run_id, status and value.

    A run belongs to the night whose usual time it is nearest, so that a job which ends now
    before midnight and now after it leaves no gap.
    """
    rows, days = runs["row"].to_numpy(), (runs["run_time"].to_numpy() - EPOCH) / DAY
    fleet, usual = _usual_times(rows, days, len(keys))
    nights = np.round(days - usual[rows]).astype(int)
    last = nights.max(initial=floor((np.datetime64(newest) - EPOCH) / DAY - fleet))
    first = int(last) - count + 1
    cells = (
        runs.assign(column=nights - first)[nights >= first]
        .sort_values(["status", "run_time"])
        .groupby(["row", "column"], as_index=False)
        .agg(value=("value", "median"), run_id=("run_id", "last"), status=("status", "last"))
    )

    def table(name: str, empty: float) -> NDArray[Any]:
        filled = np.full((len(keys), count), empty)
        filled[cells["row"], cells["column"]] = cells[name]
        return filled

    return Nights(
        keys=list(keys),
        metrics=list(metrics),
        days=np.arange(first, first + count).astype("datetime64[D]").tolist(),
        values=table("value", np.nan),
        run_ids=table("run_id", NO_RUN),
        statuses=table("status", NO_RUN),
        usual_times=usual,
    )


def _usual_times(rows: Integers, days: Floats, lanes: int) -> tuple[float, Floats]:
    """Circular means of the time of day: the fleet's, and each lane's within half a day of it.

    A lane that keeps no time takes the fleet's, and a fleet that keeps none goes by the calendar.
    """
    turns = np.exp(2j * np.pi * days)
    fleet = NOON
    if abs(turns.sum()) > PUNCTUAL * len(turns):
        # Rounded, so that runs at the stroke of midnight stay on their own date.
        fleet = round(float(np.angle(turns.sum())) / (2 * np.pi), 4) % 1
    own = np.zeros(lanes, dtype=complex)
    np.add.at(own, rows, turns * np.exp(-2j * np.pi * fleet))
    is_punctual = np.abs(own) > PUNCTUAL * np.bincount(rows, minlength=lanes)
    return fleet, fleet + np.where(is_punctual, np.angle(own) / (2 * np.pi), 0)
