"""Load the fleet night by night, for the index and the heat map."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from analysis.fleet.heat import Heat, heat
from analysis.fleet.nights import Nights, by_night
from data.model.findings import LaneRow
from data.model.notes import Note
from data.model.settings import Settings
from data.store import Database, fleet, history, incidents
from data.store.notes import load_notes
from report.freshness import GRACE

NIGHTS_INDEXED = 90


@dataclass(frozen=True, slots=True)
class FleetNights:
    nights: Nights
    heat: Heat
    notes: list[Note]


def load_fleet(
    db: Database, settings: Settings, lanes: Sequence[LaneRow], newest: datetime, as_of: datetime
) -> FleetNights:
    keys = [lane.key for lane in lanes]
    metrics, firsts = history.metrics(db, settings), fleet.first_metrics(db)
    leading = {key: metrics[firsts[key][0]] for key in keys if key in firsts}
    names = {key: metric.name for key, metric in leading.items()}
    runs = fleet.nightly_runs(db, keys, names, newest - timedelta(days=NIGHTS_INDEXED))
    nights = by_night(keys, list(map(leading.get, keys)), runs, newest, NIGHTS_INDEXED)
    noises = {key: firsts[key][1] for key in leading}
    findings = incidents.silences_and_open_regressions(db)
    return FleetNights(nights, heat(nights, lanes, noises, findings, as_of - GRACE), load_notes(db))
