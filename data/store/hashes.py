"""A short hash, its long form and a tag of it are one commit."""

from collections.abc import Collection, Sequence
from itertools import chain

from data.model.findings import LaneKey
from data.store import Database, column, insert
from data.store.sql import lanes_of
from data.text import HASH


def full_hashes(commits: Collection[str]) -> dict[str, str]:
    """For each short hash, the one longest hash that it begins."""
    hashes = sorted((commit for commit in commits if HASH.fullmatch(commit)), reverse=True)
    found: dict[str, str] = {}
    longest: list[str] = []
    for commit in hashes:
        longer = [one for one in longest[-2:] if one.startswith(commit)]
        # Build numbers such as 1234567 and 12345678 are not hashes.
        if len(longer) == 1 and not (longer[0].isdigit() and len(longer[0]) < 40):
            found[commit] = longer[0]
        elif not longer:
            longest.append(commit)
    return found


def expand(db: Database, staged: Sequence[str] = ()) -> set[LaneKey]:
    """Give stored and staged runs their commits' fullest names. Returns the lanes this alters."""
    tables = ["stored.every_run", *staged]
    # A long form may have come with a run that was stored already, under the short one.
    query = " UNION ".join(f"SELECT DISTINCT given_commit, commit_sha FROM {one}" for one in tables)
    pairs = db.execute(query).fetchall()
    known = {*chain.from_iterable(pairs), *column(db, "SELECT sha FROM stored.git_commit")}
    fullest = full_hashes(known) | dict(db.execute("FROM stored.label").fetchall())
    due = {given: sha for given, now in pairs if (sha := fullest.get(given, given)) != now}
    if not due:
        return set()
    db.execute("CREATE OR REPLACE TEMP TABLE fullest (given VARCHAR, sha VARCHAR)")
    insert(db, "fullest", [{"given": given, "sha": sha} for given, sha in due.items()])
    differs = "given_commit = given AND commit_sha <> sha"
    lanes = lanes_of(db, f"stored.named_run JOIN fullest ON {differs}")
    for table in tables:
        db.execute(f"UPDATE {table} SET commit_sha = sha FROM fullest WHERE {differs}")
    return lanes
