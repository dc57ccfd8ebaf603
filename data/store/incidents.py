"""Save what analysis found, and read it back."""

import uuid
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, TypeVar

import msgspec
from msgspec.structs import asdict

from data.errors import UserError
from data.model.findings import (
    ChangeRow,
    Finding,
    Incident,
    IncidentRow,
    LaneKey,
    LaneRow,
    Member,
    SeriesRow,
)
from data.model.words import State
from data.store import Database, insert, records, select_lanes, value

F = TypeVar("F", bound=Finding)


def _finding(row: dict[str, Any], kind: type[F]) -> F:
    return msgspec.convert(row | {"evidence": msgspec.json.decode(row["evidence"])}, kind)


def load_findings(db: Database) -> list[Finding]:
    return [_finding(row, Finding) for row in records(db, "FROM stored.finding")]


def load_lane_rows(db: Database) -> list[LaneRow]:
    return msgspec.convert(records(db, "FROM stored.lane ORDER BY ALL"), list[LaneRow])


def fleet_blips(db: Database) -> list[tuple[str, int, int, list[float]]]:
    return db.execute("""
        SELECT metric, count(*), sum(points), flatten(list(blips)) FROM stored.series
        WHERE opens_incidents GROUP BY metric""").fetchall()


def save_lanes(
    db: Database, keys: Collection[LaneKey], lanes: Sequence[LaneRow], series: Sequence[SeriesRow]
) -> None:
    """Replace all that is derived for these lanes. `save_changes` completes it."""
    select_lanes(db, keys)
    for table in ("lane", "series", "change"):
        db.execute(f"""DELETE FROM stored.{table} t USING chosen c
            WHERE t.case_name = c.case_name AND t.gpu = c.gpu AND t.branch = c.branch""")
    insert(db, "stored.lane", list(map(asdict, lanes)))
    insert(db, "stored.series", list(map(asdict, series)))


def save_changes(db: Database, changes: Iterable[ChangeRow]) -> None:
    rows = list(map(asdict, changes))
    for row in rows:
        finding = row.pop("finding")
        row["finding_key"] = finding.keys[0] if finding else None
    insert(db, "stored.change", rows)


def next_incident_id(db: Database) -> int:
    return int(value(db, "SELECT coalesce(max(incident_id), 0) + 1 FROM stored.incident_id"))


def save_incidents(
    db: Database,
    findings: Sequence[Finding],
    incidents: Sequence[IncidentRow],
    merged: Mapping[int, int],
) -> None:
    save_findings(db, findings, merged)
    save_descriptions(db, incidents)


def save_findings(db: Database, findings: Sequence[Finding], merged: Mapping[int, int]) -> None:
    first_new = next_incident_id(db)
    ids = {finding.incident_id or 0 for finding in findings}
    new_ids = sorted(one for one in ids if one >= first_new)
    insert(
        db,
        "stored.incident_id",
        [{"incident_id": one, "origin": uuid.uuid4().hex} for one in new_ids],
    )
    for gone, heir in merged.items():
        db.execute(
            "UPDATE stored.incident_id SET merged_into = $2 WHERE $1 IN (incident_id, merged_into)",
            [gone, heir],
        )
    db.execute("DELETE FROM stored.finding")
    rows = [
        asdict(one) | {"evidence": msgspec.json.encode(one.evidence).decode()} for one in findings
    ]
    insert(db, "stored.finding", rows)


def save_descriptions(db: Database, incidents: Sequence[IncidentRow]) -> None:
    db.execute("DELETE FROM stored.incident")
    insert(db, "stored.incident", list(map(asdict, incidents)))


def list_incidents(db: Database, where: str = "true", *parameters: object) -> list[Incident]:
    """Incidents, in the order a person should look at them. `where` sees the view as `v`."""
    rows = records(
        db,
        f"""SELECT i.*, v.triage, v.bug_url, v.is_open, f AS lead FROM stored.incident i
        JOIN incidents v USING (incident_id) JOIN stored.finding f ON f.keys[1] = lead_key
        WHERE {where}
        ORDER BY is_open DESC, v.needs_attention DESC, triage = 'new' DESC, v.priority DESC,
            v.since DESC, i.incident_id""",
        *parameters,
    )
    return [
        msgspec.convert(row | {"lead": _finding(row["lead"], Finding)}, Incident) for row in rows
    ]


def open_incidents(db: Database) -> list[Incident]:
    return list_incidents(db, "is_open")


def current_incidents(db: Database, since: datetime) -> list[Incident]:
    """Those that are open, and those that recovered or improved since a time."""
    return list_incidents(
        db,
        """is_open OR triage IN ('new', 'acknowledged') AND (i.recovered_time >= $1
            OR i.kind = 'improvement' AND i.state = 'confirmed' AND i.noticed >= $1)""",
        since,
    )


def get_incident(db: Database, name: str | int) -> Incident:
    """The incident with this id, or the one it was merged into."""
    found = list_incidents(
        db,
        """i.incident_id = (SELECT coalesce(merged_into, incident_id) FROM stored.incident_id
            WHERE incident_id = try_cast(? AS BIGINT))""",
        str(name).lstrip("#"),
    )
    if not found:
        raise UserError(f"there is no incident {name}; `perfsanity status` lists the open ones")
    return found[0]


def members(db: Database, where: str, *parameters: object) -> list[Member]:
    rows = records(
        db,
        f"""FROM stored.member WHERE {where}
        ORDER BY list_position(['confirmed', 'suspected', 'recovered', 'withdrawn'], state),
            case_name, gpu, metric, since""",
        *parameters,
    )
    return [_finding(row, Member) for row in rows]


def members_of(db: Database, incident: Incident) -> list[Member]:
    """A case that was withdrawn is no longer a member, unless all were."""
    found = members(db, "incident_id = ?", incident.incident_id)
    return [member for member in found if member.state != State.WITHDRAWN] or found


def open_failures(db: Database) -> list[Member]:
    return members(db, "kind = 'failure' AND state = 'confirmed' AND triage <> 'noise'")


def silences(db: Database, branch: str) -> list[Member]:
    return members(db, "kind = 'missing' AND state <> 'withdrawn' AND branch = ?", branch)
