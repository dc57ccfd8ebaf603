"""After any upgrade, apply today's knowledge of secrets, metrics and names to what is stored.

A migration only moves data, and never changes. This is the one step that follows the code.
"""

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any

import msgspec
from duckdb import DuckDBPyConnection as Database
from msgspec.structs import asdict

from data.errors import UserError
from data.model.gpus import gpu_type
from data.model.metric_names import split_name
from data.model.metrics import convert
from data.model.workload import Traits, Workload, without_load, workload_in_name
from data.secrets import credentials_in, redact, redact_setting
from data.store.sql import bound, column, records, table_like, table_of

_TEXTS = {
    "every_run": ("last_lines", "model"),
    "case": ("model",),
    "event": ("signature", "text"),
    "finding": ("signature",),
    "incident": ("summary",),
    "git_commit": ("subject", "url"),
    "triage": ("note",),
    "lane": ("model",),
}
_CASE_NAMES = {
    "case": ("given_case", "own_name", "case_name", "family"),
    **dict.fromkeys(
        ("finding", "lane", "series", "change", "triage", "retirement", "untestable"),
        ("case_name",),
    ),
}


def apply(db: Database) -> None:
    _hide_secrets(db)
    _rename_metrics(db)
    _describe_cases(db)


def _hide_secrets(db: Database) -> None:
    settings = db.execute("SELECT DISTINCT key, value FROM stored.config").fetchall()
    known = sorted({secret for setting in settings for secret in credentials_in(*setting)})
    hidden = [
        {"key": key, "old": old, "new": new}
        for key, old in settings
        if (new := redact_setting(key, old)) != old
    ]
    if hidden:
        with bound(db, hidden=table_of(hidden)):
            db.execute("""UPDATE stored.config c SET value = new FROM hidden h
                WHERE c.key = h.key AND value = old""")
    known += _secrets_in_titles(db)

    def in_text(text: str) -> str:
        return redact(text, known)

    def in_name(text: str) -> str:
        return redact(text, known, by_shape=False)

    _rewrite(db, _TEXTS, in_text)
    _rewrite(db, _CASE_NAMES | {"triage": ("case_name", "bug_url")}, in_name)
    _rewrite(db, {"finding": ("evidence",)}, _in_json(in_text))
    _rewrite(db, {"case": ("traits",)}, _in_json(in_name))
    db.execute("UPDATE stored.format SET holds_removed = true")


def _secrets_in_titles(db: Database) -> list[str]:
    """A made-up name joins its words with `_`, behind which a key's prefix is not recognised."""
    pieces: set[str] = set()
    for title in column(db, "SELECT DISTINCT coalesce(traits ->> 'title', '') FROM stored.case"):
        words = title.split("_")
        pieces |= {*words, *map("_".join, pairwise(words))}
    found = {piece for piece in pieces if redact(piece, by_shape=False) != piece}
    return sorted(piece for piece in found if piece.partition("_")[0] not in found - {piece})


def _in_json(clean: Callable[[str], str]) -> Callable[[str], str]:
    def walk(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: walk(inner) for key, inner in item.items()}
        if isinstance(item, list):
            return list(map(walk, item))
        return clean(item) if isinstance(item, str) else item

    def cleaned(text: str) -> str:
        content = msgspec.json.decode(text)
        return text if (now := walk(content)) == content else msgspec.json.encode(now).decode()

    return cleaned


def _rewrite(
    db: Database, columns: Mapping[str, tuple[str, ...]], change: Callable[[str], str]
) -> None:
    """Put each text in these columns of these tables through a function."""
    for table, name in ((table, name) for table, names in columns.items() for name in names):
        texts = column(db, f"SELECT DISTINCT {name} FROM stored.{table} WHERE {name} IS NOT NULL")
        if rows := [{"old": old, "new": new} for old in texts if (new := change(old)) != old]:
            with bound(db, changed=table_of(rows)):
                db.execute(
                    f"UPDATE stored.{table} SET {name} = new FROM changed WHERE {name} = old"
                )


def _rename_metrics(db: Database) -> None:
    """Rename the metrics that the catalogue has learnt, and the cases that were named after one."""
    histories = column(
        db,
        """SELECT DISTINCT given_case FROM stored.named_run
            WHERE tool = 'github-action-benchmark'""",
    )
    stored = db.execute("FROM stored.metric").fetchall()
    names = {name for name, _, _ in stored}
    renamed: dict[str, str] = {}
    for old, unit, higher in stored:
        namesakes = [case for case in histories if case == old or case.endswith(f": {old}")]
        case, label = split_name(old, unit) if namesakes else (old, old)
        try:
            metric, factor = convert(label, unit)
        except UserError:
            continue
        if metric.name == old or (not namesakes and metric.name in names):
            continue
        names.add(metric.name)
        renamed |= {named: named.removesuffix(old) + case for named in namesakes}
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
    if renamed:
        _rewrite(db, _CASE_NAMES, lambda name: renamed.get(name, name))
        db.execute("""DELETE FROM stored.lane WHERE rowid NOT IN (
            SELECT arg_max(rowid, last_run) FROM stored.lane GROUP BY case_name, gpu, branch)""")


def _describe_cases(db: Database) -> None:
    """Give the cases that have only a name what it tells of their workload and family."""
    rows = records(db, "FROM stored.case WHERE family IS NULL")
    for row in rows:
        title = msgspec.json.decode(row["traits"], type=Traits).title
        workload = Workload(row["model"]).over(workload_in_name(title))
        row |= asdict(workload.over(workload_in_name(row["given_case"] or "")))
        row |= {"family": without_load(row["case_name"]), "own_gpu": gpu_type(row["given_gpu"])}
    with bound(db, described=table_like(db, "FROM stored.case", rows)):
        db.execute(
            "DELETE FROM stored.case WHERE family IS NULL; INSERT INTO stored.case FROM described"
        )
