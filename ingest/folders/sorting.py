"""Sort the files of a bundle into results, the logs and YAML that go with them, and the rest."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from data.errors import UserError
from data.model.records import Facts, Result, Run
from data.model.settings import FactPlaces, LogRule, Settings
from ingest.folders import perf_sanity
from ingest.folders.artifacts import is_run_folder
from ingest.folders.discovery import Bundle
from ingest.folders.facts import RUN_INFO, keys_in_result
from ingest.layouts import own_layouts
from ingest.logs.rules import load_rules
from ingest.logs.scan import scan
from ingest.reading import Guide, read_results
from ingest.source import TableStyle, suffix

# `vllm bench sweep` leaves a `failure.json` in place of a result.
_LOG_NAME = re.compile(
    r"(?i)\.(log|(std)?(out|err))(\.\d+)?(\.gz)?$|^(std(out|err)|console)\b|failure\.json$"
)
_COMPANION_NAME = re.compile(r"(?i)(?<![a-z])(logs?|configs?|servers?|workers?)(?![a-z])")
NOT_A_RESULT = (
    "no benchmark result found; `perfsanity ingest --help` lists the formats, and a log of "
    "a run that did not finish needs --case"
)


@dataclass(frozen=True, slots=True)
class Options:
    logs: tuple[Path, ...] = ()
    configs: tuple[Path, ...] = ()
    guide: Guide = field(default_factory=Guide)
    log_rules: tuple[LogRule, ...] = ()
    fact_places: FactPlaces = field(default_factory=FactPlaces)

    @classmethod
    def of(cls, settings: Settings, style: TableStyle | None = None) -> "Options":
        layouts, keys = own_layouts(settings.layouts), keys_in_result(settings.facts)
        guide = Guide(style or TableStyle(), layouts, keys)
        return cls(guide=guide, log_rules=settings.log_rules, fact_places=settings.facts)


@dataclass(slots=True)
class Loaded:
    runs: list[Run] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)
    unowned_logs: int = 0
    # The first file that nothing gave a commit or a GPU, with the facts that it did have.
    lacking: tuple[Path, Facts] | None = None
    # For a fact's name, a result's own value and the one given, how often they disagreed.
    overridden: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    # Called for each file, to move a progress bar.
    tick: Callable[[], object] = lambda: None


@dataclass(slots=True)
class Folder:
    path: Path
    is_perf_sanity: bool
    results: dict[Path, list[Result]] = field(default_factory=dict)
    logs: list[Path] = field(default_factory=list)
    yamls: list[Path] = field(default_factory=list)
    # A result here could not be read, so its logs are not those of a run that did not finish.
    damaged: bool = False
    # False for what a tool keeps beside its runs, such as its warm-up.
    is_run: bool = True


def read_folders(bundle: Bundle, options: Options, loaded: Loaded) -> list[Folder]:
    """The folders that hold a run. What cannot be read, or is of no use, is noted in `loaded`."""
    by_folder = defaultdict(list)
    for path in bundle.files:
        by_folder[path.parent].append(path)
    folders = []
    for path, files in by_folder.items():
        folder = Folder(path, perf_sanity.is_run_folder(path, files), is_run=is_run_folder(path))
        folders.append(folder)
        for file in files:
            loaded.tick()
            try:
                if not _take(folder, file, bundle, options):
                    loaded.skipped.append(file)
                    loaded.unowned_logs += bool(_LOG_NAME.search(file.name))
            except UserError as error:
                loaded.errors.append(str(error))
                folder.damaged = True
    runs = _join_companions([folder for folder in folders if folder.is_run])
    return runs + [one for one in folders if not one.is_run and (one.results or one.logs)]


def _take(folder: Folder, file: Path, bundle: Bundle, options: Options) -> bool:
    """Add a file to its folder, and return whether it is of use."""
    has_case, is_named = bundle.facts.case or folder.is_perf_sanity, file in bundle.named
    if file in options.configs:
        return True
    if results := read_results(file, options.guide):
        folder.results[file] = results
    if suffix(file) in (".yaml", ".yml") and not results:
        if has_case and len(bundle.files) > 1:
            folder.yamls.append(file)
            return True
    else:
        if is_named and not file.stat().st_size:
            raise UserError(f"{file}: is empty; did the benchmark finish?")
        is_log = bool(has_case) and _is_log(file, options)
        if is_log:
            folder.logs.append(file)
        if results or is_log or (file in options.logs and len(bundle.files) > 1):
            return True
    if is_named:
        raise UserError(f"{file}: {NOT_A_RESULT}")
    return False


def _is_log(file: Path, options: Options) -> bool:
    """A `.txt` may as well be a note or a list, so it has to show something that logs show."""
    if _LOG_NAME.search(file.name) or file in options.logs:
        return True
    if suffix(file) != ".txt":
        return False
    log = scan(file, load_rules(options.log_rules))
    return bool(log.errors or log.stalls or log.notes or log.was_ready or log.last_progress)


def _join_companions(folders: list[Folder]) -> list[Folder]:
    """Logs and YAML go to the result above or below them, or beside them if in `logs` or the like.

    Any other folder with logs is an attempt of its own, which did not finish.
    """
    hosts = {one.path: one for one in folders if one.results or one.damaged or one.is_perf_sanity}
    inside = {one.path.parent: one for one in hosts.values() if not one.logs}
    alone = []
    for folder in folders:
        if folder.path in hosts:
            continue
        near = [*map(hosts.get, folder.path.parents), inside.get(folder.path)]
        if _COMPANION_NAME.search(folder.path.name):
            near.append(inside.get(folder.path.parent))
        if (host := next(filter(None, near), None)) and not _is_attempt(folder, host):
            host.logs += folder.logs
            host.yamls += folder.yamls
        elif folder.logs:
            alone.append(folder)
    return [*(one for one in hosts.values() if one.results or not one.damaged), *alone]


def _is_attempt(folder: Folder, host: Folder) -> bool:
    """A `run-info.json` in each of two folders says that they are two runs."""
    return all((one.path / RUN_INFO).exists() for one in (folder, host))
