"""The command that finds an incident's commit."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from perfsanity.commands import FOLDER, with_database

if TYPE_CHECKING:
    from data.model.settings import Settings


@click.command()
@click.argument("incident")
@click.argument("command", nargs=-1)
@click.option("--repo", type=FOLDER, required=True, help="Clone of the engine. It is only read.")
@click.option("--case", help="Run this case, or one of this sweep.  [default: the clearest]")
@click.option(
    "--max-runs",
    type=click.IntRange(1),
    default=40,
    show_default=True,
    help="Stop after this many.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    metavar="SECONDS",
    help="End a run after this long, as hung.",
)
@with_database
def bisect(
    settings: Settings,
    path: Path,
    incident: str,
    command: tuple[str, ...],
    repo: Path,
    case: str | None,
    max_runs: int,
    timeout: float | None,
) -> None:
    """Name the next run that narrows an incident, or make the runs and find its commit.

    COMMAND gets PERFSANITY_COMMIT, PERFSANITY_CASE, PERFSANITY_GPU, the workload (such as
    PERFSANITY_CONCURRENCY), and an empty folder PERFSANITY_OUT for its results and logs. Its exit
    code 125 means "cannot test this commit".

    Example: perfsanity bisect 3 --repo ../engine -- ./run-benchmark.sh
    """
    from ingest.git import Repository
    from perfsanity.bisecting import Search

    search = Search.plan(path, settings, incident, Repository(repo), case)
    sys.exit(search.go(command, max_runs, timeout))
