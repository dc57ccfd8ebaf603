"""Profiles, each of which hangs on a run."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cache

import msgspec

from data.model.profiles import PROFILED, Kernel, Profile, Profiled, ProfiledRun
from data.model.records import Role
from data.store import Database, amount, column, insert, records
from data.store.sql import among


def add_profiles(db: Database, profiles: Mapping[int, Profile]) -> set[int]:
    """Add to the profile of each of these runs. Returns the runs whose profile grew."""
    stored = profiles_of(db, profiles)
    joined = {
        run_id: stored[run_id].joined(profile) if run_id in stored else profile
        for run_id, profile in profiles.items()
    }
    grown = {run_id: profile for run_id, profile in joined.items() if profile != stored.get(run_id)}
    if grown:
        for table in ("profile", "kernel"):
            db.execute(f"DELETE FROM stored.{table} WHERE run_id IN {among(grown)}")
        _insert(db, grown)
    return set(grown)


def profiled_runs(db: Database) -> dict[tuple[str, str], list[ProfiledRun]]:
    """For each case and GPU, the runs whose profiles may be compared, oldest first."""
    if not amount(db, "stored.profile"):
        return {}
    query = """SELECT case_name, gpu, run_id, branch, pr, commit_sha, run_time
        FROM stored.placed_profile WHERE status = 'ok' AND coalesce(excluded = ?, true)
            AND NOT is_vague
        ORDER BY run_time, digest"""
    found = defaultdict(list)
    for row in records(db, query, PROFILED):
        found[row["case_name"], row["gpu"]].append(msgspec.convert(row, ProfiledRun))
    return dict(found)


def load_profiles(db: Database, runs: Sequence[ProfiledRun]) -> list[Profiled]:
    profiles = profiles_of(db, [run.run_id for run in runs])
    return [Profiled(run.run_id, run.commit_sha, profiles[run.run_id]) for run in runs]


def waiting(db: Database, run_ids: Collection[int]) -> list[tuple[str, str, str]]:
    """The case, GPU and commit of those of these profiles that no stored run goes with."""
    query = f"""SELECT DISTINCT if(is_vague, given_case, case_name), gpu, commit_sha
        FROM stored.placed_profile
        WHERE role = '{Role.PROFILE}' AND shown_id = run_id AND run_id IN {among(run_ids)}
        ORDER BY ALL"""
    return db.execute(query).fetchall() if run_ids else []


def _insert(db: Database, profiles: Mapping[int, Profile]) -> None:
    wholes = [
        {"run_id": run_id, "traces": sorted(profile.traces)}
        | {name: getattr(profile, name) for name in ("wall_ns", "idle_ns", "lull_ns")}
        for run_id, profile in profiles.items()
    ]
    insert(db, "stored.profile", wholes)
    kernels = [
        {"run_id": run_id, "kernel_id": _kernel_id(kernel.name)}
        | {name: getattr(kernel, name) for name in ("calls", "total_ns", "quickest_ns")}
        for run_id, profile in profiles.items()
        for kernel in profile.kernels
    ]
    insert(db, "stored.kernel", kernels)
    known = set(column(db, "SELECT kernel_id FROM stored.kernel_name"))
    categories = {
        kernel.name: kernel.category for profile in profiles.values() for kernel in profile.kernels
    }
    names = [
        {"kernel_id": _kernel_id(name), "name": name, "category": category}
        for name, category in categories.items()
        if _kernel_id(name) not in known
    ]
    insert(db, "stored.kernel_name", names)


@cache
def _kernel_id(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8]) >> 1


def profiles_of(db: Database, run_ids: Collection[int]) -> dict[int, Profile]:
    if not run_ids:
        return {}
    wanted, kernels = f"run_id IN {among(run_ids)}", defaultdict(list)
    for run_id, *figures in db.execute(
        f"""SELECT run_id, name, category, calls, total_ns, quickest_ns
        FROM stored.kernel JOIN stored.kernel_name USING (kernel_id)
        WHERE {wanted} ORDER BY total_ns DESC, name"""
    ).fetchall():
        kernels[run_id].append(Kernel(*figures))
    rows = db.execute(f"FROM stored.profile WHERE {wanted}").fetchall()
    return {
        run_id: Profile(frozenset(traces), tuple(kernels[run_id]), *times)
        for run_id, traces, *times in rows
    }
