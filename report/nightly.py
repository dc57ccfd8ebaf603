"""The nightly report as plain text, HTML, Markdown, a Slack message or a whole e-mail."""

import base64
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from email.message import EmailMessage
from email.utils import formatdate, make_msgid

from data.model.findings import Incident
from data.model.settings import Settings
from data.store import Database
from report import chart
from report.news import SECTIONS, News
from report.render import render
from report.trends import load_trends, subject_of

# Gmail clips a message whose HTML is over about 100 KB. Encoding adds up to a third.
MAX_HTML = 70_000
MAX_SLACK = 12_000
MOST_IN_A_SECTION = 25
CHARTS = 8


@dataclass(frozen=True, slots=True)
class Report:
    news: News
    settings: Settings
    charts: dict[int, bytes]

    @classmethod
    def with_charts(cls, db: Database, settings: Settings, news: News) -> "Report":
        drawn: list[Incident] = [
            incident for name in ("new", "open", "recovered") for incident in news.sections[name]
        ][:CHARTS]
        trends = load_trends(db, settings, [subject_of(incident.lead) for incident in drawn])
        charts = {
            incident.incident_id: chart.draw(trend, incident.lead, news.covers_until)
            for incident in drawn
            if (trend := trends.get(subject_of(incident.lead)))
        }
        return cls(news, settings, {key: png for key, png in charts.items() if png})

    def _render(self, kind: str, most_bytes: int, image: Callable[[int], str] = str) -> str:
        """Show fewer incidents of each section until it fits. It says how many it left out."""
        for most in range(MOST_IN_A_SECTION, -1, -1):
            values = {
                "news": self.news,
                "settings": self.settings,
                "titles": SECTIONS,
                "most": most,
            }
            document = render(f"report.{kind}", images=dict.fromkeys(self.charts, ""), **values)
            if len(document.encode()) <= most_bytes:
                break
        return render(f"report.{kind}", images={key: image(key) for key in self.charts}, **values)

    def text(self) -> str:
        return self._render("txt", MAX_HTML)

    def markdown(self) -> str:
        return self._render("md", MAX_HTML)

    def slack(self) -> str:
        return self._render("slack", MAX_SLACK)

    def html(self) -> str:
        """A page that stands alone, with its charts inside it."""
        return self._render(
            "html",
            MAX_HTML,
            lambda key: "data:image/png;base64," + base64.b64encode(self.charts[key]).decode(),
        )

    def email(self) -> EmailMessage:
        message = EmailMessage()
        message["Subject"], message["Date"] = self.news.subject, formatdate(usegmt=True)
        message["Message-ID"] = make_msgid(domain="perfsanity.invalid")
        message["Auto-Submitted"] = "auto-generated"
        if email := self.settings.email:
            message["From"] = email.sender
            message["To"] = email.to if isinstance(email.to, str) else ", ".join(email.to)
        # Short enough for its header not to be folded, which breaks the link in some clients.
        cids = {
            key: f"<chart{key}.{uuid.uuid4().hex[:12]}@perfsanity.invalid>" for key in self.charts
        }
        html = self._render("html", MAX_HTML, lambda key: f"cid:{cids[key][1:-1]}")
        message.set_content(self.text(), cte="quoted-printable")
        message.add_alternative(html, subtype="html", cte="base64")
        page = list(message.iter_parts())[-1]
        for key, png in self.charts.items():
            if cids[key][1:-1] in html:
                page.add_related(png, "image", "png", cid=cids[key], disposition="inline")
        return message
