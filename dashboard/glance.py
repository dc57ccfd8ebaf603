"""The fleet at a glance: an index for each model, and a heat map of cases by night."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from math import ceil, isnan
from typing import NamedTuple

import streamlit as st

from analysis.fleet.heat import NIGHTS_SHOWN, SHADES_PCT, Heat, heat
from analysis.fleet.index import Index, model_indexes
from analysis.fleet.nights import NO_RUN, Nights, by_night
from dashboard import link, markup, narrowing, widgets
from data.model.findings import LaneKey, LaneRow
from data.model.metrics import headline
from data.model.records import STATUSES
from data.model.settings import Settings
from data.model.words import Status
from data.store import Database, fleet, history, incidents
from data.text import count, number, signed
from report.freshness import GRACE

NIGHTS_INDEXED, ROWS_SHOWN = 90, 30
# An index is drawn at least this far to either side of 100, so that a calm one looks calm.
CALM_PCT = 5
SIGNS = {
    "shade-1": "▾",
    "shade-2": "▾",
    "shade-3": "▾",
    Status.DEGRADED: "▽",
    Status.FAILED: "✕",
    Status.HUNG: "H",
    Status.INFRA: "!",
    "absent": "○",
}


@dataclass(frozen=True, slots=True)
class Glance:
    nights: Nights
    heat: Heat


@dataclass(frozen=True, slots=True)
class Tile:
    index: Index
    tone: str
    points: str
    base: float


class Cell(NamedTuple):
    look: str
    words: str
    run_id: int | None


class Row(NamedTuple):
    key: LaneKey
    place: str
    href: str
    cells: list[Cell]


def load(
    db: Database, settings: Settings, lanes: Sequence[LaneRow], newest: datetime, as_of: datetime
) -> Glance:
    keys = [lane.key for lane in lanes]
    metrics, series = history.metrics(db, settings), fleet.noises(db)
    leading = {
        key: metrics[headline(settings.detection.metrics, series[key])[0]]
        for key in keys
        if key in series
    }
    names = {key: metric.name for key, metric in leading.items()}
    runs = fleet.nightly_runs(db, keys, names, newest - timedelta(days=NIGHTS_INDEXED))
    nights = by_night(keys, list(map(leading.get, keys)), runs, newest, NIGHTS_INDEXED)
    noises = {key: series[key][metric.name] for key, metric in leading.items()}
    findings = incidents.silences_and_open_regressions(db)
    return Glance(nights, heat(nights, lanes, noises, findings, as_of - GRACE))


def show_indexes(glance: Glance, scope: narrowing.Scope) -> None:
    branch = narrowing.branches(scope.lanes)[0]
    models = {
        key: scope.cases[key[:2]].workload.model
        for key in glance.nights.keys
        if key.branch == branch
    }
    if indexes := model_indexes(glance.nights, models):
        note = f"Geometric mean of each model's cases on {branch}, against its first nights."
        widgets.heading("Models", note)
        markup.show("fleet.html", "indexes", list(map(_tile, indexes)))


def _tile(index: Index) -> Tile:
    low, high = min(100 - CALM_PCT, index.values.min()), max(100 + CALM_PCT, index.values.max())
    first, last = index.days[0], index.days[-1]
    across = [100 * (day - first) / (last - first) for day in index.days]
    heights = 100 * (high - index.values) / (high - low)
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(across, heights, strict=True))
    tone = markup.tone(index.loss_pct > 0) if index.has_moved else ""
    return Tile(index, tone, points, 100 * (high - 100) / (high - low))


def show_heat_map(glance: Glance, main_branch: str) -> None:
    order = glance.heat.order
    note = (
        f"{count(len(order), 'case')}, last night's failures and absences first. Colour is the "
        "change of a case's leading metric from its level. A dot is a night off."
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        widgets.heading("Cases by night", note)
        first = ROWS_SHOWN * (link.page_number("rows", ceil(len(order) / ROWS_SHOWN)) - 1)
    rows = [_row(glance, row, main_branch) for row in order[first : first + ROWS_SHOWN]]
    days = glance.nights.days[-NIGHTS_SHOWN:]
    markup.show("fleet.html", "heat_map", days, rows, SHADES_PCT, SIGNS)


def _row(glance: Glance, row: int, main_branch: str) -> Row:
    key = glance.nights.keys[row]
    branch = None if key.branch == main_branch else key.branch
    href = markup.address("trends", case=key.case_name, branch=branch)
    cells = [_cell(glance, row, night) for night in range(-NIGHTS_SHOWN, 0)]
    return Row(key, f"{key.gpu}, {branch}" if branch else key.gpu, href, cells)


def _cell(glance: Glance, row: int, night: int) -> Cell:
    nights, at = glance.nights, (row, night)
    day, metric = f"{nights.days[night]:%-d %b}", nights.metrics[row]
    if nights.statuses[at] == NO_RUN:
        look, words = ("absent", "absent") if glance.heat.absent[at] else ("off", "no run")
        return Cell(look, f"{day}: {words}", None)
    status, run_id = STATUSES[nights.statuses[at]], int(nights.run_ids[at])
    if status != Status.OK:
        return Cell(status, f"{day}: {status}", run_id)
    words = f"{day}: ok"
    if metric and not isnan(change := glance.heat.changes_pct[at]):
        words = f"{day}: {metric.label} {number(nights.values[at])} {metric.unit}, {signed(change)}"
    return Cell(f"shade{glance.heat.shades[at]}", words, run_id)
