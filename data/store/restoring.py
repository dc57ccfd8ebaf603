"""Take an export in: whole into an empty database, or merged with what is there."""

from pathlib import Path

import msgspec

from data.model.records import Commit
from data.model.settings import Settings
from data.store import Database, amount, literal, records, runs, transfer, value
from data.store.commits import add_commits
from data.store.incidents import next_incident_id
from data.store.matching import Again
from data.store.settings import over_stored

# Merged by code of their own. Of every other table, the rows that are new here are added.
_SPECIAL = ("format", "lineage", "setting", "git_commit", "incident_id", "finding", "triage")
_OF_RUNS = ("every_run", "case", "config", "metric", "kernel_name", *runs.PARTS)


def restore(db: Database, folder: Path, settings: Settings, result: runs.Stored) -> None:
    with transfer.opened(folder) as path:
        db.execute(f"ATTACH {literal(str(path))} AS export (READ_ONLY)")
        for name in transfer.state_tables(db):
            db.execute(f"CREATE OR REPLACE TEMP TABLE their_{name} AS FROM export.stored.{name}")
        db.execute("DETACH export")
    db.execute("""
        INSERT INTO stored.lineage SELECT database_id, false
        FROM their_lineage ANTI JOIN stored.lineage USING (database_id);
        INSERT INTO stored.setting FROM their_setting ANTI JOIN stored.setting USING (section);
        UPDATE stored.format SET needs_analysis = true""")
    if value(db, "SELECT last_run_id FROM stored.format"):
        _merge_runs(db, over_stored(db, settings), result)
    else:
        _copy_runs(db, result)
    commits = records(db, "SELECT * EXCLUDE (position) FROM their_git_commit")
    add_commits(db, msgspec.convert(commits, list[Commit]))
    _merge_incidents(db)
    for name in set(transfer.state_tables(db)) - {*_SPECIAL, *_OF_RUNS}:
        db.execute(f"INSERT INTO stored.{name} FROM their_{name} EXCEPT FROM stored.{name}")


def _copy_runs(db: Database, result: runs.Stored) -> None:
    """No id has been given out here, so the runs keep theirs."""
    for name in _OF_RUNS:
        db.execute(f"INSERT INTO stored.{name} FROM their_{name}")
    db.execute("UPDATE stored.format SET last_run_id = (SELECT last_run_id FROM their_format)")
    result.added += amount(db, "stored.any_run")


def _merge_runs(db: Database, settings: Settings, result: runs.Stored) -> None:
    db.execute("""
        CREATE OR REPLACE TEMP TABLE staged_run AS FROM their_every_run WHERE stands_for IS NULL;
        CREATE OR REPLACE TEMP TABLE staged_case AS FROM their_case;
        CREATE OR REPLACE TEMP TABLE staged_metric AS
        SELECT row_number() OVER (ORDER BY name) AS kind, * FROM their_metric;
        CREATE OR REPLACE TEMP TABLE staged_value AS
        SELECT run_id, kind, value FROM their_measurement JOIN staged_metric ON name = metric;
        INSERT INTO stored.kernel_name
        FROM their_kernel_name ANTI JOIN stored.kernel_name USING (kernel_id)""")
    for name in ("event", "config", "profile", "kernel", "timings"):
        db.execute(f"CREATE OR REPLACE TEMP TABLE staged_{name} AS FROM their_{name}")
    runs.store_staged(db, settings, result, Again.KEEP)


def _merge_incidents(db: Database) -> None:
    db.execute(f"""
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
