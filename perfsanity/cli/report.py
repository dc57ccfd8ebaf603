"""The command that makes and sends the nightly report."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from perfsanity.cli.options import with_database

if TYPE_CHECKING:
    from data.model.settings import Settings


@click.command()
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write a .eml, .html or .md file.",
)
@click.option("--send", is_flag=True, help="Send it, and bring the tracker's issues up to date.")
@click.option("--team", metavar="NAME", help="Only this team's cases; with --send, its recipients.")
@click.option(
    "--as-of", metavar="TIME", help="The time to judge ages and silence by.  [default: now]"
)
@with_database
def report(
    settings: Settings,
    path: Path,
    out: Path | None,
    send: bool,
    team: str | None,
    as_of: str | None,
) -> None:
    """Make the nightly report. With no option, print it.

    Example: perfsanity report --out report.html
    """
    from data import store
    from data.model.records import now
    from ingest.times import parse_time
    from perfsanity.cli.terminal import complain, note, say
    from perfsanity.jobs import report, teams, tracker

    time = parse_time(as_of) if as_of else now()
    with store.reading(path) as db:
        for warning in teams.warnings(db, settings):
            note(warning)
        if out:
            made = report.preview(db, settings, team, time)
            made.save(out)
            note(f"Wrote {out}: {made.news.subject}")
        elif not send:
            click.echo(report.preview(db, settings, team, time).text(), nl=False)
    if not send:
        return
    # The writer's lock keeps two jobs from telling the same news, and a database that cannot be
    # written fails before anything is sent.
    outcomes = []
    if settings.tracker:
        # First, so that the e-mail has the links, and in a write of its own, so that they last.
        with store.updating(path) as db:
            outcomes.append(tracker.keep_bugs(db, settings, settings.tracker, team))
    with store.updating(path) as db:
        outcomes.append(report.send(db, settings, team, time))
    for done in outcomes:
        for lines, tell in ((done.sent, say), (done.notes, note), (done.errors, complain)):
            for line in dict.fromkeys(lines):
                tell(line)
    if any(done.errors for done in outcomes):
        sys.exit(2)
