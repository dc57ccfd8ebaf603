"""One DuckDB file that many may read while one writes.

DuckDB lets one process write, and any open reader blocks it. So a writer takes a lock, changes a
copy and renames it into place. Readers never wait, and a killed writer leaves the old file whole.
"""

import fcntl
import json
import os
import re
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection as Database

from data.errors import UserError

__all__ = ["Database"]

HERE = Path(__file__).parent
# The SQL files in migrations/N take format N - 1 to N, in the order of their names. The views are
# made again after every migration, so a change to a released view needs a new format too.
MIGRATIONS = sorted((HERE / "migrations").iterdir(), key=lambda folder: int(folder.name))
# The comment above a view, and the one after each of its columns, become their COMMENTs.
_VIEW = re.compile(r"^-- (.*)\nCREATE OR REPLACE VIEW (\w+) AS SELECT\n((?:    .*\n)+)", re.M)
_COLUMN = re.compile(r"(\w+),? -- (.*)")


class Discard(Exception):
    """Raised inside `writing` to leave the database as it was."""


def current_format() -> int:
    return len(MIGRATIONS)


@contextmanager
def reading(path: Path) -> Iterator[Database]:
    _require(path)
    with _attach(path, "READ_ONLY") as db:
        if _format(db, path) == current_format():
            try:
                yield db
            except duckdb.IOException as error:
                raise UserError(
                    f"{path}: is damaged ({error}); restore it from an export"
                ) from error
            return
    with writing(path):
        pass
    with reading(path) as db:
        yield db


def _require(path: Path) -> None:
    if not path.exists():
        raise UserError(
            f"{path}: no database yet; load results with `perfsanity ingest PATH`, "
            "or name another file with --db"
        )


def updating(path: Path) -> AbstractContextManager[Database]:
    """As `writing`, for a command that makes no sense without a database."""
    _require(path)
    return writing(path)


@contextmanager
def writing(path: Path) -> Iterator[Database]:
    """Yield a private copy, which replaces the database if the block ends without an error."""
    target = path.resolve()
    copy = target.with_name(f".{target.name}.writing")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with _lock(target.with_name(f".{target.name}.lock")):
            try:
                _remove(copy)
                with _open_copy(path, copy) as db:
                    yield db
                    db.execute("CHECKPOINT")
                _publish(copy, target)
            finally:
                _remove(copy)
    except Discard:
        pass
    except (OSError, duckdb.OperationalError, duckdb.FatalException) as error:
        reason = getattr(error, "strerror", None) or str(error).splitlines()[0]
        raise UserError(
            f"{path}: cannot write ({reason}), so nothing was changed; its folder must be "
            "writable, allow file locks and have room for a second copy"
        ) from error


@contextmanager
def _lock(path: Path) -> Iterator[None]:
    """Hold a lock that the system frees if we die, and leave no file behind if we do not."""
    while True:
        with path.open("ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            try:
                # The writer before us removes the file we waited on.
                if not os.path.samestat(os.fstat(file.fileno()), path.stat()):
                    continue
            except FileNotFoundError:
                continue
            try:
                yield
            finally:
                path.unlink()
            return


def _attach(path: Path, options: str) -> Database:
    # Connecting to the path itself would reuse this process's view of a file since replaced.
    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    try:
        db.execute(
            f"SET temp_directory = {literal(f'{path}.tmp')}; SET enable_progress_bar = false"
        )
        db.execute(f"ATTACH {literal(str(path.absolute()))} AS perfsanity (TYPE duckdb, {options})")
    except duckdb.Error as error:
        db.close()
        if options != "READ_ONLY":
            raise
        raise UserError(
            f"{path}: cannot be opened as a perfsanity database "
            f"({str(error).splitlines()[0]}); name another file with --db"
        ) from error
    return db.execute("USE perfsanity")


def _format(db: Database, path: Path) -> int:
    try:
        version: int = value(db, "SELECT version FROM stored.format")
    except duckdb.Error as error:
        raise UserError(f"{path}: not a perfsanity database; name another with --db") from error
    if version > current_format():
        raise UserError(
            f"{path}: written by a newer release (format {version}); upgrade perfsanity"
        )
    return version


def _open_copy(path: Path, copy: Path) -> Database:
    version = 0
    if path.exists():
        with _attach(path, "READ_ONLY") as original:
            version = _format(original, path)
        shutil.copyfile(path, copy)
    # This storage version opens in older DuckDB shells too.
    db = _attach(copy, "READ_WRITE" if version else "STORAGE_VERSION 'v1.4.0'")
    steps = list(map(_script, MIGRATIONS[version:]))
    if steps:
        db.execute(";".join(["BEGIN", *steps, *_views()]))
        db.execute(f"UPDATE stored.format SET version = {current_format()}; COMMIT")
    return db


def _script(folder: Path) -> str:
    return "\n".join(path.read_text(encoding="utf-8") for path in sorted(folder.glob("*.sql")))


def _views() -> Iterator[str]:
    text = _script(HERE / "views")
    yield text
    for comment, view, columns in _VIEW.findall(text):
        yield f"COMMENT ON VIEW {view} IS {literal(comment)}"
        for column, meaning in _COLUMN.findall(columns):
            yield f'COMMENT ON COLUMN {view}."{column}" IS {literal(meaning)}'


def _publish(copy: Path, target: Path) -> None:
    # Without write permission, a DuckDB shell cannot open the file in a way that blocks others.
    mode = stat.S_IMODE((target if target.exists() else copy).stat().st_mode)
    copy.chmod(mode & ~0o222)
    _sync(copy)
    copy.replace(target)
    _sync(target.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _remove(copy: Path) -> None:
    copy.unlink(missing_ok=True)
    Path(f"{copy}.wal").unlink(missing_ok=True)
    shutil.rmtree(f"{copy}.tmp", ignore_errors=True)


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
