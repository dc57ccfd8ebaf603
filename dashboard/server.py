"""Start Streamlit so that it listens only where it is told to, and asks nothing of the network."""

from __future__ import annotations

import os
import socket
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from data.addresses import is_loopback
from data.errors import UserError

if TYPE_CHECKING:
    from starlette.types import ASGIApp, Receive, Scope, Send

LOOPBACK = "127.0.0.1"
FIRST_PORT = 8501
LOOK = {
    "client.toolbarMode": "viewer",
    "client.showErrorDetails": "type",
    "theme.baseFontSize": 15,
    "theme.paddingTop": "0.5rem",
    "theme.paddingBottom": "3rem",
    "theme.light.primaryColor": "#0072b2",
    "theme.dark.primaryColor": "#3d9bd6",
}


def launch(
    path: Path,
    host: str,
    port: int | None,
    public_url: str | None = None,
    *,
    open_browser: bool = False,
) -> None:
    """Serve until the process is stopped."""
    import streamlit as st
    from starlette.middleware import Middleware

    options = _options(host, _free_port(host, port), public_url)
    os.environ["PERFSANITY_DB"] = str(path.absolute())
    # Uvicorn would put the address that a proxy claims for its visitor in place of the proxy's own.
    os.environ["FORWARDED_ALLOW_IPS"] = ""
    _forbid_address_lookups()

    @asynccontextmanager
    async def started(_app: object) -> AsyncIterator[None]:
        if open_browser:
            address = f"http://{host}:{options['server.port']}"
            Thread(target=webbrowser.open, args=[address], daemon=True).start()
        yield

    prefix = Middleware(_under_prefix, options["server.baseUrlPath"])
    app = st.App(Path(__file__).with_name("app.py"), lifespan=started, middleware=[prefix])
    app.run(config=options)


def _options(host: str, port: int, public_url: str | None) -> dict[str, Any]:
    public = urlsplit(public_url or "")
    options = LOOK | {
        "server.address": host,
        "server.port": port,
        "server.headless": True,
        "server.fileWatcherType": "none",
        "server.baseUrlPath": unquote(public.path).rstrip("/"),
        "browser.gatherUsageStats": False,
        "runner.magicEnabled": False,
        # A full collection after each drawing would hold up the sending of it.
        "runner.postScriptGC": False,
    }
    if public_url:
        # A proxy may send a Host of its own, so that the browser's origin looks foreign.
        options["server.corsAllowedOrigins"] = [f"{public.scheme}://{public.netloc}"]
    if is_loopback(host):
        # So that no web page can reach it by pointing a name of its own at this machine.
        names = {host, "localhost", LOOPBACK, public.hostname}
        options["server.allowedHosts"] = sorted(filter(None, names))
    return options


def _forbid_address_lookups() -> None:
    """Keep Streamlit off the network.

    Streamlit asks a web service for this machine's address, and no option turns that off. It does
    so for its greeting, and before it refuses a foreign origin.
    """
    from streamlit import net_util

    for lookup in ("get_external_ip", "get_internal_ip"):
        setattr(net_util, lookup, lambda: None)


def _under_prefix(app: ASGIApp, prefix: str) -> ASGIApp:
    """Serve a proxy that strips the path prefix as one that passes it on."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        if "path" in scope and not f"{scope['path']}/".startswith(f"{prefix}/"):
            scope["path"] = prefix + scope["path"]
        await app(scope, receive, send)

    return serve


def _free_port(host: str, wanted: int | None) -> int:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for port in [wanted] if wanted else range(FIRST_PORT, FIRST_PORT + 100):
        with suppress(OSError), socket.create_server((host, port), family=family):
            return port
    raise UserError(
        f"cannot listen on {host}:{wanted or FIRST_PORT}; choose another --host or --port"
    )
