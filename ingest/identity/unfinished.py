"""Runs that left logs and no result. Only their logs can show that two of them are one."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from itertools import product

from data.model.records import UNFINISHED, LogMark, Role
from data.model.sightings import Again, How, Pair, Sighting
from ingest.identity.log_checksums import begins_with, namesakes, same_text


@dataclass(slots=True)
class Attempts:
    """What becomes of the unfinished runs, new and stored."""

    pairs: list[Pair] = field(default_factory=list)
    # New ones that another new one tells more fully.
    duplicates: list[int] = field(default_factory=list)
    # Those whose logs have grown into the logs of a result.
    finished: list[Sighting] = field(default_factory=list)


def match_unfinished(
    sightings: Sequence[Sighting], reloaded: Collection[int], again: Again
) -> Attempts:
    """Pair unfinished runs with stored ones, and with their results.

    `reloaded` are the stored results that have come again in this batch.
    """
    attempts = Attempts()
    unfinished = [run for run in sightings if run.tool == UNFINISHED]
    if again == Again.REPLACE:
        attempts.pairs += _moved(unfinished)
    moved = {run for pair in attempts.pairs for run in ((False, pair.new_id), (True, pair.run_id))}
    by_place = defaultdict(list)
    for run in sightings:
        if (run.is_stored, run.run_id) not in moved:
            by_place[run.place].append(run)
    for runs in by_place.values():
        results = [run for run in runs if run.tool != UNFINISHED and run.role == Role.RUN]
        unfinished = [run for run in runs if run.tool == UNFINISHED]
        fresh = [run for run in results if run.is_stored and run.run_id not in reloaded]
        standing = _pair(unfinished, fresh, again, attempts)
        attempts.finished += [
            run
            for run in standing
            if run.role in (Role.RUN, Role.SWEEP)
            and any(
                _is_same_case(run, result) and has_grown_into(run, result) for result in results
            )
        ]
    return attempts


def has_grown_into(earlier: Sighting, later: Sighting) -> bool:
    """Whether the later run's logs are those of the earlier one, or have grown out of them.

    Logs with no time stamps can be the same for any two runs. They also have to be the same
    files, or to be stated to be of the same time.
    """
    if not (earlier.logs and later.logs):
        return False
    grown: list[tuple[LogMark, LogMark]] = []
    for mark in earlier.logs.files:
        heirs = (other for other in namesakes(mark, later.logs) if begins_with(other, mark))
        if not (heir := next(heirs, None)):
            return False
        grown.append((mark, heir))
    if earlier.folder_time and later.folder_time and earlier.folder_time != later.folder_time:
        return earlier.logs.has_clock and any(heir.size > mark.size for mark, heir in grown)
    if earlier.logs.has_clock or all(mark.modified == heir.modified for mark, heir in grown):
        return True
    in_place = [(mark, heir) for mark, heir in grown if mark.path == heir.path]
    if any(heir.modified < mark.modified for mark, heir in in_place):
        return False
    is_same_time = bool(earlier.folder_time and later.folder_time)
    return is_same_time or any(heir.size > mark.size for mark, heir in in_place)


def _moved(unfinished: Sequence[Sighting]) -> list[Pair]:
    stored = {run.file_key: run for run in unfinished if run.is_stored}
    return [
        Pair(run.run_id, old.run_id, How.MOVED)
        for run in unfinished
        if not run.is_stored and (old := stored.get(run.file_key)) and old.role != Role.REPLACED
    ]


def _pair(
    unfinished: Sequence[Sighting], results: Sequence[Sighting], again: Again, attempts: Attempts
) -> list[Sighting]:
    """Note which new runs of one place are stored, or there twice. Returns all the others."""
    stored = [run for run in unfinished if run.is_stored]
    new: list[Sighting] = []
    for run in sorted(
        (run for run in unfinished if not run.is_stored), key=lambda run: -run.log_bytes
    ):
        if any(_is_same_attempt(run, fuller) for fuller in new):
            attempts.duplicates.append(run.run_id)
        else:
            new.append(run)
    new.sort(key=lambda run: run.run_time)
    free = sorted(stored, key=lambda run: run.run_time)
    for test in (_is_same_file, _is_same_attempt, partial(_is_copy, results=results)):
        for run, old in product(tuple(new), tuple(free)):
            if test(run, old) and run in new and old in free:
                is_reread = run.source == old.source and again != Again.KEEP
                attempts.pairs.append(
                    Pair(run.run_id, old.run_id, How.REREAD if is_reread else How.COPY)
                )
                new.remove(run)
                free.remove(old)
    return [*stored, *new]


def _is_same_file(new: Sighting, old: Sighting) -> bool:
    """The very same logs, which may since have been packed.

    Before format 3 a run had no marks, and is known by its folder and time.
    """
    if not (_is_same_case(new, old, strictly=True) and new.source == old.source):
        return False
    if not (new.logs and old.logs):
        return new.file_key == old.file_key or _is_same_time(new, old)
    paths = [{mark.path for mark in logs.files} for logs in (new.logs, old.logs)]
    is_packed = paths[0] == {f"{path}.gz" for path in paths[1]} and new.log_bytes == old.log_bytes
    return new.file_key == old.file_key or (is_packed and new.folder_time == old.folder_time)


def _is_same_attempt(new: Sighting, old: Sighting) -> bool:
    if not _is_same_case(new, old, strictly=True):
        return False
    if not (new.logs and old.logs):
        return new.log_bytes == old.log_bytes and _is_same_time(new, old)
    return has_grown_into(old, new) or has_grown_into(new, old)


def _is_same_time(new: Sighting, old: Sighting) -> bool:
    """A file's time is rounded to microseconds, which format 1 did in another way."""
    return abs(new.run_time - old.run_time) <= timedelta(microseconds=1)


def _is_copy(new: Sighting, old: Sighting, results: Sequence[Sighting]) -> bool:
    """The same text in another folder, unless the case has run well since and so failed anew."""
    if new.folder_time or old.folder_time or new.source == old.source:
        return False
    is_same = (
        same_text(new.logs, old.logs) if new.logs and old.logs else new.log_bytes == old.log_bytes
    )
    has_recovered = any(_is_same_case(old, run) and run.run_time > old.run_time for run in results)
    return is_same and _is_same_case(new, old, strictly=True) and not has_recovered


def _is_same_case(attempt: Sighting, other: Sighting, *, strictly: bool = False) -> bool:
    """Whether an attempt can be of another run's case.

    A run that did not finish names no workload, so it may be any that has its given name.
    """
    shares_name = attempt.given_case is not None and attempt.given_case == other.given_case
    return attempt.case_name == other.case_name or (shares_name and not strictly)
