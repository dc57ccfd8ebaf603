"""Send every recipient its report, and remember what reached whom."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from email.headerregistry import Address

from data.errors import UserError
from data.model.reports import Memory
from data.model.settings import FILE, Email, Settings
from data.store import Database, reports, suspects
from perfsanity.jobs import teams
from perfsanity.jobs.status import survey
from perfsanity.jobs.trends import load_trends, subject_of
from report import chart, delivery
from report.cards import Part, parts
from report.news import News, Section, news_for
from report.nightly import Report
from report.recipients import FLEET, WEBHOOK, Recipient, Webhook, audience


@dataclass(slots=True)
class Deliveries:
    sent: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def preview(db: Database, settings: Settings, team: str | None, as_of: datetime) -> Report:
    """The report on the fleet or a team, with the news that its first recipient would get."""
    scope = FLEET if team is None else (team,)
    recipients = [
        recipient
        for recipient in audience(settings, team).recipients
        if scope or recipient.gets_everything
    ]
    memory = (
        reports.recall(db, recipients[0].name, recipients[0].predecessor)
        if recipients
        else Memory()
    )
    return _make(db, settings, news_for(survey(db, settings, scope, as_of), memory), recipients)


def send(db: Database, settings: Settings, team: str | None, as_of: datetime) -> Deliveries:
    """Send each recipient its own news. One that is not reached holds nothing back from others."""
    teams.require(settings, team)
    listed = audience(settings, team)
    if not (listed.recipients or listed.problems or settings.tracker):
        fleet = f"add [email] to {FILE}, or set {WEBHOOK}"
        remedy = f"give [teams.{team}] a `to` in {FILE}" if team else fleet
        raise UserError(f"nowhere to send it; {remedy}")
    outcome = Deliveries(errors=list(listed.problems))
    # All are made before one is sent, since an error here undoes the record of what was.
    editions = _editions(db, settings, listed.recipients, as_of)
    server = settings.email
    for report in editions:
        reached: Sequence[Recipient] = []
        try:
            if isinstance(webhook := report.recipients[0].target, Webhook):
                delivery.send_slack(webhook, report.slack())
                outcome.sent.append(f"Sent to Slack ({webhook.variable}): {report.news.subject}")
                reached = report.recipients
            elif server:
                reached, is_unreachable = _mail(server, report, outcome)
                server = None if is_unreachable else server
        except UserError as error:
            outcome.errors.append(str(error))
        for recipient in report.recipients:
            told = report.news.told if recipient in reached else None
            situation = report.news.situation
            reports.record(db, recipient.name, situation.covers_until, told, situation.failures)
    return outcome


def _editions(
    db: Database, settings: Settings, recipients: list[Recipient], as_of: datetime
) -> list[Report]:
    """Make each distinct report.

    Addresses with the same news share one e-mail, so that a reply reaches them all.
    """
    situations = {
        scope: survey(db, settings, scope, as_of)
        for scope in {recipient.scope for recipient in recipients}
    }
    editions: dict[object, tuple[list[Recipient], News]] = {}
    for recipient in recipients:
        memory = reports.recall(db, recipient.name, recipient.predecessor)
        news = news_for(situations[recipient.scope], memory)
        ids = tuple(tuple(member.incident_id for member in part) for part in news.sections.values())
        # A server without SMTPUTF8 refuses a whole message for one address that needs it.
        is_alone = isinstance(recipient.target, Webhook) or not recipient.name.isascii()
        key = recipient.name if is_alone else (recipient.scope, ids)
        editions.setdefault(key, ([], news))[0].append(recipient)
    return [_make(db, settings, news, group) for group, news in editions.values()]


def _mail(server: Email, report: Report, outcome: Deliveries) -> tuple[list[Recipient], bool]:
    """Mail a report. Return the recipients it reached, and whether the server is unreachable."""
    recipients = {
        recipient.target.addr_spec: recipient
        for recipient in report.recipients
        if isinstance(recipient.target, Address)
    }
    receipt = delivery.send_email(server, report.email(), list(recipients))
    reached = [address for address in recipients if address not in receipt.refused]
    if reached:
        outcome.sent.append(f"Sent to {', '.join(reached)}: {report.news.subject}")
    outcome.errors += dict.fromkeys(receipt.refused.values())
    if receipt.failed_goodbye:
        outcome.notes.append(receipt.failed_goodbye)
    return [recipients[address] for address in reached], receipt.is_unreachable


def _make(db: Database, settings: Settings, news: News, recipients: Sequence[Recipient]) -> Report:
    told = parts(news, suspects.top_suspects(db), settings)
    return Report(news, recipients, settings, told, _charts(db, settings, news, told))


def _charts(db: Database, settings: Settings, news: News, told: Sequence[Part]) -> dict[int, bytes]:
    sections = (Section.NEW, Section.OPEN, Section.RECOVERED)
    in_full = {card.incident_id for part in told for card in part.cards if not card.is_brief}
    listed = (incident for section in sections for incident in news.sections[section])
    drawn = [incident for incident in listed if incident.incident_id in in_full]
    trends = load_trends(db, settings, [subject_of(incident.lead) for incident in drawn])
    return {
        incident.incident_id: png
        for incident in drawn
        if (trend := trends.get(subject_of(incident.lead)))
        and (png := chart.draw(trend, incident.lead, news.situation.covers_until))
    }
