"""Who gets a report, and about whose cases. A recipient is one address or one Slack webhook."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from email.errors import InvalidHeaderDefect
from email.headerregistry import Address
from email.policy import default as modern

from data.errors import UserError
from data.model.settings import FILE, Settings
from data.text import one_line

WEBHOOK = "PERFSANITY_SLACK_WEBHOOK"
# The teams whose cases a report covers. No team stands for the whole fleet.
Scope = tuple[str, ...]
FLEET: Scope = ()


@dataclass(frozen=True, slots=True)
class Webhook:
    """The address is a secret, so only the name of the variable that holds it is kept."""

    variable: str

    @property
    def url(self) -> str:
        return os.environ.get(self.variable, "").strip()


@dataclass(frozen=True, slots=True)
class Recipient:
    target: Address | Webhook
    # The teams that list this recipient, and whether it gets the whole fleet anyway.
    teams: Scope = ()
    gets_everything: bool = False

    @property
    def scope(self) -> Scope:
        return FLEET if self.gets_everything else self.teams

    @property
    def name(self) -> str:
        """What its news is kept under. Two teams may put their own webhooks in one variable."""
        if isinstance(self.target, Webhook):
            return f"slack:{hashlib.sha256(self.target.url.encode()).hexdigest()[:16]}"
        return f"mailto:{self.target.addr_spec.lower()}"

    @property
    def predecessor(self) -> str | None:
        """The name under which format 1 kept the news of everyone on this channel."""
        if not self.gets_everything:
            return None
        return "slack" if isinstance(self.target, Webhook) else "email"


@dataclass(frozen=True, slots=True)
class Audience:
    recipients: list[Recipient]
    # Why some who are listed cannot be sent to. That must not hold up the others.
    problems: list[str]


def audience(settings: Settings, team: str | None = None) -> Audience:
    """All recipients, or one team's. One that is listed twice gets one report that covers both."""
    recipients: dict[str, Recipient] = {}
    problems = []
    for owner, where, entry in _listed(settings):
        try:
            targets = _targets(settings, entry)
        except UserError as error:
            if team in (None, owner):
                problems.append(f"{FILE}: {where}: {error}")
            continue
        for recipient in map(Recipient, targets):
            known = recipients.get(recipient.name, recipient)
            if owner is None:
                recipients[recipient.name] = replace(known, gets_everything=True)
            else:
                recipients[recipient.name] = replace(
                    known, teams=tuple(sorted({*known.teams, owner}))
                )
    chosen = [
        recipient for recipient in recipients.values() if team is None or team in recipient.teams
    ]
    return Audience(chosen, problems)


def _listed(settings: Settings) -> Iterator[tuple[str | None, str, str | Webhook]]:
    """Each entry as it was typed, after its team and its place in the settings."""
    for entry in _entries(settings.email.to if settings.email else []):
        yield None, "[email]", entry
    if Webhook(WEBHOOK).url:
        yield None, WEBHOOK, Webhook(WEBHOOK)
    for name, team in settings.teams.items():
        for entry in _entries(team.to):
            yield name, f"[teams.{name}]", entry
        if team.slack_webhook_env:
            yield name, f"[teams.{name}]", Webhook(team.slack_webhook_env)


def _entries(to: list[str] | str) -> list[str]:
    return [to] if isinstance(to, str) else to


def _targets(settings: Settings, entry: str | Webhook) -> list[Address] | list[Webhook]:
    if isinstance(entry, str):
        if not settings.email:
            raise UserError("there is no mail server to send through; add [email]")
        return addresses(entry)
    if "/" in entry.variable:
        raise UserError("`slack_webhook_env` is the name of a variable; put the webhook in one")
    if not entry.url:
        raise UserError(f"{entry.variable} is not set; put the team's Slack webhook in it")
    return [entry]


def addresses(text: str) -> list[Address]:
    """Read a list of addresses.

    `a@example.com, Bo <b@example.com>`, or with the semicolons that Outlook puts between.
    """
    try:
        header = modern.header_factory("To", one_line(text).replace(";", ",").strip(", "))
    except Exception:
        # On nonsense, the standard parser fails with errors of every type.
        header = None
    # The parser counts a local name, such as `root`, as a defect, but mail servers take it.
    if not (header and header.addresses) or (
        "@" in text and any(isinstance(defect, InvalidHeaderDefect) for defect in header.defects)
    ):
        raise UserError(f"{text!r} is not an address; write it as name@example.com")
    return list(header.addresses)
