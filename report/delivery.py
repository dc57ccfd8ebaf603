"""Send a report. Passwords and webhook addresses come from the environment, never a file."""

import json
import os
import smtplib
import ssl
import urllib.request
from email.message import EmailMessage
from http.client import HTTPException

from data.errors import UserError
from data.model.settings import FILE, Email

PASSWORD = "PERFSANITY_SMTP_PASSWORD"
WEBHOOK = "PERFSANITY_SLACK_WEBHOOK"
TIMEOUT = 30
_PORTS = {"starttls": 587, "tls": 465, "none": 25}


def send_email(settings: Email, message: EmailMessage) -> None:
    host, port = settings.host, settings.port or _PORTS[settings.security]
    if settings.username and PASSWORD not in os.environ:
        raise UserError(f"{FILE} gives an e-mail username; put its password in {PASSWORD}")
    if (
        settings.username
        and settings.security == "none"
        and host not in ("localhost", "127.0.0.1", "::1")
    ):
        raise UserError(
            f'{FILE}: security = "none" would send the password in the clear; use "starttls"'
        )
    # Unlike smtplib's own default, this context verifies the certificate and the host name.
    context = ssl.create_default_context()
    try:
        with (
            smtplib.SMTP_SSL(host, port, timeout=TIMEOUT, context=context)
            if settings.security == "tls"
            else smtplib.SMTP(host, port, timeout=TIMEOUT)
        ) as server:
            if settings.security == "starttls":
                server.starttls(context=context)
            if settings.username:
                server.login(settings.username, os.environ[PASSWORD])
            refused = server.send_message(message)
    except smtplib.SMTPNotSupportedError as error:
        remedy = (
            'set `security` to "tls" or "none"' if "STARTTLS" in str(error) else "remove `username`"
        )
        raise UserError(f"{host}:{port}: {error} To send anyway, {remedy} in {FILE}") from error
    except (OSError, ValueError) as error:
        raise UserError(
            f"the report was not sent through {host}:{port} ({error}); check [email] in {FILE}"
        ) from error
    if refused:
        raise UserError(f"{host}:{port} refused {', '.join(refused)}; check `to` in {FILE}")


def send_slack(text: str) -> None:
    body = json.dumps({"text": text, "unfurl_links": False, "unfurl_media": False}).encode()
    try:
        request = urllib.request.Request(
            os.environ[WEBHOOK], body, {"Content-Type": "application/json"}
        )
        urllib.request.urlopen(request, timeout=TIMEOUT).close()
    except (OSError, ValueError, HTTPException) as error:
        # The address is the secret, and some errors quote it.
        reason = getattr(error, "reason", None) or type(error).__name__
        raise UserError(f"the report was not sent to Slack ({reason}); check {WEBHOOK}") from error
