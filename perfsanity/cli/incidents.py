"""Commands for looking at incidents and deciding about them."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from perfsanity.cli.options import with_database, with_path

if TYPE_CHECKING:
    from data.model.settings import Settings


@click.command()
@click.option("--team", help="Only the cases that this team owns.")
@with_database
def status(settings: Settings, path: Path, team: str | None) -> None:
    """List the open incidents, worst first.

    Example: perfsanity status
    """
    print_status(path, settings, team)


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
            terminal.incident(incident, fresh.as_of, left_open, guesses.get(incident.incident_id))


@click.command()
@click.argument("incident")
@click.option("--markdown", is_flag=True, help="Print a bug report to paste into a tracker.")
@with_database
def show(settings: Settings, path: Path, incident: str, markdown: bool) -> None:
    """Show one incident with its evidence.

    Example: perfsanity show 3
    """
    from data import store
    from data.model.records import now
    from perfsanity.cli import terminal
    from perfsanity.jobs.show import load_detail
    from report.render import render

    with store.reading(path) as db:
        detail = load_detail(db, settings, incident)
    if markdown:
        click.echo(render("bug.md", detail=detail, settings=settings), nl=False)
    else:
        terminal.incident(detail.incident, now(), detail.left_open)
        terminal.evidence(detail)


@click.command()
@click.argument("incident")
@click.option(
    "--as",
    "state",
    type=click.Choice(["acknowledged", "expected", "noise", "new"], case_sensitive=False),
    help="acknowledged keeps it open; expected and noise close it; new takes a mark back.",
)
@click.option("--case", help="Only this case of the incident.")
@click.option("--gpu", help="Only its cases on this GPU type.")
@click.option("--bug", "bug_url", metavar="URL", help="Link to the bug.")
@click.option("--note", help="Why.")
@click.option("--assign", "assignee", metavar="NAME", help="Who is on it; '' for nobody.")
@with_path
def triage(
    path: Path,
    incident: str,
    state: str | None,
    case: str | None,
    gpu: str | None,
    **details: str | None,
) -> None:
    """Record what you decided about an incident.

    Example: perfsanity triage 3 --as expected --note 'new transfer path'
    """
    from data.store import triage
    from data.text import count
    from perfsanity.cli.terminal import say
    from perfsanity.jobs import decide

    if state is None and all(detail is None for detail in details.values()):
        raise click.UsageError("Give --as, --assign, --bug or --note.")
    decision = triage.Decision(
        state, triage.local_user(), [(case, gpu)] if case or gpu else None, **details
    )
    cases = decide.mark(path, incident, decision)
    if state:
        say(f"Marked {count(cases, 'case')} of incident {incident} as {state}.")
    if details["assignee"] is not None:
        say(f"Incident {incident} is assigned to {details['assignee'].strip() or 'nobody'}.")
    elif not state:
        say(f"Noted for incident {incident}.")


@click.command()
@click.option("--case", help="The case that will not run again.")
@click.option("--gpu", help="The GPU type that is gone.")
@click.option("--branch", help="The branch that has ended, such as an old release's.")
@click.option("--undo", is_flag=True, help="Expect it again.")
@with_path
def retire(path: Path, case: str | None, gpu: str | None, branch: str | None, undo: bool) -> None:
    """Stop expecting a case, a GPU or a branch, and close what is open for it.

    Its history stays, and it is watched again as soon as it runs again.

    Example: perfsanity retire --gpu H200
    """
    from data.store import triage
    from data.text import count
    from perfsanity.cli.terminal import say
    from perfsanity.jobs import decide

    if not (case or gpu or branch):
        raise click.UsageError("Give --case, --gpu or --branch.")
    cases = decide.retire(path, [(case, gpu, branch)], triage.local_user(), undo=undo)
    say(f"{'Took back the retirement of' if undo else 'Retired'} {count(cases, 'case')}.")
