"""One DuckDB file that many may read while one writes.

DuckDB lets one process write, and any open reader blocks it. So a writer takes a lock, changes a
copy and renames it into place. Readers never wait, and a killed writer leaves the old file whole.
"""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection as Database

from data.errors import UserError
from data.store import disk
from data.store.formats import current_format, migrate
from data.store.sql import column, literal, value

# This storage version opens in older DuckDB shells too.
_NEW = "STORAGE_VERSION 'v1.4.0'"


class Discard(Exception):
    """Raised inside `writing` to leave the database as it was."""


class _Locked(UserError):
    """A DuckDB shell run by root has opened the file for writing, in spite of its mode."""


@contextmanager
def reading(path: Path) -> Iterator[Database]:
    _require(path)
    try:
        with _readable(path) as db:
            yield db
    except duckdb.Error as error:
        if not _is_damage(error):
            raise
        raise UserError(
            f"{path}: is damaged ({_reason(error)}); restore it from an export"
        ) from error


@contextmanager
def _readable(path: Path) -> Iterator[Database]:
    """The file itself, or else a passing copy. Reading never changes it, whatever its format."""
    try:
        db = _open(path, path, "READ_ONLY")
    except _Locked:
        pass
    else:
        with db:
            if _format(db, path) == current_format():
                yield db
                return
    with tempfile.TemporaryDirectory(prefix="perfsanity-") as folder:
        copy = Path(folder, "copy.duckdb")
        shutil.copyfile(path, copy)
        with _open(copy, path, "READ_WRITE") as db:
            _upgrade(db, path)
        with _open(copy, path, "READ_ONLY") as db:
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
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with disk.workplace(target) as folder:
            copy = folder / "copy.duckdb"
            with _open_copy(path, copy) as db:
                yield db
                db.execute("CHECKPOINT")
                if value(db, "SELECT holds_removed FROM stored.format"):
                    copy = _rewrite(db, folder / "rewritten.duckdb")
            disk.publish(copy, target)
    except Discard:
        pass
    except (OSError, duckdb.Error) as error:
        reason = _reason(error)
        if _is_damage(error):
            raise UserError(f"{path}: is damaged ({reason}); restore it from an export") from error
        if not isinstance(error, OSError | duckdb.OperationalError | duckdb.FatalException):
            raise
        raise UserError(
            f"{path}: cannot write ({reason}), so nothing was changed; its folder must be "
            "writable, allow file locks and have room for a second copy"
        ) from error


def _open_copy(path: Path, copy: Path) -> Database:
    if not path.exists():
        db = attach(copy, _NEW)
        migrate(db, 0)
        return db
    shutil.copyfile(path, copy)
    db = _open(copy, path, "READ_WRITE")
    try:
        _upgrade(db, path)
    except BaseException:
        db.close()
        raise
    return db


def _upgrade(db: Database, path: Path) -> None:
    if (version := _format(db, path)) < current_format():
        migrate(db, version)


def _rewrite(db: Database, path: Path) -> Path:
    """Copy a database into a new file.

    DuckDB leaves what was deleted in the file's bytes. A new file has only what is left.
    """
    db.execute("UPDATE stored.format SET holds_removed = false")
    with attach(path, _NEW) as new:
        migrate(new, 0)
    db.execute(f"ATTACH {literal(str(path))} AS rewritten")
    for table in tables(db):
        db.execute(f"""DELETE FROM rewritten.stored.{table};
            INSERT INTO rewritten.stored.{table} BY NAME FROM stored.{table}""")
    db.execute("DETACH rewritten")
    return path


def tables(db: Database) -> list[str]:
    return column(
        db,
        """SELECT table_name FROM duckdb_tables()
        WHERE database_name = current_database() AND schema_name = 'stored' ORDER BY 1""",
    )


def attach(path: Path, options: str) -> Database:
    # Connecting to the path itself would reuse this process's view of a file since replaced.
    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    try:
        db.execute(
            f"SET temp_directory = {literal(f'{path}.tmp')}; SET enable_progress_bar = false"
        )
        db.execute(f"ATTACH {literal(str(path.absolute()))} AS perfsanity (TYPE duckdb, {options})")
    except duckdb.Error:
        db.close()
        raise
    return db.execute("USE perfsanity")


def _open(file: Path, name: Path, options: str) -> Database:
    """Open a database. `name` is what to call the file, which may be a copy."""
    try:
        return attach(file, options)
    except duckdb.Error as error:
        reason = _reason(error).replace(str(file.absolute()), str(name))
        raise (_Locked if "Conflicting lock" in reason else UserError)(
            f"{name}: cannot be opened as a perfsanity database ({reason}); "
            "restore it from an export, or name another file with --db"
        ) from error


def _format(db: Database, path: Path) -> int:
    try:
        version: int = value(db, "SELECT version FROM stored.format")
    except duckdb.CatalogException as error:
        raise UserError(f"{path}: not a perfsanity database; name another with --db") from error
    if version > current_format():
        raise UserError(
            f"{path}: written by a newer release (format {version}); upgrade perfsanity"
        )
    return version


def _is_damage(error: Exception) -> bool:
    """Whether an error means damage.

    DuckDB has no class of its own for a wrong checksum, or for a file that ends early.
    """
    return bool(re.search(r"(?i)corrupt|could not read (enough|all) bytes|serializ", str(error)))


def _reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error).splitlines()[0]
