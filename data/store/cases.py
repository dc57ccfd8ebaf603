"""Cases: their lasting ids, and the names that follow from what runs said and from the settings.

Each row keeps what it was given, so an alias can be added or taken back at any time.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from duckdb import DuckDBPyConnection as Database
from msgspec.structs import asdict, replace

from data.model.clustering import Arrival
from data.model.findings import LaneKey
from data.model.gpus import gpu_type
from data.model.naming import Name, alias, alias_in, name_cases
from data.model.settings import Settings
from data.model.workload import Case, Traits, Workload, without_load
from data.store.sql import insert, records

_NAMED = ("own_name", "own_gpu", "case_name", "gpu", "in_sweep", "family", "team")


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


def own_names(db: Database, runs: str, among: str = "stored.case") -> dict[int, Name]:
    """The names, before aliases, that these rows of `stored.case` get from these runs."""
    rows = db.execute(f"""
        SELECT case_id, given_case, traits, coalesce(ran.ran_well, false) FROM {among} LEFT JOIN (
            SELECT case_id, min(run_time) AS first_run, bool_or(status = 'ok') AS ran_well
            FROM {runs} SEMI JOIN {among} USING (case_id) WHERE role = 'run' GROUP BY 1
        ) ran USING (case_id) ORDER BY first_run NULLS LAST, traits, case_id""").fetchall()
    decode = msgspec.json.Decoder(Traits).decode
    arrivals = {
        case_id: Arrival(given, decode(traits), ran_well)
        for case_id, given, traits, ran_well in rows
    }
    # A run that is not ok counts only as a point of the sweep in its own folder.
    sets = db.execute(f"""
        WITH varied AS (
            SELECT case_id, given_case, own_gpu FROM {among}
            QUALIFY count(DISTINCT traits) OVER (PARTITION BY given_case) > 1
        ), ran AS (
            FROM {runs} JOIN varied USING (case_id)
            WHERE role = 'run' AND stands_for IS NULL
        )
        SELECT list(DISTINCT case_id ORDER BY case_id) AS together FROM ran WHERE status = 'ok'
        GROUP BY given_case, own_gpu, branch, pr, commit_sha HAVING len(together) > 1
        UNION SELECT list(DISTINCT case_id ORDER BY case_id) AS together FROM ran
        GROUP BY given_case, own_gpu, branch, pr, commit_sha, parse_dirpath(source)
        HAVING len(together) > 1 AND bool_or(status <> 'ok') ORDER BY 1""").fetchall()
    names = name_cases(list(arrivals.values()), ([arrivals[one] for one in ids] for (ids,) in sets))
    return {case_id: names[arrival] for case_id, arrival in arrivals.items()}


def rename(
    db: Database, settings: Settings, runs: str = "stored.every_run", among: str = "stored.case"
) -> None:
    """Work out the names of these cases again."""
    names = own_names(db, runs, among)
    gpu_aliases = {gpu_type(old): gpu_type(new) for old, new in settings.aliases.gpus.items()}
    changed = []
    for row in records(
        db, f"SELECT case_id, given_case, given_gpu, {', '.join(_NAMED)} FROM {among}"
    ):
        name, own_gpu = names[row["case_id"]], gpu_type(row["given_gpu"])
        sweep, aliases = row["given_case"] if name.in_sweep else "", settings.aliases.cases
        case, gpu = alias_in(sweep, name.case, aliases), alias(own_gpu, gpu_aliases)
        family = without_load(alias_in(sweep, name.sibling, aliases))
        sweeps = {case: alias(sweep, aliases)} if sweep else {}
        team = replace(settings, sweeps=sweeps).policy(case, gpu).team
        named = (name.case, own_gpu, case, gpu, name.in_sweep, family, team)
        if (new := row | dict(zip(_NAMED, named, strict=True))) != row:
            changed.append(new)
    if changed:
        db.execute("CREATE OR REPLACE TEMP TABLE renamed AS FROM stored.case LIMIT 0")
        insert(db, "renamed", changed)
        assigned = ", ".join(f"{name} = renamed.{name}" for name in _NAMED)
        db.execute(
            f"UPDATE stored.case c SET {assigned} FROM renamed WHERE c.case_id = renamed.case_id"
        )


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


@contextmanager
def following(db: Database, touched: set[LaneKey]) -> Iterator[None]:
    """Take findings and marks along where cases get other names inside this block.

    The lanes that gain or lose runs by it are added to `touched`.
    """
    db.execute("""
        CREATE OR REPLACE TEMP TABLE former AS SELECT case_id, case_name, gpu FROM stored.case;
        CREATE OR REPLACE TEMP TABLE anchor AS
        SELECT f.keys[1] AS key, min(run_id) AS run_id FROM stored.finding f JOIN stored.any_run r
            ON (f.case_name, f.gpu, f.branch) = (r.case_name, r.gpu, r.branch)
            AND run_time = if(kind = 'missing', good_time, since)
        WHERE pr IS NULL GROUP BY 1""")
    yield
    db.execute("""
        CREATE OR REPLACE TEMP TABLE moved AS
        SELECT case_id, old.case_name AS old_name, old.gpu AS old_gpu, new.case_name, new.gpu,
            (old_name, old_gpu) <> (new.case_name, new.gpu) AS has_moved
        FROM former old JOIN stored.case new USING (case_id)
        QUALIFY bool_or(has_moved) OVER (PARTITION BY old_name, old_gpu)""")
    for old_name, old_gpu, name, gpu, branch in (
        db.execute("""
        SELECT DISTINCT old_name, old_gpu, case_name, gpu, branch
        FROM moved JOIN stored.every_run USING (case_id) WHERE has_moved
        UNION SELECT old_name, old_gpu, m.case_name, m.gpu, branch
        FROM moved m JOIN stored.lane l ON (old_name, old_gpu) = (l.case_name, l.gpu)""").fetchall()
    ):
        touched |= {LaneKey(old_name, old_gpu, branch), LaneKey(name, gpu, branch)}
    # Where a case was split, or its runs were given another, a finding goes with its first run.
    db.execute("""
        CREATE OR REPLACE TEMP TABLE heir AS
        SELECT old_name, old_gpu, arg_min(case_name, (has_moved, case_id)) AS case_name,
            arg_min(gpu, (has_moved, case_id)) AS gpu FROM moved GROUP BY ALL;
        CREATE OR REPLACE TEMP TABLE followed AS
        WITH running AS (SELECT DISTINCT case_name, gpu FROM stored.case WHERE latest IS NOT NULL)
        SELECT key, r.case_name, r.gpu FROM anchor JOIN stored.any_run r USING (run_id)
        JOIN stored.finding f ON key = f.keys[1]
        WHERE (f.case_name, f.gpu) IN (SELECT (old_name, old_gpu) FROM moved)
            OR (f.case_name, f.gpu) NOT IN (SELECT (case_name, gpu) FROM running)""")
    for table in ("finding", "triage", "untestable"):
        db.execute(f"""UPDATE stored.{table} t SET case_name = heir.case_name, gpu = heir.gpu
            FROM heir WHERE (t.case_name, t.gpu) = (old_name, old_gpu)""")
    db.execute("""UPDATE stored.finding f SET case_name = followed.case_name, gpu = followed.gpu
        FROM followed WHERE key = f.keys[1]""")
