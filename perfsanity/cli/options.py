"""The options that commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Command = Callable[..., Any]
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_DB = click.option(
    "--db",
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    help="Database file.  [default: $PERFSANITY_DB, the settings, or perfsanity.duckdb]",
)


def with_database(command: Command) -> Command:
    """Add `--db`, and call the command with the settings and the database's path first."""

    @_DB
    @functools.wraps(command)
    def wrapper(db: Path | None, **options: Any) -> Any:
        from data.store.settings import in_force

        settings = in_force(db)
        return command(settings, settings.database(db), **options)

    return wrapper


def with_path(command: Command) -> Command:
    """For a command that needs no settings, which saves opening the database for them."""

    @_DB
    @functools.wraps(command)
    def wrapper(db: Path | None, **options: Any) -> Any:
        from data.model.settings import load_settings

        return command(load_settings().database(db), **options)

    return wrapper
