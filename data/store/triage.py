"""What people have decided. The view `stored.member` works out which decision holds."""

import getpass
import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import product
from typing import Any

from data.errors import UserError
from data.model.enums import Triage
from data.model.gpus import gpu_type
from data.model.records import now
from data.secrets import redact
from data.store import Database, records
from data.store.incidents import get_incident, members_of
from data.store.retirement import retire
from data.text import some


@dataclass(frozen=True, slots=True)
class Decision:
    """What is None stays as it is. An empty `assignee` takes the name away."""

    state: str | None
    who: str
    # The cases and GPU types that it is about, where those are not all of the incident's.
    cases: Collection[tuple[str | None, str | None]] | None = None
    bug_url: str | None = None
    note: str | None = None
    assignee: str | None = None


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
    members = members_of(db, incident)
    named = {(case, gpu and gpu_type(gpu)) for case, gpu in decision.cases or [(None, None)]}
    marked = [
        member
        for member in members
        if not named.isdisjoint(product((member.lane.case_name, None), (member.lane.gpu, None)))
    ]
    if not marked:
        cases = some(sorted({str(member.lane) for member in members}))
        raise UserError(f"incident {incident.incident_id} has no such case; it has {cases}")
    if decision.state == Triage.NEW:
        for lane in {member.lane for member in marked if member.retire_time}:
            retire(db, *lane, decision.who, undo=True)
    bug_url, note = decision.bug_url or None, redact(decision.note) if decision.note else None
    db.execute(
        """INSERT INTO stored.triage BY NAME
        SELECT ? AS triage_time, ? AS who, ? AS triage, ? AS bug_url, ? AS note, ? AS assignee,
            ? AS is_whole, state = 'suspected' AS was_suspected, incident_id,
            keys[1] AS finding_key, change_pct, until, case_name, gpu
        FROM stored.finding WHERE keys[1] IN (SELECT unnest(?))""",
        [
            *(now(), decision.who, decision.state, bug_url, note),
            decision.assignee and redact(decision.assignee.strip()),
            decision.cases is None,
            [member.finding.key for member in marked],
        ],
    )
    return len({member.lane for member in marked})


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
            list_sort(list(DISTINCT case_name || ' on ' || gpu)) AS cases, bug_url, note
        FROM stored.triage WHERE finding_key IN (
            SELECT unnest(keys) FROM stored.finding WHERE incident_id = $1) OR incident_id = $1
        GROUP BY ALL
        UNION ALL SELECT retire_time, who, 'retired', NULL, false,
            list_sort(list(DISTINCT case_name || ' on ' || gpu)), NULL, NULL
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
        if assignee is not None:
            assigned = f"assigned to {assignee or 'nobody'}"
            row["triage"] = f"{row['triage']}, {assigned}" if row["triage"] else assigned
    return rows
