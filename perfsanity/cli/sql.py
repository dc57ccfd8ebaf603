"""The command that runs SQL."""

from __future__ import annotations

import json
import sys
from itertools import islice
from pathlib import Path

import click

from perfsanity.cli.options import with_path

TABLE_ROWS = 1000


@click.command()
@click.argument("query")
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", "csv", "json"]),
    default="table",
    help="json is one array of objects.",
)
@with_path
def sql(path: Path, query: str, form: str) -> None:
    """Run read-only SQL on the views: runs, measurements, changes, incidents and more.

    Example: perfsanity sql 'SELECT incident_id, summary FROM incidents WHERE is_open'
    """
    from data import store
    from data.store import sandbox

    with store.reading(path) as db:
        columns, rows = sandbox.ask(db, query)
        if form == "csv":
            sys.stdout.writelines(sandbox.csv_lines(columns, rows))
        elif form == "json":
            names = sandbox.distinct(columns)
            click.echo(json.dumps([dict(zip(names, row, strict=True)) for row in rows]))
        else:
            from perfsanity.cli import terminal

            terminal.table(columns, islice(rows, TABLE_ROWS))
            if next(rows, None) is not None:
                terminal.note(f"These are the first {TABLE_ROWS:,} rows; --format csv gives all.")
