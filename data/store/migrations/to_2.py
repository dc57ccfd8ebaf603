"""Format 1 knew a case only by its name, and kept no settings.

This migration is released, so it uses none of today's code. `todays_rules` follows it.
"""

import hashlib
import json
import re
from collections import defaultdict
from typing import Any

import pyarrow
from duckdb import DuckDBPyConnection as Database

Row = dict[str, Any]

_NAMED_TOOLS = ("table", "github-action-benchmark", "log")
_MADE_UP = re.compile(r"(serve|vllm|sglang|trtllm-bench|aiperf|guidellm)[_-].*|.*~\d.*")
_FIGURE = re.compile(r"(in|out|con|rate|burst|n|len|batch|step|[tpde]p|gpus)(~?\d[\d.]*)")
_GPU_FILLER = re.compile(r"NVIDIA|AMD|INSTINCT|GEFORCE|TESLA|GPU|OAM|SXM\d?|HBM\w*|\d+GB?")


def convert(db: Database) -> None:
    """The names in use stay as they were, so that what is derived still fits until it is redone."""
    _name_lineage(db)
    _keep_directions(db)
    _move_runs(db)
    db.execute("""
        INSERT INTO stored.retired_case SELECT DISTINCT case_id, last_run
        FROM stored.case c JOIN stored.retirement r
            ON c.case_name = coalesce(r.case_name, c.case_name) AND c.gpu = coalesce(r.gpu, c.gpu);
        UPDATE stored.format SET holds_removed = true, needs_analysis = true,
            last_run_id = (SELECT coalesce(max(run_id), 0) FROM stored.every_run);
        DROP TABLE old_run""")


def _name_lineage(db: Database) -> None:
    """A database and its exports get the same id, from their first incident or else first run."""
    db.execute("""
        DELETE FROM stored.lineage;
        INSERT INTO stored.lineage SELECT id, row_number() OVER (ORDER BY preference) = 1 FROM (
            SELECT 1 AS preference, arg_min(origin, incident_id) AS id FROM stored.incident_id
            UNION ALL SELECT 2, arg_min(md5(concat(source, digest, run_time)), run_id)
            FROM old_run WHERE NOT is_replaced
            UNION ALL SELECT 3, uuid()::VARCHAR
        ) WHERE id IS NOT NULL""")


def _keep(db: Database, section: str, content: object) -> None:
    db.execute("INSERT INTO stored.setting VALUES (?, ?, NULL)", [section, json.dumps(content)])


def _keep_directions(db: Database) -> None:
    rows = db.execute("""
        SELECT DISTINCT name, s.higher_is_better FROM stored.series s
        JOIN stored.metric m ON metric = name
        WHERE s.higher_is_better IS DISTINCT FROM m.higher_is_better""").fetchall()
    if rows:
        _keep(db, "metrics", {name: {"better": "higher" if up else "lower"} for name, up in rows})


def _move_runs(db: Database) -> None:
    described = "given_case, given_workload, given_gpu, model, is_named"
    runs = f"(SELECT *, tool IN {_NAMED_TOOLS} AS is_named FROM old_run)"
    query = f"""SELECT {described}, any_value(case_name) AS case_name, any_value(gpu) AS gpu,
            min(run_time) AS added, max(run_time) AS latest, bool_or(status = 'ok') AS ran_well,
            bool_or(bool_or(in_sweep)) OVER (PARTITION BY given_case) AS in_sweep
        FROM {runs} GROUP BY {described} ORDER BY added, {described}"""
    old: Any = db.sql(query).to_arrow_table()
    cases = list(map(_case, old.to_pylist()))
    if not cases:
        return
    _keep_aliases(db, cases)
    db.register("old_case", old.append_column("case_id", [[row["case_id"] for row in cases]]))
    db.register(
        "new_case", pyarrow.Table.from_pylist(list({row["case_id"]: row for row in cases}.values()))
    )
    db.execute(f"""
        INSERT INTO stored.case BY NAME FROM new_case;
        INSERT INTO stored.every_run BY NAME
        SELECT r.* EXCLUDE (case_name, gpu, given_case, given_workload, in_sweep, given_gpu,
                is_replaced, is_named, run_id),
            -- The ids of replaced runs were given out again.
            if(is_replaced, max(run_id) OVER () + row_number() OVER (PARTITION BY is_replaced),
                run_id) AS run_id,
            case_id, if(time_stated, run_time, NULL) AS own_time, false AS time_zoned,
            if(is_replaced, 'replaced', 'run') AS role
        FROM {runs} r JOIN old_case c USING (given_case, given_workload, given_gpu, is_named)
        WHERE r.model IS NOT DISTINCT FROM c.model ORDER BY run_id""")
    db.unregister("old_case").unregister("new_case")


def _case(old: Row) -> Row:
    """A row of `stored.case`. Its `own_name` is what format 1 made of this description alone."""
    name, title, model = old["given_case"], old["given_workload"], old["model"]
    own_name = f"{name}_{title}" if title and old["in_sweep"] else name
    if not title and not old["is_named"] and _MADE_UP.fullmatch(name):
        name, title = None, name
    defining, minor = _traits(title, model) if title else ({}, {})
    traits = json.dumps({"defining": defining, "minor": minor, "title": title}, sort_keys=True)
    given = {"given_case": name, "given_gpu": old["given_gpu"], "traits": traits, "model": model}
    case_id = int.from_bytes(hashlib.sha256(json.dumps(given).encode()).digest()[:7]) >> 3
    kept = ("case_name", "gpu", "added", "latest", "ran_well", "in_sweep")
    return given | {key: old[key] for key in kept} | {"case_id": case_id, "own_name": own_name}


def _traits(title: str, model: str | None) -> tuple[Row, Row]:
    """Read a made-up name back into the defining and the minor traits that it was made of."""
    if not _MADE_UP.fullmatch(title) and not re.search(r"_con\d", title):
        return {"tool": title}, {}
    tool, _, rest = title.partition("_")
    name = (model or "").rstrip("/").rpartition("/")[2]
    words = rest.removeprefix(name.replace(" ", "-")).strip("_").split("_")
    figures = {found[1]: found[2] for found in map(_FIGURE.fullmatch, words) if found}
    kind = "_".join(word for word in words if not _FIGURE.fullmatch(word))
    stated = {"tool": "serve" if tool == "vllm" else tool, "model": name, "kind": kind}
    # A title left out a load with no limit, and a degree of 1. Its first word was a trait too.
    unsaid = dict.fromkeys(("con", "rate"), "inf") | dict.fromkeys(("tp", "pp", "dp", "ep"), "1")
    defining = {key: text for key, text in stated.items() if text} | figures
    return defining, {"titled": re.sub(r"~\d+", "", title)} | unsaid


def _keep_aliases(db: Database, cases: list[Row]) -> None:
    """Set each `own_name`, and keep the aliases that must have led from it to the name in use."""
    made: dict[str | None, set[str]] = defaultdict(set)
    for row in cases:
        made[row["given_case"]] |= {row["own_name"], row["given_case"]}
    first: dict[tuple[str, str], str] = {}
    names, gpus = {}, {}
    for row in cases:
        if row["case_name"] in made[row["given_case"]]:
            row["own_name"] = row["case_name"]
        elif not (row["in_sweep"] and row["own_name"] == row["given_case"]):
            # Names that differ only in measured figures were one, after the first of them.
            alike = row["case_name"], re.sub(r"~\d+", "", row["own_name"])
            row["own_name"] = first.setdefault(alike, row["own_name"])
            names[row["own_name"]] = row["case_name"]
        if _gpu_type(row["given_gpu"]) != row["gpu"]:
            gpus[row["given_gpu"]] = row["gpu"]
    if names or gpus:
        _keep(db, "aliases", {"cases": names, "gpus": gpus})


def _gpu_type(name: str) -> str:
    """The type that format 1 took a GPU for, before aliases."""
    words = re.findall(r"[^\s_-]+", re.sub(r"(\d) GB\b", r"\1GB", name.upper()))
    smaller = {"40GB"} if {"A100", "A800"} & set(words) else {"16GB"} if "V100" in words else set()
    kept = [word for word in words if word in smaller or not _GPU_FILLER.fullmatch(word)]
    return " ".join(kept or words).replace("PCIE", "PCIe")
