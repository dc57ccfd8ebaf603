"""Start Streamlit with safe options: it would listen everywhere and send usage statistics."""

import ipaddress
import os
import socket
import sys
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from data.errors import UserError

LOOPBACK = "127.0.0.1"
FIRST_PORT = 8501


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def launch(
    path: Path,
    host: str,
    port: int | None,
    public_url: str | None = None,
    *,
    open_browser: bool = False,
) -> None:
    """Replace this process with Streamlit."""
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
    if is_loopback(host):
        # So that no web page can reach it by pointing a name of its own at this machine.
        # A proxy in front of it is known by `dashboard_url`.
        flags += [
            f"--server.allowedHosts={name}"
            for name in {host, "localhost", LOOPBACK, urlsplit(public_url or "").hostname}
            if name
        ]
    app = Path(__file__).with_name("app.py")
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
