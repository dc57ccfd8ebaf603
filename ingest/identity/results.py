"""Pair a result with its stored run, where it has changed in some way since it was stored."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from datetime import timedelta

from data.model.metrics import TELLING
from data.model.records import TABLES, Role
from data.model.sightings import Again, How, Pair, Sighting

# Printed figures have two decimals.
PRINTED = 0.0051
# Format 1 read some time zones the wrong way round.
MISREAD_ZONE = timedelta(days=1)

Test = Callable[[Sighting, Sighting], How | None]


def pair_results(sightings: Sequence[Sighting], again: Again) -> list[Pair]:
    """Pair new runs with stored ones, one to one, by the surest test that holds."""
    candidates = defaultdict(list)
    for stored in (sighting for sighting in sightings if sighting.is_stored):
        for key in _keys(stored, again):
            candidates[key].append(stored)
    # What is superseded takes out only a stored run that nothing else accounts for.
    new = sorted(
        (sighting for sighting in sightings if not sighting.is_stored),
        key=lambda sighting: sighting.role in (Role.SUPERSEDED, Role.COPY),
    )
    tests: list[Test] = [_read_again, *([_moved] if again == Again.REPLACE else []), _rewritten]
    pairs: dict[int, Pair] = {}
    taken = set()
    for test in tests:
        for result in (result for result in new if result.run_id not in pairs):
            fitting = [
                (abs(stored.run_time - result.run_time), stored.run_id, how)
                for key in _keys(result, again)
                for stored in candidates.get(key, ())
                if stored.run_id not in taken and _may_be(result, stored)
                if (how := test(result, stored))
            ]
            if fitting:
                _, run_id, how = min(fitting)
                pairs[result.run_id] = Pair(
                    result.run_id, run_id, How.COPY if again == Again.KEEP else how
                )
                taken.add(run_id)
    return list(pairs.values())


def agree(first: Mapping[str, float], second: Mapping[str, float], tolerance: float = 0.0) -> bool:
    """Whether two results have metrics in common, and the same value for each of them."""
    shared = first.keys() & second.keys()
    is_telling = not shared.isdisjoint(TELLING) or first.keys().isdisjoint(TELLING)
    return (
        bool(shared)
        and is_telling
        and all(math.isclose(first[name], second[name], abs_tol=tolerance) for name in shared)
    )


def _keys(run: Sighting, again: Again) -> Iterator[Hashable]:
    """The keys to look a run up by.

    Two runs that any test holds for have one of these in common.
    """
    yield run.place, run.case_name
    yield run.place, run.digest
    yield run.file_key or (run.is_stored, run.run_id)
    telling = [name for name in TELLING if name in run.values] or run.values
    for name in telling:
        yield run.place, name, round(run.values[name], 2)
    if again == Again.REPLACE:
        yield run.own_time, run.digest
        yield from ((run.source, name, run.values[name]) for name in telling)


def _may_be(new: Sighting, old: Sighting) -> bool:
    return new.tool == old.tool or (new.role, old.role) == (Role.RUN, Role.RUN)


def _read_again(new: Sighting, old: Sighting) -> How | None:
    """The same figures in the same place, with more or fewer metrics, or printed and saved."""
    is_same_file = new.file_key == old.file_key and new.digest == old.digest
    is_twin = new.tool != old.tool and not {new.tool, old.tool} & set(TABLES)
    has_figures = new.digest == old.digest or agree(new.values, old.values, PRINTED * is_twin)
    is_same_time = new.stated_time == old.stated_time or (
        is_twin and new.folder_time == old.folder_time and not (new.own_time and old.own_time)
    )
    if not (new.place == old.place and _is_same_case(new, old)):
        return None
    if not (is_same_file or (has_figures and (is_same_time or _is_misread_time(new, old)))):
        return None
    if is_twin and new.is_copy:
        return How.COPY
    if old.file_key is None:
        return How.RENEWED
    return How.REREAD if is_twin or new.source == old.source else How.COPY


def _moved(new: Sighting, old: Sighting) -> How | None:
    """The same figures, from the same file or with the same time of their own."""
    has_figures = new.digest == old.digest or (
        old.file_key is None and agree(new.values, old.values)
    )
    is_dated = new.own_time is not None and new.own_time == old.own_time and new.tool not in TABLES
    return How.MOVED if has_figures and (new.source == old.source or is_dated) else None


def _rewritten(new: Sighting, old: Sighting) -> How | None:
    """Other figures in the same place: a corrected row, or a file that is now read otherwise."""
    if (new.place, new.case_name, new.tool) != (old.place, old.case_name, old.tool):
        return None
    if new.file_key == old.file_key:
        return How.REREAD
    if new.stated_time != old.stated_time and not _is_misread_time(new, old):
        return None
    if new.tool == "table" and new.source == old.source and new.stated_time == old.stated_time:
        return How.CORRECTED if new.stated_time else None
    is_same_length = new.duration_seconds == old.duration_seconds
    is_told_by_length = is_same_length and (new.duration_seconds or not old.values)
    return How.RENEWED if old.file_key is None and is_told_by_length else None


def _is_same_case(new: Sighting, old: Sighting) -> bool:
    """Whether two results can be of one case.

    A result's case may have had no name before, or one made by an earlier release.
    """
    is_same_source = new.source == old.source and new.tool not in TABLES
    if new.case_name == old.case_name or (old.file_key is None and is_same_source):
        return True
    is_named_alike = new.given_case == old.given_case or None in (new.given_case, old.given_case)
    is_read_otherwise = new.tool != old.tool or old.file_key in (None, new.file_key)
    return is_named_alike and (is_read_otherwise or is_same_source)


def _is_misread_time(new: Sighting, old: Sighting) -> bool:
    if old.file_key is not None or not (new.stated_time and old.stated_time):
        return False
    return abs(new.stated_time - old.stated_time) < MISREAD_ZONE
