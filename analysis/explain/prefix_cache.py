"""Prompts that the cache already holds make a benchmark look faster than the engine is."""

from collections.abc import Iterator

from analysis.explain.contrast import Contrast
from data.model.clues import PrefixCache
from data.model.enums import Cause
from data.model.findings import Finding
from data.model.history import RunDetails

# In percentage points.
MIN_JUMP = 10.0


def prefix_cache(contrast: Contrast[Finding]) -> Iterator[PrefixCache]:
    was, now = contrast.typical(_hit_rate)
    if was is None or now is None:
        return
    if (was - now if contrast.is_worse else now - was) >= MIN_JUMP:
        yield PrefixCache(was, now, cause=Cause.ENVIRONMENT)


def _hit_rate(run: RunDetails) -> float | None:
    rates = [event.percent or 0 for event in run.events if event.kind == "prefix_cache"]
    return max(rates, default=None)
