"""Add staged runs exactly once, and remove runs stored by mistake."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from data.model.findings import LaneKey
from data.model.gpus import gpu_type
from data.model.records import UNFINISHED
from data.model.settings import Aliases
from data.store import Database, column, insert, names, records, value

# Repeats that differ by more than this ratio are probably different workloads.
WIDE_DISAGREEMENT = 1.5
# With no time stated, logs and a result in two folders are one run if they are this close.
SAME_NIGHT_SECONDS = 12 * 3600
_PLACE = ("case_name", "gpu", "branch", "coalesce({}pr, '')", "commit_sha")
_IDENTITY = (*_PLACE, "if({0}time_stated, epoch_us({0}run_time), -1)", "digest")


def _columns(parts: Sequence[str], table: str) -> list[str]:
    return [part.format(f"{table}.") if "{" in part else f"{table}.{part}" for part in parts]


def _same(parts: Sequence[str]) -> str:
    """The condition that `new` and `old` agree in these parts."""
    pairs = zip(_columns(parts, "new"), _columns(parts, "old"), strict=True)
    return " AND ".join(f"{new} = {old}" for new, old in pairs)


@dataclass(slots=True)
class Stored:
    added: int = 0
    already: int = 0
    updated: int = 0
    lanes: set[LaneKey] = field(default_factory=set)
    # The first few new runs, and the cases whose repeats disagree widely.
    sample: list[dict[str, Any]] = field(default_factory=list)
    disagreeing: list[tuple[str, str, float, float]] = field(default_factory=list)


def store_staged(db: Database, aliases: Aliases, result: Stored) -> None:
    """Move the `staged_*` tables into the store, less what is there already."""
    result.lanes |= names.resolve(db, aliases, ["stored.run", "stored.replaced_run", "staged_run"])
    _remove_superseded(db, result)
    offered = value(db, "SELECT count(*) FROM staged_run")
    db.execute(f"""
        INSERT INTO stored.config FROM staged_config ANTI JOIN stored.config USING (config_id);
        INSERT INTO stored.metric FROM staged_metric ANTI JOIN stored.metric USING (name);

        -- Of twins in one batch, the one that came with most is kept.
        DELETE FROM staged_run WHERE run_id IN (
            SELECT run_id FROM staged_run new QUALIFY row_number() OVER (
                PARTITION BY {", ".join(_columns(_IDENTITY, "new"))}
                ORDER BY -log_bytes, run_id) > 1);

        CREATE OR REPLACE TEMP TABLE known AS
        SELECT new.run_id AS staged_id, old.run_id, new.log_bytes > old.log_bytes AS more_log,
            new.config_id, new.knobs_id, old.config_id AS old_config_id,
            new.log_bytes, new.last_lines
        FROM staged_run new JOIN stored.run old ON {_same(_IDENTITY)};
    """)
    result.updated += _enrich(db, result)
    db.execute(f"""
        DELETE FROM staged_run WHERE run_id IN (SELECT staged_id FROM known);
        DELETE FROM staged_run new USING stored.replaced_run old WHERE {_same(_IDENTITY)};
        -- Logs of a run whose result is stored.
        DELETE FROM staged_run new USING stored.run old
        WHERE {_same(_PLACE)} AND new.tool = '{UNFINISHED}' AND old.tool <> new.tool
            AND new.time_stated AND old.run_time = new.run_time;
    """)
    _replace_unfinished(db)
    _insert(db)
    added = value(db, "SELECT count(*) FROM staged_run")
    result.added += added
    result.already += offered - added
    result.lanes |= _lanes(db, "staged_run")
    result.disagreeing += _disagreeing(db)
    result.sample += records(
        db,
        """SELECT case_name, gpu, commit_sha, run_time, status, value AS throughput
        FROM (FROM staged_run ORDER BY run_id LIMIT 20) LEFT JOIN (
            FROM staged_value WHERE metric = 'output_token_throughput') USING (run_id)
        ORDER BY run_id""",
    )
    db.execute("DROP TABLE staged_run; DROP TABLE staged_value")


def _remove_superseded(db: Database, result: Stored) -> None:
    db.execute(f"""
        CREATE OR REPLACE TEMP TABLE doomed AS
        FROM stored.run old SEMI JOIN (FROM staged_run WHERE superseded) new ON {_same(_IDENTITY)}
            AND new.tool = old.tool;
        DELETE FROM staged_run WHERE superseded""")
    result.lanes |= _lanes(db, "doomed")
    _delete_doomed(db)


def _enrich(db: Database, result: Stored) -> int:
    """A run that comes again with logs or config it lacked takes them."""
    size = "(SELECT count(*) FROM stored.config c WHERE c.config_id = known.{})"
    db.execute(f"""
        CREATE OR REPLACE TEMP TABLE richer AS
        SELECT *, {size.format("config_id")} > {size.format("old_config_id")} AS more_config
        FROM known WHERE more_log OR more_config""")
    updated: int = value(db, "SELECT count(*) FROM richer")
    if updated:
        db.execute("""
            DELETE FROM stored.event WHERE run_id IN (SELECT run_id FROM richer WHERE more_log);
            INSERT INTO stored.event SELECT richer.run_id, e.* EXCLUDE (run_id)
            FROM staged_event e JOIN richer ON e.run_id = staged_id WHERE more_log ORDER BY e.rowid;
            UPDATE stored.run r SET log_bytes = richer.log_bytes, last_lines = richer.last_lines
            FROM richer WHERE r.run_id = richer.run_id AND more_log;
            UPDATE stored.run r SET config_id = richer.config_id, knobs_id = richer.knobs_id
            FROM richer WHERE r.run_id = richer.run_id AND more_config""")
        result.lanes |= _lanes(db, "stored.run SEMI JOIN richer USING (run_id)")
    return updated


def _replace_unfinished(db: Database) -> None:
    """A run with logs and no result gives way to its result, or to the same logs once grown."""
    db.execute(f"""
        CREATE OR REPLACE TEMP TABLE doomed AS
        FROM stored.run old SEMI JOIN staged_run new ON {_same(_PLACE)}
            AND if(old.time_stated, old.run_time IN (new.run_time, new.folder_time),
                starts_with(new.source || '/', old.source || '/')
                OR abs(epoch(new.run_time - old.run_time)) < {SAME_NIGHT_SECONDS})
            AND (new.tool <> old.tool OR new.source = old.source)
        WHERE old.tool = '{UNFINISHED}';
        INSERT INTO stored.replaced_run FROM doomed""")
    _delete_doomed(db)


def _insert(db: Database) -> None:
    first = value(db, "SELECT coalesce(max(run_id), 0) FROM stored.run")
    db.execute(f"""
        CREATE OR REPLACE TEMP TABLE numbered AS
        SELECT run_id AS staged_id, {first} + row_number() OVER (ORDER BY run_id) AS new_id
        FROM staged_run;
        INSERT INTO stored.run BY NAME
        SELECT new_id AS run_id, s.* EXCLUDE (run_id, folder_time, superseded)
        FROM staged_run s JOIN numbered ON run_id = staged_id;
        INSERT INTO stored.measurement SELECT new_id, metric, value
        FROM staged_value JOIN numbered ON run_id = staged_id;
        INSERT INTO stored.event SELECT new_id, e.* EXCLUDE (run_id)
        FROM staged_event e JOIN numbered ON run_id = staged_id ORDER BY e.rowid""")


def _disagreeing(db: Database) -> list[tuple[str, str, float, float]]:
    return db.execute(f"""
        SELECT case_name, commit_sha, min(value), max(value)
        FROM staged_run JOIN staged_value USING (run_id)
        WHERE metric = 'output_token_throughput' AND status = 'ok'
        GROUP BY case_name, gpu, branch, pr, commit_sha, run_time::DATE
        HAVING max(value) > {WIDE_DISAGREEMENT} * min(value) ORDER BY ALL""").fetchall()


def _lanes(db: Database, runs: str) -> set[LaneKey]:
    query = f"SELECT DISTINCT case_name, gpu, branch FROM {runs} WHERE pr IS NULL"
    return {LaneKey(*row) for row in db.execute(query).fetchall()}


def all_lanes(db: Database) -> set[LaneKey]:
    return _lanes(db, "stored.run") | _lanes(db, "(SELECT *, NULL AS pr FROM stored.lane)")


def _delete_doomed(db: Database) -> None:
    if value(db, "SELECT count(*) FROM doomed"):
        for table in ("run", "measurement", "event"):
            db.execute(f"DELETE FROM stored.{table} WHERE run_id IN (SELECT run_id FROM doomed)")


@dataclass(frozen=True, slots=True)
class Selection:
    """The runs that match everything given."""

    paths: Sequence[Path] = ()
    commit: str | None = None
    case: str | None = None
    gpu: str | None = None

    def condition(self) -> tuple[str, list[object]]:
        return (
            """(len($1) = 0 OR list_bool_or(list_transform($1::VARCHAR[],
                    lambda path: source = path OR starts_with(source, path || '/'))))
            AND ($2::VARCHAR IS NULL OR $2 IN (commit_sha, given_commit)
                OR regexp_full_match($2, '[0-9a-f]{7,}') AND starts_with(commit_sha, $2))
            AND ($3::VARCHAR IS NULL OR $3 IN (case_name, given_case))
            AND ($4::VARCHAR IS NULL OR gpu = $4)""",
            [
                [str(path.resolve()) for path in self.paths],
                self.commit,
                self.case,
                self.gpu and gpu_type(self.gpu),
            ],
        )


def count_runs(db: Database, selection: Selection) -> tuple[int, int]:
    """How many runs match, and of how many cases."""
    condition, parameters = selection.condition()
    query = f"SELECT count(*), count(DISTINCT case_name) FROM stored.run WHERE {condition}"
    runs, cases = db.execute(query, parameters).fetchall()[0]
    return runs, cases


def forget(db: Database, selection: Selection) -> set[LaneKey]:
    condition, parameters = selection.condition()
    db.execute(
        f"CREATE OR REPLACE TEMP TABLE doomed AS FROM stored.run WHERE {condition}", parameters
    )
    _delete_doomed(db)
    db.execute(f"""
        DELETE FROM stored.replaced_run old USING doomed new WHERE {_same(_PLACE)};
        DELETE FROM stored.config WHERE config_id NOT IN (SELECT config_id FROM stored.run);
        DELETE FROM stored.metric
        WHERE name NOT IN (SELECT DISTINCT metric FROM stored.measurement);
        DELETE FROM stored.seen""")
    return _lanes(db, "doomed")


def seen(db: Database) -> set[str]:
    """Signatures of the folders that were read whole, and need no reading while they hold."""
    return set(column(db, "FROM stored.seen"))


def remember(db: Database, signatures: Sequence[str]) -> None:
    insert(db, "stored.seen", [{"signature": signature} for signature in signatures])
