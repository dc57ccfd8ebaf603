"""Files' times do not order several commits, since copying changes them. Refuse what they must."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from data.model.gpus import gpu_type
from data.model.hashes import full_hashes
from data.model.records import Result, Role, Run
from data.model.versions import are_versions
from data.store import Database, commits, order
from data.text import count, short, some
from ingest.traits import stated_traits

_ALL = slice(None)


def check_order(db: Database, runs: Sequence[Run]) -> tuple[list[Run], str | None]:
    """Doubt the files' times where several commits came together.

    Returns the runs, less the files whose commits nothing else puts in order, and the refusal.
    """
    in_series = [run for run in runs if not run.facts.pr and run.role == Role.RUN]
    # One --time for all of them tells no order either.
    has_times = len({run.facts.time for run in in_series}) > 1
    if all((has_times and run.facts.time) or _states_every_time(run.result) for run in in_series):
        return list(runs), None
    stored, known = order.given_commits(db), commits.known_commits(db)
    fullest = full_hashes(stored.union(known, *map(commits_of, in_series))) | commits.labels(db)

    def expanded(names: Iterable[str]) -> set[str]:
        return {fullest.get(name, name) for name in names}

    # For each lane, the commits of each file.
    lanes: dict[object, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for run in in_series:
        lanes[_lane_of(run)][run.origin.source] |= expanded(commits_of(run))
    if all(len(set().union(*files.values())) == 1 for files in lanes.values()):
        return list(runs), None

    tables = {run.origin.source for run in in_series if run.result.rows}
    dated = known | expanded(name for run in in_series for name in _dated(run, has_times))
    placed = dated | expanded(stored)
    loose = {name for files in lanes.values() for name in _unordered(files, tables, placed, dated)}
    refused = {source for files in lanes.values() for source, own in files.items() if own & loose}
    admitted = [replace(run, time_doubted=True) for run in runs if run.origin.source not in refused]
    return admitted, _refusal(sorted(refused), sorted(map(short, loose))) if refused else None


def _unordered(
    files: Mapping[str, set[str]], tables: Collection[str], placed: set[str], dated: set[str]
) -> set[str]:
    """The new commits of one lane that only the times of its files could place.

    One new commit beside stored ones is tonight's, in an archive that is loaded whole each night.
    """
    brought = set().union(*files.values())
    loose = brought - placed
    involved = loose | (brought & dated)
    in_one_table = any(source in tables and involved <= own for source, own in files.items())
    return set() if len(involved) < 2 or in_one_table or are_versions(involved) else loose


def _refusal(sources: Sequence[str], loose: Sequence[str]) -> str:
    others = f" and {count(len(sources) - 1, 'other file')}" if len(sources) > 1 else ""
    return (
        f"{sources[0]}{others}: not stored, since only the times of files, which copying changes, "
        f"would give {some(loose)} a place among the commits. Pass --repo with a clone that has "
        "them, or state each run's time in a run-info.json or with {time} in --path-pattern. If "
        "the files' times are true, ingest one commit at a time"
    )


def _lane_of(run: Run) -> object:
    """A key for a run's lane.

    Near enough, before the store has named the case: a measured figure varies within one.
    """
    case = run.facts.case or stated_traits(run.result.traits)
    return case, gpu_type(run.facts.gpu or ""), run.facts.branch


def _states_every_time(result: Result) -> bool:
    return not np.isnat(result.rows.times).any() if result.rows else bool(result.facts.time)


def _dated(run: Run, has_times: bool) -> list[str]:
    """Those of a run's commits that have a stated time."""
    rows = run.result.rows
    if (has_times and run.facts.time) or run.result.facts.time:
        return commits_of(run)
    return commits_of(run, ~np.isnat(rows.times)) if rows else []


def commits_of(run: Run, among: NDArray[np.bool_] | slice = _ALL) -> list[str]:
    """A run's commit, or those of the rows that it stands for."""
    rows, given = run.result.rows, run.facts.commit or ""
    if not rows:
        return [given]
    return [rows.commit_names[index] or given for index in np.unique(rows.commits[among])]
