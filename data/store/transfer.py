"""The state as a folder of Parquet files: a backup, and a warehouse's feed."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import duckdb
import msgspec

from data.errors import UserError
from data.store import Database, column, current_format, disk, literal, value
from data.store.file import attach, tables
from data.store.formats import create, migrate

MANIFEST = "perfsanity-export.json"
# `perfsanity analyze` fills these tables again. All others are state.
DERIVED = ("seen", "commit_order", "lane", "series", "change", "incident", "suspect")
# They save a warehouse from working them out. A restore leaves them.
VIEWS = ("runs", "cases", "changes", "incidents", "incident_cases")


def state_tables(db: Database) -> list[str]:
    return [name for name in tables(db) if name not in DERIVED]


def export(db: Database, path: Path, folder: Path) -> None:
    """Write a database out as Parquet.

    `path` is the database's file, whose rights the export gets.
    """
    sources = {name: f"stored.{name}" for name in state_tables(db)} | {name: name for name in VIEWS}
    files = tuple(f"{name}.parquet" for name in sources)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        earlier = _replaceable(db, folder, set(files))
        # An earlier export is replaced only once the whole new one is written.
        with disk.workplace(folder / MANIFEST) as partial:
            for name, source in sources.items():
                db.execute(f"COPY {source} TO {literal(f'{partial / name}.parquet')}")
            manifest = _Manifest(current_format(), _own_id(db), files)
            (partial / MANIFEST).write_bytes(msgspec.json.encode(manifest))
            for name in [*files, MANIFEST]:
                disk.copy_rights(path, partial / name)
                (partial / name).replace(folder / name)
            for name in earlier - set(files):
                (folder / name).unlink(missing_ok=True)
    except (OSError, duckdb.IOException) as error:
        raise UserError(f"{folder}: cannot export ({error}); name another folder") from error


def _own_id(db: Database) -> str:
    return str(value(db, "SELECT database_id FROM stored.lineage WHERE is_own"))


def _replaceable(db: Database, folder: Path, ours: set[str]) -> set[str]:
    """The files of an earlier export of this database, or of one that it was restored from."""
    if not (folder / MANIFEST).exists():
        if ours & {path.name for path in folder.iterdir()}:
            raise UserError(
                f"{folder}: holds files that an export would overwrite; name a new folder"
            )
        return set()
    manifest = _manifest(folder)
    if manifest.database is None:
        with opened(folder) as theirs:
            owner = _own_id(theirs)
    else:
        owner = manifest.database
    if owner not in column(db, "SELECT database_id FROM stored.lineage"):
        raise UserError(
            f"{folder}: holds the backup of another database; name a new folder, "
            f"or take that backup in first with `perfsanity ingest {folder}`"
        )
    return {Path(name).name for name in manifest.files}


class _Manifest(msgspec.Struct):
    format: Annotated[int, msgspec.Meta(ge=1)]
    # Format 1 had neither of these. Two of its files are no longer written.
    database: str | None = None
    files: tuple[str, ...] = ("run.parquet", "replaced_run.parquet")


def _manifest(folder: Path) -> _Manifest:
    try:
        manifest = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=_Manifest)
    except (OSError, msgspec.DecodeError) as error:
        raise UserError(f"{folder}: the export is damaged ({error}); export it again") from error
    if manifest.format > current_format():
        raise UserError(f"{folder}: exported by a newer release; upgrade perfsanity")
    return manifest


@contextmanager
def opened(folder: Path) -> Iterator[Database]:
    """An export as a passing database of today's format, so that a damaged one changes nothing."""
    version = _manifest(folder).format
    with tempfile.TemporaryDirectory(prefix="perfsanity-") as scratch:
        path = Path(scratch, "export.duckdb")
        with attach(path, "READ_WRITE") as db:
            create(db, version)
            try:
                for name in state_tables(db):
                    # Format 1 said its version in the manifest alone.
                    if name != "format" or version > 1:
                        file = literal(_exact(folder / f"{name}.parquet"))
                        db.execute(f"""DELETE FROM stored.{name}; INSERT INTO stored.{name} BY NAME
                            FROM read_parquet({file}, hive_partitioning = false)""")
            except duckdb.Error as error:
                reason = str(error).splitlines()[0]
                raise UserError(
                    f"{folder}: the export is damaged ({reason}); export it again"
                ) from error
            migrate(db, version)
            yield db


def _exact(path: Path) -> str:
    """Escape a path. DuckDB reads a path as a pattern."""
    return "".join(f"[{letter}]" if letter in "*?[" else letter for letter in str(path))
