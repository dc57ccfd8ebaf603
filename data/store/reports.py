"""What each reader has been told, so that an incident is news to each of them once.

The column `channel` names a reader. Format 1 kept one record for all e-mail and one for Slack,
under the names `email` and `slack`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum, auto

from data.model.records import now
from data.store import Database, value


class Told(StrEnum):
    """The last thing that a reader heard of an incident."""

    WAITING = auto()
    OPEN = auto()
    RECOVERED = auto()
    IMPROVED = auto()
    WITHDRAWN = auto()


@dataclass(frozen=True, slots=True)
class Memory:
    told: dict[int, Told] = field(default_factory=dict)
    # How far the data went in this reader's last report; until one arrives, in the first attempt.
    covered_until: datetime | None = None
    # How far it went in the first report that was attempted, to anyone.
    reporting_since: datetime | None = None


def recall(db: Database, reader: str, predecessor: str | None) -> Memory:
    """What was told under the name `predecessor` counts as told to this reader."""
    covered_until = value(
        db,
        """SELECT coalesce(max(covers_until) FILTER (delivered), min(covers_until))
        FROM stored.report WHERE channel = ?""",
        reader,
    )
    reporting_since = value(db, "SELECT min(covers_until) FROM stored.report")
    return Memory(_last_told(db, reader, predecessor), covered_until, reporting_since)


def _last_told(db: Database, reader: str, predecessor: str | None = None) -> dict[int, Told]:
    """Incidents that have merged count as one. Being told that any of them waits says least."""
    rows = db.execute(
        """SELECT coalesce(merged_into, incident_id),
            arg_max(told, (told <> 'waiting', report_time, told = 'open'))
        FROM (
            FROM stored.told WHERE channel IN (?, ?)
            QUALIFY report_time = max(report_time) OVER (PARTITION BY incident_id)
        ) JOIN stored.incident_id USING (incident_id) GROUP BY 1""",
        [reader, predecessor],
    ).fetchall()
    return {incident_id: Told(told) for incident_id, told in rows}


def record(db: Database, reader: str, until: datetime, told: Mapping[int, Told] | None) -> None:
    """`told` is None for a report that could not be delivered."""
    time = now()
    db.execute(
        "INSERT INTO stored.report VALUES (?, ?, ?, ?)", [time, reader, until, told is not None]
    )
    if told and (changed := dict(told.items() - _last_told(db, reader).items())):
        db.execute(
            "INSERT INTO stored.told SELECT ?, ?, unnest(?), unnest(?)",
            [time, reader, list(changed), list(map(str, changed.values()))],
        )
