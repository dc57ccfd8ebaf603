"""Read from their clones the commits of the libraries that changed with an incident."""

import re
from collections.abc import Mapping
from pathlib import Path

from data.errors import UserError
from data.model.settings import FILE, Component
from data.store import Database, components, incidents, suspects
from data.store.components import Bump
from data.text import HASH
from ingest.git import Repository
from ingest.git_diffs import read_diffs

# A build's version may end in its commit, as in 0.1.5.dev12+g1a2b3c4.
_EMBEDDED_HASH = re.compile(r"[+.-]g?(?:it)?([0-9a-f]{7,40})(?![0-9a-z])")


def keep_commits(db: Database, stated: Mapping[str, Component]) -> tuple[bool, list[str]]:
    """Store the commits that are lacking. Returns whether there were any, and any trouble."""
    leads = {own.incident_id: own.lead for own in incidents.incidents_with_commits(db)}
    bumps = {bump for own in components.bumps_at(db, leads, stated).values() for bump in own}
    has_news, notes = False, []
    for bump in sorted(bumps - components.load_commits(db).keys()):
        try:
            has_news |= _keep(db, bump, Path(stated[bump.component].repo).expanduser())
        except UserError as error:
            notes.append(f"{FILE}: [components.{bump.component}] gives no suspects: {error}.")
    return has_news, list(dict.fromkeys(notes))


def _keep(db: Database, bump: Bump, clone: Path) -> bool:
    repo = Repository(clone)
    ends = (_commit_of(repo, version) for version in (bump.old_version, bump.new_version))
    commits = repo.first_parents(next(ends), next(ends))[:0:-1]
    components.add_commits(db, bump, commits)
    known = suspects.load_diffs(db, [commit.sha for commit in commits])
    unread = {own.sha: own.parent for own in commits if own.parent and own.sha not in known}
    suspects.add_diffs(db, read_diffs(repo, unread))
    return bool(commits)


def _commit_of(repo: Repository, version: str) -> str:
    """What a clone knows a version as: a hash, or a tag with or without its `v`."""
    release = version.partition("+")[0]
    names = [*_EMBEDDED_HASH.findall(version), version, f"v{version}", release, f"v{release}"]
    known = repo.tags(names) | repo.resolve(list(filter(HASH.fullmatch, names)))
    return next((known[name] for name in names if name in known), version)
