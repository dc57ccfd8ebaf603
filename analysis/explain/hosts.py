"""Runs land on a pool of machines. Bad runs that share one are put down to it."""

import re
from collections.abc import Iterator, Sequence

from analysis.explain.nearby_runs import PastRun
from analysis.model.scale import distance
from data.model.clues import SlowHost
from data.model.enums import Cause, Status
from data.model.findings import Change, Failure
from data.model.history import RunDetails
from data.model.metrics import is_score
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
    named = (key for key in config if HOST_KEY.search(key) and host_of(config, key))
    return min(named, key=len, default=None)


def host_of(config: Config, key: str | None) -> str | None:
    """The one machine that a key names. A job that names several is not known to be of either."""
    text = config.get(key or "", "")
    return None if text in _ANY_ADDRESS or " | " in text else text


def slow_host(change: Change, key: str, past: Sequence[PastRun]) -> Iterator[SlowHost]:
    if distance(change.before, change.after) <= MIN_NOISES * change.noise:
        return
    # Only the two levels of this change: what came earlier or later may be another story.
    start = [run.run_id for run in past].index(change.explanation.bad_runs[0])
    near = past[max(start - change.points_before, 0) : start + change.points_after]
    runs = [
        (host, change.progress(run.value) > 1 / 2)
        for run in near
        if (host := host_of(run.config, key))
    ]
    # A host that only came with it may slow a run, but hardly makes its answers wrong.
    yield from (
        clue for clue in blamed_hosts(runs) if clue.is_proven or not is_score(change.metric)
    )


def failing_host(failure: Failure, runs: Sequence[tuple[RunDetails, bool]]) -> Failure:
    """The failure, with a host that it has kept to. Each run says whether it failed that way."""
    first = next((run for run, has_failed in runs if has_failed), None)
    key = host_key(first.config) if first and failure.status != Status.INFRA else None
    on_hosts = [(host, is_bad) for run, is_bad in runs if (host := host_of(run.config, key))]
    return failure.explained(clues=[*failure.explanation.clues, *blamed_hosts(on_hosts)])


def blamed_hosts(runs: Sequence[tuple[str, bool]]) -> Iterator[SlowHost]:
    """The hosts that set the bad runs apart. Each run is its host and whether it was bad."""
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
