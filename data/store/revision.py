"""Give stored runs what they lacked, or what was corrected, when they come again."""

from collections import Counter
from dataclasses import dataclass, field

from data.model.findings import LaneKey
from data.model.records import Role
from data.store import Database, amount, column
from data.store.matching import Again, How
from data.store.sql import lanes_of

# For each part of a run, when the staged one's is taken, and its columns. A file that is read
# again has the last word, unless it now comes without its logs or config. A copy only adds.
_PARTS = {
    "result": (
        "is_reread",
        "digest, file_key, tool, source, model, "
        "requests_asked, requests_completed, duration_seconds",
    ),
    "logs": (
        "new.log_bytes > old.log_bytes OR is_reread AND new.log_bytes = old.log_bytes "
        "OR how = 'grown'",
        "log_bytes, logged_id, last_lines, status",
    ),
    "config": (
        "coalesce(new_config.size, 0) >= coalesce(old_config.size, 0) + if(is_reread, 0, 1) "
        "OR how = 'corrected' OR old.is_stale AND is_reread AND new.log_bytes > 0 AND takes_logs",
        "config_id, knobs_id",
    ),
    "case": (
        "how = 'moved' OR is_reread AND (new.given_case IS NOT NULL OR old.given_case IS NULL) "
        "AND (takes_config OR old.given_case IS NULL)",
        "case_id",
    ),
    "place": ("how = 'moved'", "branch, pr, commit_sha, given_commit"),
    "time": (
        "(new.time_stated, new.time_zoned) > (old.time_stated, old.time_zoned) "
        "OR how = 'grown' OR $replace AND new.time_stated",
        "run_time, own_time, folder_time, doubted_time, time_stated, time_zoned",
    ),
}
# What people would call a change, as opposed to a file that was only saved or read again.
_VISIBLE = ("case_id", "branch", "pr", "commit_sha", "run_time", "status", "config_id")


@dataclass(frozen=True, slots=True)
class Revised:
    """The stored runs that changed."""

    ways: Counter[How] = field(default_factory=Counter)
    # Those that they were in, and are in now.
    lanes: set[LaneKey] = field(default_factory=set)
    # The commits that moved runs came from.
    moved_from: set[str] = field(default_factory=set)


def revise(db: Database, again: Again) -> Revised:
    """Update the stored runs in `pair`."""
    if not amount(db, "pair"):
        return Revised()
    flags = ", ".join(f"({when}) AS takes_{part}" for part, (when, _) in _PARTS.items())
    taken = {name: part for part, (_, names) in _PARTS.items() for name in names.split(", ")}
    chosen = ", ".join(
        f"if(takes_{part}, new.{name}, old.{name}) AS now_{name}" for name, part in taken.items()
    )
    differs = " OR ".join(f"now_{name} IS DISTINCT FROM old.{name}" for name in _VISIBLE)
    db.execute("""CREATE OR REPLACE TEMP TABLE config_size AS
        SELECT config_id, count(*) AS size FROM stored.config GROUP BY 1""")
    db.execute(
        f"""CREATE OR REPLACE TEMP TABLE revised AS
        SELECT staged_id, pair.run_id, how, old.is_stale, old.case_name, old.gpu, old.branch,
            old.pr,
            old.run_time, old.commit_sha, new.source,
            NOT $keep AND (new.source = old.source OR old.is_stale) AS is_reread,
            {flags}, {chosen},
            takes_logs AND now_logged_id IS DISTINCT FROM old.logged_id AS has_new_logs,
            new.digest <> old.digest OR has_new_logs OR now_status <> old.status AS may_have_values,
            {differs} OR has_new_logs AS has_changed
        FROM pair JOIN new ON new.run_id = staged_id JOIN old ON old.run_id = pair.run_id
        LEFT JOIN config_size new_config ON new_config.config_id = new.config_id
        LEFT JOIN config_size old_config ON old_config.config_id = old.config_id
        WHERE NOT ($keep AND how <> 'same') AND new.role <> '{Role.SUPERSEDED}'
            AND old.role <> '{Role.REPLACED}'
            AND (has_changed OR may_have_values OR now_file_key IS DISTINCT FROM old.file_key
                OR now_time_zoned <> old.time_zoned)""",
        {"replace": again == Again.REPLACE, "keep": again == Again.KEEP},
    )
    if not amount(db, "revised"):
        return Revised()
    assigned = ", ".join(f"{name} = now_{name}" for name in taken)
    db.execute(f"""
        UPDATE stored.every_run r SET {assigned} FROM revised WHERE r.run_id = revised.run_id;
        DELETE FROM stored.event WHERE run_id IN (SELECT run_id FROM revised WHERE has_new_logs);
        INSERT INTO stored.event SELECT revised.run_id, e.* EXCLUDE (run_id)
        FROM staged_event e JOIN revised ON e.run_id = staged_id WHERE has_new_logs
        ORDER BY e.rowid""")
    _revise_values(db)
    follow_times(db, "revised")
    db.execute("DELETE FROM revised WHERE NOT has_changed")
    now = lanes_of(db, "stored.named_run SEMI JOIN revised USING (run_id)")
    ways = db.execute("SELECT how, count(*) FROM revised GROUP BY 1").fetchall()
    commits = column(db, f"SELECT DISTINCT commit_sha FROM revised WHERE how = '{How.MOVED}'")
    return Revised(Counter(dict(ways)), lanes_of(db, "revised") | now, set(commits))


def _revise_values(db: Database) -> None:
    """A corrected row loses only values of the metrics that its file still speaks of."""
    db.execute(f"""
        CREATE OR REPLACE TEMP TABLE due AS
        WITH offered AS (
            SELECT revised.run_id, metric, value FROM converted_value v
            JOIN revised ON v.run_id = staged_id WHERE may_have_values
        ), kept AS (
            SELECT m.* FROM stored.measurement m JOIN revised USING (run_id)
            ANTI JOIN offered USING (run_id, metric)
            WHERE may_have_values AND NOT (is_stale AND is_reread AND now_tool = 'table')
                AND NOT (how = 'corrected' AND metric IN (SELECT name FROM staged_metric))
        )
        SELECT run_id, metric, value FROM (FROM offered UNION ALL FROM kept)
        JOIN revised USING (run_id)
        WHERE {keeps_value("now_status")};

        UPDATE revised SET has_changed = true WHERE run_id IN (
            WITH had AS (FROM stored.measurement SEMI JOIN (FROM revised
            WHERE may_have_values) USING (run_id))
            SELECT run_id FROM ((FROM due EXCEPT FROM had) UNION ALL (FROM had EXCEPT FROM due)));
        DELETE FROM stored.measurement
        WHERE run_id IN (SELECT run_id FROM revised WHERE may_have_values AND has_changed);
        INSERT INTO stored.measurement FROM due SEMI JOIN (FROM revised
        WHERE has_changed) USING (run_id)""")


def keeps_value(status: str) -> str:
    """A run that failed measured nothing, and a zero from lost or very slow requests is no rate."""
    return f"""({status} = 'ok' AND NOT (value = 0 AND metric = 'request_throughput')
        OR {status} = 'degraded' AND value <> 0)"""


def follow_times(db: Database, runs: str) -> None:
    """Findings and retirements know runs by their times, so they move with them.

    The table `runs` has each one's `run_time` as it was, and its `now_run_time`.
    """
    db.execute(f"""CREATE OR REPLACE TEMP TABLE retimed AS
        SELECT case_name, gpu, run_time, max(now_run_time) AS now_run_time
        FROM {runs} WHERE run_time <> now_run_time GROUP BY ALL""")
    if not amount(db, "retimed"):
        return
    lane = "(f.case_name, f.gpu) = (t.case_name, t.gpu)"
    db.execute(f"""
        UPDATE stored.finding f SET since = since + (now_run_time - run_time),
            until = until + (now_run_time - run_time)
        FROM retimed t WHERE {lane} AND kind = 'missing' AND good_time = run_time;
        UPDATE stored.retired_case r SET last_run = now_run_time FROM stored.case f, retimed t
        WHERE r.case_id = f.case_id AND {lane} AND last_run = run_time""")
    for name in ("since", "until", "good_time"):
        db.execute(f"""UPDATE stored.finding f SET {name} = now_run_time FROM retimed t
            WHERE {lane} AND {name} = run_time AND (kind <> 'missing' OR '{name}' = 'good_time')""")
