"""Commands for looking at incidents."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from perfsanity.cli.options import with_database

if TYPE_CHECKING:
    from data.model.settings import Settings

_AS_JSON = click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json"]),
    default="text",
    help="json is for programs.",
)


@click.command()
@click.option("--team", help="Only the cases that this team owns.")
@_AS_JSON
@with_database
def status(settings: Settings, path: Path, team: str | None, form: str) -> None:
    """List the open incidents, worst first.

    Example: perfsanity status
    """
    if form == "text":
        print_status(path, settings, team)
        return
    from data import store
    from perfsanity.jobs import documents

    with store.reading(path) as db:
        click.echo(documents.dumps(documents.status(db, settings, team)))


def print_status(path: Path, settings: Settings | None = None, team: str | None = None) -> None:
    from data import store
    from data.model.records import now
    from data.model.settings import Settings
    from data.store import suspects
    from data.text import count
    from perfsanity.cli import terminal
    from perfsanity.jobs import teams
    from perfsanity.jobs.status import survey
    from report.detail import morning

    settings = settings or Settings()
    with store.reading(path) as db:
        situation = survey(db, settings, () if team is None else (team,), now())
        guesses = suspects.top_suspects(db)
        for warning in teams.warnings(db, settings):
            terminal.note(warning)
    if situation.is_demo:
        terminal.say("This is the demo: every figure is synthetic.")
    fresh, beyond = situation.freshness, situation.breaches
    still_open = [incident for incident in situation.incidents if incident.is_open]
    terminal.say(fresh.sentence, bold=fresh.is_quiet or bool(fresh.late))
    terminal.say(
        f"{count(len(still_open), 'open incident')}." if still_open else "No open incidents."
    )
    for sentence in situation.doubts.sentences:
        terminal.say(sentence)
    if beyond:
        terminal.heading(f"{count(len({breach.lane for breach in beyond}), 'case')} beyond a limit")
        for breach in beyond:
            terminal.say(f"   {breach.lane}: {breach.sentence}")
    for heading, listed in morning(still_open).items():
        terminal.heading(f"{heading.capitalize()} ({len(listed):,})")
        for incident, left_open in listed:
            terminal.say()
            guess = guesses.get(incident.incident_id)
            terminal.incident(incident, fresh.as_of, left_open, guess, situation.short)


@click.command()
@click.argument("incident")
@click.option("--markdown", is_flag=True, help="Print a bug report to paste into a tracker.")
@_AS_JSON
@with_database
def show(settings: Settings, path: Path, incident: str, markdown: bool, form: str) -> None:
    """Show one incident with its evidence.

    Example: perfsanity show 3
    """
    from data import store
    from data.model.records import now
    from perfsanity.cli import terminal
    from perfsanity.jobs.show import load_detail
    from report.render import render

    with store.reading(path) as db:
        if form == "json":
            from perfsanity.jobs import documents

            click.echo(documents.dumps(documents.incident(db, settings, incident)))
            return
        detail = load_detail(db, settings, incident)
    if markdown:
        click.echo(render("bug.md", detail=detail, settings=settings), nl=False)
    else:
        terminal.incident(detail.incident, now(), detail.left_open)
        terminal.evidence(detail)
