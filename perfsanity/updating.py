"""Every change to the runs or to what people decided ends alike: names, then findings."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from data import store
from data.model.findings import LaneKey
from data.model.settings import Settings
from data.store import Database, cases, exclusions, formats, hashes, runs, unfinished
from data.store import settings as stored_settings
from ingest.git import Repository
from perfsanity import suspecting
from perfsanity.refresh import refresh


@dataclass(slots=True)
class Update:
    db: Database
    settings: Settings
    # Whether the settings, or the release, are others than at the last analysis.
    is_outdated: bool
    # The lanes whose runs have changed.
    touched: set[LaneKey] = field(default_factory=set)
    # A clone to read the suspects' diffs from.
    repo: Repository | None = None


@contextmanager
def updating(path: Path, settings: Settings, *, create: bool = False) -> Iterator[Update]:
    """A write that takes effect, with all that follows from it, if the block ends well."""
    with (store.writing if create else store.updating)(path) as db:
        is_outdated = stored_settings.keep(db) or formats.needs_analysis(db)
        update = Update(db, stored_settings.over_stored(db, settings), is_outdated)
        with cases.following(db, update.touched):
            yield update
            # A restore brings settings of its own.
            is_outdated |= stored_settings.keep(db)
            settings = stored_settings.over_stored(db, settings)
            update.touched |= hashes.expand(db)
            cases.rename(db, settings)
            # The new names may have made sweeps.
            settings = stored_settings.over_stored(db, settings)
            update.touched |= unfinished.settle(db) | exclusions.apply(db)
            cases.note_latest(db)
        everything = is_outdated or formats.needs_analysis(db)
        refresh(db, settings, update.touched | runs.all_lanes(db) if everything else update.touched)
        if update.repo:
            suspecting.keep_diffs(db, update.repo)
        formats.note_analysis(db)
