"""Hand one message to a mail server or to Slack. Secrets come from the environment."""

import json
import os
import re
import smtplib
import ssl
import time
import urllib.request
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from email.message import EmailMessage
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from http.client import HTTPException
from urllib.error import HTTPError

from data.errors import UserError
from data.model.settings import FILE, Email
from report.recipients import Webhook

PASSWORD = "PERFSANITY_SMTP_PASSWORD"
TIMEOUT = 30
_PORTS = {"starttls": 587, "tls": 465, "none": 25}
# Seconds before each further try. What is still deferred then is news in the next report.
SMTP_WAITS = (2, 10, 30)
_DEFERRED = (
    f"the server calls this temporary, and {len(SMTP_WAITS) + 1} tries did not get through; "
    "the news is kept for the next report"
)
SLACK_ATTEMPTS = 4
# Seconds. The nightly job must not hang on a longer wait, and the news keeps until the next one.
LONGEST_WAIT = 120


@dataclass(frozen=True, slots=True)
class Receipt:
    """A message was accepted for each address but the refused, which come with the reason."""

    refused: dict[str, str]
    # Those of the refused that got a 4xx reply, which RFC 5321 makes temporary.
    deferred: tuple[str, ...] = ()
    # The server takes no message at all, so the next one need not be tried.
    is_unreachable: bool = False
    failed_goodbye: str | None = None


def send_email(settings: Email, message: EmailMessage, to: Sequence[str]) -> Receipt:
    """Send a message, and try again for those addresses alone that the server defers."""
    receipt = _try_email(settings, message, to)
    for wait in SMTP_WAITS:
        if not receipt.deferred:
            break
        time.sleep(wait)
        again = _try_email(settings, message, receipt.deferred)
        final = {key: why for key, why in receipt.refused.items() if key not in receipt.deferred}
        goodbye = receipt.failed_goodbye or again.failed_goodbye
        receipt = replace(again, refused=final | again.refused, failed_goodbye=goodbye)
    return receipt


def _try_email(settings: Email, message: EmailMessage, to: Sequence[str]) -> Receipt:
    place = f"{settings.host}:{_port(settings)}"
    try:
        server = _connect(settings)
    except UserError as error:
        return Receipt(dict.fromkeys(to, str(error)), is_unreachable=True)
    except (OSError, ValueError) as error:
        trouble = f"the report was not sent through {place}"
        return replace(
            _failure(to, trouble, error, f"check [email] in {FILE}"), is_unreachable=True
        )
    with closing(server):
        try:
            replies = server.send_message(message, to_addrs=to)
        except smtplib.SMTPRecipientsRefused as error:
            # A 421 ends the session before the message, also for addresses that were accepted.
            *_, last_reply = error.recipients.values()
            return _refusals(place, dict.fromkeys(to, last_reply) | error.recipients)
        except (OSError, ValueError) as error:
            trouble = f"{place} did not take the report for {', '.join(to)}"
            return _failure(to, trouble, error, f"check [email] in {FILE}, and the server's log")
        return replace(_refusals(place, replies), failed_goodbye=_say_goodbye(server, place))


def _failure(to: Sequence[str], trouble: str, error: Exception, remedy: str) -> Receipt:
    """The receipt of a message that reached nobody.

    If the connection dropped with no reply, the server may have it, so that is not tried again.
    """
    is_temporary = isinstance(error, smtplib.SMTPResponseException) and _is_4xx(error.smtp_code)
    why = f"{trouble} ({_reason(error)}); {_DEFERRED if is_temporary else remedy}"
    return Receipt(dict.fromkeys(to, why), tuple(to) if is_temporary else ())


def _refusals(place: str, replies: Mapping[str, tuple[int, bytes]]) -> Receipt:
    deferred = tuple(address for address, (code, _) in replies.items() if _is_4xx(code))
    refused = {
        address: f"{place} deferred {address} ({_reply(*reply)}); {_DEFERRED}"
        if address in deferred
        else f"{place} refused {address} ({_reply(*reply)}); check the address in {FILE}"
        for address, reply in replies.items()
    }
    return Receipt(refused, deferred)


def _is_4xx(code: int) -> bool:
    return 400 <= code < 500


def _say_goodbye(server: smtplib.SMTP, place: str) -> str | None:
    """End the session, and return a warning if that fails."""
    try:
        code, words = server.quit()
        if code < 400:
            return None
        trouble = _reply(code, words)
    except OSError as error:
        trouble = _reason(error)
    return f"{place} took the report, then failed to say goodbye ({trouble}); it counts as sent."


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
            raise UserError(f"{host}:{port}: {error} To send anyway, {remedy} in {FILE}") from error
        on_failure.pop_all()
    return server


def _password(settings: Email) -> str:
    if not settings.username:
        return ""
    if PASSWORD not in os.environ:
        raise UserError(f"{FILE} gives an e-mail username; put its password in {PASSWORD}")
    if not os.environ[PASSWORD].isascii():
        raise UserError(f"{PASSWORD} has a letter that the SMTP login cannot carry; use ASCII")
    if settings.security == "none" and settings.host not in ("localhost", "127.0.0.1", "::1"):
        raise UserError(
            f'{FILE}: security = "none" would send the password in the clear; use "starttls"'
        )
    return os.environ[PASSWORD]


def _reason(error: Exception) -> str:
    if isinstance(error, smtplib.SMTPResponseException):
        return _reply(error.smtp_code, error.smtp_error)
    return str(error)


def _reply(code: int, words: bytes | str) -> str:
    return f"{code} {words.decode(errors='replace') if isinstance(words, bytes) else words}"


class NoRedirects(urllib.request.HTTPRedirectHandler):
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
    opener = urllib.request.build_opener(NoRedirects)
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
    """Why Slack failed.

    Never the error's own text: the address is the secret, and some errors quote it.
    """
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
