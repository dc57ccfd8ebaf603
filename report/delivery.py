"""Hand one message to a mail server or to Slack. Secrets come from the environment."""

import json
import os
import re
import smtplib
import ssl
import time
import urllib.request
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.message import EmailMessage
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from http.client import HTTPException
from urllib.error import HTTPError

from data.errors import UserError
from data.model.settings import FILE, Email
from report.readers import Webhook

PASSWORD = "PERFSANITY_SMTP_PASSWORD"
TIMEOUT = 30
_PORTS = {"starttls": 587, "tls": 465, "none": 25}
SLACK_ATTEMPTS = 4
# Seconds. The nightly job must not hang on a longer wait, and the news keeps until the next one.
LONGEST_WAIT = 120


class Unreachable(UserError):
    """The mail server takes no message at all, so the next one need not be tried."""


@dataclass(frozen=True, slots=True)
class Receipt:
    """A message was accepted for each address but the refused, which come with the reason."""

    refused: dict[str, str]
    failed_goodbye: str | None = None


def send_email(settings: Email, message: EmailMessage, to: Sequence[str]) -> Receipt:
    place = f"{settings.host}:{_port(settings)}"
    with closing(_connect(settings)) as server:
        try:
            replies = server.send_message(message, to_addrs=to)
        except (OSError, ValueError) as error:
            raise UserError(
                f"{place} did not take the report for {', '.join(to)} ({_reason(error)}); "
                f"check the addresses in {FILE}"
            ) from error
        refused = {
            address: f"{place} refused {address} ({_reply(*reply)}); check the address in {FILE}"
            for address, reply in replies.items()
        }
        try:
            code, words = server.quit()
            trouble = None if code < 400 else _reply(code, words)
        except OSError as error:
            trouble = _reason(error)
    goodbye = f"{place} took the report, then failed to say goodbye ({trouble}); it counts as sent."
    return Receipt(refused, goodbye if trouble else None)


def _port(settings: Email) -> int:
    return settings.port or _PORTS[settings.security]


def _connect(settings: Email) -> smtplib.SMTP:
    host, port, password = settings.host, _port(settings), _password(settings)
    # Unlike smtplib's own default, this context verifies the certificate and the host name.
    context = ssl.create_default_context()
    with ExitStack() as on_failure:
        try:
            server = (
                smtplib.SMTP_SSL(host, port, timeout=TIMEOUT, context=context)
                if settings.security == "tls"
                else smtplib.SMTP(host, port, timeout=TIMEOUT)
            )
            on_failure.callback(server.close)
            if settings.security == "starttls":
                server.starttls(context=context)
            if settings.username:
                server.login(settings.username, password)
        except smtplib.SMTPNotSupportedError as error:
            is_tls = "STARTTLS" in str(error)
            remedy = 'set `security` to "tls" or "none"' if is_tls else "remove `username`"
            raise Unreachable(
                f"{host}:{port}: {error} To send anyway, {remedy} in {FILE}"
            ) from error
        except (OSError, ValueError) as error:
            raise Unreachable(
                f"the report was not sent through {host}:{port} ({_reason(error)}); "
                f"check [email] in {FILE}"
            ) from error
        on_failure.pop_all()
    return server


def _password(settings: Email) -> str:
    if not settings.username:
        return ""
    if PASSWORD not in os.environ:
        raise Unreachable(f"{FILE} gives an e-mail username; put its password in {PASSWORD}")
    if not os.environ[PASSWORD].isascii():
        raise Unreachable(f"{PASSWORD} has a letter that the SMTP login cannot carry; use ASCII")
    if settings.security == "none" and settings.host not in ("localhost", "127.0.0.1", "::1"):
        raise Unreachable(
            f'{FILE}: security = "none" would send the password in the clear; use "starttls"'
        )
    return os.environ[PASSWORD]


def _reason(error: Exception) -> str:
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        return ", ".join(dict.fromkeys(_reply(*reply) for reply in error.recipients.values()))
    if isinstance(error, smtplib.SMTPResponseException):
        return _reply(error.smtp_code, error.smtp_error)
    return str(error)


def _reply(code: int, words: bytes | str) -> str:
    return f"{code} {words.decode(errors='replace') if isinstance(words, bytes) else words}"


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect turns the POST into a GET of some page, which succeeds and delivers nothing."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def send_slack(webhook: Webhook, text: str) -> None:
    if not webhook.url.startswith(("https://", "http://")):
        raise UserError(f"{webhook.variable} is no web address; put a Slack webhook in it")
    body = json.dumps({"text": text, "unfurl_links": False, "unfurl_media": False}).encode()
    try:
        _post(urllib.request.Request(webhook.url, body, {"Content-Type": "application/json"}))
    except (OSError, ValueError, HTTPException) as error:
        raise UserError(
            f"the report was not sent to Slack ({_slack_reason(error)}); check {webhook.variable}"
        ) from error


def _post(request: urllib.request.Request) -> None:
    opener = urllib.request.build_opener(_NoRedirects)
    for attempt in range(1, SLACK_ATTEMPTS + 1):
        try:
            opener.open(request, timeout=TIMEOUT).close()
            return
        except HTTPError as error:
            wait = retry_after(error.headers.get("Retry-After", ""))
            is_throttled = error.code == HTTPStatus.TOO_MANY_REQUESTS
            if not is_throttled or wait > LONGEST_WAIT or attempt == SLACK_ATTEMPTS:
                raise
            error.close()
        time.sleep(wait)


def retry_after(header: str) -> float:
    """The seconds to wait. RFC 9110 allows a number or a date; Slack's limit is one a second."""
    if header.strip().isdecimal():
        return float(header)
    try:
        until = parsedate_to_datetime(header).replace(tzinfo=UTC)
    except ValueError:
        return 1.0
    return max((until - datetime.now(UTC)).total_seconds(), 0.0)


def _slack_reason(error: Exception) -> str:
    """Never the error's own text: the address is the secret, and some errors quote it."""
    if not isinstance(error, HTTPError):
        return str(getattr(error, "reason", None) or type(error).__name__)
    reason = f"HTTP {error.code}"
    if error.code < HTTPStatus.BAD_REQUEST:
        return f"{reason}, a redirect"
    # Slack names its refusal in a word, such as channel_is_archived.
    with error, suppress(OSError, HTTPException):
        if word := re.fullmatch(rb"[a-z_]+", error.read(100)):
            return f"{reason}, {word[0].decode()}"
    return reason
