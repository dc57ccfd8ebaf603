"""Sort the files of a bundle into results, the logs and YAML that go with them, and the rest."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from data.errors import UserError
from data.model.records import ACCURACY_TOOLS, Facts, Result, Run
from data.model.settings import FactPlaces, LogRule, Settings
from ingest.documents import YAML_ENDINGS
from ingest.folders import perf_sanity
from ingest.folders.artifacts import is_run_folder
from ingest.folders.discovery import Bundle
from ingest.folders.facts import RUN_INFO, keys_in_result
from ingest.layouts import own_layouts
from ingest.logs.rules import load_rules
from ingest.logs.scan import scan
from ingest.packages import is_package_list
from ingest.profiles.reading import is_profile
from ingest.reading import Guide, read_results
from ingest.readings import is_telemetry, read_telemetry
from ingest.requests.side_files import is_side_file, read_side_file
from ingest.source import TableStyle, suffix

# `vllm bench sweep` leaves a `failure.json` in place of a result.
_LOG_NAME = re.compile(
    r"(?i)\.(log|(std)?(out|err))(\.\d+)?(\.gz)?$|^(std(out|err)|console)\b|failure\.json$"
)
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
    profiles: tuple[Path, ...] = ()
    fact_places: FactPlaces = field(default_factory=dict)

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
    # Why each of these profiles was left out.
    unowned_profiles: list[str] = field(default_factory=list)
    # For a fact's name, a result's own value and the one given, how often they disagreed.
    overridden: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    # By folder key, how to read its logs again for only some of its runs.
    log_readers: dict[int, Callable[[Sequence[Run]], list[Run]]] = field(default_factory=dict)
    # Called for each file, to move a progress bar.
    tick: Callable[[], object] = lambda: None


@dataclass(slots=True, eq=False)
class Folder:
    path: Path
    is_perf_sanity: bool
    results: dict[Path, list[Result]] = field(default_factory=dict)
    # Those of accuracy tests, which go with the other results where there are any.
    scores: dict[Path, list[Result]] = field(default_factory=dict)
    # The readings of the GPUs.
    telemetry: dict[str, float] = field(default_factory=dict)
    logs: list[Path] = field(default_factory=list)
    yamls: list[Path] = field(default_factory=list)
    package_lists: list[Path] = field(default_factory=list)
    profiles: list[Path] = field(default_factory=list)
    # A result here could not be read, so its logs are not those of a run that did not finish.
    damaged: bool = False
    # False for what a tool keeps beside its runs, such as its warm-up.
    is_run: bool = True
    # Its own `run-info.json`, where that says how a job ended that left nothing else below it.
    exit_note: Path | None = None


def read_folders(bundle: Bundle, options: Options, loaded: Loaded) -> list[Folder]:
    """Sort each folder's files. What cannot be read, or is of no use, is noted in `loaded`."""
    by_folder = defaultdict(list)
    for path in bundle.files:
        by_folder[path.parent].append(path)
    return [_read_folder(*entry, bundle, options, loaded) for entry in by_folder.items()]


def _read_folder(
    path: Path, files: list[Path], bundle: Bundle, options: Options, loaded: Loaded
) -> Folder:
    folder = Folder(path, perf_sanity.is_run_folder(path, files), is_run=is_run_folder(path))

    @contextmanager
    def noting_errors() -> Iterator[None]:
        try:
            yield
        except UserError as error:
            loaded.errors.append(str(error))
            folder.damaged = True

    readable = []
    for file in files:
        loaded.tick()
        with noting_errors():
            if file in options.configs or file in options.profiles:
                continue
            if file.name.lower() == RUN_INFO:
                folder.exit_note = file
            elif is_profile(file):
                folder.profiles.append(file)
            elif len(bundle.files) > 1 and is_telemetry(file):
                folder.telemetry |= read_telemetry(file)
            else:
                for result in () if is_side_file(file) else read_results(file, options.guide):
                    own = folder.scores if result.tool in ACCURACY_TOOLS else folder.results
                    own.setdefault(file, []).append(result)
                readable.append(file)
    # Logs are read once it is known whose they are, which the results may say themselves.
    own_cases = {result.facts.case for results in folder.results.values() for result in results}
    is_one_case = len(own_cases) == 1 and None not in own_cases
    has_case = bool(bundle.facts.case) or folder.is_perf_sanity or is_one_case
    for file in readable:
        with noting_errors():
            is_result = file in folder.results or file in folder.scores
            if not (_take(folder, file, bundle, options, has_case) or is_result):
                if file in bundle.named:
                    raise UserError(f"{file}: {NOT_A_RESULT}")
                loaded.skipped.append(file)
                loaded.unowned_logs += bool(_LOG_NAME.search(file.name))
    return folder


def _take(folder: Folder, file: Path, bundle: Bundle, options: Options, has_case: bool) -> bool:
    """Add a file that goes with results to its folder, and return whether it is of use."""
    has_company, is_result = len(bundle.files) > 1, file in folder.results
    if file in bundle.named and not file.stat().st_size:
        raise UserError(f"{file}: is empty; did the benchmark finish?")
    if is_side_file(file):
        return _add_timings(folder, file)
    if suffix(file) in YAML_ENDINGS:
        if not (has_case and has_company) or is_result:
            return False
        folder.yamls.append(file)
    elif has_company and not is_result and is_package_list(file):
        folder.package_lists.append(file)
    elif has_case and _is_log(file, options):
        folder.logs.append(file)
    else:
        return has_company and file in options.logs
    return True


def _add_timings(folder: Folder, file: Path) -> bool:
    single = {path: results[0] for path, results in folder.results.items() if len(results) == 1}
    found = read_side_file(file, {path: one.counts.completed for path, one in single.items()})
    folder.results |= {path: [replace(single[path], timings=one)] for path, one in found.items()}
    return bool(found)


def _is_log(file: Path, options: Options) -> bool:
    """Whether a file is a log.

    A `.txt` may as well be a note or a list, so it has to show something that logs show.
    """
    if _LOG_NAME.search(file.name) or file in options.logs:
        return True
    if suffix(file) != ".txt":
        return False
    return scan(file, load_rules(options.log_rules)).shows_a_run
