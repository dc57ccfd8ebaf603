"""Results that an earlier job left behind, which are no runs of the job that they came with.

Two results with the same figures are one benchmark if they state the same time, if they are the
very same file, or if one file has grown out of the other. It is a run of the first job to have it.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import cmp_to_key
from typing import Any, NamedTuple

from data.model.records import SAME_NIGHT
from data.model.sightings import Again, Sighting
from data.model.versions import are_versions, version
from ingest.identity.log_checksums import same_text, were_rewritten


class Leftover(NamedTuple):
    result: Sighting
    # The same benchmark under the job that made it.
    original: Sighting

    @property
    def is_same_file(self) -> bool:
        return self.result.file_key == self.original.file_key

    @property
    def has_own_logs(self) -> bool:
        """Whether its logs tell of a job that ran, and are not left over as well."""
        own, original = self.result.logs, self.original.logs
        if not (own and original and same_text(own, original)):
            return True
        is_same_commit = self.result.commit_sha == self.original.commit_sha
        return not (own.has_clock or own == original or is_same_commit)


def find_leftovers(results: Sequence[Sighting], again: Again) -> list[Leftover]:
    """The leftovers among new and stored results. The stored ones are listed first."""
    leftovers = []
    for benchmark in _benchmarks(results):
        lengths = [result.file_results or 1 for result in benchmark if not result.is_stored]
        if again == Again.REPLACE and lengths:
            # A person's word moves the stored run, but not the lines that a file had before.
            benchmark = [
                result
                for result in benchmark
                if not result.is_stored or (result.file_results or 1) < max(lengths)
            ]
        original = min(benchmark, key=cmp_to_key(_compare_jobs))
        leftovers += [
            Leftover(result, original) for result in benchmark if _is_later_job(result, original)
        ]
    return leftovers


def _benchmarks(results: Sequence[Sighting]) -> list[list[Sighting]]:
    """The sets of results that are one benchmark."""
    alike = defaultdict(list)
    for result in results:
        if not result.own_time:
            alike[_figures(result)].append(result)
    # A file has grown if one of its results is also in a shorter file.
    grown = {
        _file(result)
        for same in alike.values()
        for shortest in [min(other.file_results or 1 for other in same)]
        for result in same
        if (result.file_results or 1) > shortest
    }
    found: dict[object, list[Sighting]] = defaultdict(list)
    for result in results:
        if result.own_time:
            found[_figures(result), result.own_time].append(result)
    for key, same in alike.items():
        has_grown = any(_file(result) in grown for result in same)
        first_alone = next((result for result in same if result.file_results == 1), None)
        consoles = {result.source for result in same if result.is_copy}
        for result in same:
            if has_grown and (result.file_results != 1 or result is first_alone):
                found[key].append(result)
            else:
                # A saved result that is written again is a new run, but a console's log may just
                # have grown by other lines.
                found[
                    key,
                    result.source
                    if result.source in consoles
                    else result.file_key or result.run_id,
                ].append(result)
    return list(found.values())


def _figures(result: Sighting) -> object:
    return result.tool, result.digest, result.duration_seconds


def _file(result: Sighting) -> object:
    return result.source, result.commit_sha, result.is_stored, result.file_results


def _is_later_job(result: Sighting, original: Sighting) -> bool:
    """Whether a result came with another job than the original did, and not only again."""
    if result.commit_sha != original.commit_sha or not _is_same_case(result, original):
        return True
    is_same_place = (result.branch, result.pr) == (original.branch, original.pr)
    has_grown = (result.file_results or 1) > (original.file_results or 1)
    if not (is_same_place or result.source == original.source):
        return False
    if result.logs and original.logs:
        apart = (
            _job_time(result) - _job_time(original)
            if result.folder_time and original.folder_time
            else timedelta()
        )
        has_gone_on = apart > SAME_NIGHT and not same_text(result.logs, original.logs)
        if has_gone_on or were_rewritten(original.logs, result.logs):
            return True
    is_other_time = not result.own_time and result.folder_time != original.folder_time
    return has_grown and (is_other_time or not is_same_place)


def _is_same_case(result: Sighting, original: Sighting) -> bool:
    names = (original.given_case, original.case_name)
    is_named_alike = result.given_case in (None, *names) or original.given_case is None
    return is_named_alike and result.own_gpu in (original.own_gpu, original.gpu)


def _compare_jobs(first: Sighting, second: Sighting) -> int:
    """Negative if the first came with the earlier job, by the best evidence that both have."""
    for ours, theirs in _evidence(first, second):
        if ours is not None and theirs is not None and ours != theirs:
            return -1 if ours < theirs else 1
    return 0


def _evidence(first: Sighting, second: Sighting) -> Iterator[tuple[Any, Any]]:
    yield not first.is_pinned, not second.is_pinned
    if not first.own_time and first.file_key == second.file_key:
        # The very same file says nothing of when it was made, so it stays where it was first put.
        return
    yield first.file_results if not first.own_time else None, second.file_results
    # The times of files can be trusted in a folder that both jobs used, as nothing was copied.
    if first.folder_time or second.folder_time or first.source == second.source:
        yield _job_time(first), _job_time(second)
    if (first.branch, first.pr) == (second.branch, second.pr):
        yield first.position, second.position
    if are_versions([first.commit_sha, second.commit_sha]):
        yield version(first.commit_sha), version(second.commit_sha)
    yield first.file_results, second.file_results
    yield _job_time(first), _job_time(second)


def _job_time(result: Sighting) -> datetime:
    written = [mark.modified for mark in result.logs.files] if result.logs else []
    return result.folder_time or max([result.file_time or result.run_time, *written])
