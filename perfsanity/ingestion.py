"""The way of a run into the store: find files, read them, store them, analyse what they touch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from data.errors import UserError
from data.model.records import Commit, Run
from data.model.settings import Settings
from data.store import Discard, browse, commits, reading, runs, transfer, writing
from data.store.staging import stage
from data.text import HASH, count, number, short, some
from ingest.folders.assemble import assemble
from ingest.folders.discovery import discover, fingerprint
from ingest.folders.facts import Facts, PathPattern
from ingest.folders.sorting import Loaded, Options
from ingest.git import Repository
from ingest.logs.rules import load_rules
from perfsanity import terminal
from perfsanity.refresh import refresh

# Staged at one time, which bounds DuckDB's memory on a large import.
VALUES_AT_ONCE = 700_000


@dataclass(slots=True)
class Ingested:
    loaded: Loaded = field(default_factory=Loaded)
    stored: runs.Stored = field(default_factory=runs.Stored)
    exports: list[Path] = field(default_factory=list)
    unchanged_files: int = 0
    signatures: list[str] = field(default_factory=list)
    commits: list[Commit] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read(
    path: Path,
    sources: Sequence[Path],
    facts: Facts,
    options: Options,
    pattern: PathPattern | None,
    repo: Repository | None,
) -> Ingested:
    """Read the files. No lock is held meanwhile, so other writers need not wait for a long log."""
    if options.log_rules:
        load_rules(options.log_rules)
    seen: set[str] = set()
    if path.exists():
        with reading(path) as db:
            seen = runs.seen(db)
    found = discover(sources, facts, pattern)
    result = Ingested(Loaded(errors=found.errors), exports=found.exports)
    extras = list(map(fingerprint, options.logs + options.configs))
    context = (options, extras, repo and repo.folder.resolve())
    files = sum(len(bundle.files) for bundle in found.bundles)
    steps = terminal.progress(files, "Reading")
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
    result.commits = [run.commit_details for run in result.loaded.runs if run.commit_details]
    if repo:
        _ask_git(repo, result)
    return result


def _ask_git(repo: Repository, result: Ingested) -> None:
    names: set[str] = set()
    for run in result.loaded.runs:
        names.update(filter(None, [run.commit, *(run.rows.commits if run.rows else ())]))
    known = repo.resolve(names)
    result.commits += repo.history(set(known.values()))
    # The store expands short hashes itself. A name such as HEAD will mean another commit tomorrow.
    refs = {name: sha for name, sha in known.items() if not HASH.fullmatch(name)}
    for run in result.loaded.runs if refs else ():
        run.commit = refs.get(run.commit or "", run.commit)
        if run.rows:
            resolved = np.array([refs.get(name, name) for name in run.rows.commits], dtype=object)
            run.rows = replace(run.rows, commits=resolved)
    if lacking := sorted(names - known.keys()):
        # They are looked up again next time, after a fetch.
        result.signatures.clear()
        result.notes.append(
            f"{repo.folder} lacks {some(lacking)}; such a commit is placed by the time of its "
            "first run until you fetch it and ingest again."
        )


def store(path: Path, settings: Settings, result: Ingested, *, dry_run: bool = False) -> None:
    if not (result.loaded.runs or result.exports):
        return
    stored = result.stored
    with writing(path) as db:
        unjudged = browse.unjudged_metrics(db)
        changed = commits.add_commits(db, result.commits)
        for folder in result.exports:
            try:
                transfer.open_export(db, folder)
            except UserError as error:
                result.loaded.errors.append(str(error))
                continue
            transfer.merge_export(db)
            runs.store_staged(db, settings.aliases, stored)
            changed, stored.lanes = True, runs.all_lanes(db)
        for batch in _batches(result.loaded.runs):
            stage(db, batch)
            runs.store_staged(db, settings.aliases, stored)
        result.loaded.runs.clear()
        if dry_run or not (
            changed or stored.added or stored.updated or stored.lanes or result.signatures
        ):
            raise Discard
        runs.remember(db, result.signatures)
        if changed or stored.lanes:
            refresh(db, settings, stored.lanes)
        if new := [name for name in browse.unjudged_metrics(db) if name not in unjudged]:
            result.notes.append(
                f"Stored but not judged: {some(new)}. To judge one, set `better` under "
                "[metrics.NAME] in perfsanity.toml."
            )


def _batches(every: Sequence[Run]) -> Iterator[list[Run]]:
    batch: list[Run] = []
    size = 0
    for run in every:
        batch.append(run)
        size += len(run.rows.values if run.rows else run.values)
        if size >= VALUES_AT_ONCE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def tell(result: Ingested, *, dry_run: bool = False) -> None:
    loaded, stored = result.loaded, result.stored
    for error in dict.fromkeys(loaded.errors):
        terminal.complain(error)
    for name in dict.fromkeys(name for name, _, _ in loaded.overridden):
        clashes = {key[1:]: times for key, times in loaded.overridden.items() if key[0] == name}
        own, given = next(iter(clashes))
        terminal.note(
            f"The {name} given, {given}, disagrees with the result's own, {own}, which is kept "
            f"({count(sum(clashes.values()), 'result')})."
        )
    for case, commit, low, high in stored.disagreeing[:5]:
        terminal.note(
            f"Repeats of {case} at {short(commit)} disagree widely "
            f"({number(low)} to {number(high)} tokens/s). "
            "If they are different workloads, give each its own --case."
        )
    if len(stored.disagreeing) > 5:
        terminal.note(f"So do {len(stored.disagreeing) - 5} more sets of repeats.")
    if loaded.unowned_logs:
        terminal.note(
            f"{count(loaded.unowned_logs, 'log')} left unread: to explain changes and see crashes, "
            "name the case with --case, run-info.json or --path-pattern."
        )
    for note in result.notes:
        terminal.note(note)
    if dry_run and stored.sample:
        terminal.records(
            [
                row
                | {
                    "commit_sha": short(row["commit_sha"]),
                    "run_time": f"{row['run_time']:%Y-%m-%d %H:%M}",
                }
                for row in stored.sample
            ]
        )
    skipped = some([path.name for path in loaded.skipped])
    parts = {
        f"{stored.already:,} already stored": stored.already,
        f"{stored.updated:,} given new logs or config": stored.updated,
        f"{count(result.unchanged_files, 'file')} read before": result.unchanged_files,
        f"{count(len(loaded.skipped), 'other file')} skipped ({skipped})": len(loaded.skipped),
    }
    added = f"{'Would store' if dry_run else 'Stored'} {count(stored.added, 'new run')}"
    if stored.added or any(parts.values()) or not loaded.errors:
        terminal.say("; ".join([added, *(text for text, amount in parts.items() if amount)]) + ".")
