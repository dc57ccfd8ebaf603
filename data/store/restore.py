"""Take in an export, which `transfer.opened` has made a database of: `theirs`."""

import msgspec

from data.model.metrics import Metric
from data.model.records import Commit, Role
from data.store import Database, amount, cases, column, records, renames, runs, transfer, value
from data.store.batch import Batch
from data.store.commits import add_commits
from data.store.incidents import next_incident_id
from data.store.profiles import profiles_of
from data.store.requests import load_timings
from data.store.sql import Table, arrow, bound

_OF_RUNS = ("every_run", "case", "config", "metric", "kernel_name", *runs.PARTS)
_OF_INCIDENTS = ("finding", "triage", "told", "bug")
# Of every table but these, the rows that are new here are added.
_MERGED_APART = (
    *("format", "lineage", "setting", "git_commit", "incident_id"),
    *_OF_INCIDENTS,
    *_OF_RUNS,
)


def take_context(db: Database, theirs: Database) -> None:
    """Add their commits and the like, and the settings' sections that are lacking here."""
    with bound(db, lineage=_table(theirs, "lineage"), setting=_table(theirs, "setting")):
        db.execute("""
            INSERT INTO stored.lineage SELECT database_id, false
            FROM lineage ANTI JOIN stored.lineage ours USING (database_id);
            INSERT INTO stored.setting FROM setting ANTI JOIN stored.setting ours USING (section);
            UPDATE stored.format SET needs_analysis = true""")
    commits = records(theirs, "SELECT * EXCLUDE (position) FROM stored.git_commit")
    add_commits(db, msgspec.convert(commits, list[Commit]))
    for name in set(transfer.state_tables(db)) - set(_MERGED_APART):
        with bound(db, rows=_table(theirs, name)):
            db.execute(f"INSERT INTO stored.{name} FROM rows EXCEPT FROM stored.{name}")


def has_given_out_ids(db: Database) -> bool:
    return bool(value(db, "SELECT last_run_id FROM stored.format"))


def copy_runs(db: Database, theirs: Database) -> int:
    """Fill a database that never had a run, so that the runs keep their ids. Returns how many."""
    for name in _OF_RUNS:
        with bound(db, rows=theirs.sql(f"FROM stored.{name}").to_arrow_reader()):
            db.execute(f"INSERT INTO stored.{name} FROM rows")
    runs.new_ids(db, value(theirs, "SELECT last_run_id FROM stored.format"))
    return amount(db, "stored.any_run")


def their_batch(theirs: Database) -> Batch:
    """Their runs as they were loaded. The shares of crashes are worked out again here."""
    rows = theirs.execute("FROM stored.metric ORDER BY name").fetchall()
    kinds = (
        "SELECT name, (row_number() OVER (ORDER BY name) - 1)::INTEGER AS kind FROM stored.metric"
    )
    return Batch(
        arrow(
            theirs,
            f"""SELECT * REPLACE (if(role = '{Role.SWEEP}', '{Role.RUN}', role) AS role),
                true AS is_copy
            FROM stored.every_run WHERE stands_for IS NULL ORDER BY run_id""",
        ),
        _table(theirs, "case"),
        _table(theirs, "config"),
        _table(theirs, "event"),
        arrow(
            theirs,
            f"SELECT run_id, kind, value FROM stored.measurement JOIN ({kinds}) ON name = metric",
        ),
        [Metric(name, name, unit, higher) for name, unit, higher in rows],
        profiles_of(theirs, column(theirs, "SELECT run_id FROM stored.profile")),
        load_timings(theirs, column(theirs, "SELECT run_id FROM stored.timings")),
    )


def take_incidents(db: Database, theirs: Database) -> None:
    """Add their findings and decisions, under the names that their cases have here."""
    their_names = renames.names_now(theirs)
    cases.take_names(theirs, _table(db, "case"))
    renames.follow(theirs, their_names)
    _renumber(theirs, _take_ids(db, theirs))
    with bound(db, **{name: _table(theirs, name) for name in _OF_INCIDENTS}):
        db.execute("""
            INSERT INTO stored.finding
            SELECT f.* REPLACE (coalesce(merged_into, f.incident_id) AS incident_id)
            FROM finding f JOIN stored.incident_id USING (incident_id)
            WHERE (coalesce(merged_into, f.incident_id), keys[1]) NOT IN (
                SELECT (incident_id, key) FROM (SELECT *, unnest(keys) AS key FROM stored.finding));
            INSERT INTO stored.triage FROM triage
            ANTI JOIN stored.triage ours USING (triage_time, finding_key);
            INSERT INTO stored.told FROM told EXCEPT FROM stored.told;
            INSERT INTO stored.bug FROM bug EXCEPT FROM stored.bug""")


def _take_ids(db: Database, theirs: Database) -> Table:
    """Add their incident ids, and return each `old_id` with its `new_id` here.

    An incident keeps its id where that is free, and else takes a new one.
    """
    with bound(db, their_id=_table(theirs, "incident_id")):
        ids = arrow(
            db,
            f"""SELECT their_id.incident_id AS old_id, origin, their_id.merged_into,
                same.origin IS NULL AS is_new,
                CASE WHEN NOT is_new THEN same.incident_id
                    WHEN old_id NOT IN (SELECT incident_id FROM stored.incident_id) THEN old_id
                    ELSE greatest({next_incident_id(db) - 1}, max(old_id) OVER ())
                        + row_number() OVER (ORDER BY old_id) END AS new_id
            FROM their_id LEFT JOIN stored.incident_id same USING (origin)""",
        )
    with bound(db, ids=ids):
        db.execute("""INSERT INTO stored.incident_id SELECT ids.new_id, ids.origin, heir.new_id
            FROM ids LEFT JOIN ids heir ON ids.merged_into = heir.old_id WHERE ids.is_new""")
    return ids


def _renumber(theirs: Database, ids: Table) -> None:
    columns = [(table, "incident_id") for table in _OF_INCIDENTS]
    with bound(theirs, ids=ids):
        for table, name in [*columns, ("finding", "first_incident_id"), ("triage", "filed_under")]:
            theirs.execute(
                f"UPDATE stored.{table} SET {name} = new_id FROM ids WHERE {name} = old_id"
            )


def _table(db: Database, name: str) -> Table:
    return arrow(db, f"FROM stored.{name}")
