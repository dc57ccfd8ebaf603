"""Commands for looking at incidents and deciding about them."""

from __future__ import annotations

import json
import sys
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import click

from perfsanity.commands import with_database, with_path

if TYPE_CHECKING:
    from data.model.settings import Settings

TABLE_ROWS = 1000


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
    from data.store import browse, incidents, suspects
    from data.text import count
    from perfsanity import terminal
    from report import teams
    from report.detail import morning
    from report.doubts import doubts
    from report.freshness import freshness
    from report.limits import breaches

    settings = settings or Settings()
    with store.reading(path) as db:
        lanes = teams.lanes_of(db, settings, team)
        still_open = incidents.open_incidents(db)
        if team is not None:
            still_open = [one for one in teams.narrow(db, still_open, lanes) if one.is_open]
        guesses = suspects.top_suspects(db)
        beyond, unproved = breaches(db, settings, lanes), doubts(db, settings, lanes)
        for warning in teams.warnings(db, settings):
            terminal.note(warning)
        if browse.is_demo(db):
            terminal.say("This is the demo: every figure is synthetic.")
    fresh = freshness(lanes, now())
    terminal.say(fresh.sentence, bold=fresh.is_quiet or bool(fresh.late))
    terminal.say(
        f"{count(len(still_open), 'open incident')}." if still_open else "No open incidents."
    )
    for sentence in unproved.sentences:
        terminal.say(sentence)
    if beyond:
        terminal.heading(f"{count(len({one.lane for one in beyond}), 'case')} beyond a limit")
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
    from perfsanity import terminal
    from report.detail import load_detail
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
    from perfsanity.terminal import say
    from perfsanity.updating import updating

    if state is None and all(detail is None for detail in details.values()):
        raise click.UsageError("Give --as, --assign, --bug or --note.")
    decision = triage.Decision(
        state, triage.local_user(), [(case, gpu)] if case or gpu else None, **details
    )
    with updating(path) as update:
        cases = triage.triage(update.db, incident, decision)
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
    from data.store import retirement, triage
    from data.text import count
    from perfsanity.terminal import say
    from perfsanity.updating import updating

    if not (case or gpu or branch):
        raise click.UsageError("Give --case, --gpu or --branch.")
    with updating(path) as update:
        cases = retirement.retire(update.db, case, gpu, branch, triage.local_user(), undo=undo)
    say(f"{'Took back the retirement of' if undo else 'Retired'} {count(cases, 'case')}.")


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
            from perfsanity import terminal

            terminal.table(columns, islice(rows, TABLE_ROWS))
            if next(rows, None) is not None:
                terminal.note(f"These are the first {TABLE_ROWS:,} rows; --format csv gives all.")
