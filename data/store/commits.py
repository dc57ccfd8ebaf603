"""Commits, as a repository or an imported history has shown them."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, fields
from datetime import datetime
from typing import Any

from data.errors import UserError
from data.model.commits import Graph
from data.model.hashes import commit_named
from data.model.records import Commit
from data.store import Database, column, insert, records, value
from data.text import HASH

_EPOCH = datetime(1970, 1, 1)
_COLUMNS = ", ".join(field.name for field in fields(Commit))


def add_commits(db: Database, commits: Iterable[Commit]) -> bool:
    """Store the commits that are new, or better known than before. Returns whether any were."""
    stored = {
        sha: tuple(known)
        for sha, *known in db.execute(
            "SELECT sha, in_repository, parent NOTNULL, mentions NOTNULL FROM stored.git_commit"
        ).fetchall()
    }
    # A shallow clone shows no parent for its oldest commit; a deeper one fills that in.
    better = {}
    for commit in commits:
        known = (commit.in_repository, commit.parent is not None, commit.mentions is not None)
        if commit.sha not in stored or known > stored[commit.sha]:
            better[commit.sha], stored[commit.sha] = asdict(commit), known
    if better:
        rows = {row["sha"]: row for row in records(db, "FROM stored.git_commit")} | better
        _set_positions(rows)
        db.execute("DELETE FROM stored.git_commit")
        insert(db, "stored.git_commit", list(rows.values()))
    return bool(better)


def _set_positions(rows: dict[str, dict[str, Any]]) -> None:
    """Give each commit a position.

    A position is the commit time, pushed past the parent's where clocks or rebases disagree. Unlike
    a count from the root, that also orders the pieces that shallow clones show.
    """
    for row in rows.values():
        row["position"] = None
    for row in rows.values():
        chain = []
        at: dict[str, Any] | None = row
        while at and at["in_repository"] and at["position"] is None:
            at["position"] = 0
            chain.append(at)
            at = rows.get(at["parent"])
        position = (at and at["position"]) or 0
        for link in reversed(chain):
            stated = int((link["commit_time"] - _EPOCH).total_seconds()) * 10**6
            position = link["position"] = max(stated, position + 1)


def known_commits(db: Database) -> set[str]:
    """Those that a repository or an imported history has given a time."""
    return set(column(db, "SELECT sha FROM stored.git_commit"))


def known_with_parents(db: Database) -> set[str]:
    query = "SELECT sha FROM stored.git_commit WHERE parent IS NOT NULL AND mentions IS NOT NULL"
    return set(column(db, query))


def labels(db: Database) -> dict[str, str]:
    return dict(db.execute("FROM stored.label").fetchall())


def add_labels(db: Database, tags: Mapping[str, str]) -> bool:
    """Store the commits of tags.

    A label keeps the commit that it first stood for. Returns whether any was new.
    """
    new = sorted(tags.keys() - labels(db).keys())
    insert(db, "stored.label", [{"label": label, "sha": tags[label]} for label in new])
    return bool(new)


def ancestors(db: Database, commit: str) -> list[str]:
    """A commit and its stored first parents, newest first."""
    return list(graph(db).lineage(commit))


def graph(db: Database) -> Graph:
    known = db.execute(f"SELECT {_COLUMNS} FROM stored.git_commit").fetchall()
    ran = "SELECT branch, list(commit_sha ORDER BY rank) FROM stored.commit_order GROUP BY ALL"
    return Graph({row[0]: Commit(*row) for row in known}, dict(db.execute(ran).fetchall()))


def find_commit(db: Database, name: str) -> str | None:
    """The commit or label that a name stands for, among those that ran."""
    ran = column(db, "SELECT DISTINCT commit_sha FROM stored.run")
    return commit_named(labels(db).get(name, name), ran)


def known_as(db: Database, name: str) -> str:
    """The stored name of a commit that a person gives. A hash need not be known."""
    query = """SELECT sha FROM stored.git_commit UNION SELECT sha FROM stored.component_commit
        UNION SELECT commit_sha FROM stored.commit_order"""
    name = name.strip()
    if found := commit_named(labels(db).get(name, name), column(db, query)):
        return found
    if not HASH.fullmatch(name.lower()):
        raise UserError(f"{name!r} is no commit or label that is known here; give its hash")
    return name.lower()


def is_placed(db: Database, commit: str) -> bool:
    """Whether a commit has a place in time."""
    query = """SELECT $1 IN (SELECT sha FROM stored.git_commit)
        OR $1 IN (SELECT commit_sha FROM stored.commit_order)"""
    return bool(value(db, query, commit))


def off_branch(db: Database) -> set[str]:
    """The commits that ran for a pull request, or on a branch that does not reach them."""
    query = """SELECT commit_sha FROM stored.off_branch
        UNION SELECT commit_sha FROM stored.every_run WHERE pr IS NOT NULL"""
    return set(column(db, query))
