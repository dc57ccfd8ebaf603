"""Settle a run's facts: a result's own come first, and those from outside fill in the rest."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from data.errors import UserError
from data.model.commits import branch_name
from data.model.gpus import gpu_type
from data.model.hashes import same_commit
from data.model.records import FACTS, LONGEST_JOB, Facts, Result, Run, in_utc, now
from data.secrets import redact
from ingest.times import MAX_AHEAD

# For a fact's name, a result's own value and the one given, how often they disagreed.
Clashes = Counter[tuple[str, str, str]]


class Lacking(UserError):
    def __init__(self, name: str, known: Facts) -> None:
        super().__init__(
            f"nothing names its {name}; add --{name}, a run-info.json, or [facts] to the settings "
            "(--dry-run suggests them)"
        )
        self.known = known


def complete(runs: Sequence[Run], clashes: Clashes) -> list[Run]:
    """Settle the facts of runs.

    `runs` are those of one file, each with the facts given from outside.
    """
    given = runs[0].facts.time
    own = [time for run in runs for time in _span(run.result)]
    # One time cannot speak for a file that holds a history.
    is_one_job = bool(own) and max(own) - min(own) < LONGEST_JOB
    may_yield = bool(given and given.tzinfo) and is_one_job
    if not (given or own) and runs[0].origin.modified > now() + MAX_AHEAD:
        raise UserError(
            f"it is dated {runs[0].origin.modified:%Y-%m-%d}, over a year ahead; add --time"
        )
    return [_complete(run, clashes, may_yield and not _has_zone(run.result)) for run in runs]


def _span(result: Result) -> list[datetime]:
    """The first and the last time that a result states."""
    if result.rows is None:
        return [in_utc(result.facts.time)] if result.facts.time else []
    times = result.rows.times[~np.isnat(result.rows.times)]
    return [times.min().item(), times.max().item()] if len(times) else []


def _has_zone(result: Result) -> bool:
    time = result.facts.time
    return result.rows.has_zones if result.rows else bool(time and time.tzinfo)


def _complete(run: Run, clashes: Clashes, time_yields: bool) -> Run:
    result, given = run.result, run.facts
    own = replace(result.facts, time=None if time_yields else next(iter(_span(result)), None))
    if result.rows:
        own = replace(own, commit=result.rows.commit_names[result.rows.commits[0]])
    for name in FACTS:
        ours, theirs = getattr(own, name), getattr(given, name)
        if ours and theirs and not _agree(name, ours, theirs):
            clashes[name, str(ours), str(theirs)] += 1
    facts = replace(own.over(given).over(Facts(branch="main")), time=given.time, config=())
    needed = {"commit": facts.commit, "gpu": facts.gpu, "case": facts.case or result.traits.title}
    for name, fact in needed.items():
        if not fact:
            raise Lacking(name, facts)
    case = facts.case and redact(facts.case, by_shape=False)
    facts = replace(facts, case=case, branch=branch_name(facts.branch or ""))
    return replace(run, facts=facts, keeps_own_time=not time_yields)


def _agree(name: str, own: Any, given: Any) -> bool:
    if name == "time":
        # The client's clock is local, and a job's time is that of its start.
        return bool(abs(own - in_utc(given)) < timedelta(days=1))
    if name == "gpu":
        return gpu_type(own) == gpu_type(given)
    if name == "commit":
        return same_commit(own, given)
    return bool(branch_name(own) == branch_name(given) if name == "branch" else own == given)
