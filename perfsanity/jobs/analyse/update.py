"""Every change to the runs or to what people decided ends alike: names, then findings."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from data import store
from data.model.findings import LaneKey
from data.store import Database, cases, exclusions, formats, hashes, renames, runs, sweeps
from data.store.settings import keep, stored_settings
from ingest.git import Repository
from perfsanity.jobs.analyse import suspect_ranks
from perfsanity.jobs.analyse.refresh import refresh


@dataclass(slots=True)
class Update:
    db: Database
    # Whether the settings, or the release, are others than at the last analysis.
    is_outdated: bool
    # The lanes whose runs have changed.
    touched: set[LaneKey] = field(default_factory=set)
    # A clone to read the suspects' diffs from.
    repo: Repository | None = None


@contextmanager
def updating(path: Path, *, create: bool = False) -> Iterator[Update]:
    """A write that takes effect, with all that follows from it, if the block ends well.

    It works with the stored settings, so it has the same effect from any folder.
    """
    with (store.writing if create else store.updating)(path) as db:
        update, names = Update(db, formats.needs_analysis(db)), renames.names_now(db)
        yield update
        touched = update.touched | hashes.expand(db)[1]
        runs.drop_idle_companions(db)
        cases.rename(db, stored_settings(db))
        touched |= sweeps.share_crashes(db) | exclusions.apply(db)
        cases.note_latest(db)
        touched |= renames.follow(db, names)
        if update.is_outdated or formats.needs_analysis(db):
            touched |= runs.all_lanes(db)
        # The new names may have made sweeps, which the settings know of.
        refresh(db, stored_settings(db), touched)
        if update.repo:
            suspect_ranks.keep_diffs(db, update.repo)
        formats.note_analysis(db)


def analyse_all(path: Path) -> list[str]:
    """Store this folder's settings and analyse everything. Returns what changed in the settings."""
    with updating(path) as update:
        update.is_outdated = True
        return keep(update.db)
