"""Send every reader its report, and remember what reached whom."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from email.headerregistry import Address

from data.errors import UserError
from data.model.settings import FILE, Email, Settings
from data.store import Database, reports
from data.store.reports import Memory
from report import delivery, teams
from report.news import News, news_for, survey
from report.nightly import Report
from report.readers import FLEET, WEBHOOK, Reader, Webhook, audience


@dataclass(slots=True)
class Outcome:
    sent: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def preview(db: Database, settings: Settings, team: str | None, as_of: datetime) -> Report:
    """The report on the fleet or a team, with the news that its first reader would get."""
    scope = FLEET if team is None else (team,)
    readers = [one for one in audience(settings, team).readers if scope or one.gets_everything]
    memory = reports.recall(db, readers[0].name, readers[0].predecessor) if readers else Memory()
    return Report.make(db, settings, news_for(survey(db, settings, scope, as_of), memory), readers)


def send(db: Database, settings: Settings, team: str | None, as_of: datetime) -> Outcome:
    """Each reader keeps its own news, so one that is not reached holds nothing back from others."""
    teams.require(settings, team)
    listed = audience(settings, team)
    if not listed.readers and not listed.problems:
        fleet = f"add [email] to {FILE}, or set {WEBHOOK}"
        remedy = f"give [teams.{team}] a `to` in {FILE}" if team else fleet
        raise UserError(f"nowhere to send it; {remedy}")
    outcome = Outcome(errors=list(listed.problems))
    # All are made before one is sent, since an error here undoes the record of what was.
    editions = _editions(db, settings, listed.readers, as_of)
    server = settings.email
    for report in editions:
        reached: Sequence[Reader] = []
        try:
            if isinstance(webhook := report.readers[0].target, Webhook):
                delivery.send_slack(webhook, report.slack())
                outcome.sent.append(f"Sent to Slack ({webhook.variable}): {report.news.subject}")
                reached = report.readers
            elif server:
                reached, is_unreachable = _mail(server, report, outcome)
                server = None if is_unreachable else server
        except UserError as error:
            outcome.errors.append(str(error))
        for reader in report.readers:
            told = report.news.told if reader in reached else None
            situation = report.news.situation
            reports.record(db, reader.name, situation.covers_until, told, situation.failures)
    return outcome


def _editions(
    db: Database, settings: Settings, readers: list[Reader], as_of: datetime
) -> list[Report]:
    """Addresses with the same news share one e-mail, so that a reply reaches them all."""
    situations = {
        scope: survey(db, settings, scope, as_of) for scope in {one.scope for one in readers}
    }
    editions: dict[object, tuple[list[Reader], News]] = {}
    for reader in readers:
        memory = reports.recall(db, reader.name, reader.predecessor)
        news = news_for(situations[reader.scope], memory)
        ids = tuple(tuple(one.incident_id for one in part) for part in news.sections.values())
        # A server without SMTPUTF8 refuses a whole message for one address that needs it.
        is_alone = isinstance(reader.target, Webhook) or not reader.name.isascii()
        key = reader.name if is_alone else (reader.scope, ids)
        editions.setdefault(key, ([], news))[0].append(reader)
    return [Report.make(db, settings, news, group) for group, news in editions.values()]


def _mail(server: Email, report: Report, outcome: Outcome) -> tuple[list[Reader], bool]:
    """Mail a report. Return the readers it reached, and whether the server is unreachable."""
    readers = {
        one.target.addr_spec: one for one in report.readers if isinstance(one.target, Address)
    }
    receipt = delivery.send_email(server, report.email(), list(readers))
    reached = [address for address in readers if address not in receipt.refused]
    if reached:
        outcome.sent.append(f"Sent to {', '.join(reached)}: {report.news.subject}")
    outcome.errors += dict.fromkeys(receipt.refused.values())
    if receipt.failed_goodbye:
        outcome.notes.append(receipt.failed_goodbye)
    return [readers[address] for address in reached], receipt.is_unreachable
