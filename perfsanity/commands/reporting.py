"""The command that makes and sends the nightly report."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from data.errors import UserError
from perfsanity.commands import with_database

if TYPE_CHECKING:
    from collections.abc import Callable
    from datetime import datetime

    from data.model.settings import Settings


@click.command()
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write a .eml, .html or .md file.",
)
@click.option("--send", is_flag=True, help="Send it, and remember what it told.")
@click.option(
    "--as-of", metavar="TIME", help="The time to judge ages and silence by.  [default: now]"
)
@with_database
def report(settings: Settings, path: Path, out: Path | None, send: bool, as_of: str | None) -> None:
    """Make the nightly report. With no option, print it.

    Example: perfsanity report --out report.html
    """
    from data import store
    from data.model.records import now
    from ingest.times import parse_time
    from perfsanity.terminal import note
    from report.news import gather
    from report.nightly import Report

    forms: dict[str, Callable[[Report], bytes]] = {
        ".eml": lambda made: made.email().as_bytes(),
        ".html": lambda made: made.html().encode(),
        ".md": lambda made: made.markdown().encode(),
    }
    if out and out.suffix.lower() not in forms:
        raise UserError(f"{out}: the name must end in .eml, .html or .md")
    time = parse_time(as_of) if as_of else now()
    if out or not send:
        with store.reading(path) as db:
            made = Report.with_charts(db, settings, gather(db, "email", time))
        if not out:
            click.echo(made.text(), nl=False)
            return
        try:
            out.write_bytes(forms[out.suffix.lower()](made))
        except OSError as error:
            raise UserError(f"{out}: cannot write ({error.strerror}); name another file") from error
        note(f"Wrote {out}: {made.news.subject}")
    if send:
        _send(settings, path, time)


def _send(settings: Settings, path: Path, as_of: datetime) -> None:
    """Each channel keeps its own news, so one that fails holds nothing back from the other."""
    from data import store
    from data.store import reports
    from perfsanity.terminal import complain, say
    from report import delivery
    from report.news import gather
    from report.nightly import Report

    channels = ["email"] * bool(settings.email) + ["slack"] * bool(os.environ.get(delivery.WEBHOOK))
    if not channels:
        raise UserError(
            f"nowhere to send it; add [email] to perfsanity.toml, or set {delivery.WEBHOOK}"
        )
    failed = False
    for channel in channels:
        with store.reading(path) as db:
            made = Report.with_charts(db, settings, gather(db, channel, as_of))
        told = None
        try:
            if channel == "email" and settings.email:
                delivery.send_email(settings.email, made.email())
            else:
                delivery.send_slack(made.slack())
            told = made.news.told
            say(f"Sent by {channel}: {made.news.subject}")
        except UserError as error:
            complain(str(error))
            failed = True
        with store.updating(path) as db:
            reports.record(db, channel, made.news.covers_until, told)
    if failed:
        sys.exit(2)
