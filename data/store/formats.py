"""Bring a database of any earlier format to today's."""

import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from duckdb import DuckDBPyConnection as Database

from data.store.sql import literal, value

HERE = Path(__file__).parent
# The SQL in migrations/N, in the order of the files' names, takes format N - 1 to N. What SQL
# cannot do is in `migrations/to_N.py`. The views are made again after every migration, so a change
# to a released view needs a new format too.
MIGRATIONS = sorted(HERE.glob("migrations/[0-9]*"), key=lambda folder: int(folder.name))
# The comment above a view, and the one after each of its columns, become their COMMENTs.
_VIEW = re.compile(r"^-- (.*)\nCREATE OR REPLACE VIEW (\w+) AS SELECT\n((?:    .*\n)+)", re.M)
_COLUMN = re.compile(r"(\w+),? -- (.*)")


def current_format() -> int:
    return len(MIGRATIONS)


def create(db: Database, version: int) -> None:
    """The empty tables of a format."""
    db.execute(";".join(["BEGIN", *map(_script, MIGRATIONS[:version]), "COMMIT"]))


def migrate(db: Database, version: int) -> None:
    """Bring a database to today's format from an earlier one, or with 0 from an empty file."""
    if not version:
        create(db, current_format())
    due = MIGRATIONS[version:] if version else []
    for folder in due:
        db.execute(_script(folder))
        if folder.with_name(f"to_{folder.name}.py").exists():
            import_module(f"{__package__}.migrations.to_{folder.name}").convert(db)
    stamp = f"UPDATE stored.format SET version = {current_format()}"
    db.execute(";".join(["BEGIN", *_views(), stamp, "COMMIT"]))
    if due:
        import_module(f"{__package__}.migrations.todays_rules").apply(db)


def needs_analysis(db: Database) -> bool:
    """Whether the derived tables are another release's, or were left out of a restore."""
    return bool(value(db, "SELECT needs_analysis FROM stored.format"))


def note_analysis(db: Database) -> None:
    db.execute("UPDATE stored.format SET needs_analysis = false")


def _script(folder: Path) -> str:
    return "\n".join(path.read_text(encoding="utf-8") for path in sorted(folder.glob("*.sql")))


def _views() -> Iterator[str]:
    text = _script(HERE / "views")
    yield text
    for comment, view, columns in _VIEW.findall(text):
        yield f"COMMENT ON VIEW {view} IS {literal(comment)}"
        for column, meaning in _COLUMN.findall(columns):
            yield f'COMMENT ON COLUMN {view}."{column}" IS {literal(meaning)}'
