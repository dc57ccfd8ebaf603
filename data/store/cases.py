"""Cases: their lasting ids, and the names that follow from what runs said and from the settings.

Each row keeps what it was given, so an alias can be added or taken back at any time.
"""

import hashlib
import json
from collections.abc import Collection
from datetime import datetime
from typing import Any

import msgspec
from duckdb import DuckDBPyConnection as Database
from msgspec.structs import asdict, replace

from data.model.clustering import Arrival
from data.model.gpus import gpu_type
from data.model.naming import Name, Together, alias, alias_in, name_cases
from data.model.records import UNFINISHED, now
from data.model.settings import Settings
from data.model.workload import Case, Traits, Workload, without_load
from data.store.sql import Table, among, amount, bound, records, table_like

_NAMED = ("own_name", "own_gpu", "case_name", "gpu", "in_sweep", "family", "team")
_OF_RUN = "case_id, branch, pr, commit_sha, run_time, status, source, tool, role, stands_for"


def load_cases(db: Database) -> dict[tuple[str, str], Case]:
    """Every case that has runs, by name and GPU type."""
    return {
        (row["case_name"], row["gpu"]): msgspec.convert(row | {"workload": row}, Case)
        for row in records(db, "FROM stored.current_case ORDER BY case_name, gpu")
    }


def row_of(case: str | None, gpu: str, traits: Traits, workload: Workload) -> dict[str, Any]:
    given = {"given_case": case, "given_gpu": gpu, "traits": _json(traits), **asdict(workload)}
    # 53 bits, which a JSON number holds.
    case_id = int.from_bytes(hashlib.sha256(_json(given).encode()).digest()[:7]) >> 3
    return given | {"case_id": case_id, "own_gpu": gpu_type(gpu)}


def _json(content: object) -> str:
    return json.dumps(msgspec.to_builtins(content), sort_keys=True)


def add(db: Database, rows: Table) -> bool:
    """Store the rows that are new, or that `drop_unused` has emptied. Returns whether any were."""
    with bound(db, new=rows):
        known = "(FROM stored.case WHERE traits IS NOT NULL)"
        if not amount(db, f"new ANTI JOIN {known} USING (case_id)"):
            return False
        db.execute("""UPDATE stored.case c SET traits = new.traits, model = new.model FROM new
            WHERE c.case_id = new.case_id AND c.traits IS NULL""")
        db.execute(
            """INSERT INTO stored.case SELECT * REPLACE (coalesce(added, ?) AS added)
            FROM new ANTI JOIN stored.case USING (case_id)""",
            [now()],
        )
    return True


def drop_unused(db: Database) -> None:
    """Empty the rows that have no runs, and remove those whose ids nothing needs."""
    db.execute("""
        UPDATE stored.case SET traits = NULL, model = NULL
        WHERE case_id NOT IN (SELECT case_id FROM stored.every_run);
        DELETE FROM stored.case WHERE traits IS NULL AND case_id NOT IN (
            SELECT case_id FROM stored.retired_case
            UNION SELECT case_id FROM stored.note WHERE case_id IS NOT NULL
            UNION SELECT unnest(case_ids) FROM stored.exclusion
            UNION SELECT arg_min(case_id, (added, case_id)) FROM stored.case
            GROUP BY case_name, gpu HAVING count(traits) > 0)""")


def rename(
    db: Database, settings: Settings, arriving: Table | None = None, profiled: Collection[int] = ()
) -> None:
    """Work out the names of all cases again, or only of those that arriving runs can affect.

    `profiled` are those of the arriving runs that have a profile.
    """
    runs = f"""SELECT {_OF_RUN}, run_id IN (SELECT run_id FROM stored.profile) AS is_profiled
        FROM stored.every_run"""
    if arriving is None:
        names = _own_names(db, f"({runs})", "stored.case")
    else:
        runs += f" UNION ALL SELECT {_OF_RUN}, run_id IN {among(profiled)} FROM arriving"
        kin = """(FROM stored.case WHERE coalesce(given_case, '') IN (
            SELECT coalesce(given_case, '') FROM stored.case SEMI JOIN arriving USING (case_id)))"""
        with bound(db, arriving=arriving):
            names = _own_names(db, f"({runs})", kin)
    gpu_aliases = {gpu_type(old): gpu_type(new) for old, new in settings.aliases.gpus.items()}
    changed = []
    query = f"SELECT case_id, given_case, given_gpu, {', '.join(_NAMED)} FROM stored.case"
    for row in records(db, query):
        name = names.get(row["case_id"])
        if not (name or (arriving is None and row["own_name"])):
            continue
        # A row with no runs stays with its case, and follows its aliases.
        name = name or Name(row["own_name"], row["own_name"], bool(row["in_sweep"]))
        own_gpu, aliases = gpu_type(row["given_gpu"]), settings.aliases.cases
        sweep = row["given_case"] if name.in_sweep else ""
        case, gpu = alias_in(sweep, name.case, aliases), alias(own_gpu, gpu_aliases)
        family = without_load(alias_in(sweep, name.sibling, aliases))
        sweeps = {case: alias(sweep, aliases)} if sweep else {}
        team = replace(settings, sweeps=sweeps).policy(case, gpu).team
        named = (name.case, own_gpu, case, gpu, name.in_sweep, family, team)
        if (new := row | dict(zip(_NAMED, named, strict=True))) != row:
            changed.append(new)
    if changed:
        take_names(db, table_like(db, "FROM stored.case", changed))


def take_names(db: Database, rows: Table) -> None:
    """Give stored cases the names that these rows of their table have."""
    assigned = ", ".join(f"{name} = named.{name}" for name in _NAMED)
    with bound(db, named=rows):
        db.execute(
            f"UPDATE stored.case c SET {assigned} FROM named WHERE c.case_id = named.case_id"
        )


def _own_names(db: Database, runs: str, rows: str) -> dict[int, Name]:
    """The names, before aliases, that these rows of `stored.case` get from these runs."""
    found = records(
        db,
        f"""SELECT case_id, given_case, traits, first_good, first_run,
            -- A crash that named no workload has no claim to a name.
            if(latest IS NOT NULL AND has_result, own_name, NULL) AS held, runs
        FROM {rows} JOIN (
            SELECT case_id, min(run_time) AS first_run,
                count(*) FILTER (role = 'run' AND pr IS NULL AND run_time <= latest) AS runs,
                min(run_time) FILTER (role = 'run' AND status = 'ok') AS first_good,
                bool_or(role = 'run' AND tool <> '{UNFINISHED}') AS has_result
            FROM {runs} JOIN (SELECT case_id, latest FROM {rows}) USING (case_id) GROUP BY 1
        ) USING (case_id) WHERE traits IS NOT NULL
        ORDER BY NOT has_result, first_run, traits, case_id""",
    )
    decode = msgspec.json.Decoder(Traits).decode
    arrivals = {
        row["case_id"]: Arrival(
            row["given_case"],
            decode(row["traits"]),
            ran_well=row["first_good"] is not None,
            first_run=row["first_good"] or row["first_run"],
        )
        for row in found
    }
    held = {arrivals[row["case_id"]]: (row["held"], row["runs"]) for row in found if row["held"]}
    is_varied = len({row["given_case"] for row in found}) < len(found)
    together = [
        Together([arrivals[case_id] for case_id in ids], start)
        for ids, start in (_side_by_side(db, runs, rows) if is_varied else ())
    ]
    names = name_cases(list(arrivals.values()), together, held)
    return {case_id: names[arrival] for case_id, arrival in arrivals.items()}


def _side_by_side(db: Database, runs: str, rows: str) -> list[tuple[list[int], datetime]]:
    """Each set of rows that ran at one commit under one given name, and when it first did.

    A run that is not ok counts only beside those in its own folder, and a profiled run, whose
    workload is often cut short, only beside other profiled ones.
    """
    commit = "given_case, own_gpu, branch, pr, commit_sha, is_profiled"
    together = "list(DISTINCT case_id ORDER BY case_id) AS together, min(run_time) AS start"
    return db.execute(f"""
        WITH varied AS (
            SELECT case_id, given_case, own_gpu FROM {rows}
            QUALIFY count(DISTINCT traits) OVER (PARTITION BY given_case) > 1
        ), ran AS (
            FROM {runs} JOIN varied USING (case_id) WHERE role = 'run' AND stands_for IS NULL
        )
        SELECT together, min(start) FROM (
            SELECT {together} FROM ran WHERE status = 'ok' GROUP BY {commit}
            UNION ALL SELECT {together} FROM ran GROUP BY {commit}, parse_dirpath(source)
            HAVING bool_or(status <> 'ok')
        ) WHERE len(together) > 1 GROUP BY 1 ORDER BY 1""").fetchall()


def note_latest(db: Database) -> None:
    """Keep with each case when it last ran, so that reading them all needs no scan of the runs."""
    db.execute("""
        UPDATE stored.case c SET latest = ran.latest, ran_well = coalesce(ran.ran_well, false)
        FROM (
            FROM (SELECT case_id FROM stored.case) LEFT JOIN (
                SELECT case_id, max(run_time) AS latest,
                    bool_or(status = 'ok' AND pr IS NULL AND excluded IS NULL) AS ran_well
                FROM stored.every_run WHERE role = 'run' GROUP BY 1
            ) USING (case_id)
        ) ran WHERE c.case_id = ran.case_id""")
