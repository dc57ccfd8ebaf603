"""Keep each run under its commit's fullest name: the long form of a hash, or that of a tag."""

from collections.abc import Collection
from itertools import chain

from data.model.findings import LaneKey
from data.model.hashes import full_hashes
from data.store import Database, column
from data.store.sql import bound, lanes_of, table_of


def expand(db: Database, arriving: Collection[str] = ()) -> tuple[dict[str, str], set[LaneKey]]:
    """Give stored runs their commits' fullest names, of which `arriving` may hold some.

    Returns the fullest name for each name that has one, and the lanes that this alters.
    """
    # A long form may have come with a run that was stored already, under the short one.
    pairs = db.execute("SELECT DISTINCT given_commit, commit_sha FROM stored.every_run").fetchall()
    known = {*chain(arriving, *pairs), *column(db, "SELECT sha FROM stored.git_commit")}
    fullest = full_hashes(known) | dict(db.execute("FROM stored.label").fetchall())
    due = [
        {"given": given, "old": old, "sha": sha}
        for given, old in pairs
        if (sha := fullest.get(given, given)) != old
    ]
    if not due:
        return fullest, set()
    differs = "given_commit = given AND commit_sha = old"
    with bound(db, due=table_of(due)):
        lanes = lanes_of(db, f"stored.named_run JOIN due ON {differs}")
        db.execute(f"""
            UPDATE stored.every_run SET commit_sha = sha FROM due WHERE {differs};
            UPDATE stored.note SET commit_sha = sha FROM due WHERE commit_sha = old;
            UPDATE stored.triage SET culprit = sha FROM due WHERE culprit = old;
            UPDATE stored.exclusion SET commit_sha = sha FROM due WHERE commit_sha = old""")
    return fullest, lanes
