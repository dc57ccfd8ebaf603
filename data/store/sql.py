"""Small steps that every query takes."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

from duckdb import DuckDBPyConnection as Database

from data.model.findings import LaneKey

# An Arrow table. The library has no types, and is imported only by commands that write.
Table: TypeAlias = Any


def literal(text: str) -> str:
    """Quote text for the statements that take no parameters."""
    return "'" + text.replace("'", "''") + "'"


def value(db: Database, query: str, *parameters: object) -> Any:
    return next(iter(column(db, query, *parameters)), None)


def column(db: Database, query: str, *parameters: object) -> list[Any]:
    return [row[0] for row in db.execute(query, parameters).fetchall()]


def records(db: Database, query: str, *parameters: object) -> list[dict[str, Any]]:
    names = [entry[0] for entry in db.execute(query, parameters).description]
    return [dict(zip(names, row, strict=True)) for row in db.fetchall()]


def arrow(db: Database, query: str, *parameters: object) -> Table:
    return db.sql(query, params=parameters or None).to_arrow_table()


@contextmanager
def bound(db: Database, **tables: Table) -> Iterator[None]:
    """Let the queries in this block read these tables by their names."""
    for name, table in tables.items():
        db.register(name, table)
    yield
    for name in tables:
        db.unregister(name)


def table_of(rows: list[dict[str, Any]], schema: Any = None) -> Table:
    import pyarrow

    try:
        return pyarrow.Table.from_pylist(rows, schema)
    except UnicodeEncodeError:
        # A file name, or an escape in JSON, can hold what is no character.
        encodable = [dict(map(_encodable, row.items())) for row in rows]
        return pyarrow.Table.from_pylist(encodable, schema)


def table_like(db: Database, query: str, rows: list[dict[str, Any]]) -> Table:
    """Rows with the columns and types that a query has, also where there are none."""
    return table_of(rows, arrow(db, f"{query} LIMIT 0").schema)


def among(ids: Iterable[int]) -> str:
    """A subquery that gives these ids. DuckDB is slow to take a long list as a parameter."""
    return f"(SELECT unnest('{[int(number) for number in ids]}'::BIGINT[]))"


def insert(db: Database, table: str, rows: list[dict[str, Any]]) -> None:
    """Add rows as one frame; DuckDB is slow to take them one by one."""
    if rows:
        with bound(db, new_rows=table_of(rows)):
            db.execute(f"INSERT INTO {table} BY NAME FROM new_rows")


def _encodable(cell: tuple[str, Any]) -> tuple[str, Any]:
    name, item = cell
    return name, item.encode(errors="replace").decode() if isinstance(item, str) else item


def select_lanes(db: Database, keys: Iterable[tuple[str, str, str]]) -> None:
    """Make the temporary table `chosen`, numbered in order, for queries to join with."""
    # As one text: DuckDB is slow to take a long list as a parameter.
    db.execute(
        """CREATE OR REPLACE TEMP TABLE chosen AS
        SELECT generate_subscripts(keys, 1) - 1 AS lane, unnest(keys)[1] AS case_name,
            unnest(keys)[2] AS gpu, unnest(keys)[3] AS branch
        FROM (SELECT ?::JSON::VARCHAR[][] AS keys)""",
        [json.dumps(list(keys))],
    )


def amount(db: Database, rows: str) -> int:
    return int(value(db, f"SELECT count(*) FROM {rows}"))


def lanes_of(db: Database, runs: str) -> set[LaneKey]:
    query = f"SELECT DISTINCT case_name, gpu, branch FROM {runs} WHERE pr IS NULL"
    return {LaneKey(*row) for row in db.execute(query).fetchall()}
