"""Commands that bring incidents to people: the dashboard, the report and the demo."""

from __future__ import annotations

import os
import socket
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import click

from data.errors import UserError
from perfsanity.commands import with_database
from perfsanity.commands.looking import print_status

if TYPE_CHECKING:
    from collections.abc import Callable
    from datetime import datetime

    from data.settings import Settings

LOOPBACK = "127.0.0.1"
FIRST_PORT = 8501
PORT = click.option(
    "--port", type=click.IntRange(1, 65535), help=f"[default: the first free one from {FIRST_PORT}]"
)


@click.command()
@click.option(
    "--host", default=LOOPBACK, show_default=True, help="On any other, triage needs sign-in."
)
@PORT
@with_database
def serve(settings: Settings, path: Path, host: str, port: int | None) -> None:
    """Serve the dashboard.

    Example: perfsanity serve --port 8501
    """
    if settings.sign_in.oidc and not find_spec("authlib"):
        raise UserError(
            "sign-in with OIDC needs another package; install perfsanity with its `oidc` extra"
        )
    _serve(path, host, port, settings.dashboard_url)


def _serve(
    path: Path,
    host: str,
    port: int | None,
    public_url: str | None = None,
    *,
    open_browser: bool = False,
) -> None:
    import dashboard

    options = {
        "server.address": host,
        "server.port": _free_port(host, port),
        "server.headless": not open_browser,
        "server.showEmailPrompt": False,
        "server.fileWatcherType": "none",
        "browser.gatherUsageStats": False,
        # Left to itself, Streamlit asks a web service for this machine's public address.
        "browser.serverAddress": "localhost" if host in ("0.0.0.0", "::") else host,
        "client.toolbarMode": "viewer",
        "client.showErrorDetails": "type",
        "runner.magicEnabled": False,
        "theme.light.primaryColor": "#0072b2",
        "theme.dark.primaryColor": "#3d9bd6",
    }
    flags = [f"--{name}={setting}" for name, setting in options.items()]
    if dashboard.is_loopback(host):
        # So that no web page can reach it by pointing a name of its own at this machine.
        # A proxy in front of it is known by `dashboard_url`.
        flags += [
            f"--server.allowedHosts={name}"
            for name in {host, "localhost", LOOPBACK, urlsplit(public_url or "").hostname}
            if name
        ]
    app = Path(dashboard.__file__).with_name("app.py")
    sys.stdout.flush()
    # -P keeps a `data.py` in the current folder from standing in for our package.
    command = [sys.executable, "-P", "-m", "streamlit", "run", str(app), *flags]
    os.execve(sys.executable, command, os.environ | {"PERFSANITY_DB": str(path.absolute())})


def _free_port(host: str, wanted: int | None) -> int:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for port in [wanted] if wanted else range(FIRST_PORT, FIRST_PORT + 100):
        with suppress(OSError), socket.create_server((host, port), family=family):
            return port
    raise UserError(
        f"cannot listen on {host}:{wanted or FIRST_PORT}; choose another --host or --port"
    )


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
    from data.records import now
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
    from data import reports, store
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


@click.command()
@click.option("--no-serve", is_flag=True, help="Print the incidents and do not open the dashboard.")
@PORT
@click.option(
    "--db",
    type=click.Path(dir_okay=False, path_type=Path),
    help="[default: perfsanity-demo/demo.duckdb]",
)
def demo(no_serve: bool, port: int | None, db: Path | None) -> None:
    """Load a synthetic history with real kinds of incident, and open the dashboard.

    Its files go into perfsanity-demo/. It never touches your own database.

    Example: perfsanity demo --no-serve
    """
    from data import incidents, store
    from data.records import now
    from perfsanity import terminal
    from perfsanity.demo import build

    path = build(db)
    print_status(path)
    terminal.heading("Over by now")
    with store.reading(path) as database:
        for incident in incidents.list_incidents(database, "v.state = 'recovered'"):
            terminal.say()
            terminal.incident(incident, now())
    terminal.say()
    terminal.note(f"Try: perfsanity show 1 --db {path}")
    if not no_serve:
        has_screen = sys.platform == "darwin" or bool(
            os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}
        )
        _serve(path, LOOPBACK, port, open_browser=has_screen)
