"""What each report has told, so that an incident is news once."""

from collections.abc import Mapping
from datetime import datetime

from data.model.records import now
from data.store import Database, value


def last_told(db: Database, channel: str) -> dict[int, str]:
    """What was last said of each incident. A merged one counts as the incident it leads to."""
    return dict(
        db.execute(
            """SELECT coalesce(merged_into, incident_id),
                arg_max(told, (report_time, told = 'open'))
            FROM stored.told JOIN stored.incident_id USING (incident_id)
            WHERE channel = ? GROUP BY 1""",
            [channel],
        ).fetchall()
    )


def covered_until(db: Database, channel: str) -> datetime | None:
    """How far the last delivered report went. Until one is delivered, the first attempt counts."""
    time: datetime | None = value(
        db,
        """SELECT coalesce(max(covers_until) FILTER (delivered), min(covers_until))
        FROM stored.report WHERE channel = ?""",
        channel,
    )
    return time


def record(db: Database, channel: str, until: datetime, told: Mapping[int, str] | None) -> None:
    """`told` is None for a report that could not be delivered."""
    time = now()
    db.execute(
        "INSERT INTO stored.report VALUES (?, ?, ?, ?)", [time, channel, until, told is not None]
    )
    if told:
        db.execute(
            "INSERT INTO stored.told SELECT ?, ?, unnest(?), unnest(?)",
            [time, channel, list(told), list(told.values())],
        )
