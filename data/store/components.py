"""The commits of libraries that are built into the engine, kept for commands that have no clone."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from data.model.findings import Finding
from data.model.records import Commit
from data.store import Database, clue_queries, column, insert


class Bump(NamedTuple):
    """A library, and the versions that it had before a finding and in it."""

    component: str
    old_version: str
    new_version: str


def bumps_at(
    db: Database, findings: Mapping[int, Finding], components: Collection[str]
) -> dict[int, list[Bump]]:
    """For each finding, those of these libraries whose version changed with it."""
    by_last_part = {name.casefold(): name for name in components}
    every = column(db, "SELECT DISTINCT key FROM stored.config ORDER BY 1") if components else []
    keys = {key: name for key in every if (name := by_last_part.get(key.split(".")[-1].casefold()))}
    sides = {
        number: (found.good_runs[-1], found.bad_runs[0])
        for number, finding in findings.items()
        if (found := finding.explanation).good_runs and found.bad_runs
    }
    configs = clue_queries.settings_of(db, ((runs, keys) for runs in sides.values()))
    return {
        number: [
            Bump(name, old, new)
            for key, name in keys.items()
            if (old := configs[good].get(key)) and (new := configs[bad].get(key)) and old != new
        ]
        for number, (good, bad) in sides.items()
    }


def load_commits(db: Database) -> dict[Bump, dict[str, str]]:
    """The hash and the subject of each bump's commits, newest first."""
    found: dict[Bump, dict[str, str]] = defaultdict(dict)
    query = """SELECT component, old_version, new_version, sha, subject
        FROM stored.component_commit ORDER BY position"""
    for *bump, sha, subject in db.execute(query).fetchall():
        found[Bump(*bump)][sha] = subject
    return dict(found)


def add_commits(db: Database, bump: Bump, commits: Sequence[Commit]) -> None:
    rows = [
        bump._asdict()
        | {"position": place, "sha": commit.sha, "subject": commit.subject}
        | {"author": commit.author, "url": commit.url}
        for place, commit in enumerate(commits)
    ]
    insert(db, "stored.component_commit", rows)
