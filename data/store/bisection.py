"""What a bisection reads and keeps."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence

from data.model.findings import LaneKey
from data.model.history import RunDetails
from data.store import Database, column, history, select_lanes


def runs_at(
    db: Database, lanes: Collection[LaneKey], commits: Sequence[str]
) -> dict[LaneKey, list[tuple[int, RunDetails]]]:
    """Each lane's runs at these full hashes, however abbreviated, with their hashes' indexes."""
    select_lanes(db, lanes)
    rows = db.execute(
        """SELECT case_name, gpu, branch, place, run_id
        FROM stored.run SEMI JOIN chosen USING (case_name, gpu, branch) JOIN (
            SELECT unnest(shas) AS sha, generate_subscripts(shas, 1) - 1 AS place
            FROM (SELECT ?::JSON::VARCHAR[] AS shas)
        ) ON left(sha, 7) = left(commit_sha, 7) AND starts_with(sha, commit_sha)
        WHERE pr IS NULL ORDER BY run_id""",
        [json.dumps(list(commits))],
    ).fetchall()
    details = history.run_details(db, [row[-1] for row in rows])
    found = defaultdict(list)
    for *lane, place, run_id in rows:
        found[LaneKey(*lane)].append((place, details[run_id]))
    return found


def usual_durations(db: Database, lanes: Collection[LaneKey]) -> dict[LaneKey, float]:
    select_lanes(db, lanes)
    rows = db.execute("""
        SELECT case_name, gpu, branch, median(duration_seconds) FROM stored.run
        SEMI JOIN chosen USING (case_name, gpu, branch) WHERE duration_seconds > 0 GROUP BY ALL""")
    return {LaneKey(*row[:3]): row[3] for row in rows.fetchall()}


def sweeps(db: Database) -> dict[tuple[str, str], str]:
    """For each case and GPU type that is a point of a named sweep, the name given to the sweep."""
    query = "SELECT case_name, gpu, given_case FROM stored.case WHERE in_sweep ORDER BY latest"
    return {(case, gpu): name for case, gpu, name in db.execute(query).fetchall()}


def untestable(db: Database, lane: LaneKey) -> list[str]:
    query = "SELECT commit_sha FROM stored.untestable WHERE case_name = ? AND gpu = ?"
    return column(db, query, lane.case_name, lane.gpu)


def mark_untestable(db: Database, commit: str, lane: LaneKey) -> None:
    db.execute("INSERT INTO stored.untestable VALUES (?, ?, ?)", [commit, lane.case_name, lane.gpu])


def incident_at(db: Database, lane: LaneKey, commits: Sequence[str]) -> int | None:
    """The one incident that began in a lane at one of these commits, if there is just one."""
    query = """SELECT DISTINCT incident_id FROM stored.finding
        WHERE (case_name, gpu, branch) = (?, ?, ?) AND kind IN ('regression', 'failure')
            AND state <> 'withdrawn' AND bad_commit IN (SELECT unnest(?::JSON::VARCHAR[]))"""
    found: list[int] = column(db, query, *lane, json.dumps(list(commits)))
    return found[0] if len(found) == 1 else None
