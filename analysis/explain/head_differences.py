"""The config keys and the events that set the head's runs apart from the base's."""

from collections import defaultdict
from collections.abc import Sequence

from analysis.explain.config_diff import config_diff
from data.model.comparison import HeadDifference, name_of
from data.model.enums import Status
from data.model.history import RunDetails
from data.model.sides import Sides

Runs = Sequence[RunDetails]
_Cases = dict[tuple[str, str | None, str | None], list[str]]


def outcome(runs: Runs) -> RunDetails | None:
    """The latest run that the infrastructure let say something about the commit."""
    return next((run for run in reversed(runs) if run.status != Status.INFRA), None)


def differences(sides: Sides) -> tuple[list[HeadDifference], list[HeadDifference]]:
    """The config keys that differ, and the events that only the head has."""
    config: _Cases = defaultdict(list)
    events: _Cases = defaultdict(list)
    for place, head_runs in sorted(sides.head_runs.items()):
        base_runs = sides.base_runs.get(place, [])
        head, base = outcome(head_runs) or head_runs[-1], outcome(base_runs)
        if not base:
            continue
        if base.config != head.config:
            before = [run.config for run in base_runs if run.status == base.status]
            for change in config_diff(before, [head.config]):
                config[change.key, change.before, change.after].append(name_of(place))
        known = {(event.kind, event.signature) for run in base_runs for event in run.events}
        found = {(event.kind, event.signature) for event in head.events if not event.fatal}
        for kind, signature in sorted(found - known):
            events[kind, None, signature].append(name_of(place))
    return (
        [HeadDifference(*what, cases) for what, cases in config.items()],
        [HeadDifference(*what, cases) for what, cases in events.items()],
    )
