"""Give stored runs what they lacked, or what was corrected, when they come again."""

from collections import Counter
from dataclasses import dataclass, field

from data.model.findings import LaneKey
from data.model.records import Role
from data.model.sightings import Again, How
from data.store import Database, column
from data.store.batch import Batch
from data.store.runs import keeps_value
from data.store.sql import Table, among, arrow, bound, lanes_of, literal

# For each part of a run, when the new one's is taken, and its columns. A file that is read again
# has the last word, unless it now comes without its logs or config. A copy only adds.
_PARTS = {
    "result": (
        "how <> 'copy'",
        "digest, file_key, tool, source, model, "
        "requests_asked, requests_completed, duration_seconds",
    ),
    "file": (
        "takes_result AND coalesce(new.file_results <= old.file_results, true)",
        "file_time, file_results",
    ),
    "logs": (
        "new.log_bytes > old.log_bytes OR takes_result AND new.log_bytes = old.log_bytes",
        "log_bytes, logged_id, last_lines, status, logs, folder_key",
    ),
    "config": (
        "coalesce(new_config.size, 0) >= coalesce(old_config.size, 0) + if(takes_result, 0, 1) "
        "OR how = 'corrected' OR how = 'renewed' AND new.log_bytes > 0 AND takes_logs",
        "config_id, knobs_id",
    ),
    "case": (
        "how = 'moved' OR takes_result AND (old.given_case IS NULL "
        "OR new_case.given_case IS NOT NULL AND takes_config)",
        "case_id",
    ),
    "place": ("how = 'moved'", "branch, pr, commit_sha, given_commit"),
    "time": (
        "(new.time_stated, new.time_zoned) > (old.time_stated, old.time_zoned) "
        "OR takes_result AND new.time_stated AND ($1 OR how = 'renewed' "
        "OR new.own_time IS NOT NULL AND old.own_time IS NULL)",
        "run_time, own_time, folder_time, doubted_time, time_stated, time_zoned",
    ),
}
_TAKEN = {name: part for part, (_, names) in _PARTS.items() for name in names.split(", ")}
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


def revise(db: Database, batch: Batch, pairs: Table, again: Again) -> Revised:
    """Update the stored run of each `Pair` from its new one."""
    revisions = _revisions(db, batch, pairs, again) if len(pairs) else ()
    if not len(revisions):
        return Revised()
    assigned = ", ".join(f"{name} = now_{name}" for name in _TAKEN)
    with bound(db, revision=revisions, new_event=batch.events):
        db.execute(f"""
            UPDATE stored.every_run r SET {assigned}, is_pinned = is_pinned OR how = 'moved'
            FROM revision WHERE r.run_id = revision.run_id;
            UPDATE stored.exclusion e SET digest = now_digest, since = now_run_time,
                until = now_run_time, case_ids = [now_case_id], own_gpus = if(how = 'moved', NULL,
                    own_gpus),
                commit_sha = now_commit_sha
            FROM revision WHERE (e.digest, since) = (revision.digest, run_time);
            DELETE FROM stored.event
            WHERE run_id IN (SELECT run_id FROM revision WHERE has_new_logs);
            INSERT INTO stored.event SELECT revision.run_id, e.* EXCLUDE (run_id, place)
            FROM (SELECT *, row_number() OVER () AS place FROM new_event) e
            JOIN revision ON e.run_id = new_id WHERE has_new_logs ORDER BY place""")
    revalued = _revise_values(db, batch, revisions)
    follow_times(db, revisions)
    with bound(db, revision=revisions):
        changed = f"(FROM revision WHERE has_changed OR run_id IN {among(revalued)})"
        ways = db.execute(f"SELECT how, count(*) FROM {changed} GROUP BY 1").fetchall()
        now = lanes_of(db, f"stored.named_run SEMI JOIN {changed} USING (run_id)")
        commits = column(db, "SELECT DISTINCT commit_sha FROM revision WHERE how = 'moved'")
        return Revised(Counter(dict(ways)), lanes_of(db, changed) | now, set(commits))


def _revisions(db: Database, batch: Batch, pairs: Table, again: Again) -> Table:
    """For each stored run that differs, some columns as they were and `now_*` as they are to be."""
    flags = ", ".join(f"({when}) AS takes_{part}" for part, (when, _) in _PARTS.items())
    chosen = ", ".join(
        f"if(takes_{part}, new.{name}, old.{name}) AS now_{name}" for name, part in _TAKEN.items()
    )

    def differ(*names: str) -> str:
        return " OR ".join(f"now_{name} IS DISTINCT FROM old.{name}" for name in names)

    query = f"""
        WITH config_size AS (SELECT config_id, count(*) AS size FROM stored.config GROUP BY 1)
        SELECT new_id, pair.run_id, how, old.case_name, old.gpu, old.branch, old.pr, old.run_time,
            old.commit_sha, old.digest, {flags}, {chosen},
            {differ("logged_id")} AS has_new_logs,
            new.digest <> old.digest OR has_new_logs OR now_status <> old.status AS may_have_values,
            {differ(*_VISIBLE)} OR has_new_logs AS has_changed
        FROM pair JOIN new ON new.run_id = new_id JOIN stored.named_run old
            ON old.run_id = pair.run_id
        JOIN stored.case new_case ON new_case.case_id = new.case_id
        LEFT JOIN config_size new_config ON new_config.config_id = new.config_id
        LEFT JOIN config_size old_config ON old_config.config_id = old.config_id
        WHERE old.role <> '{Role.REPLACED}'
            AND (has_changed OR may_have_values OR {differ("file_key", "time_zoned", "logs")})"""
    with bound(db, new=batch.runs, pair=pairs):
        return arrow(db, query, again == Again.REPLACE)


def _revise_values(db: Database, batch: Batch, revisions: Table) -> list[int]:
    """Give revised runs their new values, and return the runs for which that changed any.

    A corrected row loses only values of the metrics that its file still speaks of.
    """
    spoken_of = ", ".join(literal(metric.name) for metric in batch.metrics)
    had = "(FROM stored.measurement SEMI JOIN (FROM revision WHERE may_have_values) USING (run_id))"
    with bound(db, revision=revisions, new_value=batch.measurements):
        due = arrow(
            db,
            f"""WITH offered AS (
                SELECT revision.run_id, metric::VARCHAR AS metric, value FROM new_value
                JOIN revision ON new_value.run_id = new_id WHERE may_have_values
                    AND (how <> 'copy' OR (revision.run_id, metric::VARCHAR) NOT IN (
                        SELECT (run_id, metric) FROM {had}))
            ), kept AS (
                SELECT m.* FROM {had} m JOIN revision USING (run_id)
                ANTI JOIN offered USING (run_id, metric)
                WHERE NOT (how = 'renewed' AND takes_logs)
                    AND NOT (how = 'corrected' AND list_contains([{spoken_of}], metric))
            )
            SELECT run_id, metric, value FROM (FROM offered UNION ALL FROM kept)
            JOIN revision USING (run_id) WHERE {keeps_value("now_status")}""",
        )
        with bound(db, due=due):
            changed = column(
                db,
                f"""SELECT run_id FROM (FROM due EXCEPT FROM {had})
                UNION SELECT run_id FROM (FROM {had} EXCEPT FROM due)""",
            )
            db.execute(f"""
                DELETE FROM stored.measurement WHERE run_id IN {among(changed)};
                INSERT INTO stored.measurement FROM due WHERE run_id IN {among(changed)}""")
    return changed


def follow_times(db: Database, runs: Table) -> None:
    """Move findings and retirements along with runs, which they know by their times.

    `runs` has each one's case and GPU, its `run_time` as it was, and its `now_run_time`.
    """
    with bound(db, changed=runs):
        retimed = arrow(
            db,
            """SELECT case_name, gpu, run_time, max(now_run_time) AS now_run_time
            FROM changed WHERE run_time <> now_run_time GROUP BY ALL""",
        )
    if not len(retimed):
        return
    lane = "(f.case_name, f.gpu) = (t.case_name, t.gpu)"
    with bound(db, retimed=retimed):
        db.execute(f"""
            UPDATE stored.finding f SET since = since + (now_run_time - run_time),
                until = until + (now_run_time - run_time)
            FROM retimed t WHERE {lane} AND kind = 'missing' AND good_time = run_time;
            UPDATE stored.retired_case r SET last_run = now_run_time FROM stored.case f, retimed t
            WHERE r.case_id = f.case_id AND {lane} AND last_run = run_time""")
        for name in ("since", "until", "good_time"):
            db.execute(f"""UPDATE stored.finding f SET {name} = now_run_time FROM retimed t
                WHERE {lane} AND {name} = run_time
                    AND (kind <> 'missing' OR '{name}' = 'good_time')""")
