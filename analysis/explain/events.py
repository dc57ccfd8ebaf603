"""Log events that have no duration: are they new, or much more frequent?"""

from collections.abc import Iterator
from functools import partial

from analysis.explain.contrast import Contrast
from data.model.clues import MoreEvents
from data.model.enums import Cause
from data.model.findings import Finding
from data.model.history import RunDetails
from data.model.records import FAILED_TRY, Event

MIN_GROWTH = 3


def more_events(contrast: Contrast[Finding]) -> Iterator[MoreEvents]:
    logged = contrast.only(lambda run: run.has_logs)
    examples = {
        _name(event): event
        for run in reversed(logged.bad)
        for event in reversed(run.events)
        if not event.seconds and event.percent is None and event.kind != FAILED_TRY
    }
    for (kind, signature), event in sorted(examples.items()):
        was, now = logged.typical(partial(_count, (kind, signature)))
        if was is None or now is None or now < max(MIN_GROWTH * was, 1):
            continue
        if signature:
            # An engine catches many errors that cost it nothing.
            yield MoreEvents(kind, was, now, signature, event.text)
        else:
            yield MoreEvents(kind, was, now, cause=Cause.CODE)


def _name(event: Event) -> tuple[str, str]:
    return event.kind, event.signature if event.kind == "error" else ""


def _count(name: tuple[str, str], run: RunDetails) -> int:
    return sum(event.occurrences for event in run.events if _name(event) == name)
