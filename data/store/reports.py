"""What each recipient has been told, so that an incident is news to each of them once.

The column `channel` names a recipient. Format 1 kept one record for all e-mail and one for Slack,
under the names `email` and `slack`.
"""

from collections.abc import Mapping
from datetime import datetime

from data.model.records import now
from data.model.reports import Memory, Told
from data.store import Database, insert, value


def recall(db: Database, recipient: str, predecessor: str | None) -> Memory:
    """What was told under the name `predecessor` counts as told to this recipient."""
    covered_until = value(
        db,
        """SELECT coalesce(max(covers_until) FILTER (delivered), min(covers_until))
        FROM stored.report WHERE channel = ?""",
        recipient,
    )
    reporting_since = value(db, "SELECT min(covers_until) FROM stored.report")
    return Memory(
        _last_told(db, recipient, predecessor),
        _failures_told(db, recipient),
        covered_until,
        reporting_since,
    )


def _last_told(db: Database, recipient: str, predecessor: str | None = None) -> dict[int, Told]:
    """What a recipient last heard of each incident.

    Incidents that have merged count as one. Being told that any of them waits says least.
    """
    rows = db.execute(
        """SELECT coalesce(merged_into, incident_id),
            arg_max(told, (told <> 'waiting', report_time, told = 'open'))
        FROM (
            FROM stored.told WHERE channel IN (?, ?)
            QUALIFY report_time = max(report_time) OVER (PARTITION BY incident_id)
        ) JOIN stored.incident_id USING (incident_id) GROUP BY 1""",
        [recipient, predecessor],
    ).fetchall()
    return {incident_id: Told(told) for incident_id, told in rows}


def _failures_told(db: Database, recipient: str) -> dict[int, set[str]]:
    rows = db.execute(
        """SELECT coalesce(merged_into, incident_id), flatten(list(failures))
        FROM stored.told JOIN stored.incident_id USING (incident_id)
        WHERE channel = ? AND failures IS NOT NULL GROUP BY 1""",
        [recipient],
    ).fetchall()
    return {incident_id: set(keys) for incident_id, keys in rows}


def record(
    db: Database,
    recipient: str,
    until: datetime,
    told: Mapping[int, Told] | None,
    failures: Mapping[int, set[str]],
) -> None:
    """Note what a report told, and its open `failures`. `told` is None if it was not delivered."""
    time = now()
    db.execute(
        "INSERT INTO stored.report VALUES (?, ?, ?, ?)", [time, recipient, until, told is not None]
    )
    before, known = _last_told(db, recipient), _failures_told(db, recipient)
    rows = [
        {"report_time": time, "channel": recipient, "incident_id": incident_id, "told": str(what)}
        | {"failures": sorted(keys) or None}
        for incident_id, what in (told or {}).items()
        if (keys := failures.get(incident_id, set())) - known.get(incident_id, set())
        or what != before.get(incident_id)
    ]
    insert(db, "stored.told", rows)
