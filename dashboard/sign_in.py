"""Who may change things. Anyone who reaches the dashboard may read it."""

from __future__ import annotations

import tomllib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from data.addresses import is_loopback
from data.errors import UserError
from data.text import some

if TYPE_CHECKING:
    from data.model.settings import Settings, SignIn

_PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP")
# What `st.login()` needs under [auth]. The provider's keys may be under [auth.default] instead.
_AUTH_KEYS = ("redirect_uri", "cookie_secret")
_PROVIDER_KEYS = ("client_id", "client_secret", "server_metadata_url")


@dataclass(frozen=True, slots=True)
class Visit:
    # The address that the server listens on, and the one that the connection came from.
    host: str
    peer: str
    headers: Mapping[str, str]
    oidc_user: str | None = None


class ReadOnly(Exception):
    """This visitor may not change anything. The message says why."""


def check(sign_in: SignIn) -> None:
    """Refuse at the start what would otherwise fail at someone's first visit."""
    _proxies(sign_in)
    if sign_in.oidc:
        _check_oidc()


def _check_oidc() -> None:
    """Refuse incomplete OIDC secrets.

    Reads the secrets itself: `st.secrets` would settle Streamlit's options before ours.
    """
    from streamlit import config

    if not find_spec("authlib"):
        raise UserError(
            "sign-in with OIDC needs another package; install perfsanity with its `oidc` extra"
        )
    files = list(map(Path, config.get_config_files("secrets.toml")))
    auth: Any = None
    for path in filter(Path.is_file, files):
        try:
            auth = tomllib.loads(path.read_text(encoding="utf-8")).get("auth", auth)
        except (OSError, ValueError) as error:
            raise UserError(f"{path}: cannot be read ({error}); correct it") from error
    missing = _lacking(auth, _AUTH_KEYS) + _lacking(
        auth.get("default", auth) if isinstance(auth, dict) else None, _PROVIDER_KEYS
    )
    # Streamlit can be told to take its secrets from elsewhere, and then checks them at sign-in.
    if missing and not config.is_manually_set("secrets.files"):
        raise UserError(
            f"sign-in with OIDC lacks {some(missing, len(missing))}; "
            f"add what is missing under [auth] in {files[-1]}"
        )


def _lacking(section: object, keys: tuple[str, ...]) -> list[str]:
    return [key for key in keys if not (isinstance(section, dict) and section.get(key))]


def visitor(settings: Settings, visit: Visit, local_user: str) -> str:
    """The name that this visitor's decisions are stored under."""
    if settings.sign_in.user_header:
        return _named_by_proxy(settings.sign_in, settings.sign_in.user_header, visit)
    if settings.sign_in.oidc:
        if not visit.oidc_user:
            raise ReadOnly("sign in to make changes")
        return visit.oidc_user
    public = settings.dashboard_url and not is_loopback(urlsplit(settings.dashboard_url).hostname)
    if public or not is_loopback(visit.host) or any(map(visit.headers.get, _PROXY_HEADERS)):
        raise ReadOnly("others can reach it, and the settings have no [sign_in]")
    return local_user


def _named_by_proxy(sign_in: SignIn, header: str, visit: Visit) -> str:
    peer = ip_address(visit.peer)
    # A socket for both families shows an IPv4 peer as ::ffff:a.b.c.d.
    peer = getattr(peer, "ipv4_mapped", None) or peer
    if not peer.is_loopback and not any(peer in network for network in _proxies(sign_in)):
        raise ReadOnly(f"{peer} is not among the trusted_proxies of [sign_in]")
    name = visit.headers.get(header, "").strip()
    if not name:
        raise ReadOnly(f"the proxy sent no {header}")
    # Proxies send UTF-8, which the server has read as Latin-1.
    with suppress(UnicodeError):
        name = name.encode("latin-1").decode()
    return name


def _proxies(sign_in: SignIn) -> list[IPv4Network | IPv6Network]:
    try:
        return [ip_network(entry, strict=False) for entry in sign_in.trusted_proxies]
    except ValueError as error:
        raise UserError(
            f"[sign_in] trusted_proxies: {error}; write one such as 10.0.0.5 or 10.0.0.0/24"
        ) from error
