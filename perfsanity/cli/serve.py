"""Commands that open the dashboard, on your own results or on the demo's."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dashboard import sign_in
from dashboard.server import FIRST_PORT, LOOPBACK, launch
from perfsanity.cli.incidents import print_status
from perfsanity.cli.options import with_database, with_path

if TYPE_CHECKING:
    from data.model.settings import Settings

PORT = click.option(
    "--port", type=click.IntRange(1, 65535), help=f"[default: the first free one from {FIRST_PORT}]"
)


@click.command()
@click.option(
    "--host",
    default=LOOPBACK,
    show_default=True,
    help="Address to listen on. Off loopback, triage needs sign-in.",
)
@PORT
@with_database
def serve(settings: Settings, path: Path, host: str, port: int | None) -> None:
    """Serve the dashboard.

    Example: perfsanity serve --port 8501
    """
    sign_in.check(settings.sign_in)
    launch(path, host, port, settings.dashboard_url)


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
    from data import store
    from data.model.records import now
    from data.store import incidents
    from perfsanity.cli import receipt, terminal
    from perfsanity.demo import FOLDER, build

    terminal.note(f"Writing 90 nights of synthetic results into {FOLDER}/ and loading them.")
    path, loaded = build(db)
    receipt.tell(loaded)
    print_status(path)
    terminal.heading("Over by now")
    with store.reading(path) as database:
        for incident in filter(
            lambda found: found.recovered_commit, incidents.all_incidents(database)
        ):
            terminal.say()
            terminal.incident(incident, now())
    terminal.say()
    terminal.note(f"Try: perfsanity show 5 --db {path}")
    if not no_serve:
        has_screen = sys.platform == "darwin" or bool(
            os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}
        )
        launch(path, LOOPBACK, port, open_browser=has_screen)


@click.command()
@with_path
def mcp(path: Path) -> None:
    """Serve coding agents, read-only, with the Model Context Protocol on standard input and output.

    Example: perfsanity mcp --db perfsanity.duckdb
    """
    from importlib.util import find_spec

    from data.errors import UserError

    if not find_spec("mcp"):
        raise UserError("this needs the MCP SDK; install perfsanity with its `mcp` extra")
    from perfsanity.mcp import server_for

    server_for(path.resolve()).run()
