"""Read a bundle of files, and put results, logs, config and facts together as runs."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from data.errors import UserError
from data.names import gpu_type, same_workloads
from data.records import UNFINISHED, Run
from data.secrets import redact
from data.settings import LogRule
from ingest import log_events, perf_sanity
from ingest.config import flatten, merge_files, read_yaml, scrub, secrets_in
from ingest.discovery import Bundle
from ingest.facts import NAMES, Facts
from ingest.files import blaming
from ingest.log_rules import load_rules
from ingest.log_scan import scan
from ingest.perf_sanity import Part
from ingest.reading import read_results
from ingest.source import TableStyle, suffix
from ingest.twins import merge_twins

_LOG_NAME = re.compile(
    r"(?i)\.(log|out|err|stdout|stderr)(\.\d+)?(\.gz)?$|^(std(out|err)|console)\b"
)
NOT_A_RESULT = (
    "no benchmark result found; docs/loading.md lists the formats, and a log of a run "
    "that did not finish needs --case"
)


@dataclass(frozen=True, slots=True)
class Options:
    logs: tuple[Path, ...] = ()
    configs: tuple[Path, ...] = ()
    style: TableStyle = field(default_factory=TableStyle)
    log_rules: tuple[LogRule, ...] = ()


@dataclass(slots=True)
class Loaded:
    runs: list[Run] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    skipped: int = 0
    unowned_logs: int = 0
    # How often a result's own fact, given by name, overrode another that was given for it.
    overridden: Counter[tuple[str, str, str]] = field(default_factory=Counter)


@dataclass(slots=True)
class _Folder:
    path: Path
    results: dict[Path, list[Run]] = field(default_factory=dict)
    logs: list[Path] = field(default_factory=list)
    yamls: list[Path] = field(default_factory=list)
    is_perf_sanity: bool = False
    # A result here could not be read, so its logs are not those of a run that did not finish.
    damaged: bool = False


def assemble(bundle: Bundle, options: Options, loaded: Loaded, tick: Callable[[], object]) -> None:
    """Add the bundle's runs and errors to `loaded`, calling `tick` for each file."""
    by_folder = defaultdict(list)
    for path in bundle.files:
        by_folder[path.parent].append(path)
    folders = [
        _sort(path, files, bundle, options, loaded, tick) for path, files in by_folder.items()
    ]
    for folder in _join_companions(folders):
        try:
            runs = _runs(folder, bundle.facts, options)
        except UserError as error:
            loaded.errors.append(str(error))
            continue
        by_source = defaultdict(list)
        for run in runs:
            by_source[run.source].append(run)
        for source, theirs in by_source.items():
            try:
                with blaming(source):
                    _complete(theirs, bundle.facts, loaded)
                loaded.runs += theirs
            except UserError as error:
                loaded.errors.append(str(error))


def _sort(
    path: Path,
    files: list[Path],
    bundle: Bundle,
    options: Options,
    loaded: Loaded,
    tick: Callable[[], object],
) -> _Folder:
    """Tell results from the logs and YAML that belong to them, and from everything else."""
    folder = _Folder(path, is_perf_sanity=perf_sanity.is_run_folder(path, files))
    has_case = bundle.facts.case or folder.is_perf_sanity
    for file in files:
        tick()
        if file in options.configs:
            continue
        is_yaml = suffix(file) in (".yaml", ".yml")
        try:
            if not is_yaml and (runs := read_results(file, options.style)):
                folder.results[file] = runs
            is_log = has_case and not is_yaml and _is_log(file, options)
        except UserError as error:
            loaded.errors.append(str(error))
            folder.damaged = True
            continue
        if is_log and (file.stat().st_size or file not in bundle.named):
            folder.logs.append(file)
        elif is_yaml and has_case and (file not in bundle.named or len(bundle.files) > 1):
            folder.yamls.append(file)
        elif file in folder.results or file in options.logs:
            continue
        elif file in bundle.named:
            problem = NOT_A_RESULT if file.stat().st_size else "is empty; did the benchmark finish?"
            loaded.errors.append(f"{file}: {problem}")
        else:
            loaded.skipped += 1
            loaded.unowned_logs += bool(_LOG_NAME.search(file.name))
    return folder


def _is_log(file: Path, options: Options) -> bool:
    """A `.txt` may as well be a note or a list, so it has to show something that logs show."""
    if _LOG_NAME.search(file.name):
        return True
    if suffix(file) != ".txt":
        return False
    log = scan(file, load_rules(options.log_rules))
    return bool(log.errors or log.stalls or log.notes or log.was_ready or log.last_progress)


def _join_companions(folders: list[_Folder]) -> list[_Folder]:
    """Logs and YAML in a folder of their own go to the result above or beside them."""
    hosts = {one.path: one for one in folders if one.results or one.damaged or one.is_perf_sanity}
    # A folder that has its own logs is another attempt.
    beside = {one.path.parent: one for one in hosts.values() if not one.logs}
    alone = []
    for folder in folders:
        if folder.path in hosts:
            continue
        near = [hosts.get(parent) for parent in folder.path.parents]
        host = next(
            filter(None, [*near, beside.get(folder.path), beside.get(folder.path.parent)]), None
        )
        if host:
            host.logs += folder.logs
            host.yamls += folder.yamls
        elif folder.logs:
            alone.append(folder)
    return [*(one for one in hosts.values() if one.results or not one.damaged), *alone]


def _runs(folder: _Folder, facts: Facts, options: Options) -> list[Run]:
    logs = list(dict.fromkeys([*folder.logs, *options.logs]))
    trees = {path: read_yaml(path) for path in [*folder.yamls, *options.configs]}
    for path, runs in folder.results.items():
        for run in runs:
            run.source, run.file_time = str(path), _modified(path)
    parts = []
    if folder.is_perf_sanity:
        parts = perf_sanity.split(folder.path, folder.results, logs, trees)
        parts = [part for part in parts if part.runs or not folder.damaged]
    if not parts:
        parts = [Part(merge_twins([run for runs in folder.results.values() for run in runs]), logs)]
    everything = merge_files([(path, flatten(tree)) for path, tree in trees.items()])
    for part in parts:
        if not part.runs:
            newest = max(map(_modified, part.logs))
            part.runs = [
                Run(UNFINISHED, status="failed", source=str(folder.path), file_time=newest)
            ]
        for run in part.runs:
            run.workload, run.model = part.workload or run.workload, part.model or run.model
            with blaming(run.source):
                own = flatten({"result": run.config})
            run.config = own | (part.config or everything) | dict(facts.config)
    runs = [run for part in parts for run in part.runs]
    secrets = sorted(
        {
            secret
            for config in (everything, *(run.config for run in runs))
            for secret in secrets_in(config)
        }
    )
    _add_logs(parts, options, secrets, in_order=folder.is_perf_sanity)
    for run in runs:
        run.config = scrub(run.config, secrets)
        if run.model and "://" in run.model:
            run.model, run.workload = redact(run.model), redact(run.workload)
    _name_cases(runs, facts.case)
    return runs


def _modified(path: Path) -> datetime:
    return datetime.fromtimestamp(path.stat().st_mtime, UTC).replace(tzinfo=None)


def _add_logs(
    parts: Sequence[Part], options: Options, secrets: list[str], *, in_order: bool
) -> None:
    sharing: dict[Path, list[Run]] = defaultdict(list)
    logs_of: dict[int, list[Path]] = {}
    for part in parts:
        # What one client printed says nothing about the run of another.
        printed = {run.source for run in part.runs} & set(map(str, part.logs))
        shared = [path for path in part.logs if str(path) not in printed]
        for run in part.runs:
            logs_of[id(run)] = [*shared, Path(run.source)] if run.source in printed else shared
            for path in logs_of[id(run)]:
                sharing[path].append(run)
    if not sharing:
        return
    scanned = {path: scan(path, load_rules(options.log_rules), secrets) for path in sharing}
    for path, runs in sharing.items():
        own_logs = (
            scanned.get(Path(run.source)) if run.source != str(path) else None for run in runs
        )
        windows = list(map(log_events.window, runs, own_logs))
        log_events.share_stalls(scanned[path], runs, windows, in_order=in_order)
    runs = [run for part in parts for run in part.runs]
    failed = any(run.status != "ok" for run in runs)
    for run in runs:
        logs = [scanned[path] for path in logs_of[id(run)]]
        log_events.conclude(run, logs, secrets, others_failed=failed)
        for log in logs:
            run.config = log.config | run.config


def _name_cases(runs: Sequence[Run], case: str | None) -> None:
    """Where there are several workloads, the case given is a prefix."""
    unnamed = [run for run in runs if run.case is None and (run.workload or case)]
    names = Counter(
        run.workload for run in unnamed if run.status == "ok" or "~" not in run.workload
    )
    rough = same_workloads([(name, True) for name in names if "~" in name]) if case else {}
    several = len({rough.get(name, name) for name in names}) > 1
    for run in unnamed:
        run.case = (
            f"{case}_{run.workload}" if case and several and run.workload else case or run.workload
        )
        run.workload = run.case


def _complete(runs: Iterable[Run], facts: Facts, loaded: Loaded) -> None:
    """A result's own field comes first. The facts fill in the rest."""
    for run in runs:
        run.folder_time = facts.time
        for name in NAMES:
            own, given = getattr(run, name), getattr(facts, name)
            if run.rows and name in ("commit", "time"):
                column = run.rows.commits if name == "commit" else run.rows.times
                shown = column[0].item() if isinstance(column[0], np.datetime64) else column[0]
                setattr(run, name, given)
                own = shown
            elif own is None:
                setattr(run, name, given)
            if own and given and not _agree(name, own, given) and own != run.workload:
                loaded.overridden[name, str(own), str(given)] += 1
            if name in ("commit", "gpu", "case") and not (own or given):
                raise UserError(f"nothing names its {name}; add --{name}, or a run-info.json")
        run.branch = run.branch or "main"


def _agree(name: str, own: Any, given: Any) -> bool:
    if name == "time":
        # The client's clock is local, and a job's time is that of its start.
        return bool(abs(own - given) < timedelta(days=1))
    if name == "gpu":
        return gpu_type(own) == gpu_type(given)
    return bool(
        own == given or (name == "commit" and (own.startswith(given) or given.startswith(own)))
    )
