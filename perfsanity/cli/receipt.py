"""Tell a person what an ingest did."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from data.text import count, number, short, some
from perfsanity.cli import terminal
from perfsanity.jobs.load.ingestion import Ingested

# More files than this with one mistake get one message.
FEW = 3


def tell(result: Ingested, *, dry_run: bool = False) -> None:
    loaded, stored = result.loaded, result.stored
    for error in _one_for_each_mistake(result.errors):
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
    leftovers = [
        f"{source} is left over from {told}, so {outcome}. If that is wrong, use --replace."
        for files, outcome in (
            (stored.leftovers, "it is no result of the job that it came with"),
            (stored.removed, "the run that was stored for it is removed"),
        )
        for source, told in files.items()
    ]
    for note in leftovers[:FEW]:
        terminal.note(note)
    if len(leftovers) > FEW:
        terminal.note(f"The same holds for {count(len(leftovers) - FEW, 'more file')}.")
    if loaded.unowned_logs:
        terminal.note(
            f"{count(loaded.unowned_logs, 'log')} left unread: to explain changes and see crashes, "
            "name each case, as with --path-pattern '{case}' for a folder each, run-info.json or "
            "--case."
        )
    if unowned := loaded.unowned_profiles:
        terminal.note(f"{count(len(unowned), 'profile')} left out. {unowned[0]}.")
    for note in dict.fromkeys(result.notes):
        terminal.note(note)
    if dry_run and stored.sample:
        terminal.records(
            [
                row
                | {
                    "commit_sha": short(row["commit_sha"]),
                    "run_time": f"{row['run_time']:%Y-%m-%d %H:%M}",
                    "throughput": row["throughput"] and round(row["throughput"], 2),
                }
                for row in stored.sample
            ]
        )
    skipped = some(list(dict.fromkeys(path.name for path in loaded.skipped)))
    parts = {
        f"{stored.already:,} already stored": stored.already,
        f"{stored.updated:,} brought up to date": stored.updated,
        f"{count(stored.corrected, 'row')} replaced with what the table says now": stored.corrected,
        f"{stored.moved:,} moved to the commit, case, GPU or time now given": stored.moved,
        f"{count(result.unchanged_files, 'file')} read before": result.unchanged_files,
        f"{count(len(loaded.skipped), 'other file')} skipped ({skipped})": len(loaded.skipped),
    }
    added = f"{'Would store' if dry_run else 'Stored'} {count(stored.added, 'new run')}"
    if stored.profiled:
        added += f" and {count(len(stored.profiled), 'profile')}"
    if stored.added or stored.profiled or any(parts.values()) or not result.errors:
        terminal.say("; ".join([added, *(text for text, amount in parts.items() if amount)]) + ".")


def _one_for_each_mistake(errors: Sequence[str]) -> Iterator[str]:
    """Shorten a list of errors.

    Each error is a file's name and a message. Those that differ only in figures are alike.
    """
    alike = defaultdict(list)
    for error in errors:
        alike[re.sub(r"'[^']*'|\w*\d\w*", "", error.partition(": ")[2])].append(error)
    for same in alike.values():
        if len(same) <= FEW:
            yield from same
        else:
            names = some([error.partition(": ")[0] for error in same[1:]], 2)
            yield f"{same[0]}. The same holds for {names}: {count(len(same), 'file')} in all"
