"""What a recipient of the report has been told."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum, auto
from typing import NamedTuple


class Told(StrEnum):
    """The last thing that a reader heard of an incident."""

    WAITING = auto()
    OPEN = auto()
    RECOVERED = auto()
    IMPROVED = auto()
    WITHDRAWN = auto()
    # Triage had closed it, so it is news if it opens again.
    CLOSED = auto()


@dataclass(frozen=True, slots=True)
class Memory:
    told: dict[int, Told] = field(default_factory=dict)
    # For each incident, the keys of the open failures that the reader has heard of.
    failures: dict[int, set[str]] = field(default_factory=dict)
    # How far the data went in this reader's last report; until one arrives, in the first attempt.
    covered_until: datetime | None = None
    # How far it went in the first report that was attempted, to anyone.
    reporting_since: datetime | None = None


class Bug(NamedTuple):
    """An incident's issue, and the names of the updates that it got, oldest first."""

    incident_id: int
    number: int
    told: list[str]
