"""Store a batch of runs so that each benchmark is there exactly once."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from data.model.findings import LaneKey
from data.model.records import STANDBYS, TABLES, Facts, Role, Run
from data.model.settings import Settings
from data.model.sightings import Again, How
from data.model.variants import variant_name, with_settings
from data.store import Database, cases, hashes, profiles, requests, runs, sightings, units, variants
from data.store.batch import Batch, batch_of
from data.store.revision import revise
from data.store.sql import Table
from data.text import short
from ingest.identity.leftovers import Leftover, find_leftovers
from ingest.identity.results import pair_results
from ingest.identity.unfinished import match_unfinished

LogReaders = Mapping[int, Callable[[Sequence[Run]], list[Run]]]


@dataclass(slots=True)
class Stored:
    """What came of storing."""

    # The id of the first run that was added.
    first_run_id: int | None = None
    added: int = 0
    already: int = 0
    updated: int = 0
    corrected: int = 0
    moved: int = 0
    # The runs whose profiles are new or have grown.
    profiled: set[int] = field(default_factory=set)
    # The commits that moved runs came from.
    moved_from: set[str] = field(default_factory=set)
    # For each file that was refused, why.
    refused: dict[str, str] = field(default_factory=dict)
    # For each file that an earlier job left behind, whose run it holds.
    leftovers: dict[str, str] = field(default_factory=dict)
    # The same for the files whose stored runs have turned out to be leftovers.
    removed: dict[str, str] = field(default_factory=dict)
    lanes: set[LaneKey] = field(default_factory=set)
    # The first few new runs, and the cases whose repeats disagree widely.
    sample: list[dict[str, Any]] = field(default_factory=list)
    disagreeing: list[tuple[str, str, float, float]] = field(default_factory=list)

    @property
    def has_news(self) -> bool:
        changes = (self.added, self.updated, self.corrected, self.moved)
        return any((*changes, self.lanes, self.profiled))


@dataclass(frozen=True, slots=True)
class Writer:
    """Stores batches in one database, and keeps count in `stored`."""

    db: Database
    settings: Settings
    again: Again
    stored: Stored
    # Whether to keep the first few new runs, for a person to look over.
    samples: bool = False

    def store_runs(self, read: Sequence[Run], log_readers: LogReaders) -> None:
        """Store runs that were read from files. Those of one job must come together."""
        # With the single runs first, their places are their ids in the batch.
        read = sorted(self._as_variants(read), key=lambda run: run.result.rows is not None)
        batch = self._with_full_hashes(batch_of(self.db, read))
        if not (batch.needs_sorting_out or self._may_be_stored(batch)):
            self._store(batch, is_all_new=True)
            return
        if leftovers := self._sort_out_leftovers(batch):
            read = self._without_leftovers(read, leftovers, log_readers)
            if not read:
                return
            batch = self._with_full_hashes(batch_of(self.db, read))
        if self.again == Again.REVISE:
            misplaced = sightings.stored_otherwise(self.db, batch)
            self.stored.refused |= {source: _refusal(told) for source, told in misplaced.items()}
        self._store(batch)

    def store_export(self, batch: Batch) -> None:
        """Merge another database's runs. Where the two differ, what is stored here stands."""
        batch = self._with_full_hashes(batch)
        self._store(batch.without("source", list(sightings.stored_otherwise(self.db, batch))))
        # Once both are stored, each leftover goes, and its job's standby can take its place.
        self._sort_out_leftovers(batch)

    def _as_variants(self, read: Sequence[Run]) -> Iterator[Run]:
        """The runs, with the settings that are known to tell their name's variants apart."""
        known = variants.known_keys(self.db)
        for run in read:
            if keys := known.get(variant_name(run.facts.case, run.result.traits)):
                traits = with_settings(run.result.traits, run.config, keys)
                yield replace(run, result=replace(run.result, traits=traits))
            else:
                yield run

    def _may_be_stored(self, batch: Batch) -> bool:
        is_plain = batch.tools <= set(TABLES) and self.settings.aliases == Settings().aliases
        own_from = self.stored.first_run_id if is_plain else None
        return self.again == Again.REPLACE or sightings.may_be_stored(self.db, batch, own_from)

    def _with_full_hashes(self, batch: Batch) -> Batch:
        fullest, lanes = hashes.expand(self.db, batch.commits)
        self.stored.lanes |= lanes
        return batch.with_commits(fullest)

    def _sort_out_leftovers(self, batch: Batch) -> list[Leftover]:
        """Remove the stored results that this batch shows to be leftovers, and return its own."""
        found = find_leftovers(sightings.with_same_figures(self.db, batch), self.again)
        stored = [leftover for leftover in found if leftover.result.is_stored]
        run_ids = [leftover.result.run_id for leftover in stored]
        idle = [leftover.result.run_id for leftover in stored if not leftover.has_own_logs]
        self.stored.lanes |= runs.remove_leftovers(self.db, run_ids, idle)
        self.stored.removed |= {
            leftover.result.source: _told(leftover)
            for leftover in stored
            if leftover.result.role == Role.RUN
        }
        return [leftover for leftover in found if not leftover.result.is_stored]

    def _without_leftovers(
        self, read: Sequence[Run], leftovers: Sequence[Leftover], log_readers: LogReaders
    ) -> list[Run]:
        """The runs as they would be had the leftovers not been there."""
        by_place = {leftover.result.run_id: leftover for leftover in leftovers}
        by_place = _earlier_lines(read, by_place) | by_place
        affected = {read[place].folder_key for place in by_place} - {None}
        active = {read[place].folder_key for place in by_place if by_place[place].has_own_logs}
        kept = [run for place, run in enumerate(read) if place not in by_place]
        jobs: dict[int, list[Run]] = {}
        for run in kept:
            if run.folder_key in affected and run.folder_key:
                jobs.setdefault(run.folder_key, []).append(run)
        kept = [run for run in kept if run.folder_key not in jobs]
        for key, job in jobs.items():
            kept += _retold(job, log_readers[key], has_own_logs=key in active)
        self._tell_of([(by_place[place], read[place]) for place in by_place], kept)
        return sorted(kept, key=lambda run: run.result.rows is not None)

    def _tell_of(self, lost: Sequence[tuple[Leftover, Run]], kept: Sequence[Run]) -> None:
        """Count or report leftovers.

        A file that has grown needs no word. One that is all that a job has may be a mistake.
        """
        grown = {run.origin.source for run in kept if run.role == Role.RUN}
        jobs = {run.folder_key for run in kept if run.role == Role.RUN} - {None}
        for leftover, run in (pair for pair in lost if pair[1].role == Role.RUN):
            if (source := run.origin.source) in grown:
                self.stored.already += 1
            elif leftover.is_same_file and run.folder_key not in jobs:
                self.stored.refused[source] = _refusal(_told(leftover))
            else:
                self.stored.leftovers[source] = _told(leftover)

    def _store(self, batch: Batch, *, is_all_new: bool = False) -> None:
        db, stored = self.db, self.stored
        batch, refused = units.in_stored_units(db, batch.without("source", list(stored.refused)))
        stored.refused |= refused
        # Every write ends by naming all cases. Before that, only matching and new cases need it.
        if cases.add(db, batch.cases) or not is_all_new:
            cases.rename(db, self.settings, batch.runs, batch.profiles)
        runs.add_configs(db, batch)
        offered = batch.shown
        if is_all_new:
            pairs, finished = sightings.pair_table([]), list[int]()
        else:
            batch = batch.without("run_id", sightings.duplicates(db, batch))
            batch, pairs, finished = self._match(batch)
        revised = revise(db, batch, pairs, self.again)
        new = batch.without("run_id", pairs["new_id"])
        ids = runs.add(db, new)
        if len(ids):
            stored.first_run_id = stored.first_run_id or ids["run_id"][0].as_py()
        runs.add_companions(db, batch)
        self._attach(batch, sightings.joined(pairs.drop_columns("how"), ids))
        stored.lanes |= (
            runs.replace_unfinished(db, finished) | revised.lanes | runs.lanes_in(db, new)
        )
        stored.added += new.shown
        stored.already += max(offered - new.shown - revised.ways.total(), 0)
        stored.corrected += revised.ways.pop(How.CORRECTED, 0)
        stored.moved += revised.ways.pop(How.MOVED, 0)
        stored.updated += revised.ways.total()
        stored.moved_from |= revised.moved_from
        stored.disagreeing += runs.disagreeing(db, new)
        if self.samples:
            stored.sample = stored.sample or runs.sample(db, new)

    def _match(self, batch: Batch) -> tuple[Batch, Table, list[int]]:
        """Pair a batch's runs with stored ones, and remove the stored ones that it supersedes.

        Returns the runs to store or revise, their pairs, and the stored runs that have finished.
        """
        db, again = self.db, self.again
        exact = sightings.exact_pairs(db, batch, again)
        changed = pair_results(sightings.unpaired(db, batch, exact, again), again)
        around = sightings.around_unfinished(db, batch, again)
        reloaded = (
            {*exact["run_id"].to_pylist(), *(pair.run_id for pair in changed)} if around else ()
        )
        attempts = match_unfinished(around, reloaded, again)
        unwanted = batch.ids_with_role(Role.SUPERSEDED)
        superseded = unwanted | batch.ids_with_role(Role.COPY)
        pairs = [*changed, *attempts.pairs]
        self.stored.lanes |= runs.remove(
            db, [pair.run_id for pair in pairs if pair.new_id in superseded]
        )
        kept = [pair for pair in pairs if pair.new_id not in superseded]
        batch = batch.without("run_id", [*unwanted, *attempts.duplicates]).with_role(
            Role.REPLACED, [run.run_id for run in attempts.finished if not run.is_stored]
        )
        finished = [run.run_id for run in attempts.finished if run.is_stored]
        return batch, sightings.joined(exact, sightings.pair_table(kept)), finished

    def _attach(self, batch: Batch, ids: Table) -> None:
        """Add profiles and request data, which come with a new run or later with a stored one."""
        db, run_ids = self.db, {}
        if batch.profiles or batch.timings:
            run_ids = dict(zip(ids["new_id"].to_pylist(), ids["run_id"].to_pylist(), strict=True))
        profiled = profiles.add_profiles(
            db, {run_ids[new]: profile for new, profile in batch.profiles.items() if new in run_ids}
        )
        timed = requests.add_timings(
            db, {run_ids[new]: timings for new, timings in batch.timings.items() if new in run_ids}
        )
        requests.tell_pauses(db, ids)
        self.stored.profiled |= profiled
        self.stored.lanes |= runs.lanes_with(db, profiled | timed)


def _earlier_lines(read: Sequence[Run], leftovers: Mapping[int, Leftover]) -> dict[int, Leftover]:
    """The lines before one at which a file once ended. They are old, even if forgotten."""
    lines = defaultdict(list)
    for place, run in enumerate(read):
        lines[run.origin.source].append(place)
    found: dict[int, Leftover] = {}
    for place, leftover in leftovers.items():
        own, length = lines[read[place].origin.source], leftover.original.file_results or 0
        if own[length - 1 : length] == [place] and read[place].origin.results > length:
            found |= dict.fromkeys(own[:length], leftover)
    return found


def _retold(
    job: Sequence[Run], read_logs: Callable[[Sequence[Run]], list[Run]], *, has_own_logs: bool
) -> list[Run]:
    """What is left of a job, with its logs read for that alone. That may be no result at all."""
    results = [run for run in job if run.role == Role.RUN]
    if results:
        return [*read_logs(results), *(run for run in job if run.role != Role.RUN)]
    standbys = [
        replace(run, role=Role.RUN, result=replace(run.result, facts=Facts()))
        for run in job
        if run.role in STANDBYS and has_own_logs
    ]
    return [*read_logs(standbys), *(run for run in job if run.role not in STANDBYS)]


def _told(leftover: Leftover) -> str:
    original = leftover.original
    case = original.case_name or original.given_case or "a run"
    return f"{case} on {original.gpu} at {short(original.commit_sha)}"


def _refusal(told: str) -> str:
    return (
        f"this very file is stored as {told}. If it is left over from an earlier job, "
        "load only the new folder; to correct the stored run, pass --replace"
    )
