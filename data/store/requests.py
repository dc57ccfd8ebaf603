"""The summaries of runs' per-request data."""

from collections.abc import Collection

import msgspec

from data.model.requests import Timings
from data.store import Database


def load_timings(db: Database, run_ids: Collection[int]) -> dict[int, Timings]:
    """The summaries of those of these runs that have one."""
    rows = db.execute(
        "FROM stored.timings WHERE run_id IN (SELECT unnest(?::VARCHAR::BIGINT[]))",
        [str([int(run_id) for run_id in run_ids])],
    ).fetchall()
    return {run_id: msgspec.json.decode(summary, type=Timings) for run_id, summary in rows}
