"""The summaries of runs' per-request data, and the events that tell of their pauses."""

from collections.abc import Collection, Mapping
from dataclasses import asdict

import msgspec

from data.model.requests import PAUSE, Timings
from data.store import Database, column, insert


def stage(db: Database, timings: Mapping[int, Timings]) -> None:
    """Fill `staged_timings`. The keys are the ids of staged runs."""
    db.execute("CREATE OR REPLACE TEMP TABLE staged_timings AS FROM stored.timings LIMIT 0")
    rows = [
        {"run_id": run_id, "summary": msgspec.json.encode(summary).decode()}
        for run_id, summary in timings.items()
    ]
    insert(db, "staged_timings", rows)


def store_staged(db: Database) -> set[int]:
    """Give the runs in `arrived` their summaries. Returns those for which that is news."""
    db.execute("""
        CREATE OR REPLACE TEMP TABLE new_timings AS
        SELECT a.run_id, summary FROM arrived a JOIN staged_timings t ON t.run_id = staged_id
        EXCEPT FROM stored.timings;
        DELETE FROM stored.timings WHERE run_id IN (SELECT run_id FROM new_timings);
        INSERT INTO stored.timings FROM new_timings ORDER BY run_id""")
    _tell_pauses(db)
    return set(column(db, "SELECT run_id FROM new_timings"))


def _tell_pauses(db: Database) -> None:
    """This is done here because a run's log and its request data may each come first."""
    rows = db.execute(f"""
        WITH by_log AS (
            SELECT run_id, sum(seconds) AS seconds
            FROM stored.event SEMI JOIN arrived USING (run_id)
            WHERE signature <> '{PAUSE}' GROUP BY run_id, source
        )
        -- Workers stall side by side, so the log that tells of most sets the time.
        SELECT run_id, source, summary, coalesce(max(seconds), 0)
        FROM stored.timings SEMI JOIN arrived USING (run_id) JOIN stored.every_run USING (run_id)
        LEFT JOIN by_log USING (run_id) GROUP BY ALL ORDER BY run_id""").fetchall()
    if not rows:
        return
    events, confirmed = [], []
    for run_id, source, summary, logged_seconds in rows:
        timings = msgspec.json.decode(summary, type=Timings)
        if event := timings.event(source, logged_seconds):
            events.append({"run_id": run_id, **asdict(event)})
        elif timings.confirms(logged_seconds):
            confirmed.append(run_id)
    db.execute(f"""
        DELETE FROM stored.event
        WHERE signature = '{PAUSE}' AND run_id IN (SELECT run_id FROM arrived);
        -- A stall in a log that several runs share is that of the run whose requests paused.
        UPDATE stored.event SET placed = true
        WHERE NOT placed AND list_contains({confirmed}::BIGINT[], run_id)""")
    insert(db, "stored.event", events)


def load_timings(db: Database, run_ids: Collection[int]) -> dict[int, Timings]:
    """The summaries of those of these runs that have one."""
    rows = db.execute(
        "FROM stored.timings WHERE run_id IN (SELECT unnest(?::VARCHAR::BIGINT[]))",
        [str([int(run_id) for run_id in run_ids])],
    ).fetchall()
    return {run_id: msgspec.json.decode(summary, type=Timings) for run_id, summary in rows}
