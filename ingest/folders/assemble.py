"""Put results, logs, config and facts together as runs."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from data.errors import UserError
from data.model.enums import Status
from data.model.records import (
    TABLES,
    UNFINISHED,
    Config,
    Exit,
    Facts,
    Logged,
    Origin,
    Result,
    Role,
    Run,
    in_utc,
)
from data.model.workload import Traits
from data.secrets import redact
from ingest.config import flatten, merge_files, read_yaml, scrub, secrets_in
from ingest.files import blaming
from ingest.folders import perf_sanity
from ingest.folders.attach_profiles import with_profile
from ingest.folders.discovery import Bundle
from ingest.folders.facts import RUN_INFO, nearest_run_info
from ingest.folders.file_roles import Folder, Loaded, Options, read_folders
from ingest.folders.jobs import jobs_in
from ingest.folders.merge_facts import Lacking, complete
from ingest.folders.origins import key_of, origin_of
from ingest.folders.scores import are_one_workload, joined, with_scores
from ingest.identity.log_checksums import marks_of
from ingest.identity.saved_twice import merge_copies
from ingest.logs.events import LogSummary, read_logs
from ingest.logs.rules import Rules, load_rules
from ingest.logs.shared_server import Attempt
from ingest.packages import read_packages
from ingest.profiles.reading import read_profiles
from ingest.readings import readings_in_config
from ingest.traits import load_in, read_workload

_NO_RESULT = Result(UNFINISHED, ending=Status.FAILED)


@dataclass(frozen=True, slots=True)
class _Found:
    """A result, or the lack of one, and the files that go with it."""

    result: Result
    origin: Origin
    folder: Folder
    logs: Sequence[Path] = ()
    # What the folder's YAML says of this result.
    config: Config = field(default_factory=dict)
    role: Role = Role.RUN


@dataclass(frozen=True, slots=True)
class _LogReader:
    """Reads the logs of one job."""

    rules: Rules
    secrets: Sequence[str]
    exit: Exit | None
    in_order: bool

    def read(self, runs: Sequence[tuple[Result, Origin, Sequence[Path]]]) -> LogSummary:
        attempts = [
            Attempt(
                None if result.tool == UNFINISHED else result, Path(origin.source), logs, self.exit
            )
            for result, origin, logs in runs
        ]
        return read_logs(attempts, self.rules, self.secrets, in_order=self.in_order)

    def read_again(self, runs: Sequence[Run]) -> list[Run]:
        """These runs with what the logs say of them, where the job had no others."""
        marked = [[Path(mark.path) for mark in run.log_marks] for run in runs]
        logs = [[path for path in paths if path.name.lower() != RUN_INFO] for paths in marked]
        told = self.read(
            [(run.result, run.origin, own) for run, own in zip(runs, logs, strict=True)]
        )
        return [replace(run, logged=said) for run, said in zip(runs, told.of_each, strict=True)]


def assemble(bundle: Bundle, options: Options, loaded: Loaded) -> None:
    """Add the bundle's runs and errors to `loaded`. A file gives all its runs or none."""
    for job in jobs_in(read_folders(bundle, options, loaded)):
        try:
            by_folder, standby = _runs(job, bundle.facts, options, loaded)
        except UserError as error:
            loaded.errors.append(str(error))
            continue
        first = len(loaded.runs)
        for folder in job:
            runs = _completed(by_folder[folder], loaded)
            is_named = not bundle.named.isdisjoint(folder.profiles)
            loaded.runs += profiled(runs, folder.profiles, bundle.facts, loaded, is_named=is_named)
        if standby and (results := [run for run in loaded.runs[first:] if run.role == Role.RUN]):
            # It is of their commit and GPU, which they may state themselves.
            facts = replace(results[-1].facts, case=bundle.facts.case)
            loaded.runs.append(
                replace(standby, facts=facts, keeps_own_time=results[-1].keeps_own_time)
            )


def _completed(runs: Sequence[Run], loaded: Loaded) -> list[Run]:
    completed = []
    for source, of_source in groupby(runs, lambda run: run.origin.source):
        try:
            completed += complete(list(of_source), loaded.overridden)
        except UserError as error:
            loaded.errors.append(f"{source}: {error}")
            if isinstance(error, Lacking):
                loaded.lacking = loaded.lacking or (Path(source), error.known)
    return completed


def profiled(
    runs: list[Run], files: Sequence[Path], facts: Facts, loaded: Loaded, *, is_named: bool
) -> list[Run]:
    """The runs with the profile in these files, whose faults cost them nothing else."""
    found = read_profiles(files, is_named=is_named)
    loaded.errors += found.errors
    loaded.skipped += found.skipped
    try:
        return with_profile(runs, found.read, facts)
    except UserError as error:
        (loaded.errors if is_named else loaded.unowned_profiles).append(str(error))
        return runs


def _runs(
    job: Sequence[Folder], facts: Facts, options: Options, loaded: Loaded
) -> tuple[dict[Folder, list[Run]], Run | None]:
    """The runs of each folder of a job, and the job's standby if it has both results and logs."""
    found = _with_copies_marked(
        [entry for folder in job for entry in _found_in(folder, facts, options)]
    )
    configs = []
    for entry in found:
        with blaming(entry.origin.source):
            own = flatten({"result": entry.result.config})
        configs.append(own | entry.config | dict(facts.config + entry.result.facts.config))
    secrets = secrets_in(configs)
    is_in_order = any(folder.is_perf_sanity for folder in job)
    reader = _LogReader(load_rules(options.log_rules), secrets, facts.exit, is_in_order)
    attempts = [
        index
        for index, entry in enumerate(found)
        if entry.role == Role.RUN and (entry.logs or entry.result.errors or facts.exit)
    ]
    told = reader.read([(found[at].result, found[at].origin, found[at].logs) for at in attempts])
    logged = dict(zip(attempts, told.of_each, strict=True))
    logs = list(dict.fromkeys(log for entry in found for log in entry.logs))
    # With no log, the file that says how the job ended is all that tells it from another job.
    traces = logs or (nearest_run_info(job[0].path) if facts.exit else [])
    marks = dict(zip(traces, marks_of(traces), strict=True))
    has_copies = any(entry.role == Role.COPY for entry in found)
    key = key_of(job[0].path, facts, *marks.values()) if attempts or has_copies else None
    by_folder: dict[Folder, list[Run]] = defaultdict(list)
    for index, (entry, config) in enumerate(zip(found, configs, strict=True)):
        run = _run(entry, facts, config, logged.get(index, Logged()), secrets)
        own_marks = tuple(marks[log] for log in (entry.logs if logs else traces))
        by_folder[entry.folder].append(replace(run, log_marks=own_marks, folder_key=key))
        if run.role != entry.role:
            loaded.skipped += entry.logs
    if any(folder.scores for folder in job):
        _add_scores(by_folder, job, facts, told, secrets)
    results = [entry for entry in found if entry.result.tool not in (UNFINISHED, *TABLES)]
    if not (key and results):
        return by_folder, None
    loaded.log_readers[key] = reader.read_again
    if is_in_order or not (facts.case and told.alone.shows_a_run):
        return by_folder, None
    standby = _standby(results, traces, Role.REST if told.has_died else Role.STANDBY)
    run = _run(standby, facts, standby.config | dict(facts.config), told.alone, secrets)
    return by_folder, replace(run, log_marks=tuple(marks.values()), folder_key=key)


def _add_scores(
    by_folder: dict[Folder, list[Run]],
    job: Sequence[Folder],
    facts: Facts,
    told: LogSummary,
    secrets: list[str],
) -> None:
    """Put a job's scores with its one workload, or else make them a run under the job's name.

    A job that failed, or began a benchmark and left no result, stays a failure.
    """
    files = {path: results for folder in job for path, results in sorted(folder.scores.items())}
    scores = joined([result for results in files.values() for result in results])
    runs = [run for own in by_folder.values() for run in own if run.role == Role.RUN]
    finished = [run.result for run in runs if run.result.tool != UNFINISHED]
    if are_one_workload(finished):
        for own in by_folder.values():
            own[:] = [replace(run, result=with_scores(run.result, scores)) for run in own]
        return
    if runs and not finished:
        if told.alone.status or told.began_measuring or not told.clients <= files.keys():
            return
        for own in by_folder.values():
            own[:] = [replace(run, role=Role.SUPERSEDED) for run in own]
    logged = replace(told.alone, status=None, events=(), last_lines=None)
    result = replace(scores, traits=Traits()) if facts.case else scores
    found = _Found(result, origin_of(max(files), list(files)), job[0])
    config = _config_in(_yaml_trees(job[0], ())) | dict(facts.config)
    by_folder[job[0]].append(_run(found, facts, config, logged, secrets))


def _yaml_trees(folder: Folder, given: Sequence[Path]) -> dict[Path, dict[str, Any]]:
    return {path: read_yaml(path) for path in [*folder.yamls, *given]}


def _config_in(trees: dict[Path, dict[str, Any]]) -> Config:
    return merge_files([(path, flatten(tree)) for path, tree in trees.items()])


def _standby(results: Sequence[_Found], traces: Sequence[Path], role: Role) -> _Found:
    """The job as it would be with no result. It takes their time, so that it stays beside them."""
    times = [time for entry in results if (time := entry.result.facts.time)]
    result = replace(_NO_RESULT, facts=Facts(time=max(times, key=in_utc, default=None)))
    last = results[-1]
    place = Path(os.path.commonpath([entry.folder.path for entry in results]))
    return _Found(result, origin_of(place, traces), last.folder, (), last.config, role)


def _found_in(folder: Folder, facts: Facts, options: Options) -> list[_Found]:
    trees = _yaml_trees(folder, options.configs)
    from_files = _config_in(trees)
    versions = merge_files([(path, read_packages(path)) for path in folder.package_lists])
    logs = list(dict.fromkeys([*folder.logs, *options.logs]))
    found = list(_parts(folder, logs, trees)) if folder.is_perf_sanity else []
    return [
        replace(entry, config=versions | (entry.config or from_files))
        for entry in found or _results(folder, logs, facts)
    ]


def _with_copies_marked(found: Sequence[_Found]) -> list[_Found]:
    merged = merge_copies([entry.result for entry in found])
    return [
        replace(entry, result=result) if result else replace(entry, role=Role.COPY)
        for entry, result in zip(found, merged, strict=True)
    ]


def _results(folder: Folder, logs: list[Path], facts: Facts) -> Iterator[_Found]:
    role = Role.RUN if folder.is_run else Role.SUPERSEDED
    traces = logs or ([folder.exit_note] if folder.exit_note and facts.case else [])
    if traces and not folder.results:
        yield _Found(_NO_RESULT, origin_of(folder.path, traces), folder, logs, role=role)
    for path, results in folder.results.items():
        origin = replace(origin_of(path, [path]), results=len(results))
        for place, result in enumerate(results):
            key = origin.key + (0 if result.rows else place)
            yield _Found(result, replace(origin, key=key), folder, logs, role=role)


def _parts(folder: Folder, logs: list[Path], trees: dict[Path, dict[str, Any]]) -> Iterator[_Found]:
    for place, part in enumerate(perf_sanity.split(folder.path, logs, trees)):
        expected, role = part.expected, Role.RUN
        if part.client and (results := folder.results.get(part.client)):
            # Where a client measures twice, the first was its warm-up.
            result, origin = results[-1], origin_of(part.client, [part.client])
        elif folder.damaged:
            continue
        else:
            result, origin = _NO_RESULT, origin_of(folder.path, part.logs)
            origin = replace(origin, key=origin.key + place)
            role = Role.RUN if expected.is_benchmark else Role.SUPERSEDED
        if expected.name:
            traits = Traits(expected.name, {"tool": expected.name})
            result = replace(result, traits=traits, model=expected.model or result.model)
        yield _Found(result, origin, folder, part.logs, expected.config, role)


def _run(found: _Found, facts: Facts, config: Config, logged: Logged, secrets: list[str]) -> Run:
    result, own = found.result, found.result.traits
    config = scrub({**logged.config, **config}, secrets)
    model = result.model and redact(result.model, secrets)
    traits = Traits(
        redact(own.title, secrets, by_shape=model != result.model),
        scrub(own.defining, secrets),
        load_in(config) | scrub(own.minor, secrets),
    )
    name = result.facts.case or facts.case or traits.title
    extras = {**found.folder.telemetry, **readings_in_config(config), **result.extras}
    # Logs that show no error, server or client are no sign of a benchmark.
    is_no_run = (
        found.role == Role.RUN
        and result.tool == UNFINISHED
        and not (logged.shows_a_run or traits.title)
    )
    return Run(
        replace(result, model=model, traits=traits, extras=extras),
        found.origin,
        facts,
        config=config,
        workload=read_workload(model, traits, config, name),
        logged=logged,
        role=Role.SUPERSEDED if is_no_run else found.role,
    )
