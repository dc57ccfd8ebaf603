"""What each night meant for each lane: how far from its level, or failed, or absent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from analysis.fleet.nights import NO_RUN, Nights
from analysis.model.noise import WINDOW, Noise
from analysis.model.shift import REAL, Level, shift
from data.model.enums import Kind, Status
from data.model.findings import Change, Finding, LaneKey, LaneRow
from data.model.history import Floats, Integers
from data.model.records import SAME_NIGHT, STATUSES

NIGHTS_SHOWN = 30
# A change of each of these sizes gets a deeper shade, if the lane's noise does not explain it.
SHADES_PCT = (3, 8, 20)
# A lane is expected every night if it ran on this share of the nights on which any did.
NIGHTLY = 0.85
# A lane that has been absent for this many nights is old news.
LONG_GONE = 7


@dataclass(frozen=True, slots=True)
class Heat:
    """Tables with the shape of those in `Nights`."""

    changes_pct: Floats
    # From -3, much worse, to 3, much better. 0 within the noise, or with no better direction.
    shades: Integers
    absent: NDArray[np.bool_]
    # The rows: last night's failures first, then its absences, then those that are worse.
    order: list[int]


def heat(
    nights: Nights,
    lanes: Sequence[LaneRow],
    noises: Mapping[LaneKey, float],
    findings: Sequence[Finding],
    awaited_until: datetime,
) -> Heat:
    """Colour each night of each lane.

    `lanes` are in the order of the rows. A run due after `awaited_until` is not yet absent.
    """
    rows = {key: row for row, key in enumerate(nights.keys)}
    own = [(rows[finding.lane], finding) for finding in findings if finding.lane in rows]
    levels = _levels(nights, own)[:, None]
    changes = 100 * (nights.values - levels) / np.abs(np.where(levels == 0, np.nan, levels))

    sds, level = (noises.get(key, 0.0) for key in nights.keys), Level(0, NIGHTS_SHOWN)
    needed = [shift(level, Level(0), Noise(sd, WINDOW)).needed(REAL) for sd in sds]
    sizes = np.where(np.abs(changes) > 100 * np.array(needed)[:, None], np.abs(changes), 0)
    signs = {True: 1, False: -1, None: 0}
    better = np.array(
        [signs[metric.higher_is_better] if metric else 0 for metric in nights.metrics]
    )
    directions = np.sign(np.nan_to_num(changes)).astype(np.int64) * better[:, None]
    shades = np.searchsorted(SHADES_PCT, sizes, side="right") * directions

    absent = _expected(nights, lanes, own, awaited_until) & (nights.statuses == NO_RUN)
    return Heat(changes, shades, absent, _order(nights, shades, absent))


def _levels(nights: Nights, findings: Sequence[tuple[int, Finding]]) -> Floats:
    """The median of the nights shown. A regression does not become the level while it is open."""
    levels = pd.DataFrame(nights.values[:, -NIGHTS_SHOWN:]).median(axis=1).to_numpy(copy=True)
    for row, finding in sorted(findings, key=lambda pair: pair[1].since, reverse=True):
        metric = nights.metrics[row]
        if isinstance(finding, Change) and metric and metric.name == finding.metric:
            levels[row] = finding.before or levels[row]
    return levels


def _expected(
    nights: Nights,
    lanes: Sequence[LaneRow],
    findings: Sequence[tuple[int, Finding]],
    awaited_until: datetime,
) -> NDArray[np.bool_]:
    ran = nights.statuses != NO_RUN
    begun = np.logical_or.accumulate(ran, axis=1) & ran.any(axis=0)
    going_on = np.logical_or.accumulate(ran[:, ::-1], axis=1)[:, ::-1]
    runs = ran.sum(axis=1)
    is_nightly = (runs > 2) & (runs >= NIGHTLY * (begun & going_on).sum(axis=1))
    expected: NDArray[np.bool_] = begun & is_nightly[:, None]

    def night(row: int, time: datetime) -> int:
        return max(nights.column(row, time), 0)

    for row, finding in findings:
        if finding.kind == Kind.MISSING:
            end = finding.recovered_time and night(row, finding.recovered_time)
            expected[row, night(row, finding.since) : end] = True
    for row, lane in enumerate(lanes):
        if lane.due:
            expected[row, night(row, lane.due) :] = True
        expected[row, night(row, awaited_until + SAME_NIGHT) :] = False
    return expected


def _order(nights: Nights, shades: Integers, absent: NDArray[np.bool_]) -> list[int]:
    is_current = (nights.statuses[:, -LONG_GONE - 1 :] != NO_RUN).any(axis=1)
    failed = nights.statuses[:, -1] > STATUSES.index(Status.OK)
    worse = np.minimum(shades[:, -1], 0)
    return list(map(int, np.lexsort((worse, ~absent[:, -1], ~failed, ~is_current))))
