"""The state as a folder of Parquet files: a backup, a way to merge, and a warehouse's feed."""

import json
from pathlib import Path

import duckdb
import msgspec

from data.errors import UserError
from data.model.records import Commit
from data.store import Database, current_format, literal, records
from data.store.commits import add_commits
from data.store.incidents import next_incident_id

MANIFEST = "perfsanity-export.json"
STATE = (
    *("run", "replaced_run", "measurement", "metric", "config", "event", "git_commit"),
    *("untestable", "finding", "incident_id", "triage", "retirement", "report", "told"),
)
# Derived, so a restore leaves them; they save a warehouse from working them out.
VIEWS = ("changes", "incidents", "incident_cases")


def export(db: Database, folder: Path) -> None:
    tables = {name: f"stored.{name}" for name in STATE} | {name: name for name in VIEWS}
    ours = {MANIFEST, *(f"{name}.parquet" for name in tables)}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / MANIFEST).exists() and ours & {path.name for path in folder.iterdir()}:
            raise UserError(
                f"{folder}: holds files that an export would overwrite; name a new folder"
            )
        # An earlier export is replaced only once the whole new one is written.
        for name, table in tables.items():
            db.execute(f"COPY {table} TO {literal(f'{folder / name}.partial')} (FORMAT parquet)")
        (folder / MANIFEST).write_text(json.dumps({"format": current_format()}), encoding="utf-8")
        for name in tables:
            (folder / f"{name}.partial").replace(folder / f"{name}.parquet")
    except (OSError, duckdb.IOException) as error:
        raise UserError(f"{folder}: cannot export ({error}); name another folder") from error


def open_export(db: Database, folder: Path) -> None:
    """Load an export into temporary tables, so that a damaged one changes nothing."""
    try:
        version = json.loads((folder / MANIFEST).read_bytes())["format"]
        if version > current_format():
            raise UserError(f"{folder}: exported by a newer release; upgrade perfsanity")
        for name in STATE:
            db.execute(f"""
                CREATE OR REPLACE TEMP TABLE their_{name} AS FROM stored.{name} LIMIT 0;
                INSERT INTO their_{name} BY NAME FROM read_parquet(
                    {literal(_exact(folder / f"{name}.parquet"))}, hive_partitioning = false)""")
    except (OSError, ValueError, KeyError, TypeError, duckdb.Error) as error:
        reason = str(error).splitlines()[0]
        raise UserError(f"{folder}: the export is damaged ({reason}); export it again") from error


def _exact(path: Path) -> str:
    """DuckDB reads a path as a pattern."""
    return "".join(f"[{letter}]" if letter in "*?[" else letter for letter in str(path))


def merge_export(db: Database) -> None:
    """Stage the opened export's runs, and merge the rest of it into the store."""
    rows = records(db, "SELECT * EXCLUDE (position) FROM their_git_commit")
    add_commits(db, msgspec.convert(rows, list[Commit]))
    db.execute(f"""
        CREATE OR REPLACE TEMP TABLE staged_run AS
        SELECT *, NULL::TIMESTAMP AS folder_time, false AS superseded FROM their_run;
        CREATE OR REPLACE TEMP TABLE staged_value AS FROM their_measurement;
        CREATE OR REPLACE TEMP TABLE staged_event AS FROM their_event;
        CREATE OR REPLACE TEMP TABLE staged_config AS FROM their_config;
        CREATE OR REPLACE TEMP TABLE staged_metric AS FROM their_metric;

        -- An incident keeps its id where that is free here, and else takes a new one.
        CREATE OR REPLACE TEMP TABLE renumbered AS
        SELECT theirs.incident_id AS old_id, origin, theirs.merged_into,
            same.origin IS NULL AS is_new,
            CASE WHEN NOT is_new THEN coalesce(same.merged_into, same.incident_id)
                WHEN old_id NOT IN (SELECT incident_id FROM stored.incident_id) THEN old_id
                ELSE greatest({next_incident_id(db) - 1}, max(old_id) OVER ())
                    + row_number() OVER (ORDER BY old_id) END AS new_id
        FROM their_incident_id theirs LEFT JOIN stored.incident_id same USING (origin);
        INSERT INTO stored.incident_id SELECT one.new_id, one.origin, heir.new_id
        FROM renumbered one LEFT JOIN renumbered heir ON one.merged_into = heir.old_id
        WHERE one.is_new""")
    for name in ("finding", "triage", "told"):
        db.execute(
            f"UPDATE their_{name} SET incident_id = new_id "
            "FROM renumbered WHERE incident_id = old_id"
        )
    db.execute("""
        INSERT INTO stored.finding FROM their_finding theirs ANTI JOIN (
            SELECT incident_id, unnest(keys) AS key FROM stored.finding
        ) ours ON theirs.incident_id = ours.incident_id AND theirs.keys[1] = key;
        INSERT INTO stored.triage FROM their_triage
        ANTI JOIN stored.triage USING (triage_time, finding_key)""")
    for name in ("replaced_run", "untestable", "retirement", "report", "told"):
        db.execute(f"INSERT INTO stored.{name} FROM their_{name} EXCEPT FROM stored.{name}")
