"""From the names that runs arrive with to the names in use.

Each run keeps what it was given, so an alias can be added or taken back at any time.
"""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from data.model.findings import LaneKey
from data.model.gpus import gpu_type
from data.model.settings import Aliases
from data.store import Database, column, insert
from data.text import HASH

# In a made-up case name, `in~810` is a measured figure that varies a little from run to run.
_ROUGH = re.compile(r"([a-z]+)~(\d+)")
_TOLERANCE = {"out": 0.15, "con": 0.25}
_DEFAULT_TOLERANCE = 0.07


def alias(name: str, aliases: Mapping[str, str]) -> str:
    """Follow renames. A `*` in the old name stands for the same text in the new one."""
    unused = dict(aliases)
    while True:
        for old, new in unused.items():
            start, star, end = old.partition("*")
            if name == old or (star and name.startswith(start) and name.endswith(end)):
                name = new.replace("*", name[len(start) : len(name) - len(end)])
                del unused[old]
                break
        else:
            return name


def full_hashes(commits: Collection[str]) -> dict[str, str]:
    """For each short hash, the one longest hash that it begins."""
    hashes = sorted((commit for commit in commits if HASH.fullmatch(commit)), reverse=True)
    found: dict[str, str] = {}
    longest: list[str] = []
    for commit in hashes:
        longer = [one for one in longest[-2:] if one.startswith(commit)]
        # Build numbers such as 1234567 and 12345678 are not hashes.
        if len(longer) == 1 and not (longer[0].isdigit() and len(longer[0]) < 40):
            found[commit] = longer[0]
        elif not longer:
            longest.append(commit)
    return found


def same_workloads(names: Sequence[tuple[str, bool]]) -> dict[str, str]:
    """Map each name to the first whose rough figures are close to its own.

    Each name comes with whether it ever ran well. If not, its figures are off by the requests
    it lost, and it goes to the closest.
    """
    kept: dict[str, list[str]] = {}
    found = {}
    for name, ran_well in sorted(names, key=lambda entry: not entry[1]):
        alike = kept.setdefault(_ROUGH.sub(r"\1~", name), [])
        misfit, closest = min(((_misfit(name, other), other) for other in alike), default=(0, None))
        if closest and (misfit <= 1 or not ran_well):
            found[name] = closest
        else:
            alike.append(name)
    return found


def _misfit(name: str, other: str) -> float:
    return max(
        abs(math.log((int(one) + 1) / (int(two) + 1))) / _TOLERANCE.get(what, _DEFAULT_TOLERANCE)
        for (what, one), (_, two) in zip(_ROUGH.findall(name), _ROUGH.findall(other), strict=True)
    )


def case_names(given: Sequence[tuple[str, str, bool, bool]]) -> dict[tuple[str, str], str]:
    """Name each pair of case and workload, given whether it was in a sweep and ever ran well.

    A case that stands for several workloads is a prefix. That also holds on a night when only one
    of them finished; and when none did, the failure goes to the first, which can recover from it.
    """
    first_point: dict[str, str] = {}
    points = {f"{case}_{load}" for case, load, in_sweep, _ in given if in_sweep and load}
    for case, load, in_sweep, _ in given:
        if in_sweep and load:
            first_point.setdefault(case, f"{case}_{load}")
    full = {
        (case, load): f"{case}_{load}" if load and case in first_point else case
        for case, load, _, _ in given
    }
    rough = same_workloads(
        [(full[one[:2]], one[3]) for one in given if _ROUGH.search(full[one[:2]])]
    )
    points = {rough.get(name, name) for name in points}
    names = {}
    for case, load, _, ran_well in given:
        name = rough.get(full[case, load], full[case, load])
        if case in first_point and name not in points:
            name = case if load or ran_well else rough.get(first_point[case], first_point[case])
        names[case, load] = name
    return names


def resolve(db: Database, aliases: Aliases, tables: Sequence[str]) -> set[LaneKey]:
    """Set the names of the runs in `tables`, and return the stored lanes that this alters."""
    runs = "({})".format(" UNION ALL BY NAME ".join(f"FROM {table}" for table in tables))
    given_cases = db.execute(f"""
        SELECT given_case, given_workload, bool_or(in_sweep), bool_or(status = 'ok') FROM {runs}
        GROUP BY ALL ORDER BY min(run_time), 1, 2""").fetchall()
    cases = {given: alias(name, aliases.cases) for given, name in case_names(given_cases).items()}
    gpu_aliases = {gpu_type(old): gpu_type(new) for old, new in aliases.gpus.items()}
    given_gpus = column(db, f"SELECT DISTINCT given_gpu FROM {runs}")
    gpus = {(name,): alias(gpu_type(name), gpu_aliases) for name in given_gpus}
    known = column(db, f"SELECT given_commit FROM {runs} UNION SELECT sha FROM stored.git_commit")
    hashes = full_hashes(known)
    commits = {(name,): hashes.get(name, name) for name in known}
    return (
        _rename(db, tables, "case_name", ["given_case", "given_workload"], cases)
        | _rename(db, tables, "gpu", ["given_gpu"], gpus)
        | _rename(db, tables, "commit_sha", ["given_commit"], commits)
    )


def _rename(
    db: Database, tables: Sequence[str], used: str, given: list[str], names: Mapping[Any, str]
) -> set[LaneKey]:
    """Set the column `used` to the name for the values in the columns `given`."""
    columns = [*given, "name"]
    db.execute(f"CREATE OR REPLACE TEMP TABLE naming ({' VARCHAR, '.join(columns)} VARCHAR)")
    insert(
        db, "naming", [dict(zip(columns, (*key, name), strict=True)) for key, name in names.items()]
    )
    same = " AND ".join(f"run.{name} = naming.{name}" for name in given)
    differs = f"{same} AND {used} <> name"
    renamed = db.execute(
        f"SELECT DISTINCT case_name, gpu, branch, name FROM stored.run, naming WHERE {differs}"
    ).fetchall()
    lanes = {LaneKey(*row[:3]) for row in renamed}
    if renamed and used in LaneKey._fields:
        lanes |= {LaneKey(*row[:3])._replace(**{used: row[3]}) for row in renamed}
        # Findings follow their runs, to keep their incident ids.
        db.execute(f"""
            UPDATE stored.finding SET {used} = name FROM (
                SELECT {used} AS old, min(name) AS name FROM stored.run JOIN naming ON {same}
                GROUP BY 1 HAVING count(DISTINCT name) = 1
            ) WHERE {used} = old""")
    for table in tables:
        if renamed or table != "stored.run":
            db.execute(f"UPDATE {table} run SET {used} = name FROM naming WHERE {differs}")
    return lanes
