"""Commands that spend GPU hours well: judge a pull request, find a commit, check a config."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from perfsanity.commands import FILE, FOLDER, with_database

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


@click.command()
@click.argument("incident")
@click.argument("command", nargs=-1)
@click.option("--repo", type=FOLDER, required=True, help="Clone of the engine. It is only read.")
@click.option("--case", help="Run this case.  [default: the clearest for its time]")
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

    COMMAND gets PERFSANITY_COMMIT, PERFSANITY_CASE, PERFSANITY_GPU, and an empty folder
    PERFSANITY_OUT for its results and logs. Its exit code 125 means "cannot test this commit".

    Example: perfsanity bisect 3 --repo ../engine -- ./run-benchmark.sh
    """
    from ingest.git import Repository
    from perfsanity.bisecting import Search

    search = Search.plan(path, settings, incident, Repository(repo), case)
    sys.exit(search.go(command, max_runs, timeout))


@click.command()
@click.argument("configs", nargs=-1, required=True, type=FILE)
@click.option(
    "--mode",
    type=click.Choice(["e2e", "gen_only", "gen_only_no_context", "ctx_only"]),
    help="Overrides the file's mode.",
)
@with_database
def check(_settings: Settings, path: Path, configs: tuple[Path, ...], mode: str | None) -> None:
    """Find settings in TensorRT-LLM perf-sanity YAML that cannot work.

    Exits 1 for an error. Warnings exit 0.

    Example: perfsanity check config.yaml --mode gen_only
    """
    from analysis.explain import config_checks
    from data import store
    from data.errors import UserError
    from data.store import incidents
    from ingest.config import flatten, read_yaml
    from perfsanity.terminal import complain, say

    failures = []
    if path.exists():
        with store.reading(path) as db:
            failures = incidents.open_failures(db)
    exit_code = 0
    for file in configs:
        try:
            tree = read_yaml(file)
        except UserError as error:
            complain(str(error))
            exit_code = 2
            continue
        config = flatten(tree)
        problems = config_checks.check(config, mode) + config_checks.named_by_failures(
            config, failures
        )
        for problem in problems:
            say(f"{file}: {problem.severity}: {problem.key}: {problem.message}")
            exit_code = max(exit_code, int(problem.severity == "error"))
        if not problems:
            known = tree.keys() & {"server_configs", "worker_config"}
            say(f"{file}: {'ok' if known else 'no perf-sanity config, so nothing to check'}")
    sys.exit(exit_code)
