"""The command that judges a pull request or a release."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from perfsanity.cli.options import FOLDER, with_database

if TYPE_CHECKING:
    from data.model.comparison import Comparison
    from data.model.settings import Settings


@click.command()
@click.argument("base")
@click.argument("head")
@click.option(
    "--repo", type=FOLDER, help="Clone that gives the fork point, and names such as HEAD."
)
@click.option(
    "--only",
    multiple=True,
    metavar="PATTERN",
    help="Only cases that match must have run; all that ran are judged. Repeatable.",
)
@click.option(
    "--fixes",
    multiple=True,
    metavar="INCIDENT",
    help="Demand this incident's cases, and that they are fixed.",
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", "markdown", "json", "junit"]),
    default="table",
    help="markdown suits a pull-request comment or release notes, and junit a CI server.",
)
@with_database
def compare(
    settings: Settings,
    path: Path,
    base: str,
    head: str,
    repo: Path | None,
    only: tuple[str, ...],
    fixes: tuple[str, ...],
    form: str,
) -> None:
    """Judge one commit against another, or against a branch: a pull request, or a release.

    Exits 1 for a regression, a broken limit or a failure that the base lacks, and 3 if it
    cannot tell.

    Example: perfsanity compare main 6dee167 --format markdown
    """
    from data import store
    from perfsanity.jobs.compare import gate

    with store.reading(path) as db:
        result = gate(db, settings, base, head, repo, only, fixes)
    _show(result, form)
    sys.exit(result.exit_code)


def _show(result: Comparison, form: str) -> None:
    import msgspec

    from perfsanity.cli import terminal
    from report.comparison import markdown
    from report.comparison_tables import captions, headline, tables, title
    from report.junit import junit

    if form == "json":
        click.echo(msgspec.json.encode(result))
    elif form == "junit":
        click.echo(junit(result))
    elif form == "markdown":
        click.echo(markdown(result).encode(), nl=False)
    else:
        terminal.say(f"{title(result)}. {result.summary}", bold=True)
        for line in headline(result):
            terminal.say(line)
        for heading, rows in tables(result).items():
            terminal.heading(heading)
            if caption := captions(result).get(heading):
                terminal.say(caption)
            terminal.records(rows)
