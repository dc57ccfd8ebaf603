"""The command that finds a config that cannot work, before it costs GPU hours."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from perfsanity.cli.options import FILE, with_database

if TYPE_CHECKING:
    from data.model.settings import Settings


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
    from perfsanity.cli.terminal import complain, say

    failures = []
    if path.exists():
        with store.reading(path) as db:
            failures = [member.finding for member in incidents.open_failures(db)]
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
