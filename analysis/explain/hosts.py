"""Runs land on a pool of machines. Bad runs that share one are put down to it."""

import re
from collections.abc import Iterator, Sequence

from analysis.explain.nearby_runs import PastRun
from analysis.model.scale import distance
from data.model.clues import SlowHost
from data.model.enums import Cause
from data.model.findings import Change
from data.model.records import Config

HOST_KEY = re.compile(
    r"(?i)(?:^|[._])(?:host(?:_?name)?|node(?:_?list|_?name)?|machine|runner(?:_name)?)$"
)
# What a server listens on, which names no machine.
_ANY_ADDRESS = ("0.0.0.0", "127.0.0.1", "localhost", "::", "null", "")
# Single runs are told apart as good or bad only where the levels are this many noises apart.
MIN_NOISES = 4
# One bad run on a host says nothing about the host.
MIN_RUNS_EACH = 2


def host_key(config: Config) -> str | None:
    named = (key for key, text in config.items() if text not in _ANY_ADDRESS)
    return min(filter(HOST_KEY.search, named), key=len, default=None)


def slow_host(change: Change, key: str, past: Sequence[PastRun]) -> Iterator[SlowHost]:
    if distance(change.before, change.after) <= MIN_NOISES * change.noise:
        return
    # Only the two levels of this change: what came earlier or later may be another story.
    start = [run.run_id for run in past].index(change.explanation.bad_runs[0])
    near = past[max(start - change.points_before, 0) : start + change.points_after]
    runs = [
        (run.config[key], change.progress(run.value) > 1 / 2) for run in near if key in run.config
    ]
    bad = [host for host, is_bad in runs if is_bad]
    hosts = set(bad)
    if not bad or len(bad) < MIN_RUNS_EACH * len(hosts):
        return
    first = runs.index((bad[0], True))
    good_before = {host for host, _ in runs[:first]}
    good_since = {host for host, is_bad in runs[first:] if not is_bad}
    # With no good run since, a commit explains it as well, unless the host came with the change.
    is_newcomer = len(hosts) == 1 and bool(good_before) and not hosts & good_before
    if not hosts & good_since and (good_since or is_newcomer):
        yield SlowHost(tuple(sorted(hosts)), len(bad), bool(good_since), cause=Cause.ENVIRONMENT)
