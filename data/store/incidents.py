"""Save what analysis found, and read it back."""

import uuid
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from data.errors import UserError
from data.model.enums import Kind, State, Status, Triage
from data.model.findings import (
    Change,
    Failure,
    Finding,
    Incident,
    IncidentRow,
    LaneRow,
    Member,
    Silence,
)
from data.store import Database, column, insert, records, value
from data.store.sql import among

_RECORDS: dict[Kind, type[Finding]] = {Kind.FAILURE: Failure, Kind.MISSING: Silence}
_COMMON = frozenset(Finding.__struct_fields__)


def _finding(row: dict[str, Any]) -> Finding:
    """A finding from its row. What only some kinds have is in the JSON of the column `evidence`."""
    evidence = msgspec.json.decode(row["evidence"])
    fields = row | evidence | {"explanation": evidence, "filing": row}
    return msgspec.convert(fields, _RECORDS.get(row["kind"], Change))


def _finding_row(finding: Finding) -> dict[str, Any]:
    explanation, fields = finding.explanation, asdict(finding)
    if finding.state == State.WITHDRAWN:
        # It outlives its runs, so it must not quote what `forget` has removed.
        explanation = explanation.without_quotes()
    own = zip(finding.__struct_fields__, finding.__struct_encode_fields__, strict=True)
    evidence = {stored: fields.pop(name) for name, stored in own if name not in _COMMON}
    evidence |= msgspec.to_builtins(explanation)
    del fields["explanation"], fields["filing"]
    return (fields | asdict(finding.filing)) | {
        "evidence": msgspec.json.encode(evidence).decode(),
        "change_pct": finding.change_pct if isinstance(finding, Change) else None,
        "size_pct": finding.size_pct,
    }


def load_findings(db: Database) -> list[Finding]:
    return list(map(_finding, records(db, "FROM stored.finding")))


def closed_keys(db: Database) -> set[str]:
    """The keys of the findings that people have marked as expected or as noise."""
    return set(
        column(db, "SELECT keys[1] FROM stored.member WHERE triage IN ('expected', 'noise')")
    )


def culprits(db: Database) -> dict[int, tuple[str, str]]:
    """By incident, the hash and the subject of the culprit that was last recorded for it."""
    query = """SELECT incident_id, culprit, coalesce(any_value(subject), '') FROM (
            SELECT incident_id, arg_max(culprit, time) AS culprit FROM (
                SELECT f.incident_id, arg_max(culprit, triage_time) AS culprit,
                    max(triage_time) AS time
                FROM (SELECT incident_id, unnest(keys) AS finding_key FROM stored.finding) f
                JOIN stored.triage t USING (finding_key) WHERE culprit IS NOT NULL
                GROUP BY f.incident_id, finding_key
            ) WHERE culprit <> '' GROUP BY 1
        ) LEFT JOIN (
            SELECT sha, subject FROM stored.git_commit
            UNION SELECT sha, subject FROM stored.component_commit
        ) ON sha = culprit WHERE culprit <> '' GROUP BY ALL"""
    return {row[0]: row[1:] for row in db.execute(query).fetchall()}


def placements(db: Database) -> dict[str, int]:
    """By any of a finding's keys, the incident that a merge or a split last put it in."""
    query = """SELECT finding_key, filed_under FROM stored.triage WHERE filed_under IS NOT NULL
        ORDER BY triage_time"""
    return dict(db.execute(query).fetchall())


def load_lane_rows(db: Database) -> list[LaneRow]:
    return msgspec.convert(records(db, "FROM stored.lane ORDER BY ALL"), list[LaneRow])


def next_incident_id(db: Database) -> int:
    return int(value(db, "SELECT coalesce(max(incident_id), 0) + 1 FROM stored.incident_id"))


def new_incident_id(db: Database) -> int:
    given = next_incident_id(db)
    insert(db, "stored.incident_id", [{"incident_id": given, "origin": uuid.uuid4().hex}])
    return given


def merged_ids(db: Database) -> dict[int, int]:
    """Each id that was merged into another, with that one."""
    query = "SELECT incident_id, merged_into FROM stored.incident_id WHERE merged_into IS NOT NULL"
    return dict(db.execute(query).fetchall())


def save_findings(db: Database, findings: Sequence[Finding], merged: Mapping[int, int]) -> None:
    first_new = next_incident_id(db)
    ids = {finding.filing.incident_id or 0 for finding in findings}
    new_ids = sorted(number for number in ids if number >= first_new)
    insert(
        db,
        "stored.incident_id",
        [{"incident_id": new_id, "origin": uuid.uuid4().hex} for new_id in new_ids],
    )
    for gone, _ in merged.items() ^ merged_ids(db).items():
        query = "UPDATE stored.incident_id SET merged_into = ? WHERE incident_id = ?"
        db.execute(query, [merged.get(gone), gone])
    db.execute("DELETE FROM stored.finding")
    insert(db, "stored.finding", list(map(_finding_row, findings)))
    # A withdrawn failure keeps its signature, and so its id, only while a stored run has it.
    db.execute(f"""UPDATE stored.finding SET signature = ''
        WHERE state = 'withdrawn' AND signature NOT IN {("", *map(str, Status))}
            AND signature NOT IN (SELECT signature FROM stored.event)""")


def as_members(db: Database, groups: Sequence[Sequence[Finding]]) -> list[list[Member]]:
    """Findings that were just saved, each with what holds for it today."""
    query = """SELECT keys[1] AS key, triage, last_run, has_stopped, stopped_with, retire_time
        FROM stored.member"""
    today = {row.pop("key"): row for row in records(db, query)} if groups else {}
    return [[_member(today[finding.key], finding) for finding in group] for group in groups]


def _member(row: dict[str, Any], finding: Finding) -> Member:
    today = (row[name] for name in ("last_run", "has_stopped", "stopped_with", "retire_time"))
    return Member(finding, Triage(row["triage"]), *today)


def save_descriptions(db: Database, incidents: Sequence[IncidentRow]) -> None:
    """Store these in place of what is stored under their ids."""
    ids = among(incident.incident_id for incident in incidents)
    db.execute(f"""DELETE FROM stored.incident
        WHERE incident_id IN {ids}
            OR incident_id NOT IN (SELECT incident_id FROM stored.finding)""")
    rows = [
        asdict(incident) | {"frame": msgspec.json.encode(incident.frame).decode()}
        for incident in incidents
    ]
    insert(db, "stored.incident", rows)


def _incidents(db: Database, where: str, *parameters: object) -> list[Incident]:
    """Incidents, in the order a person should look at them. `where` sees the view as `v`."""
    rows = records(
        db,
        f"""SELECT i.*, v.triage, v.bug_url, v.assignee, v.is_open, f AS lead, retired_by,
            retire_time
        FROM stored.incident i
        JOIN incidents v USING (incident_id) JOIN stored.finding f ON f.keys[1] = lead_key
        LEFT JOIN stored.retired r ON (r.case_name, r.gpu, r.branch) = (f.case_name, f.gpu,
            f.branch)
        WHERE {where}
        ORDER BY is_open DESC, i.has_stopped, v.needs_attention DESC, triage = 'new' DESC,
            v.priority DESC, v.since DESC, i.incident_id""",
        *parameters,
    )
    return list(map(_incident, rows))


def _incident(row: dict[str, Any]) -> Incident:
    fields = row | {"frame": msgspec.json.decode(row["frame"])}
    return replace(msgspec.convert(fields, Incident), lead=_finding(row["lead"]))


def open_incidents(db: Database) -> list[Incident]:
    return _incidents(db, "is_open")


def all_incidents(db: Database) -> list[Incident]:
    return _incidents(db, "true")


def current_incidents(db: Database, since: datetime) -> list[Incident]:
    """Those that are open, and those that recovered or improved since a time."""
    return _incidents(
        db,
        """is_open OR triage IN ('new', 'acknowledged') AND (i.recovered_time >= $1
            OR i.kind = 'improvement' AND i.state = 'confirmed' AND i.noticed >= $1)""",
        since,
    )


def incidents_with_commits(db: Database) -> list[Incident]:
    """Those that a commit may have caused, be it the engine's or a library's."""
    commit = "coalesce(i.culprit_commit, i.first_bad_commit)"
    return _incidents(db, f"i.state <> 'withdrawn' AND i.kind <> 'missing' AND {commit} NOTNULL")


def left_open_with(db: Database, silence: Incident) -> list[Incident]:
    """The incidents that were open for a `missing` incident's cases when those stopped."""
    return _incidents(db, "is_open AND i.stopped_with = ?", silence.incident_id)


def get_incident(db: Database, name: str | int) -> Incident:
    """The incident with this id, or the one it was merged into."""
    found = _incidents(
        db,
        """i.incident_id = (SELECT coalesce(merged_into, incident_id) FROM stored.incident_id
            WHERE incident_id = try_cast(? AS BIGINT))""",
        str(name).lstrip("#"),
    )
    if not found:
        raise UserError(f"there is no incident {name}; `perfsanity status` lists the open ones")
    return found[0]


def _members(db: Database, where: str, *parameters: object) -> list[Member]:
    rows = records(
        db,
        f"""FROM stored.member WHERE {where}
        ORDER BY list_position(['confirmed', 'suspected', 'recovered', 'withdrawn'], state),
            case_name, gpu, metric, since""",
        *parameters,
    )
    return [_member(row, _finding(row)) for row in rows]


def members_of(db: Database, incident: Incident) -> list[Member]:
    """An incident's members. A case that was withdrawn is no longer a member, unless all were."""
    found = _members(db, "incident_id = ?", incident.incident_id)
    return [member for member in found if member.finding.state != State.WITHDRAWN] or found


def members_of_all(db: Database, listed: Sequence[Incident]) -> list[Member]:
    return _members(db, f"incident_id IN {among(incident.incident_id for incident in listed)}")


def silences_and_open_regressions(db: Database) -> list[Finding]:
    where = """kind = 'missing' AND state <> 'withdrawn' OR kind = 'regression'
        AND state IN ('suspected', 'confirmed') AND triage IN ('new', 'acknowledged')"""
    return [member.finding for member in _members(db, where)]


def open_failures(db: Database) -> list[Member]:
    return _members(db, "kind = 'failure' AND state = 'confirmed' AND triage <> 'noise'")


def supporting_changes(db: Database, finding: Finding) -> dict[str, float]:
    """The other metrics of its case that moved with a finding and opened none of their own."""
    query = """SELECT metric, arg_max(change_pct, abs(change_pct)) FROM stored.change
        WHERE finding_key = $1 AND metric <> $2 AND direction = $3 AND change_pct IS NOT NULL
        GROUP BY metric ORDER BY metric"""
    return dict(db.execute(query, [finding.key, finding.metric, finding.kind]).fetchall())
