"""What people have decided. The view `stored.member` works out which decision holds."""

import getpass
import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from data.errors import UserError
from data.model.enums import Kind, State, Triage
from data.model.findings import Incident, Member
from data.model.gpus import gpu_type
from data.model.records import now
from data.secrets import redact
from data.store import Database, commits, records
from data.store.incidents import get_incident, members_of, merged_ids, new_incident_id
from data.store.retirement import retire
from data.text import short, some


@dataclass(frozen=True, slots=True)
class Decision:
    """What is None stays as it is. An empty `assignee` or `culprit` takes that away."""

    state: str | None
    who: str
    # The cases and GPU types that it is about, where those are not all of the incident's.
    cases: Collection[tuple[str | None, str | None]] | None = None
    bug_url: str | None = None
    note: str | None = None
    assignee: str | None = None
    culprit: str | None = None


def local_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"user {os.getuid()}"


def triage(db: Database, incident_id: str | int, decision: Decision) -> int:
    """Mark the cases that are in the incident now, and return how many they are."""
    if decision.bug_url:
        _check_link(decision.bug_url)
    incident = get_incident(db, incident_id)
    marked = _chosen(db, incident, decision)
    if decision.state == Triage.NEW:
        for lane in {member.lane for member in marked if member.retire_time}:
            retire(db, *lane, decision.who, undo=True)
    _record(db, marked, decision)
    return len({member.lane for member in marked})


def merge(db: Database, gone: str | int, heir: str | int, decision: Decision) -> int:
    """Put one incident's cases into another, and return how many they are."""
    source, target = get_incident(db, gone), get_incident(db, heir)
    if source.incident_id == target.incident_id:
        raise UserError(f"incident {gone} is incident {heir} already")
    kinds = {source.kind, target.kind}
    if source.branch != target.branch or (
        len(kinds) > 1 and kinds != {Kind.REGRESSION, Kind.FAILURE}
    ):
        raise UserError(
            f"incident {gone} ({source.kind}, on {source.branch}) and incident {heir} "
            f"({target.kind}, on {target.branch}) are too unlike to merge; link both to one bug"
        )
    moved = _chosen(db, source, decision)
    left = [member for member in members_of(db, source) if member not in moved]
    _file_under(db, [*moved, *members_of(db, target)], target.incident_id, decision.who)
    _file_under(db, left, source.incident_id, decision.who)
    return len({member.lane for member in moved})


def split(db: Database, incident_id: str | int, decision: Decision) -> int:
    """Make some of an incident's cases an incident of their own, and return its id."""
    incident = get_incident(db, incident_id)
    moved = _chosen(db, incident, decision)
    if not (left := [member for member in members_of(db, incident) if member not in moved]):
        raise UserError(f"that is all of incident {incident_id}; name the cases to split off")
    # Cases that a merge brought in get their old id back.
    own, others = (
        {member.finding.filing.first_incident_id for member in side} for side in (moved, left)
    )
    former = [
        old
        for old, heir in merged_ids(db).items()
        if heir == incident.incident_id and old in own - others
    ]
    new_id = min(former, default=None) or new_incident_id(db)
    if incident.culprit_commit and not former:
        # They are split off because they have another cause.
        triage(db, incident_id, Decision(None, decision.who, decision.cases, culprit=""))
    _file_under(db, left, incident.incident_id, decision.who)
    _file_under(db, moved, new_id, decision.who)
    return new_id


def _chosen(db: Database, incident: Incident, decision: Decision) -> list[Member]:
    members = members_of(db, incident)
    named = {(case, gpu and gpu_type(gpu)) for case, gpu in decision.cases or [(None, None)]}
    chosen = [
        member
        for member in members
        if not named.isdisjoint(product((member.lane.case_name, None), (member.lane.gpu, None)))
    ]
    if not chosen:
        cases = some(sorted({str(member.lane) for member in members}))
        raise UserError(f"incident {incident.incident_id} has no such case; it has {cases}")
    return chosen


def _file_under(db: Database, members: Sequence[Member], incident_id: int, who: str) -> None:
    if any(member.finding.state == State.WITHDRAWN for member in members):
        raise UserError("a withdrawn incident is neither merged nor split")
    _record(db, members, Decision(None, who, cases=()), incident_id)


def _record(
    db: Database, members: Sequence[Member], decision: Decision, filed_under: int | None = None
) -> None:
    culprit = decision.culprit and commits.known_as(db, decision.culprit)
    bug_url, note = decision.bug_url or None, redact(decision.note) if decision.note else None
    db.execute(
        """INSERT INTO stored.triage BY NAME
        SELECT ? AS triage_time, ? AS who, ? AS triage, ? AS bug_url, ? AS note, ? AS assignee,
            ? AS is_whole, ? AS culprit, ? AS filed_under, state = 'suspected' AS was_suspected,
            incident_id, keys[1] AS finding_key, change_pct, until, case_name, gpu
        FROM stored.finding WHERE keys[1] IN (SELECT unnest(?::VARCHAR[]))""",
        [
            *(now(), decision.who, decision.state, bug_url, note),
            decision.assignee and redact(decision.assignee.strip()),
            *(decision.cases is None, culprit, filed_under),
            [member.finding.key for member in members],
        ],
    )


def _check_link(url: str) -> None:
    """Refuse a link that cannot be stored whole, since a changed one would lead nowhere."""
    if not re.match(r"https?://[^\s/]", url):
        raise UserError(f"the bug link {url!r} must begin with https:// and name a host")
    if (hidden := redact(url, by_shape=False)) != url:
        raise UserError(f"the bug link {hidden!r} holds a secret; give one without it")


def history(db: Database, incident_id: int) -> list[dict[str, Any]]:
    """Each decision on an incident, oldest first, with the cases that it was about."""
    rows = records(
        db,
        """SELECT triage_time, who, triage, assignee, bool_or(is_whole) AS is_whole,
            list_sort(list(DISTINCT case_name || ' on ' || gpu)) AS cases, bug_url, note,
            culprit, filed_under
        FROM stored.triage WHERE finding_key IN (
            SELECT unnest(keys) FROM stored.finding WHERE incident_id = $1) OR incident_id = $1
        GROUP BY ALL HAVING filed_under IS NULL OR bool_or(filed_under <> incident_id)
        UNION ALL SELECT retire_time, who, 'retired', NULL, false,
            list_sort(list(DISTINCT case_name || ' on ' || gpu)), NULL, NULL, NULL, NULL
        FROM stored.retired_case r JOIN stored.case USING (case_id) SEMI JOIN (
            FROM stored.finding WHERE incident_id = $1 AND state <> 'withdrawn'
        ) f USING (case_name, gpu) WHERE last_run IS NOT NULL GROUP BY ALL
        ORDER BY triage_time""",
        incident_id,
    )
    for row in rows:
        cases, assignee = row["cases"], row.pop("assignee")
        is_all = row.pop("is_whole") and len(cases) > 1
        row["cases"] = f"all {len(cases):,}" if is_all else some(cases)
        culprit, filed_under = row.pop("culprit"), row.pop("filed_under")
        told = [
            row["triage"],
            assignee is not None and f"assigned to {assignee or 'nobody'}",
            culprit is not None and f"culprit {short(culprit) or 'taken back'}",
            filed_under and f"moved to incident {filed_under}",
        ]
        row["triage"] = ", ".join(part for part in told if part) or None
    return rows
