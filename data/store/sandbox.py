"""SQL that people write. A read-only database is no sandbox: SQL can still reach files.

Run as a module, this answers one query and exits, so that a query that never ends or takes all
the memory costs the dashboard nothing.
"""

import csv
import io
import json
import math
import os
import resource
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb

from data.errors import UserError
from data.store import Database, reading, select_lanes

SECONDS = 10
MEMORY_MIB = 1024
ROWS = 10_000
ANSWER_CHARACTERS = 20_000_000
WRITES = {"INSERT", "UPDATE", "DELETE", "MERGE_INTO", "CREATE", "DROP", "ALTER"}
ONLY_READS = (
    "SQL here only reads. To change what is stored, use `perfsanity triage`, `exclude`, "
    "`forget` or `ingest --replace`."
)


@dataclass(frozen=True, slots=True)
class Answer:
    columns: list[str]
    rows: list[list[Any]]
    is_cut: bool


def ask(db: Database, query: str) -> tuple[list[str], Iterator[list[Any]]]:
    """Column names and rows of plain values. The connection is good for nothing else after."""
    db.execute("""
        SET TimeZone = 'UTC'; SET autoload_known_extensions = false; SET temp_directory = '';
        SET enable_external_access = false; SET disabled_filesystems = 'LocalFileSystem';
        SET lock_configuration = true""")

    def rows() -> Iterator[list[Any]]:
        try:
            while batch := db.fetchmany(1000):
                yield from ([_plain(cell) for cell in row] for row in batch)
        except (duckdb.Error, OverflowError) as error:
            raise UserError(str(error)) from error

    try:
        statements = db.extract_statements(query)
        # These would succeed on the temporary views of a narrowing.
        if any(statement.type.name in ("DROP", "ALTER") for statement in statements):
            raise UserError(ONLY_READS)
        db.execute(query)
        columns = [entry[0] for entry in db.description or ()] if statements else []
    except duckdb.Error as error:
        raise UserError(_explained(db, query, error)) from error
    if not columns:
        raise UserError("the query is empty; write a SELECT")
    return columns, rows()


def _explained(db: Database, query: str, error: duckdb.Error) -> str:
    if isinstance(error, duckdb.PermissionException):
        return f"SQL here reads the database, and can reach no file. {error}"
    if isinstance(error, duckdb.ParserException | duckdb.InterruptException):
        return str(error)
    if any(statement.type.name in WRITES for statement in db.extract_statements(query)):
        return f"{ONLY_READS} {error}"
    return str(error)


def _narrow(db: Database, lanes: Sequence[Sequence[str | None]]) -> None:
    """Hide each view behind one with only these cases. A lane's branch may be None, for any."""
    select_lanes(db, lanes)  # type: ignore[arg-type]
    filters = {
        ("case_name", "gpu", "branch"): """EXISTS (FROM chosen c WHERE c.case_name = v.case_name
            AND c.gpu = v.gpu AND coalesce(c.branch, v.branch) = v.branch)""",
        ("run_id",): "run_id IN (SELECT run_id FROM temp.runs)",
        ("case_name", "gpu"): "(case_name, gpu) IN (SELECT (case_name, gpu) FROM chosen)",
        ("incident_id",): """incident_id IN (SELECT incident_id FROM stored.finding f
            JOIN chosen c USING (case_name, gpu) WHERE coalesce(c.branch, f.branch) = f.branch)""",
    }
    views = db.execute("""
        SELECT table_name, list(column_name) FROM duckdb_columns()
        WHERE database_name = current_database() AND schema_name = 'main'
        GROUP BY 1 ORDER BY table_name <> 'runs'""").fetchall()
    for view, columns in views:
        kept = next((test for keys, test in filters.items() if set(keys) <= set(columns)), "true")
        db.execute(f"CREATE TEMP VIEW {view} AS FROM perfsanity.main.{view} v WHERE {kept}")


def _plain(cell: Any) -> Any:
    if isinstance(cell, list | tuple):
        return list(map(_plain, cell))
    if isinstance(cell, dict):
        return {str(key): _plain(item) for key, item in cell.items()}
    if isinstance(cell, float | Decimal):
        return float(cell) if math.isfinite(cell) else None
    return cell if cell is None or isinstance(cell, int | str) else str(cell)


def distinct(columns: Sequence[str]) -> list[str]:
    """Make column names distinct.

    A query may give two columns one name; an object or a frame may not.
    """
    names: dict[str, None] = {}
    for at, name in enumerate(columns):
        while name in names:
            name = f"{name}_{at + 1}"
        names[name] = None
    return list(names)


def csv_lines(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> Iterator[str]:
    """CSV in which a spreadsheet takes no text for a formula."""
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    for part in ([columns], rows):
        for row in part:
            writer.writerow(f"'{cell}" if _is_formula(cell) else cell for cell in row)
            yield buffer.getvalue().removesuffix("\r\n") + "\n"
            buffer.seek(0)
            buffer.truncate()


def _is_formula(cell: object) -> bool:
    return isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))


def ask_apart(
    path: Path,
    query: str,
    seconds: float = SECONDS,
    lanes: Sequence[tuple[str, str, str | None]] | None = None,
) -> Answer:
    """Run a query in a process of its own. With `lanes`, the views hold only those."""
    request = {"query": query.encode(errors="replace").decode(), "lanes": lanes}
    try:
        child = subprocess.run(
            # -P keeps a `data.py` in the current folder from standing in for this package.
            [sys.executable, "-P", "-m", __name__, str(path), str(seconds)],
            input=json.dumps(request).encode(),
            capture_output=True,
            timeout=seconds + 2,
            env={name: os.environ[name] for name in os.environ.keys() & {"PYTHONPATH", "HOME"}},
        )
    except subprocess.TimeoutExpired as error:
        raise UserError(_too_slow(seconds)) from error
    if child.returncode:
        raise UserError(f"Stopped: the query needs over {MEMORY_MIB} MiB of memory; narrow it.")
    reply = json.loads(child.stdout)
    if "error" in reply:
        raise UserError(reply["error"])
    return Answer(**reply)


def _too_slow(seconds: float) -> str:
    return f"Stopped after {seconds:g} s; narrow the query."


def _answer(path: Path, seconds: float) -> dict[str, Any]:
    # DuckDB's own limit does not cover all that it allocates.
    resource.setrlimit(resource.RLIMIT_DATA, (2 * MEMORY_MIB * 2**20,) * 2)
    # Also ends a query whose dashboard has gone away.
    resource.setrlimit(resource.RLIMIT_CPU, (int(4 * seconds) + 5,) * 2)
    kept: list[list[Any]] = []
    size = 0
    try:
        with reading(path) as db:
            db.execute(f"SET memory_limit = '{MEMORY_MIB}MiB'; SET threads = 2")
            db.execute(f"SET max_execution_time = {int(1000 * seconds)}")
            request = json.load(sys.stdin)
            if request["lanes"] is not None:
                _narrow(db, request["lanes"])
            columns, rows = ask(db, request["query"])
            for row in rows:
                size += len(str(row))
                if len(kept) == ROWS or size > ANSWER_CHARACTERS:
                    return {"columns": columns, "rows": kept, "is_cut": True}
                kept.append(row)
    except UserError as error:
        timed_out = isinstance(error.__cause__, duckdb.InterruptException)
        return {"error": _too_slow(seconds) if timed_out else str(error)[:2000]}
    return {"columns": columns, "rows": kept, "is_cut": False}


if __name__ == "__main__":
    json.dump(_answer(Path(sys.argv[1]), float(sys.argv[2])), sys.stdout)
