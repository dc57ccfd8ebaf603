"""Small steps that every query takes."""

import json
from collections.abc import Iterable
from typing import Any

from duckdb import DuckDBPyConnection as Database

from data.model.findings import LaneKey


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


def insert(db: Database, table: str, rows: list[dict[str, Any]]) -> None:
    """Add rows as one frame; DuckDB is slow to take them one by one."""
    import pyarrow

    if rows:
        try:
            frame = pyarrow.Table.from_pylist(rows)
        except UnicodeEncodeError:
            # A file name, or an escape in JSON, can hold what is no character.
            frame = pyarrow.Table.from_pylist([dict(map(_encodable, row.items())) for row in rows])
        db.register("new_rows", frame)
        db.execute(f"INSERT INTO {table} BY NAME FROM new_rows").unregister("new_rows")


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
