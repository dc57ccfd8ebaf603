"""What explains a difference between two commits: the incidents between them, and profiles."""

import math
from collections.abc import Collection, Iterable, Iterator

import msgspec

from data.model.profiles import Profiled
from data.model.sides import Base, Between, Place
from data.store import Database, column, profiles, records

# A side's further profiles show what differs for no reason.
MOST_PROFILES = 4


def incidents_between(
    db: Database, base: Base, head: str, places: Collection[Place] | None
) -> tuple[list[Between], set[tuple[Place, str]]]:
    """Those that make the two sides differ, and the series that they confirm to have fallen.

    One that both began and ended between the two makes no difference.
    """
    query = "SELECT rank FROM stored.commit_order WHERE branch = ? AND commit_sha = ?"
    if base.rank is None or not (head_ranks := column(db, query, base.branch, head)):
        return [], set()
    rows = records(
        db,
        """WITH inside AS (
            SELECT commit_sha FROM stored.commit_order
            WHERE branch = $1 AND rank > $2 AND rank <= $3
        ), differing AS (
            SELECT incident_id, list((case_name, gpu)) AS places, list(((case_name, gpu), metric))
                FILTER (kind = 'regression' AND state <> 'suspected'
                    AND bad_commit IN (FROM inside)) AS fallen
            FROM stored.finding
            WHERE branch = $1 AND state <> 'withdrawn' AND kind <> 'missing'
                AND coalesce(bad_commit IN (FROM inside), false)
                    <> coalesce(recovered_commit IN (FROM inside), false)
            GROUP BY ALL
        )
        SELECT incident_id, kind, state, summary, places, fallen
        FROM incidents JOIN differing USING (incident_id)
        WHERE triage <> 'noise' ORDER BY priority DESC, incident_id""",
        base.branch,
        *sorted([base.rank, *head_ranks]),
    )
    rows = [
        row for row in rows if places is None or any(place in places for place in row["places"])
    ]
    fallen = {series for row in rows for series in row["fallen"] or ()}
    return msgspec.convert(rows, list[Between]), fallen if base.rank < head_ranks[0] else set()


def load_profiled(
    db: Database, base: Base, head: str, places: Iterable[Place]
) -> Iterator[tuple[Place, list[Profiled], list[Profiled]]]:
    """For each place with profiles on both sides, the base's and the head's, nearest first."""
    if not (profiled := profiles.profiled_runs(db)):
        return
    query = "SELECT commit_sha, rank FROM stored.commit_order WHERE branch = ? AND rank <= ?"
    ranks = dict(db.execute(query, [base.branch, base.rank]).fetchall()) | {base.commit: math.inf}
    ranks.pop(head, None)
    for place in places:
        runs = profiled.get(place, [])[::-1]
        bad = [run for run in runs if run.commit_sha == head][:MOST_PROFILES]
        good = [run for run in runs if run.commit_sha in ranks]
        good = sorted(good, key=lambda run: -ranks[run.commit_sha])[:MOST_PROFILES]
        if good and bad:
            yield place, profiles.load_profiles(db, good), profiles.load_profiles(db, bad)
