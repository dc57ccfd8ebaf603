"""Every change to the runs or to what people decided ends alike: names, then findings."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from analysis.variants import variant_keys
from data import store
from data.model.findings import LaneKey
from data.model.settings import Component, load_settings
from data.store import Database, cases, exclusions, formats, hashes, renames, runs, sweeps, variants
from data.store.settings import keep, stored_settings
from ingest.git import Repository
from perfsanity.jobs.analyse import components, suspect_ranks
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
    # The libraries whose clones this folder's settings name, and what those could not show.
    components: Mapping[str, Component] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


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
        touched |= _split_variants(db)
        touched |= sweeps.share_crashes(db) | exclusions.apply(db)
        cases.note_latest(db)
        touched |= renames.follow(db, names)
        if update.is_outdated or formats.needs_analysis(db):
            touched |= runs.all_lanes(db)
        # The new names may have made sweeps, which the settings know of.
        refresh(db, stored_settings(db), touched)
        if update.components:
            has_news, notes = components.keep_commits(db, update.components)
            update.notes += notes
            if has_news:
                suspect_ranks.rank_suspects(db)
        if update.repo:
            suspect_ranks.keep_diffs(db, update.repo)
        formats.note_analysis(db)


def _split_variants(db: Database) -> set[LaneKey]:
    """Make a case of each variant. Returns the lanes that this may alter."""
    keys = variants.known_keys(db)
    for name, nights in variants.mixed_nights(db).items():
        if found := variant_keys(nights):
            keys[name] = keys.get(name, set()) | found
    if not keys:
        return set()
    # The variant with most runs keeps the name that they are stored under.
    cases.note_latest(db)
    if not variants.give_settings(db, keys):
        return set()
    cases.rename(db, stored_settings(db))
    return runs.all_lanes(db)


def analyse_all(path: Path) -> list[str]:
    """Store this folder's settings and analyse everything. Returns what a person should know."""
    with updating(path) as update:
        update.is_outdated, update.components = True, load_settings().components
        update.notes += keep(update.db)
    return update.notes
