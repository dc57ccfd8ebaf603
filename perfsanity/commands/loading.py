"""Commands that put runs into the database or take them out."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from data.errors import UserError
from perfsanity.commands import FILE, FOLDER, with_database

if TYPE_CHECKING:
    from data.model.settings import Settings


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(readable=False, path_type=Path))
@click.option("--commit", help="Commit hash or version label.")
@click.option("--gpu", help="GPU type, such as B200.")
@click.option("--case", help="Case name; a prefix where there are several workloads.")
@click.option("--branch", help="Branch, or the one a pull request targets.  [default: main]")
@click.option("--pr", help="Pull request. Its runs stay out of the branch's series.")
@click.option("--time", help="When it ran.  [default: the file's modification time]")
@click.option("--repo", type=FOLDER, help="Clone that gives commit order, subjects and authors.")
@click.option("--log", "logs", type=FILE, multiple=True, help="Log of the run. Repeatable.")
@click.option("--config", "configs", type=FILE, multiple=True, help="YAML of the run. Repeatable.")
@click.option("--env", multiple=True, metavar="[ROLE.]NAME=VALUE", help="Variable. Repeatable.")
@click.option("--path-pattern", help="Facts from folder names, such as '{commit}/{gpu}/{case}'.")
@click.option("--dates", type=click.Choice(["dmy", "mdy"]), help="How a table writes 01/02/2026.")
@click.option("--decimal", type=click.Choice([".", ","]), help="A table's decimal mark.")
@click.option("--dry-run", is_flag=True, help="Show what would be stored, and store nothing.")
@with_database
def ingest(
    settings: Settings, path: Path, paths: tuple[Path, ...], dry_run: bool, **given: Any
) -> None:
    """Load result files and folders, and analyse what they touch.

    It recognises, by content, the results of TensorRT-LLM, vLLM, SGLang, AIPerf, GenAI-Perf,
    GuideLLM, InferenceX and github-action-benchmark, and tables with the columns case, gpu, commit,
    time and one for each metric. The options supply what a file does not say.

    Example: perfsanity ingest results/ --commit 6dee167 --gpu B200
    """
    from ingest.folders.facts import NAMES, PathPattern, make_facts
    from ingest.folders.sorting import Options
    from ingest.git import Repository
    from ingest.source import TableStyle
    from perfsanity import ingestion

    if not (paths := paths or given["logs"]):
        raise click.UsageError("Name the files or folders to load.")
    if any("=" not in variable for variable in given["env"]):
        raise UserError("--env takes NAME=VALUE, such as --env NCCL_DEBUG=INFO")
    env = dict(variable.split("=", 1) for variable in given["env"])
    facts = make_facts({name: given[name] for name in NAMES} | {"env": env})
    logs, configs = (tuple(file.resolve() for file in given[name]) for name in ("logs", "configs"))
    style = TableStyle(given["dates"] and given["dates"] == "dmy", given["decimal"])
    pattern = given["path_pattern"] and PathPattern(given["path_pattern"])
    repo = given["repo"] and Repository(given["repo"])

    result = ingestion.read(
        path, paths, facts, Options(logs, configs, style, settings.log_rules), pattern, repo
    )
    if not (result.loaded.runs or result.loaded.errors or result.exports or result.unchanged_files):
        result.loaded.errors.append(f"{paths[0]}: no benchmark result found there; check the path")
    ingestion.store(path, settings, result, dry_run=dry_run)
    ingestion.tell(result, dry_run=dry_run)
    if result.loaded.errors:
        sys.exit(2)


@click.command()
@with_database
def analyze(settings: Settings, path: Path) -> None:
    """Analyse everything again, as after a change of settings.

    Incidents keep their ids and triage.

    Example: perfsanity analyze
    """
    from data import store
    from data.store import incidents, names, runs
    from data.text import count
    from perfsanity.refresh import refresh
    from perfsanity.terminal import say

    with store.updating(path) as db:
        names.resolve(db, settings.aliases, ["stored.run", "stored.replaced_run"])
        refresh(db, settings, runs.all_lanes(db))
        still_open = len(incidents.open_incidents(db))
    say(f"Analysed everything: {count(still_open, 'open incident')}.")


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(readable=False, path_type=Path))
@click.option("--commit", help="Only runs of this commit.")
@click.option("--case", help="Only runs of this case.")
@click.option("--gpu", help="Only runs on this GPU type.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@with_database
def forget(
    settings: Settings, path: Path, paths: tuple[Path, ...], yes: bool, **facts: str | None
) -> None:
    """Remove runs stored by mistake: those of a file, folder, commit or case.

    Example: perfsanity forget --commit 6dee167
    """
    from data import store
    from data.store import runs
    from data.text import count
    from perfsanity.refresh import refresh
    from perfsanity.terminal import note, say

    if not paths and not any(facts.values()):
        raise click.UsageError("Name a file or folder, or give --commit, --case or --gpu.")
    selection = runs.Selection(paths, **facts)
    with store.reading(path) as db:
        matching, cases = runs.count_runs(db, selection)
    if not matching:
        raise UserError("no run matches; the `runs` view shows each one's source, commit and case")
    note(f"This removes {count(matching, 'run')} of {count(cases, 'case')}.")
    try:
        yes or click.confirm("Go on?", abort=True, err=True)
    except click.Abort as error:
        raise UserError("nothing was removed; pass --yes to go on without being asked") from error
    with store.updating(path) as db:
        if runs.count_runs(db, selection)[0] != matching:
            raise UserError("more runs arrived meanwhile, so nothing was removed; try again")
        refresh(db, settings, runs.forget(db, selection))
    say(f"Removed {count(matching, 'run')}.")


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@with_database
def export(_settings: Settings, path: Path, folder: Path) -> None:
    """Write everything out as Parquet. `ingest` restores or merges it.

    Example: perfsanity export backup/
    """
    from data import store
    from data.store import transfer
    from perfsanity.terminal import say

    with store.reading(path) as db:
        transfer.export(db, folder)
    say(f"Exported to {folder}.")
