"""Load the fleet night by night, for the index and the heat map."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from analysis.fleet.heat import Heat, heat
from analysis.fleet.nights import Nights, by_night
from data.model.findings import LaneRow
from data.model.metrics import headline
from data.model.settings import Settings
from data.store import Database, fleet, history, incidents
from report.freshness import GRACE

NIGHTS_INDEXED = 90


@dataclass(frozen=True, slots=True)
class FleetNights:
    nights: Nights
    heat: Heat


def load_fleet(
    db: Database, settings: Settings, lanes: Sequence[LaneRow], newest: datetime, as_of: datetime
) -> FleetNights:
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
    return FleetNights(nights, heat(nights, lanes, noises, findings, as_of - GRACE))
