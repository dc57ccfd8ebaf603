"""Format 1 knew a case only by its name, kept no settings, and hid fewer secrets."""

import re
from typing import Any

import msgspec
from duckdb import DuckDBPyConnection as Database

from data.errors import UserError
from data.model.gpus import MEMORY, gpu_type
from data.model.metric_names import split_name
from data.model.metrics import convert as convert_metric
from data.model.settings import Aliases, MetricSetting
from data.model.workload import ROUGH, Traits, Workload, without_load, workload_in_name
from data.secrets import credentials_in, redact, redact_setting
from data.store import cases
from data.store.sql import column, insert, records

_HISTORY = "github-action-benchmark"
_MADE_UP = re.compile(r"(serve|vllm|sglang|trtllm-bench|aiperf|guidellm)[_-].*|.*~\d.*")
_FIGURE = re.compile(r"(in|out|con|rate|burst|n|len|batch|step|[tpde]p|gpus)(~?\d[\d.]*)")
_TEXTS = {
    "every_run": ("last_lines", "model"),
    "event": ("signature", "text"),
    "finding": ("signature",),
    "incident": ("summary",),
    "git_commit": ("subject", "url"),
    "triage": ("bug_url", "note"),
    "lane": ("model",),
}


def convert(db: Database) -> None:
    """The names in use stay as they were, so that what is derived still fits until it is redone."""
    _name_lineage(db)
    _keep_directions(db)
    _rename_metrics(db)
    _move_runs(db)
    _keep_aliases(db)
    _hide_secrets(db)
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
    db.execute(
        "INSERT INTO stored.setting VALUES (?, ?, NULL)",
        [section, msgspec.json.encode(content).decode()],
    )


def _keep_directions(db: Database) -> None:
    rows = db.execute("""
        SELECT DISTINCT name, s.higher_is_better FROM stored.series s
        JOIN stored.metric m ON metric = name
        WHERE s.higher_is_better IS DISTINCT FROM m.higher_is_better""").fetchall()
    if rows:
        directions = {name: MetricSetting("higher" if up else "lower") for name, up in rows}
        _keep(db, "metrics", directions)


def _rename_metrics(db: Database) -> None:
    """Metrics that the catalogue has learnt since, and those that a case was named after."""
    query = "SELECT DISTINCT given_case FROM old_run WHERE tool = ?"
    histories = column(db, query, _HISTORY)
    for old, unit, higher in db.execute("FROM stored.metric").fetchall():
        cases_named = [case for case in histories if case == old or case.endswith(f": {old}")]
        case, label = split_name(old, unit) if cases_named else (old, old)
        try:
            metric, factor = convert_metric(label, unit)
        except UserError:
            continue
        if metric.name == old or (not cases_named and _is_stored(db, metric.name)):
            continue
        for named in cases_named:
            db.execute(
                "UPDATE old_run SET given_case = $2, case_name = if(case_name = $1, $2, case_name) "
                "WHERE given_case = $1 AND tool = $3",
                [named, named.removesuffix(old) + case, _HISTORY],
            )
            for table in ("finding", "lane", "series", "change", "triage", "retirement"):
                db.execute(
                    f"UPDATE stored.{table} SET case_name = $2 WHERE case_name = $1",
                    [named, named.removesuffix(old) + case],
                )
        db.execute(
            "UPDATE stored.measurement SET metric = $2, value = value * $3 WHERE metric = $1",
            [old, metric.name, factor],
        )
        for table in ("finding", "series", "change"):
            db.execute(
                f"UPDATE stored.{table} SET metric = $2 WHERE metric = $1", [old, metric.name]
            )
        db.execute("DELETE FROM stored.metric WHERE name IN (?, ?)", [old, metric.name])
        direction = higher if metric.higher_is_better is None else metric.higher_is_better
        db.execute(
            "INSERT INTO stored.metric VALUES (?, ?, ?)", [metric.name, metric.unit, direction]
        )
    db.execute("""DELETE FROM stored.lane WHERE rowid NOT IN (
        SELECT arg_max(rowid, last_run) FROM stored.lane GROUP BY case_name, gpu, branch)""")


def _is_stored(db: Database, metric: str) -> bool:
    return bool(column(db, "SELECT name FROM stored.metric WHERE name = ?", metric))


def _move_runs(db: Database) -> None:
    db.execute(f"""
        CREATE TEMP TABLE old_case AS
        SELECT row_number() OVER (ORDER BY min(run_time)) AS number, given_case, given_workload,
            given_gpu, model, tool IN ('table', '{_HISTORY}', 'log') AS is_named,
            any_value(case_name) AS case_name, any_value(gpu) AS gpu, min(run_time) AS added,
            max(run_time) AS latest, bool_or(status = 'ok') AS ran_well
        FROM old_run GROUP BY given_case, given_workload, given_gpu, model, is_named;
        CREATE TEMP TABLE numbered_case (number BIGINT, case_id BIGINT)""")
    old = records(db, "FROM old_case ORDER BY number")
    rows = list(map(_case, old))
    insert(db, "stored.case", list({row["case_id"]: row for row in rows}.values()))
    insert(
        db,
        "numbered_case",
        [{"number": at, "case_id": row["case_id"]} for at, row in enumerate(rows, 1)],
    )
    db.execute(f"""
        INSERT INTO stored.every_run BY NAME
        SELECT r.* EXCLUDE (case_name, gpu, given_case, given_workload, in_sweep, given_gpu,
                is_replaced, run_id),
            -- The ids of replaced runs were given out again.
            if(is_replaced, max(run_id) OVER () + row_number() OVER (PARTITION BY is_replaced),
                run_id) AS run_id,
            case_id, if(time_stated, run_time, NULL) AS own_time, false AS time_zoned,
            if(is_replaced, 'replaced', 'run') AS role
        FROM old_run r JOIN old_case c
            ON (r.given_case, r.given_workload, r.given_gpu) = (c.given_case, c.given_workload,
                c.given_gpu)
            AND r.model IS NOT DISTINCT FROM c.model
            AND is_named = (tool IN ('table', '{_HISTORY}', 'log'))
        JOIN numbered_case USING (number) ORDER BY 1;
        DROP TABLE old_case; DROP TABLE numbered_case""")


def _case(old: dict[str, Any]) -> dict[str, Any]:
    name, title, model = old["given_case"], old["given_workload"], old["model"]
    model = model and redact(model)
    if not title and not old["is_named"] and _MADE_UP.fullmatch(name):
        name, title = None, name
    traits = _traits(title, model) if title else Traits()
    workload = Workload(model).over(workload_in_name(title)).over(workload_in_name(name or ""))
    kept = {key: old[key] for key in ("case_name", "gpu", "added", "latest", "ran_well")}
    family = without_load(old["case_name"])
    return cases.row_of(name, old["given_gpu"], traits, workload) | kept | {"family": family}


def _traits(title: str, model: str | None) -> Traits:
    """Read a made-up name back into what it was made of."""
    if not _MADE_UP.fullmatch(title) and not re.search(r"_con\d", title):
        return Traits(title, {"tool": title})
    tool, _, rest = title.partition("_")
    name = (model or "").rstrip("/").rpartition("/")[2]
    words = rest.removeprefix(name.replace(" ", "-")).strip("_").split("_")
    figures = {found[1]: found[2] for found in map(_FIGURE.fullmatch, words) if found}
    kind = "_".join(word for word in words if not _FIGURE.fullmatch(word))
    stated = {"tool": "serve" if tool == "vllm" else tool, "model": name, "kind": kind}
    # A title left out a load with no limit, and a degree of 1. Its first word was a trait too.
    unsaid = dict.fromkeys(("con", "rate"), "inf") | dict.fromkeys(("tp", "pp", "dp", "ep"), "1")
    defining = {key: text for key, text in stated.items() if text} | figures
    return Traits(title, defining, {"titled": re.sub(rf"{ROUGH}\d+", "", title)} | unsaid)


def _keep_aliases(db: Database) -> None:
    """A name in use that no run gave came from an alias in the settings of the last write."""
    rows = records(db, "FROM stored.case")
    own = cases.own_names(db, "stored.every_run")
    usual = set()
    for row in rows:
        title = msgspec.json.decode(row["traits"], type=Traits).title
        usual |= {row["given_case"], title, f"{row['given_case']}_{title}"} if title else set()
    aliases = Aliases()
    for row in rows:
        name, gpu = own[row["case_id"]].case, gpu_type(row["given_gpu"])
        is_usual = row["case_name"] in usual and (row["given_case"] or "") in row["case_name"]
        if row["case_name"] not in (name, row["given_case"]) and not is_usual:
            aliases.cases[name] = row["case_name"]
        if row["gpu"] not in (gpu, MEMORY.sub("", gpu).strip()):
            aliases.gpus[gpu] = row["gpu"]
    if aliases.cases or aliases.gpus:
        _keep(db, "aliases", aliases)


def _hide_secrets(db: Database) -> None:
    settings = db.execute("SELECT DISTINCT key, value FROM stored.config").fetchall()
    hidden = {(key, text): redact_setting(key, text) for key, text in settings}
    known = sorted({secret for setting in settings for secret in credentials_in(*setting)})
    db.execute("CREATE TEMP TABLE hidden (key VARCHAR, old VARCHAR, new VARCHAR)")
    rows = [
        {"key": key, "old": old, "new": new} for (key, old), new in hidden.items() if old != new
    ]
    insert(db, "hidden", rows)
    db.execute("""UPDATE stored.config c SET value = new FROM hidden h
        WHERE c.key = h.key AND value = old; DELETE FROM hidden""")

    def clean(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: clean(one) for key, one in item.items()}
        if isinstance(item, list):
            return list(map(clean, item))
        return redact(item, known) if isinstance(item, str) else item

    def clean_json(text: str) -> str:
        return msgspec.json.encode(clean(msgspec.json.decode(text))).decode()

    columns = [(table, name, clean) for table, names in _TEXTS.items() for name in names]
    for table, name, cleaner in [*columns, ("finding", "evidence", clean_json)]:
        texts = column(db, f"SELECT DISTINCT {name} FROM stored.{table} WHERE {name} IS NOT NULL")
        changed = ((text, cleaner(text)) for text in texts)
        insert(db, "hidden", [{"old": old, "new": new} for old, new in changed if old != new])
        db.execute(f"""UPDATE stored.{table} SET {name} = new FROM hidden WHERE {name} = old;
            DELETE FROM hidden""")
    db.execute("DROP TABLE hidden")
