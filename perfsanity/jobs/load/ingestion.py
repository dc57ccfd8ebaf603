"""The way of a run into the store: find files, read them, store them, analyse what they touch."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from data.errors import UserError
from data.model.metrics import STDERR
from data.model.readings import readings_with
from data.model.records import Facts, Run
from data.model.settings import load_settings
from data.model.sightings import Again
from data.store import (
    Database,
    Discard,
    cases,
    commits,
    formats,
    hashes,
    history,
    profiles,
    reading,
    restore,
    runs,
    settings,
    transfer,
)
from data.store.deletion import drop_unused
from data.text import short, some
from ingest.folders.assemble import assemble, profiled
from ingest.folders.discovery import discover, readers_version
from ingest.folders.file_roles import Loaded, Options
from ingest.folders.origins import fingerprint
from ingest.folders.patterns import PathPattern
from ingest.git import Repository
from ingest.identity.saved_twice import without_second_copies
from ingest.logs.rules import load_rules
from perfsanity.jobs.analyse import commit_order, suspect_ranks
from perfsanity.jobs.analyse.update import Update, updating
from perfsanity.jobs.load.undated_runs import check_order
from perfsanity.jobs.load.writer import Stored, Writer

# Staged at one time, which bounds DuckDB's memory on a large import.
VALUES_AT_ONCE = 2_000_000
# Two of DuckDB's row groups. The next write would have to merge those left half full.
RUNS_AT_ONCE = 2 * 122_880


@dataclass(slots=True)
class Ingested:
    loaded: Loaded = field(default_factory=Loaded)
    stored: Stored = field(default_factory=Stored)
    exports: list[Path] = field(default_factory=list)
    unchanged_files: int = 0
    signatures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    repo: Repository | None = None

    @property
    def errors(self) -> list[str]:
        refusals = (f"{source}: {why}" for source, why in self.stored.refused.items())
        return list(dict.fromkeys([*self.loaded.errors, *refusals]))


def read(
    path: Path,
    sources: Sequence[Path],
    facts: Facts,
    options: Options,
    pattern: PathPattern | None,
    repo: Repository | None,
    *,
    everything: bool = False,
    progress: Callable[[int, str], Iterator[int]] = lambda steps, _: iter(range(steps)),
) -> Ingested:
    """Read the files. No lock is held meanwhile, so other writers need not wait for a long log."""
    if options.log_rules:
        load_rules(options.log_rules)
    seen: set[str] = set()
    if path.exists() and not (everything or options.profiles):
        with reading(path) as db:
            seen = runs.seen(db)
    found = discover(sources, facts, options.fact_places, pattern)
    result = Ingested(Loaded(errors=found.errors), exports=found.exports, repo=repo)
    extras = list(map(fingerprint, options.logs + options.configs))
    context = (readers_version(), options, extras)
    files = sum(len(bundle.files) for bundle in found.bundles)
    steps = progress(files, "Reading")
    result.loaded.tick = lambda: next(steps, None)
    for bundle in found.bundles:
        signature, errors = bundle.signature(context), len(result.loaded.errors)
        if signature in seen:
            result.unchanged_files += sum(1 for _ in zip(bundle.files, steps, strict=False))
            continue
        before = len(result.loaded.runs)
        assemble(bundle, options, result.loaded)
        if len(result.loaded.errors) == errors and len(result.loaded.runs) > before:
            result.signatures.append(signature)
    list(steps)
    result.loaded.runs = without_second_copies(result.loaded.runs)
    if options.profiles:
        loaded, beside = result.loaded, discover(options.profiles, facts, options.fact_places, None)
        facts = next((bundle.facts for bundle in beside.bundles), facts)
        loaded.runs = profiled(loaded.runs, options.profiles, facts, loaded, is_named=True)
    return result


def store(
    path: Path,
    result: Ingested,
    *,
    keeps_settings: bool = False,
    dry_run: bool = False,
    again: Again = Again.REVISE,
) -> None:
    """Store what was read. With `keeps_settings`, this folder's settings are stored too."""
    # With nothing new to store, a clone may still show that a commit has been merged.
    looks_again = result.unchanged_files and (result.repo or _is_outdated(path))
    if not (result.loaded.runs or result.exports or looks_again):
        return
    stored = result.stored = Stored()
    result.notes.clear()
    with updating(path, create=True) as update:
        db, update.notes = update.db, result.notes
        update.components = load_settings().components if keeps_settings else {}
        if keeps_settings and (changes := settings.keep(db)):
            update.is_outdated = True
            result.notes += (
                [f"{change} (Not in this dry run.)" for change in changes] if dry_run else changes
            )
        unjudged = _unjudged(db)
        has_changed, is_whole = _add(update, result, again, dry_run=dry_run)
        if dry_run:
            raise Discard
        result.loaded.runs.clear()
        update.touched |= stored.lanes
        signatures = result.signatures if is_whole else []
        if not (has_changed or stored.has_news or signatures or update.is_outdated):
            raise Discard
        if stored.moved:
            runs.unsee(db)
        runs.remember(db, signatures)
        if stored.refused or stored.removed or stored.updated or stored.corrected or stored.moved:
            drop_unused(db)
        if new := sorted(_unjudged(db) - unjudged):
            result.notes.append(
                f"Stored but not judged: {some(new)}. To judge one, set `better` under "
                "[metrics.NAME] in perfsanity.toml."
            )


def _add(update: Update, result: Ingested, again: Again, *, dry_run: bool) -> tuple[bool, bool]:
    """Store what was read.

    Returns whether anything besides runs was new, and whether no file was refused.
    """
    db, stored, read, repo = update.db, result.stored, result.loaded.runs, result.repo
    has_changed = commits.add_commits(db, filter(None, (run.result.commit for run in read)))
    has_changed |= _restore(db, result)
    if repo:
        asked = commit_order.ask_git(db, repo, read)
        read, has_changed = asked.runs, has_changed or asked.has_news
        result.notes += asked.notes
    read, refusal = check_order(db, read)
    if refusal:
        result.loaded.errors.append(refusal)
    writer = Writer(db, settings.stored_settings(db), again, stored, samples=dry_run)
    for batch in _batches(read):
        writer.store_runs(batch, result.loaded.log_readers)
    if repo:
        stored.lanes |= hashes.expand(db)[1]
        lanes, notes = commit_order.keep_to_branches(db, repo)
        stored.lanes |= lanes
        result.notes += notes
        has_changed = has_changed or suspect_ranks.lacks_diffs(db, repo)
        update.repo = repo
    result.notes += [
        f"No run of {case} on {gpu} at {short(commit)} is stored yet to go with its profile. "
        "--case must be one case's whole name, as in the `cases` view."
        for case, gpu, commit in profiles.waiting(db, stored.profiled)[:5]
    ]
    return has_changed, not (refusal or stored.refused)


def _restore(db: Database, result: Ingested) -> bool:
    """Take in the exports, and return whether there was any that could be opened."""
    has_restored = False
    for folder in result.exports:
        try:
            with transfer.opened(folder) as theirs:
                restore.take_context(db, theirs)
                in_force = settings.stored_settings(db)
                if restore.has_given_out_ids(db):
                    writer = Writer(db, in_force, Again.KEEP, result.stored)
                    writer.store_export(restore.their_batch(theirs))
                else:
                    result.stored.added += restore.copy_runs(db, theirs)
                cases.rename(db, in_force)
                restore.take_incidents(db, theirs)
            has_restored = True
        except UserError as error:
            result.loaded.errors.append(str(error))
    return has_restored


def _unjudged(db: Database) -> set[str]:
    stored = settings.stored_settings(db)
    readings = readings_with(stored.log_rules)
    return {
        name
        for name, metric in history.metrics(db, stored).items()
        if metric.higher_is_better is None and not (name in readings or name.endswith(STDERR))
    }


def _is_outdated(path: Path) -> bool:
    with reading(path) as db:
        return formats.needs_analysis(db) or settings.differs(db)


def _batches(every: Sequence[Run]) -> Iterator[list[Run]]:
    batch: list[Run] = []
    share = 0.0
    for run in every:
        rows = run.result.rows
        count, width = (len(rows.times), len(rows.values)) if rows else (1, len(run.result.values))
        size = count * max(1 / RUNS_AT_ONCE, width / VALUES_AT_ONCE)
        is_same_job = batch and run.folder_key and run.folder_key == batch[-1].folder_key
        if batch and share + size > 1 and not is_same_job:
            yield batch
            batch, share = [], 0.0
        batch.append(run)
        share += size
    if batch:
        yield batch
