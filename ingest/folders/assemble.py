"""Put results, logs, config and facts together as runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from data.errors import UserError
from data.model.records import UNFINISHED, Config, Facts, Logged, Origin, Result, Role, Run
from data.model.words import Status
from data.model.workload import Traits
from data.secrets import redact
from ingest.config import flatten, merge_files, read_yaml, scrub, secrets_in
from ingest.files import blaming
from ingest.folders import perf_sanity
from ingest.folders.completion import Lacking, complete
from ingest.folders.discovery import Bundle
from ingest.folders.origins import origin_of
from ingest.folders.profiled import with_profile
from ingest.folders.sorting import Folder, Loaded, Options, read_folders
from ingest.folders.twins import merge_twins
from ingest.logs.events import Attempt, read_logs
from ingest.logs.rules import load_rules
from ingest.packages import read_packages
from ingest.profiles.reading import read_profiles
from ingest.traits import load_in, read_workload

_NO_RESULT = Result(UNFINISHED, ending=Status.FAILED)


@dataclass(frozen=True, slots=True)
class _Found:
    """A result, or the lack of one, and the files that go with it."""

    result: Result
    origin: Origin
    logs: Sequence[Path] = ()
    # What the folder's YAML says of this result alone.
    config: Config = field(default_factory=dict)
    role: Role = Role.RUN

    def attempt(self, facts: Facts) -> Attempt:
        result = None if self.result.tool == UNFINISHED else self.result
        return Attempt(result, Path(self.origin.source), self.logs, facts.exit)


def assemble(bundle: Bundle, options: Options, loaded: Loaded) -> None:
    """Add the bundle's runs and errors to `loaded`. A file gives all its runs or none."""
    for folder in read_folders(bundle, options, loaded):
        try:
            runs = _runs(folder, bundle.facts, options)
        except UserError as error:
            loaded.errors.append(str(error))
            continue
        completed = []
        for source, of_source in groupby(runs, lambda run: run.origin.source):
            try:
                completed += complete(list(of_source), loaded.overridden)
            except UserError as error:
                loaded.errors.append(f"{source}: {error}")
                if isinstance(error, Lacking):
                    loaded.lacking = loaded.lacking or (Path(source), error.known)
        is_named = not bundle.named.isdisjoint(folder.profiles)
        loaded.runs += profiled(completed, folder.profiles, bundle.facts, loaded, is_named=is_named)


def profiled(
    runs: list[Run], files: Sequence[Path], facts: Facts, loaded: Loaded, *, is_named: bool
) -> list[Run]:
    """The runs with the profile in these files, whose faults cost them nothing else."""
    found = read_profiles(files)
    loaded.errors += found.errors
    loaded.skipped += found.skipped
    try:
        return with_profile(runs, found.read, facts)
    except UserError as error:
        (loaded.errors if is_named else loaded.unowned_profiles).append(str(error))
        return runs


def _runs(folder: Folder, facts: Facts, options: Options) -> list[Run]:
    trees = {path: read_yaml(path) for path in [*folder.yamls, *options.configs]}
    from_files = merge_files([(path, flatten(tree)) for path, tree in trees.items()])
    logs = list(dict.fromkeys([*folder.logs, *options.logs]))
    found = list(_parts(folder, logs, trees)) if folder.is_perf_sanity else []
    found = found or list(_results(folder, logs))
    versions = merge_files([(path, read_packages(path)) for path in folder.package_lists])
    configs = []
    for one in found:
        with blaming(one.origin.source):
            own = flatten({"result": one.result.config})
        configs.append(versions | own | (one.config or from_files) | dict(facts.config))
    secrets = secrets_in([from_files, *configs])

    attempts = {
        index: one.attempt(facts)
        for index, one in enumerate(found)
        if (one.logs or one.result.errors or facts.exit) and one.role == Role.RUN
    }
    told = read_logs(
        list(attempts.values()),
        load_rules(options.log_rules),
        secrets,
        in_order=folder.is_perf_sanity,
    )
    logged = dict(zip(attempts, told.of_each, strict=True))
    runs = [
        _run(one, facts, config, logged.get(index, Logged()), secrets)
        for index, (one, config) in enumerate(zip(found, configs, strict=True))
    ]
    if told.has_died and facts.case and folder.results and not folder.is_perf_sanity:
        times = [time for one in found if (time := one.result.facts.time)]
        result = replace(_NO_RESULT, facts=Facts(time=times[-1] if times else None))
        rest = _Found(result, origin_of(folder.path, logs), role=Role.REST)
        runs.append(_run(rest, facts, from_files | dict(facts.config), told.alone, secrets))
    return runs


def _results(folder: Folder, logs: list[Path]) -> Iterator[_Found]:
    role = Role.RUN if folder.is_run else Role.SUPERSEDED
    if not folder.results and logs:
        yield _Found(_NO_RESULT, origin_of(folder.path, logs), logs, role=role)
    origins = {path: origin_of(path, [path]) for path in folder.results}
    read = [
        (result, replace(origins[path], key=origins[path].key + (0 if result.rows else place)))
        for path, results in folder.results.items()
        for place, result in enumerate(results)
    ]
    for (result, origin), merged in zip(read, merge_twins([one for one, _ in read]), strict=True):
        yield _Found(merged or result, origin, logs, role=role if merged else Role.SUPERSEDED)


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
        yield _Found(result, origin, part.logs, expected.config, role)


def _run(found: _Found, facts: Facts, config: Config, logged: Logged, secrets: list[str]) -> Run:
    result, own = found.result, found.result.traits
    config = scrub({**logged.config, **config}, secrets)
    model = result.model and redact(result.model, secrets)
    traits = Traits(
        own.title if model == result.model else redact(own.title, secrets),
        scrub(own.defining, secrets),
        load_in(config) | scrub(own.minor, secrets),
    )
    name = result.facts.case or facts.case or traits.title
    return Run(
        replace(result, model=model, traits=traits),
        found.origin,
        facts,
        config=config,
        workload=read_workload(model, traits, config, name),
        logged=logged,
        role=found.role,
    )
