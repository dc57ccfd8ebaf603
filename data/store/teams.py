"""What teams and limits, which the settings declare, need to know of the store."""

from data.store import Database

# Narrows `history.load_lanes`. A limit is about today, and a whole history is slow to load.
LAST_MONTH = "run_time > (SELECT max(last_run) FROM stored.lane) - INTERVAL 30 DAY"


def case_metrics(db: Database) -> dict[tuple[str, str], set[str]]:
    """Each case and GPU that has run, with the metrics that it has series of."""
    rows = db.execute("""
        SELECT case_name, gpu, list(metric) FILTER (metric IS NOT NULL)
        FROM (SELECT DISTINCT case_name, gpu FROM stored.run)
        LEFT JOIN stored.series USING (case_name, gpu) GROUP BY ALL""").fetchall()
    return {(case_name, gpu): set(metrics or ()) for case_name, gpu, metrics in rows}
