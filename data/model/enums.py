"""The closed sets of words. Each is stored, and shown in the views, as its text."""

from enum import StrEnum, auto


class Status(StrEnum):
    """How a run ended. Only ok runs enter a series."""

    OK = auto()
    DEGRADED = auto()
    FAILED = auto()
    HUNG = auto()
    INFRA = auto()


class Kind(StrEnum):
    """What a finding or an incident is about. The first two are also a change's direction."""

    REGRESSION = auto()
    IMPROVEMENT = auto()
    FAILURE = auto()
    MISSING = auto()


class State(StrEnum):
    """Where a finding or an incident stands, from the most open to the least."""

    CONFIRMED = auto()
    SUSPECTED = auto()
    RECOVERED = auto()
    WITHDRAWN = auto()


class Cause(StrEnum):
    CODE = auto()
    CONFIG = auto()
    WORKLOAD = auto()
    ENVIRONMENT = auto()
    INFRASTRUCTURE = auto()
    UNKNOWN = auto()


class Subject(StrEnum):
    """What a reading describes."""

    WORKLOAD = auto()
    MACHINE = auto()
    ENGINE = auto()


class Triage(StrEnum):
    """What a person decided about a finding. The last two close it."""

    NEW = auto()
    ACKNOWLEDGED = auto()
    EXPECTED = auto()
    NOISE = auto()


class LogRole(StrEnum):
    """What a log rule's match means. `ingest/logs/rules.toml` explains each."""

    NOTE = auto()
    STALL = auto()
    GAUGE = auto()
    METRIC = auto()
    SETTING = auto()
    FAILURE = auto()
    WRAPPER = auto()
    WAITING = auto()
    ENDING = auto()
    MARKER = auto()
