"""Profiles, each of which hangs on a run."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache, reduce

import msgspec

from data.model.profiles import Kernel, Profile, Profiled, ProfiledRun
from data.store import Database, insert, records


def add_profiles(db: Database, files: Mapping[int, Iterable[Profile]]) -> set[int]:
    """Add to each run's profile the files that it lacks. Returns the runs that lacked any."""
    stored = _load(db, files)
    grown = {}
    for run_id, new in files.items():
        profile = reduce(Profile.joined, [*filter(None, [stored.get(run_id)]), *new])
        if profile != stored.get(run_id):
            grown[run_id] = profile
    if grown:
        _save(db, grown)
    return set(grown)


def _save(db: Database, profiles: Mapping[int, Profile]) -> None:
    for table in ("profile", "kernel"):
        db.execute(f"DELETE FROM stored.{table} WHERE {_OF_RUNS}", [str(list(profiles))])
    rows = [
        {"run_id": run_id, "traces": sorted(profile.traces)}
        | {name: getattr(profile, name) for name in ("wall_ns", "idle_ns", "lull_ns")}
        for run_id, profile in profiles.items()
    ]
    insert(db, "stored.profile", rows)
    rows = [
        {"run_id": run_id, "kernel_id": _kernel_id(kernel.name)}
        | {name: getattr(kernel, name) for name in ("calls", "total_ns", "quickest_ns")}
        for run_id, profile in profiles.items()
        for kernel in profile.kernels
    ]
    insert(db, "stored.kernel", rows)
    known = {row[0] for row in db.execute("SELECT kernel_id FROM stored.kernel_name").fetchall()}
    categories = {one.name: one.category for each in profiles.values() for one in each.kernels}
    rows = [
        {"kernel_id": _kernel_id(name), "name": name, "category": category}
        for name, category in categories.items()
        if _kernel_id(name) not in known
    ]
    insert(db, "stored.kernel_name", rows)


@cache
def _kernel_id(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8]) >> 1


def profiled_runs(db: Database) -> dict[tuple[str, str], list[ProfiledRun]]:
    """For each case and GPU, its ok runs that have a profile, oldest first."""
    found = defaultdict(list)
    query = """SELECT case_name, gpu, run_id, branch, pr, commit_sha, run_time
        FROM stored.run SEMI JOIN stored.profile USING (run_id)
        WHERE status = 'ok' ORDER BY run_time, run_id"""
    for row in records(db, query):
        found[row["case_name"], row["gpu"]].append(msgspec.convert(row, ProfiledRun))
    return dict(found)


def load_profiles(db: Database, runs: Sequence[ProfiledRun]) -> list[Profiled]:
    profiles = _load(db, [run.run_id for run in runs])
    return [Profiled(run.run_id, run.commit_sha, profiles[run.run_id]) for run in runs]


# The ids come as one text: DuckDB is slow to take a long list as a parameter.
_OF_RUNS = "run_id IN (SELECT unnest(?::VARCHAR::BIGINT[]))"


def _load(db: Database, run_ids: Collection[int]) -> dict[int, Profile]:
    if not run_ids:
        return {}
    wanted, kernels = [str(list(run_ids))], defaultdict(list)
    for run_id, *figures in db.execute(
        f"""SELECT run_id, name, category, calls, total_ns, quickest_ns
        FROM stored.kernel JOIN stored.kernel_name USING (kernel_id)
        WHERE {_OF_RUNS} ORDER BY total_ns DESC, name""",
        wanted,
    ).fetchall():
        kernels[run_id].append(Kernel(*figures))
    rows = db.execute(f"FROM stored.profile WHERE {_OF_RUNS}", wanted).fetchall()
    return {
        run_id: Profile(frozenset(traces), tuple(kernels[run_id]), *times)
        for run_id, traces, *times in rows
    }
