"""Find the stored runs that those of a batch are, or could be.

The plain case is settled here in bulk: a run with the same case, GPU, branch or pull request,
commit, stated time and values. What is left, and needs more thought, goes to `ingest.identity`.
"""

import json
from collections.abc import Iterable

import msgspec
import pyarrow

from data.model.metrics import TELLING
from data.model.records import COMPANIONS, PROFILE, STANDBYS, TABLES, UNFINISHED, Role
from data.model.sightings import Again, How, Pair, Sighting
from data.store import Database, column, records
from data.store.batch import Batch
from data.store.sql import Table, arrow, bound, table_of

_NAMED = """(
    SELECT r.*, given_case, own_gpu, coalesce(case_name, '') AS case_name,
        coalesce(gpu, own_gpu) AS gpu, coalesce(pr, '') AS pull,
        coalesce(own_time, folder_time, '-infinity') AS stated_time
    FROM {runs} r JOIN {cases} USING (case_id) WHERE stands_for IS NULL AND role NOT IN {hidden})"""
_STORED = "(SELECT *, false AS is_copy FROM stored.every_run)"
_OLD = _NAMED.format(runs=_STORED, cases="stored.case", hidden=COMPANIONS)
_OLD_WITH_COPIES = _NAMED.format(runs=_STORED, cases="stored.case", hidden=STANDBYS)
# A batch's runs once their cases are stored and named, and before that.
_NEW = _NAMED.format(runs="new", cases="stored.case", hidden=STANDBYS)
_UNNAMED = _NAMED.format(runs="new", cases="new_case", hidden=STANDBYS)
_SAME = "case_name, gpu, branch, pull, commit_sha, stated_time, digest, role"
_IS_MEASURED = f"tool <> '{UNFINISHED}' AND role NOT IN ('{Role.SUPERSEDED}', '{Role.COPY}')"
_IS_RESULT = (
    f"role IN ('{Role.RUN}', '{Role.COPY}') AND tool NOT IN {(*TABLES, UNFINISHED, PROFILE)}"
)
_COLUMNS = ", ".join(
    name for name in Sighting.__struct_fields__ if name not in ("is_stored", "values")
)


def may_be_stored(db: Database, batch: Batch, own_from: int | None) -> bool:
    """Whether any stored run has the commit, figures, file or length of one of a batch.

    On most nights none has, and this one look spares the searches below. The runs from `own_from`
    on are earlier rows of the same tables, and matter only in cases of the same name.
    """
    shared = " OR ".join(
        f"{name} IN (SELECT {name} FROM new)"
        for name in ("commit_sha", "digest", "file_key", "duration_seconds")
    )
    name = "lower(coalesce(given_case, ''))"
    namesakes = f"SELECT case_id FROM stored.case WHERE {name} IN (SELECT {name} FROM new_case)"
    parts = [f"run_id < {own_from}", f"case_id IN ({namesakes})"] if own_from else ["true"]
    with bound(db, new=batch.runs, new_case=batch.cases):
        query = "SELECT 1 FROM stored.every_run WHERE {} AND ({}) LIMIT 1"
        return any(column(db, query.format(part, shared)) for part in parts)


def with_same_figures(db: Database, batch: Batch) -> list[Sighting]:
    """The tools' results, new or stored, that share their figures with another.

    Of the stored ones, only those of files that have the figures of a new one are looked at.
    """
    with bound(db, new=batch.runs, new_case=batch.cases, new_value=batch.measurements):
        return _sightings(
            db,
            f"""WITH n AS (FROM {_UNNAMED} WHERE {_IS_RESULT}),
            o AS NOT MATERIALIZED (FROM {_OLD_WITH_COPIES} WHERE {_IS_RESULT})
            SELECT {_COLUMNS}, is_stored FROM (
                SELECT *, false AS is_stored FROM n
                UNION ALL BY NAME SELECT *, true AS is_stored
                FROM o SEMI JOIN (FROM o SEMI JOIN n USING (digest)) USING (source, commit_sha)
                -- Format 1 had other digests, so its runs go by their length and throughput.
                UNION ALL BY NAME
                SELECT DISTINCT o.* REPLACE (n.digest AS digest, n.own_time AS own_time), true
                    AS is_stored
                FROM o JOIN n USING (tool, duration_seconds)
                JOIN stored.measurement m ON m.run_id = o.run_id
                JOIN new_value v ON (v.run_id, v.metric::VARCHAR, v.value) = (n.run_id, m.metric,
                    m.value)
                WHERE o.file_key IS NULL AND m.metric IN {TELLING}
                    AND coalesce(n.own_time = o.own_time, n.commit_sha <> o.commit_sha)
            ) LEFT JOIN (SELECT sha, position FROM stored.git_commit) ON sha = commit_sha
            QUALIFY count(*) OVER (PARTITION BY digest) > 1 ORDER BY NOT is_stored, run_id""",
        )


def stored_otherwise(db: Database, batch: Batch) -> dict[str, str]:
    """The tables, logs and profiles whose very file is stored under other facts, with those."""
    with bound(db, new=batch.runs, new_case=batch.cases):
        rows = db.execute(f"""
            SELECT n.source, min(concat(o.case_name, ' on ', o.gpu, ' at ', o.commit_sha))
            FROM (FROM {_UNNAMED} WHERE NOT ({_IS_RESULT}) AND role <> '{Role.SUPERSEDED}') n
            JOIN {_OLD} o ON n.file_key = o.file_key AND (n.digest = o.digest
                OR n.tool = '{UNFINISHED}')
            WHERE n.commit_sha <> o.commit_sha OR n.own_gpu NOT IN (o.own_gpu, o.gpu)
                OR n.given_case NOT IN (o.given_case, o.case_name)
            GROUP BY 1 ORDER BY 1""").fetchall()
    return dict(rows)


def duplicates(db: Database, batch: Batch) -> list[int]:
    """The runs that a batch holds twice. Of each, the one that came with most is not listed."""
    with bound(db, new=batch.runs):
        return column(
            db,
            f"""SELECT run_id FROM {_NEW} WHERE {_IS_MEASURED}
                AND digest IN (SELECT digest FROM new GROUP BY 1 HAVING count(*) > 1)
            QUALIFY row_number() OVER (PARTITION BY {_SAME} ORDER BY -log_bytes,
                NOT list_contains(?::BIGINT[], run_id), NOT time_zoned, file_results,
                    run_id) > 1""",
            list(batch.profiles),
        )


def exact_pairs(db: Database, batch: Batch, again: Again) -> Table:
    """A `Pair` for each run that is plainly a stored one."""
    is_reread = "n.source = o.source" if again != Again.KEEP else "false"
    with bound(db, new=batch.runs):
        return arrow(
            db,
            f"""SELECT n.run_id AS new_id, min(o.run_id) AS run_id,
                if(arg_min({is_reread}, o.run_id), '{How.REREAD}', '{How.COPY}') AS how
            FROM (FROM {_NEW} WHERE {_IS_MEASURED}) n JOIN {_OLD} o USING ({_SAME}) GROUP BY 1""",
        )


def pair_table(pairs: Iterable[Pair]) -> Table:
    schema = pyarrow.schema({"new_id": "int64", "run_id": "int64", "how": "string"})
    return table_of([pair._asdict() for pair in pairs], schema)


def joined(*tables: Table) -> Table:
    return pyarrow.concat_tables(tables)


def unpaired(db: Database, batch: Batch, exact: Table, again: Again) -> list[Sighting]:
    """The measured runs that are not plainly stored ones, and the stored ones that they may be."""
    is_replacing = again == Again.REPLACE
    with bound(db, new=batch.runs, new_value=batch.measurements, exact=exact):
        left = f"""(FROM {_NEW} WHERE tool <> '{UNFINISHED}'
            AND run_id NOT IN (SELECT new_id FROM exact))"""
        free = f"""(FROM {_OLD} WHERE tool <> '{UNFINISHED}'
            AND run_id NOT IN (SELECT run_id FROM exact))"""
        figures = (
            f"SELECT run_id, metric, round(value, 2) AS figure FROM {{}} WHERE metric IN {TELLING}"
        )
        old = arrow(
            db,
            f"""WITH n AS MATERIALIZED (
                SELECT run_id, tool, commit_sha, gpu, case_name, stated_time, digest FROM {left}
            ), o AS MATERIALIZED (
                SELECT run_id, commit_sha, gpu, case_name, stated_time, digest, file_key
                FROM {free} SEMI JOIN n USING (commit_sha, gpu)
            ), result AS (FROM n WHERE tool NOT IN {TABLES})
            SELECT run_id FROM o WHERE file_key IS NULL
            UNION SELECT run_id FROM o SEMI JOIN (
                FROM n WHERE isfinite(stated_time) OR tool IN {TABLES}
            ) USING (commit_sha, gpu, case_name, stated_time)
            UNION SELECT run_id FROM o SEMI JOIN result USING (digest)
            UNION SELECT run_id FROM o JOIN ({figures.format("stored.measurement")}) USING (run_id)
            SEMI JOIN (FROM result JOIN ({figures.format("new_value")}) USING (run_id))
                USING (metric, figure)
            UNION SELECT run_id FROM {free} SEMI JOIN {left} USING (file_key)
            {_movable(free, left) if is_replacing else ""}""",
        )
        if not len(old):
            return []
        with bound(db, near=old):
            stored = f"(FROM {_OLD} SEMI JOIN near USING (run_id))"
            commits = f"commit_sha IN (SELECT commit_sha FROM {stored}) OR {is_replacing}"
            return [
                *_with_values(db, stored, "stored.measurement", is_stored=True),
                *_with_values(db, f"(FROM {left} WHERE {commits})", "new_value", is_stored=False),
            ]


def _movable(free: str, left: str) -> str:
    return f"""UNION SELECT run_id FROM {free} SEMI JOIN {left} USING (source)
        UNION SELECT run_id FROM {free} SEMI JOIN {left} USING (own_time, digest)"""


def around_unfinished(db: Database, batch: Batch, again: Again) -> list[Sighting]:
    """The unfinished runs at a batch's commits, new or stored, and the results beside them."""
    is_replacing = again == Again.REPLACE
    moving = "OR file_key IN (SELECT file_key FROM new)" if is_replacing else ""
    with bound(db, new=batch.runs):
        return _sightings(
            db,
            f"""SELECT {_COLUMNS}, is_stored FROM (
                SELECT *, false AS is_stored FROM {_NEW} WHERE tool NOT IN {TABLES}
                UNION ALL BY NAME SELECT *, true AS is_stored FROM {_OLD}
                WHERE tool NOT IN {TABLES} AND (commit_sha IN (SELECT commit_sha FROM new) {moving})
            ), (SELECT NULL AS position)
            QUALIFY bool_or(tool = '{UNFINISHED}') OVER (
                PARTITION BY gpu, commit_sha, coalesce(given_case, case_name))
                OR bool_or(tool = '{UNFINISHED}') OVER (PARTITION BY gpu, commit_sha, case_name)
            ORDER BY NOT is_stored, run_id""",
        )


def _with_values(db: Database, runs: str, values: str, *, is_stored: bool) -> list[Sighting]:
    return _sightings(
        db,
        f"""SELECT {_COLUMNS}, {is_stored} AS is_stored, coalesce(values, MAP {{}}) AS values
        FROM {runs} LEFT JOIN (
            SELECT run_id, map(list(metric::VARCHAR), list(value)) AS values
            FROM {values} SEMI JOIN {runs} USING (run_id) GROUP BY 1
        ) USING (run_id), (SELECT NULL AS position) ORDER BY run_id""",
    )


def _sightings(db: Database, query: str) -> list[Sighting]:
    rows = records(db, query)
    for row in rows:
        row["logs"] = row["logs"] and json.loads(row["logs"])
    return msgspec.convert(rows, list[Sighting])
