"""The fleet at a glance: an index for each model, and a heat map of cases by night."""

from dataclasses import dataclass
from math import ceil, isnan
from typing import NamedTuple

import streamlit as st

from analysis.fleet.heat import NIGHTS_SHOWN, SHADES_PCT
from analysis.fleet.index import Index, model_indexes
from analysis.fleet.nights import NO_RUN
from dashboard import filters, markup, url_state, widgets
from data.model.enums import Status
from data.model.findings import LaneKey
from data.model.records import STATUSES
from data.text import count, number, signed, some
from perfsanity.jobs.fleet import FleetNights

ROWS_SHOWN = 30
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
class Tile:
    index: Index
    tone: str
    points: str
    base: float


class Cell(NamedTuple):
    look: str
    words: str
    run_id: int | None
    note: str = ""


class Row(NamedTuple):
    key: LaneKey
    place: str
    href: str
    cells: list[Cell]


def show_indexes(fleet: FleetNights, scope: filters.Scope) -> None:
    branch = filters.branches(scope.lanes)[0]
    models = {
        key: scope.cases[key[:2]].workload.model
        for key in fleet.nights.keys
        if key.branch == branch
    }
    if indexes := model_indexes(fleet.nights, models):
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


def show_heat_map(fleet: FleetNights, main_branch: str) -> None:
    order = fleet.heat.order
    note = (
        f"{count(len(order), 'case')}, last night's failures and absences first. Colour is the "
        "change of a case's leading metric from its level. A dot is a night off."
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        widgets.heading("Cases by night", note)
        first = ROWS_SHOWN * (url_state.page_number("rows", ceil(len(order) / ROWS_SHOWN)) - 1)
    rows = [_row(fleet, row, main_branch) for row in order[first : first + ROWS_SHOWN]]
    days = fleet.nights.days[-NIGHTS_SHOWN:]
    markup.show("fleet.html", "heat_map", days, rows, SHADES_PCT, SIGNS)


def _row(fleet: FleetNights, row: int, main_branch: str) -> Row:
    key = fleet.nights.keys[row]
    branch = None if key.branch == main_branch else key.branch
    href = markup.address("trends", case=key.case_name, branch=branch)
    cells = [_cell(fleet, row, night) for night in range(-NIGHTS_SHOWN, 0)]
    noted = [note for note in fleet.notes if note.time and note.covers(key)]
    for place, night in enumerate(fleet.nights.days[-NIGHTS_SHOWN:]):
        if texts := [note.text for note in noted if note.time and note.time.date() == night]:
            cells[place] = cells[place]._replace(note=some(texts))
    return Row(key, f"{key.gpu}, {branch}" if branch else key.gpu, href, cells)


def _cell(fleet: FleetNights, row: int, night: int) -> Cell:
    nights, at = fleet.nights, (row, night)
    day, metric = f"{nights.days[night]:%-d %b}", nights.metrics[row]
    if nights.statuses[at] == NO_RUN:
        look, words = ("absent", "absent") if fleet.heat.absent[at] else ("off", "no run")
        return Cell(look, f"{day}: {words}", None)
    status, run_id = STATUSES[nights.statuses[at]], int(nights.run_ids[at])
    if status != Status.OK:
        return Cell(status, f"{day}: {status}", run_id)
    words = f"{day}: ok"
    if metric and not isnan(change := fleet.heat.changes_pct[at]):
        words = f"{day}: {metric.label} {number(nights.values[at])} {metric.unit}, {signed(change)}"
    return Cell(f"shade{fleet.heat.shades[at]}", words, run_id)
