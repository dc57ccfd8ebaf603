"""Which folders tell of one job. Its results and its logs may nest in any way."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ingest.folders.facts import run_info_in
from ingest.folders.file_roles import Folder
from ingest.identity.saved_twice import find_twins
from ingest.logs.log_kinds import CLIENT_NAME

_COMPANION_NAME = re.compile(r"(?i)(?<![a-z])(logs?|configs?|servers?|clients?|workers?)(?![a-z])")


def jobs_in(folders: Sequence[Folder]) -> list[list[Folder]]:
    """Give each result the other files that go with it, and gather the folders that share any.

    A folder with logs that go with no result is a job of its own, which did not finish.
    """
    runs = [folder for folder in folders if folder.is_run]
    hosts = _hosts_among(runs)
    below = _below(hosts.values())
    served = {
        folder: _hosts_of(folder, hosts, below) for folder in runs if folder.path not in hosts
    } | _twin_hosts(list(hosts.values()))
    job_of = {host: [host] for host in hosts.values()}
    for folder, its_hosts in served.items():
        _hand_over(folder, its_hosts)
        if folder.logs or folder.scores or folder in job_of:
            _join(job_of, [member for member in (folder, *its_hosts) if member in job_of])
    alone = [
        replace(folder, logs=[], scores={}, exit_note=None) if its_hosts else folder
        for folder, its_hosts in served.items()
        if folder not in job_of
    ]
    jobs = [job for host, job in job_of.items() if job[0] is host]
    return [
        *filter(None, ([host for host in job if host.results or not host.damaged] for job in jobs)),
        *(
            [folder]
            for folder in _gathered(alone)
            if folder.logs or folder.scores or folder.profiles or folder.exit_note
        ),
        *([folder] for folder in folders if not folder.is_run and (folder.results or folder.logs)),
    ]


def _hosts_among(folders: Sequence[Folder]) -> dict[Path, Folder]:
    """The folders that have a result, and those in which a client of their own left none."""
    hosts = {own.path: own for own in folders if own.results or own.damaged or own.is_perf_sanity}
    below = _below(hosts.values())
    for folder in sorted(folders, key=lambda own: own.path):
        is_apart = folder.path not in below and hosts.keys().isdisjoint(folder.path.parents)
        has_client = any(CLIENT_NAME.search(log.name) for log in folder.logs)
        is_companion = folder.scores or _COMPANION_NAME.search(folder.path.name)
        if is_apart and has_client and not is_companion:
            hosts[folder.path] = folder
    return hosts


def _below(hosts: Iterable[Folder]) -> dict[Path, list[Folder]]:
    below = defaultdict(list)
    for host in hosts:
        for parent in host.path.parents:
            below[parent].append(host)
    return below


def _hosts_of(
    folder: Folder, hosts: dict[Path, Folder], below: dict[Path, list[Folder]]
) -> list[Folder]:
    """The result above a folder, or else those below it, or those beside one such as `logs`."""
    above = next(filter(None, map(hosts.get, folder.path.parents)), None)
    if above:
        return [] if all(run_info_in(own.path) for own in (folder, above)) else [above]
    beside = below.get(folder.path.parent) if _COMPANION_NAME.search(folder.path.name) else None
    return [
        host for host in below.get(folder.path) or beside or () if not _are_two_runs(folder, host)
    ]


def _gathered(folders: Sequence[Folder]) -> list[Folder]:
    """Join the folders of a job that left no result, such as its `server` and its `client`."""
    jobs: dict[Path, Folder] = {}
    gathered = []
    for folder in folders:
        place = folder.path.parent if _COMPANION_NAME.search(folder.path.name) else folder.path
        job = jobs.setdefault(place, folder) if folder.logs else folder
        if not folder.logs and (folder.scores or folder.telemetry):
            # lm-eval saves its results in a folder of their own.
            job = next(filter(None, map(jobs.get, (place, *place.parents))), folder)
        if job is folder or _are_two_runs(job, folder):
            gathered.append(folder)
        else:
            _hand_over(folder, [job])
    return gathered


def _are_two_runs(first: Folder, second: Folder) -> bool:
    """Whether two folders are two runs.

    Each has a `run-info.json`, or a log of one name, which came from two starts of a server.
    """
    names = {log.name for log in first.logs}
    has_infos = all(run_info_in(folder.path) for folder in (first, second))
    return has_infos or not names.isdisjoint(log.name for log in second.logs)


def _twin_hosts(hosts: Sequence[Folder]) -> dict[Folder, list[Folder]]:
    """For each folder with a console's copy of results that lie elsewhere, the folders of those."""
    found = [
        (host, result) for host in hosts for results in host.results.values() for result in results
    ]
    twins: dict[Folder, list[Folder]] = defaultdict(list)
    for copy, twin in find_twins([result for _, result in found]).items() if hosts[1:] else ():
        console, host = found[copy][0], found[twin][0]
        if host is not console and host not in twins[console]:
            twins[console].append(host)
    return twins


def _hand_over(folder: Folder, hosts: Sequence[Folder]) -> None:
    for host in hosts:
        host.logs += folder.logs
        host.scores |= folder.scores
        host.telemetry = folder.telemetry | host.telemetry
        host.yamls += folder.yamls
        host.package_lists += folder.package_lists
    if len(hosts) == 1:
        hosts[0].profiles += folder.profiles
        folder.profiles = []


def _join(job_of: dict[Folder, list[Folder]], folders: Sequence[Folder]) -> None:
    jobs = {id(job_of[folder]): job_of[folder] for folder in folders}
    joined = [member for job in jobs.values() for member in job]
    job_of.update(dict.fromkeys(joined, joined))
