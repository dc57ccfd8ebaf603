"""The summaries of runs' per-request data, and the events that tell of their pauses."""

from collections.abc import Collection, Mapping
from dataclasses import asdict

import msgspec

from data.model.requests import PAUSE, Timings
from data.store import Database, column, insert
from data.store.sql import Table, among, bound


def add_timings(db: Database, timings: Mapping[int, Timings]) -> set[int]:
    """Give these runs their summaries. Returns those for which that is news."""
    stored = load_timings(db, timings)
    changed = {run_id for run_id in timings if timings[run_id] != stored.get(run_id)}
    rows = [
        {"run_id": run_id, "summary": msgspec.json.encode(timings[run_id]).decode()}
        for run_id in sorted(changed)
    ]
    if changed:
        db.execute(f"DELETE FROM stored.timings WHERE run_id IN {among(changed)}")
        insert(db, "stored.timings", rows)
    return changed


def tell_pauses(db: Database, runs: Table) -> None:
    """Make the events for these runs' pauses, as logs and request data may each come first."""
    with bound(db, arrived=runs):
        timed = column(db, "SELECT run_id FROM stored.timings SEMI JOIN arrived USING (run_id)")
    if not timed:
        return
    rows = db.execute(f"""
        WITH by_log AS (
            SELECT run_id, sum(seconds) AS seconds
            FROM stored.event
            WHERE run_id IN {among(timed)} AND signature <> '{PAUSE}' GROUP BY run_id, source
        )
        -- Workers stall side by side, so the log that tells of most sets the time.
        SELECT run_id, source, summary, coalesce(max(seconds), 0)
        FROM stored.timings JOIN stored.every_run USING (run_id) LEFT JOIN by_log USING (run_id)
        WHERE run_id IN {among(timed)} GROUP BY ALL ORDER BY run_id""").fetchall()
    events, confirmed = [], []
    for run_id, source, summary, logged_seconds in rows:
        timings = msgspec.json.decode(summary, type=Timings)
        if event := timings.event(source, logged_seconds):
            events.append({"run_id": run_id, **asdict(event)})
        elif timings.confirms(logged_seconds):
            confirmed.append(run_id)
    db.execute(f"""
        DELETE FROM stored.event
        WHERE signature = '{PAUSE}' AND run_id IN {among(timed)};
        -- A stall in a log that several runs share is that of the run whose requests paused.
        UPDATE stored.event SET placed = true
        WHERE NOT placed AND run_id IN {among(confirmed)}""")
    insert(db, "stored.event", events)


def load_timings(db: Database, run_ids: Collection[int]) -> dict[int, Timings]:
    """The summaries of those of these runs that have one."""
    query = f"FROM stored.timings WHERE run_id IN {among(run_ids)}"
    rows = db.execute(query).fetchall() if run_ids else []
    return {run_id: msgspec.json.decode(summary, type=Timings) for run_id, summary in rows}
