"""What the good and the bad runs both show, so that "nothing differs" claims no more than that."""

from analysis.explain.config_diff import origin
from analysis.explain.contrast import Contrast
from data.model.enums import Subject
from data.model.findings import Finding
from data.model.history import RunDetails
from data.model.readings import READINGS

SERVER_OPTIONS = "server options"
_ORIGINS = {
    "server": SERVER_OPTIONS,
    "chosen": "engine choices",
    "result": "benchmark options",
    "file": "config",
    "env": "variables",
    "versions": "library versions",
}
_SUBJECTS = {Subject.WORKLOAD: "workload", Subject.MACHINE: "GPU readings"}
LOG_EVENTS = "log events"


def compared(contrast: Contrast[Finding]) -> list[str]:
    """What the last good run and the first bad one both have."""
    both = _shown(contrast.good[-1]) & _shown(contrast.bad[0]) if contrast.good else set()
    every = (*_ORIGINS.values(), *_SUBJECTS.values(), LOG_EVENTS)
    return [part for part in every if part in both]


def _shown(run: RunDetails) -> set[str | None]:
    # These two say only which engine it was.
    keys = run.config.keys() - {"chosen.engine", "server.engine_version"}
    readings = (READINGS[name] for name in run.values if name in READINGS)
    subjects = (own.describes for own in readings if own.describes and not own.logs)
    parts = {*(_ORIGINS.get(origin(key)) for key in keys), *map(_SUBJECTS.get, subjects)}
    return parts | {LOG_EVENTS} if run.has_logs else parts
