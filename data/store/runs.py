"""Add staged runs exactly once."""

from dataclasses import dataclass, field
from typing import Any

from data.model.findings import LaneKey
from data.model.metrics import unit_factor
from data.model.records import Role, now
from data.model.settings import Settings
from data.store import (
    Database,
    amount,
    cases,
    column,
    hashes,
    insert,
    profiles,
    records,
    requests,
    value,
)
from data.store.matching import Again, How, match
from data.store.revision import keeps_value, revise
from data.store.sql import lanes_of

# Repeats that differ by more than this ratio are probably different workloads.
WIDE_DISAGREEMENT = 1.5
# What hangs on a run, and goes with it.
PARTS = ("measurement", "event", "profile", "kernel", "timings")


@dataclass(slots=True)
class Stored:
    added: int = 0
    already: int = 0
    updated: int = 0
    corrected: int = 0
    moved: int = 0
    # The runs whose profiles are new or have grown.
    profiled: set[int] = field(default_factory=set)
    # The commits that moved runs came from.
    moved_from: set[str] = field(default_factory=set)
    # For each file that was refused, why.
    refused: dict[str, str] = field(default_factory=dict)
    lanes: set[LaneKey] = field(default_factory=set)
    # The first few new runs, and the cases whose repeats disagree widely.
    sample: list[dict[str, Any]] = field(default_factory=list)
    disagreeing: list[tuple[str, str, float, float]] = field(default_factory=list)

    @property
    def has_news(self) -> bool:
        changes = (self.added, self.updated, self.corrected, self.moved)
        return any((*changes, self.lanes, self.profiled))


def store_staged(db: Database, settings: Settings, result: Stored, again: Again) -> None:
    """Move the `staged_*` tables into the store, less what is there already."""
    result.refused |= _convert_units(db)
    _drop_refused(db, result)
    _name(db, settings, result)
    offered = amount(db, f"staged_run WHERE role = '{Role.RUN}'")
    db.execute(
        "INSERT INTO stored.config FROM staged_config ANTI JOIN stored.config USING (config_id)"
    )
    match(db, again)
    result.refused |= _leftovers(db)
    offered -= _drop_refused(db, result)
    db.execute("DELETE FROM pair WHERE staged_id NOT IN (SELECT run_id FROM staged_run)")

    revised = revise(db, again)
    result.corrected += revised.ways[How.CORRECTED]
    result.moved += revised.ways[How.MOVED]
    result.updated += revised.ways[How.SAME] + revised.ways[How.GROWN]
    result.moved_from |= revised.moved_from
    superseded = f"staged_run s ON s.run_id = staged_id WHERE role = '{Role.SUPERSEDED}'"
    result.lanes |= revised.lanes | remove(db, f"SELECT pair.run_id FROM pair JOIN {superseded}")

    db.execute(f"""DELETE FROM staged_run
        WHERE run_id IN (SELECT staged_id FROM pair) OR role = '{Role.SUPERSEDED}'""")
    _insert(db)
    _attach(db, result)
    added = amount(db, f"staged_run WHERE role = '{Role.RUN}'")
    result.added += added
    result.already += max(offered - added - revised.ways.total(), 0)
    result.lanes |= lanes_of(db, "new")
    result.disagreeing += _disagreeing(db)
    result.sample = result.sample or _sample(db)
    db.execute("DROP TABLE old; DROP TABLE staged_run; DROP TABLE staged_value")


def _leftovers(db: Database) -> dict[str, str]:
    rows = db.execute(f"""
        SELECT source, min(concat(case_name, ' on ', gpu, ' at ', commit_sha))
        FROM old JOIN pair USING (run_id) WHERE how = '{How.LEFTOVER}' GROUP BY 1 ORDER BY 1""")
    return {
        source: f"this very file is stored as {told}. If it is left over from an earlier job, "
        "load only the new folder; to correct the stored run, pass --replace"
        for source, told in rows.fetchall()
    }


def _drop_refused(db: Database, result: Stored) -> int:
    """A file is stored whole or not at all."""
    if not result.refused:
        return 0
    query = "DELETE FROM staged_run WHERE list_contains(?, source)"
    return int(value(db, query, list(result.refused)))


def _convert_units(db: Database) -> dict[str, str]:
    """A user's own metric keeps the unit that it first came in. Returns the files that cannot."""
    db.execute("""
        INSERT INTO stored.metric SELECT name, arg_min(unit, (unit = '', kind)),
            max(higher_is_better)
        FROM staged_metric ANTI JOIN stored.metric USING (name) GROUP BY name;
        UPDATE stored.metric m SET unit = s.unit FROM staged_metric s
        WHERE m.name = s.name AND m.unit = '' AND s.unit <> '';
        CREATE OR REPLACE TEMP TABLE conversion (kind INTEGER, metric VARCHAR, factor DOUBLE);
        CREATE OR REPLACE TEMP VIEW converted_value AS
        SELECT run_id, metric, value * factor AS value FROM staged_value
        JOIN conversion USING (kind)""")
    refused, conversions = {}, []
    for kind, name, unit, kept in db.execute(
        "SELECT kind, name, s.unit, m.unit FROM staged_metric s JOIN stored.metric m USING (name)"
    ).fetchall():
        factor = unit_factor(unit or kept, kept)
        conversions.append({"kind": kind, "metric": name, "factor": factor})
        query = (
            "SELECT DISTINCT source FROM staged_run JOIN staged_value USING (run_id) WHERE kind = ?"
        )
        for source in column(db, query, kind) if factor is None else ():
            refused[source] = (
                f"{name} is in {unit!r}, which cannot be converted to the {kept!r} that it is kept "
                "in; use that unit, or another name if it is another metric"
            )
    insert(db, "conversion", conversions)
    return refused


def _name(db: Database, settings: Settings, result: Stored) -> None:
    """New runs can change the names of stored ones, as when they show that a case is a sweep."""
    result.lanes |= hashes.expand(db, ["staged_run"])
    db.execute(
        """INSERT INTO stored.case SELECT * REPLACE (coalesce(added, ?) AS added)
        FROM staged_case ANTI JOIN stored.case USING (case_id)""",
        [now()],
    )
    columns = "case_id, branch, pr, commit_sha, run_time, status, source, role, stands_for"
    runs = f"(SELECT {columns} FROM stored.every_run UNION ALL SELECT {columns} FROM staged_run)"
    kin = """(FROM stored.case
        WHERE coalesce(given_case, '') IN (SELECT coalesce(given_case, '') FROM staged_case))"""
    cases.rename(db, settings, runs, kin)


def _insert(db: Database) -> None:
    last = value(db, "SELECT last_run_id FROM stored.format")
    db.execute(f"""
        CREATE OR REPLACE TEMP TABLE numbered AS
        SELECT run_id AS staged_id, {last} + row_number() OVER (ORDER BY run_id) AS new_id, status
        FROM staged_run;
        INSERT INTO stored.every_run BY NAME SELECT s.* REPLACE (new_id AS run_id)
        FROM staged_run s JOIN numbered ON run_id = staged_id;
        INSERT INTO stored.measurement SELECT new_id, metric, value
        FROM converted_value JOIN numbered ON run_id = staged_id WHERE {keeps_value("status")};
        INSERT INTO stored.event SELECT new_id, e.* EXCLUDE (run_id)
        FROM staged_event e JOIN numbered ON run_id = staged_id ORDER BY e.rowid;
        UPDATE stored.format SET last_run_id = {last} + (SELECT count(*) FROM numbered)""")


def _attach(db: Database, result: Stored) -> None:
    """Profiles and request data may come with a new run, or later with one that is stored."""
    db.execute("""CREATE OR REPLACE TEMP TABLE arrived AS
        SELECT staged_id, run_id FROM pair SEMI JOIN stored.every_run USING (run_id)
        UNION ALL SELECT staged_id, new_id FROM numbered""")
    profiled = profiles.store_staged(db)
    result.profiled |= profiled
    if changed := profiled | requests.store_staged(db):
        ids = f"SELECT unnest('{list(changed)}'::BIGINT[])"
        result.lanes |= lanes_of(db, f"(FROM stored.named_run WHERE run_id IN ({ids}))")


def _sample(db: Database) -> list[dict[str, Any]]:
    return records(
        db,
        f"""SELECT case_name, gpu, commit_sha, run_time, status, value AS throughput
        FROM (FROM new WHERE role = '{Role.RUN}' ORDER BY run_id LIMIT 20) LEFT JOIN (
            FROM converted_value WHERE metric = 'output_token_throughput') USING (run_id)
        ORDER BY run_id""",
    )


def _disagreeing(db: Database) -> list[tuple[str, str, float, float]]:
    return db.execute(f"""
        SELECT case_name, commit_sha, min(value), max(value)
        FROM new JOIN converted_value USING (run_id)
        WHERE metric = 'output_token_throughput' AND status = 'ok'
        GROUP BY case_name, gpu, branch, pr, commit_sha, run_time::DATE
        HAVING max(value) > {WIDE_DISAGREEMENT} * min(value) ORDER BY ALL""").fetchall()


def all_lanes(db: Database) -> set[LaneKey]:
    """Those that have runs, and those that had when they were last analysed."""
    had = "(SELECT case_name, gpu, branch, NULL AS pr FROM stored.{})"
    tables = ("stored.any_run", had.format("lane"), had.format("finding"))
    return {lane for table in tables for lane in lanes_of(db, table)}


def remove(db: Database, run_ids: str) -> set[LaneKey]:
    """Delete the runs that a query gives, and return their lanes."""
    db.execute(f"""CREATE OR REPLACE TEMP TABLE doomed AS
        FROM stored.named_run WHERE run_id IN ({run_ids})""")
    if not amount(db, "doomed"):
        return set()
    for table in ("every_run", *PARTS):
        db.execute(f"DELETE FROM stored.{table} WHERE run_id IN (SELECT run_id FROM doomed)")
    return lanes_of(db, "doomed")


def seen(db: Database) -> set[str]:
    """Signatures of the folders that were read whole, and need no reading while they hold."""
    return set(column(db, "FROM stored.seen"))


def remember(db: Database, signatures: list[str]) -> None:
    insert(db, "stored.seen", [{"signature": signature} for signature in signatures])


def unsee(db: Database) -> None:
    db.execute("DELETE FROM stored.seen")
