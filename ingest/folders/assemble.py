"""Put results, logs, config and facts together as runs."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from data.errors import UserError
from data.model.gpus import gpu_type
from data.model.records import UNFINISHED, Run
from data.model.words import Status
from data.secrets import redact
from data.store.names import same_workloads
from ingest.config import flatten, merge_files, read_yaml, scrub, secrets_in
from ingest.files import blaming
from ingest.folders import perf_sanity
from ingest.folders.discovery import Bundle
from ingest.folders.facts import NAMES, Facts
from ingest.folders.perf_sanity import Part
from ingest.folders.sorting import Folder, Loaded, Options, read_folders
from ingest.folders.twins import merge_twins
from ingest.logs.events import add_logs
from ingest.logs.rules import load_rules


def assemble(bundle: Bundle, options: Options, loaded: Loaded) -> None:
    """Add the bundle's runs and errors to `loaded`. A file gives all its runs or none."""
    for folder in read_folders(bundle, options, loaded):
        try:
            runs = _runs(folder, bundle.facts, options)
        except UserError as error:
            loaded.errors.append(str(error))
            continue
        for source, of_source in groupby(runs, lambda run: run.source):
            try:
                loaded.runs += [_complete(run, bundle.facts, loaded) for run in of_source]
            except UserError as error:
                loaded.errors.append(f"{source}: {error}")


def _runs(folder: Folder, facts: Facts, options: Options) -> list[Run]:
    trees = {path: read_yaml(path) for path in [*folder.yamls, *options.configs]}
    from_files = merge_files([(path, flatten(tree)) for path, tree in trees.items()])
    parts = _parts(folder, list(dict.fromkeys([*folder.logs, *options.logs])), trees)
    for part in parts:
        for run in part.runs:
            run.workload, run.model = part.workload or run.workload, part.model or run.model
            with blaming(run.source):
                own = flatten({"result": run.config})
            run.config = own | (part.config or from_files) | dict(facts.config)
    runs = [run for part in parts for run in part.runs]
    secrets = secrets_in([from_files, *(run.config for run in runs)])
    if any(part.logs for part in parts):
        add_logs(parts, load_rules(options.log_rules), secrets, in_order=folder.is_perf_sanity)
    for run in runs:
        run.config = scrub(run.config, secrets)
        if run.model and "://" in run.model:
            run.model, run.workload = redact(run.model), redact(run.workload)
    _name_cases(runs, facts.case)
    return runs


def _parts(folder: Folder, logs: list[Path], trees: dict[Path, dict[str, Any]]) -> list[Part]:
    for path, runs in folder.results.items():
        modified = _modified(path)
        for run in runs:
            run.source, run.file_time = str(path), modified
    parts = []
    if folder.is_perf_sanity:
        parts = perf_sanity.split(folder.path, folder.results, logs, trees)
        parts = [part for part in parts if part.runs or not folder.damaged]
    if not parts:
        parts = [Part(merge_twins([run for runs in folder.results.values() for run in runs]), logs)]
    unfinished = partial(Run, UNFINISHED, status=Status.FAILED, source=str(folder.path))
    for part in parts:
        part.runs = part.runs or [unfinished(file_time=max(map(_modified, part.logs)))]
    return parts


def _modified(path: Path) -> datetime:
    return datetime.fromtimestamp(path.stat().st_mtime, UTC).replace(tzinfo=None)


def _name_cases(runs: Sequence[Run], case: str | None) -> None:
    """The store makes the case given a prefix where it stands for several workloads."""
    unnamed = [run for run in runs if run.case is None]
    # A run that lost requests has rough figures that are off, and is no workload of its own.
    whole = (run for run in unnamed if run.status == Status.OK or "~" not in run.workload)
    names = {run.workload for run in whole if not run.superseded}
    rough = same_workloads([(name, True) for name in sorted(names) if "~" in name]) if case else {}
    in_sweep = bool(case) and len({rough.get(name, name) for name in names}) > 1
    for run in unnamed:
        run.case, run.in_sweep = case or run.workload, in_sweep
        run.given_workload = run.workload if case else ""


def _complete(run: Run, facts: Facts, loaded: Loaded) -> Run:
    """A result's own field comes first. The facts fill in the rest."""
    stated = {name: getattr(run, name) for name in NAMES}
    if run.rows:
        stated |= {"commit": run.rows.commits[0], "time": run.rows.times[0].item()}
    for name, own in stated.items():
        given = getattr(facts, name)
        if name in ("commit", "gpu", "case") and not (own or given):
            raise UserError(f"nothing names its {name}; add --{name}, or a run-info.json")
        if own and given and not _agree(name, own, given):
            loaded.overridden[name, str(own), str(given)] += 1
        setattr(run, name, getattr(run, name) or given)
    run.branch, run.folder_time = run.branch or "main", facts.time
    return run


def _agree(name: str, own: Any, given: Any) -> bool:
    if name == "time":
        # The client's clock is local, and a job's time is that of its start.
        return bool(abs(own - given) < timedelta(days=1))
    if name == "gpu":
        return gpu_type(own) == gpu_type(given)
    if name == "commit":
        return bool(own.startswith(given) or given.startswith(own))
    return bool(own == given)
