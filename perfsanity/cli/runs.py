"""Commands that put runs into the database or take them out."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from data.errors import UserError
from perfsanity.cli.options import FILE, FOLDER, with_database, with_path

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
@click.option(
    "--profile",
    "profiles",
    type=click.Path(readable=False, path_type=Path),
    multiple=True,
    help="Profiler trace or kernel summary, or a folder of them. Needs no result. Repeatable.",
)
@click.option("--env", multiple=True, metavar="[ROLE.]NAME=VALUE", help="Variable. Repeatable.")
@click.option("--path-pattern", help="Facts from folder names, such as '{commit}/{gpu}/{case}'.")
@click.option("--dates", type=click.Choice(["dmy", "mdy"]), help="How a table writes 01/02/2026.")
@click.option("--decimal", type=click.Choice([".", ","]), help="A table's decimal mark.")
@click.option("--dry-run", is_flag=True, help="Show what would be stored, and store nothing.")
@click.option(
    "--replace", is_flag=True, help="Give stored runs of these files the facts now stated."
)
@click.option("--yes", "-y", is_flag=True, help="With --replace, do not ask first.")
@with_database
def ingest(
    settings: Settings, path: Path, paths: tuple[Path, ...], dry_run: bool, **given: Any
) -> None:
    """Load result files and folders, and analyse what they touch.

    It recognises, by content, the results of TensorRT-LLM, vLLM, SGLang, AIPerf, GenAI-Perf,
    GuideLLM, InferenceX, inference-perf, llm-d, genai-bench, LLMPerf and github-action-benchmark,
    and tables with the columns case, gpu, commit, time and one for each metric. The options supply
    what a file does not say.

    Example: perfsanity ingest results/ --commit 6dee167 --gpu B200
    """
    from dataclasses import replace

    from data.model.records import FACTS, Role
    from data.model.sightings import Again
    from data.text import count
    from ingest.folders.attach_profiles import files_in
    from ingest.folders.facts import make_facts
    from ingest.folders.file_roles import Options
    from ingest.folders.hints import suggest
    from ingest.folders.patterns import PathPattern
    from ingest.git import Repository
    from ingest.source import TableStyle
    from perfsanity.cli import receipt, terminal
    from perfsanity.jobs.load import ingestion

    if not ((paths := paths or given["logs"]) or given["profiles"]):
        raise click.UsageError("Name the files or folders to load.")
    if any("=" not in variable for variable in given["env"]):
        raise UserError("--env takes NAME=VALUE, such as --env NCCL_DEBUG=INFO")
    env = dict(variable.split("=", 1) for variable in given["env"])
    facts = make_facts({name: given[name] for name in FACTS} | {"env": env})
    logs, configs = (tuple(file.resolve() for file in given[name]) for name in ("logs", "configs"))
    profiles = files_in(given["profiles"], paths)
    style = TableStyle(given["dates"] and given["dates"] == "dmy", given["decimal"])
    pattern = given["path_pattern"] and PathPattern(given["path_pattern"])
    repo = given["repo"] and Repository(given["repo"])

    result = ingestion.read(
        path,
        paths,
        facts,
        replace(Options.of(settings, style), logs=logs, configs=configs, profiles=profiles),
        pattern,
        repo,
        everything=given["replace"],
        progress=terminal.progress,
    )
    has_runs = any(run.role != Role.SUPERSEDED for run in result.loaded.runs)
    if not (has_runs or result.loaded.errors or result.exports or result.unchanged_files):
        result.loaded.errors.append(f"{paths[0]}: no benchmark result found there; check the path")
    again = Again.REPLACE if given["replace"] else Again.REVISE
    if given["replace"] and not (dry_run or given["yes"]):
        ingestion.store(path, result, keeps_settings=True, dry_run=True, again=again)
        if len(commits := result.stored.moved_from) > 1:
            _confirm(f"This changes {count(result.stored.moved, 'run')} of {len(commits)} commits.")
    ingestion.store(path, result, keeps_settings=True, dry_run=dry_run, again=again)
    receipt.tell(result, dry_run=dry_run)
    if dry_run and (lacking := result.loaded.lacking):
        for line in suggest(lacking[0], [given_path.resolve() for given_path in paths], lacking[1]):
            click.echo(line, err=True)
    if result.errors:
        sys.exit(2)


def _confirm(what: str) -> None:
    from perfsanity.cli.terminal import note

    note(what)
    try:
        click.confirm("Go on?", abort=True, err=True)
    except click.Abort as error:
        raise UserError("nothing was changed; pass --yes to go on without being asked") from error


@click.command()
@with_path
def analyze(path: Path) -> None:
    """Analyse everything again, as after a change of settings.

    Incidents keep their ids and triage.

    Example: perfsanity analyze
    """
    from data import store
    from data.store import incidents
    from data.text import count
    from perfsanity.cli.terminal import note, say
    from perfsanity.jobs.analyse.update import analyse_all

    for change in analyse_all(path):
        note(change)
    with store.reading(path) as db:
        say(f"Analysed everything: {count(len(incidents.open_incidents(db)), 'open incident')}.")


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(readable=False, path_type=Path))
@click.option("--commit", help="Only runs of this commit.")
@click.option("--case", help="Only runs of this case.")
@click.option("--gpu", help="Only runs on this GPU type.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@with_path
def forget(path: Path, paths: tuple[Path, ...], yes: bool, **facts: str | None) -> None:
    """Remove runs stored by mistake: those of a file, folder, commit or case.

    Example: perfsanity forget --commit 6dee167
    """
    from data.store.selection import Selection
    from data.text import count
    from perfsanity.cli.terminal import note, say
    from perfsanity.jobs import decide

    if not paths and not any(facts.values()):
        raise click.UsageError("Name a file or folder, or give --commit, --case or --gpu.")
    selection = Selection(paths, facts["commit"], facts["case"], facts["gpu"])
    matching, cases = decide.count_runs(path, selection)
    (note if yes else _confirm)(f"This removes {count(matching, 'run')} of {count(cases, 'case')}.")
    decide.forget(path, selection, matching)
    say(f"Removed {count(matching, 'run')}.")


@click.command()
@click.option("--run", type=click.IntRange(1, 2**62), metavar="ID", help="Only this run.")
@click.option("--commit", help="Only runs of this commit.")
@click.option("--case", help="Only runs of this case.")
@click.option("--gpu", help="Only runs on this GPU type.")
@click.option("--from", "since", metavar="TIME", help="Only runs from this time on.")
@click.option(
    "--to", "until", metavar="TIME", help="Only runs up to this time, or through this day."
)
@click.option("--reason", metavar="TEXT", help="Why they say nothing about the code.")
@click.option("--undo", is_flag=True, help="Judge them again.")
@with_path
def exclude(path: Path, reason: str | None, undo: bool, **given: Any) -> None:
    """Keep runs stored and visible, and out of every judgement.

    Example: perfsanity exclude --commit 6dee167 --reason 'a fan had failed'
    """
    from data.store import triage
    from data.store.selection import Selection
    from data.text import count
    from ingest.times import end_of, parse_time
    from perfsanity.cli.terminal import say
    from perfsanity.jobs import decide

    if not any(given.values()):
        raise click.UsageError("Give --run, --commit, --case, --gpu, --from or --to.")
    if bool(reason and reason.strip()) == undo:
        raise click.UsageError("Give either --reason or --undo.")
    given["since"] = given["since"] and parse_time(given["since"])
    given["until"] = given["until"] and end_of(given["until"])
    runs = decide.exclude(path, Selection(**given), reason, triage.local_user())
    say(f"{'Took back the exclusion of' if undo else 'Excluded'} {count(runs, 'run')}.")


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@with_path
def export(path: Path, folder: Path) -> None:
    """Write everything out as Parquet. `ingest` restores or merges it.

    Example: perfsanity export backup/
    """
    from data import store
    from data.store import transfer
    from perfsanity.cli.terminal import say

    with store.reading(path) as db:
        transfer.export(db, path, folder)
    say(f"Exported to {folder}.")
