"""The command that judges a pull request or a release."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from perfsanity.commands import FOLDER, with_database

if TYPE_CHECKING:
    from data.model.settings import Settings
    from data.store import Database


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
    help="Demand only cases that match, such as 'r1_*'. Repeatable.",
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
    type=click.Choice(["table", "markdown", "json"]),
    default="table",
    help="markdown suits a pull-request comment.",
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
    """Judge one commit against another, or against a branch: the pull-request gate.

    Exits 1 for a regression or a failure that the base lacks, and 3 if it cannot tell.

    Example: perfsanity compare main 6dee167 --format markdown
    """
    import msgspec

    from analysis.gate.compare import compare
    from data import store
    from data.store import incidents
    from data.store.sides import load_sides
    from data.text import short
    from report.comparison import tables

    with store.reading(path) as db:
        head, lineage = _ask_git(db, repo, base, head) if repo else (head, [])
        sides = load_sides(db, settings, base, head, lineage)
        to_fix = [
            one
            for name in fixes
            for one in incidents.members_of(db, incidents.get_incident(db, name))
        ]
    result = compare(
        sides, settings.detection, only, [one for one in to_fix if one.ongoing] or to_fix
    )
    if form == "json":
        click.echo(msgspec.json.encode(result))
    elif form == "markdown":
        from report.render import render

        click.echo(render("comparison.md", result=result, tables=tables(result)), nl=False)
    else:
        from perfsanity import terminal

        terminal.say(
            f"{short(result.head)} against {short(result.base)}. {result.summary}", bold=True
        )
        for title, rows in tables(result).items():
            terminal.heading(title)
            terminal.records(rows)
    sys.exit(result.exit_code)


def _ask_git(db: Database, folder: Path, base: str, head: str) -> tuple[str, list[str]]:
    """The head's hash, and the base commit or fork point with its ancestors."""
    from data.store import sides
    from ingest.git import Repository

    repo = Repository(folder)
    known = repo.resolve([base, head])
    head = known.get(head) or sides.find_head(db, head) or head
    start = repo.fork_point(base, head) if sides.is_branch(db, base) else known.get(base)
    return head, [commit.sha for commit in repo.history([start] if start else [])]
