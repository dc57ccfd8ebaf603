"""The nightly report as plain text, HTML, Markdown, a Slack message or a whole e-mail."""

import base64
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from pathlib import Path
from urllib.parse import urlencode

from data.errors import UserError
from data.model.settings import Settings
from report import chart
from report.cards import Part
from report.news import News
from report.recipients import Recipient, addresses
from report.render import render

# Gmail clips a message whose HTML is over about 100 KB. Encoding adds up to a third.
MAX_HTML = 70_000
MAX_SLACK = 12_000
MOST_IN_A_SECTION = 25


@dataclass(frozen=True, slots=True)
class Report:
    news: News
    recipients: Sequence[Recipient]
    settings: Settings
    parts: list[Part]
    charts: dict[int, bytes]

    @property
    def _dashboard_url(self) -> str | None:
        url, scope = self.settings.dashboard_url, self.news.situation.scope
        return f"{url}?{urlencode({'team': scope}, doseq=True)}" if url and scope else url

    def _render(self, kind: str, most_bytes: int, image: Callable[[int], str] = str) -> str:
        """Show fewer entries of each section until it fits. It says which it left out."""

        def fill(most: int, images: dict[int, str]) -> str:
            return render(
                f"report.{kind}",
                news=self.news,
                situation=self.news.situation,
                parts=self.parts,
                dashboard_url=self._dashboard_url,
                most=most,
                images=images,
                chart_width=chart.WIDTH,
            )

        # The pictures travel beside the text, so they do not count.
        blanks = dict.fromkeys(self.charts, "")
        sizes = range(MOST_IN_A_SECTION, 0, -1)
        most = next((size for size in sizes if len(fill(size, blanks).encode()) <= most_bytes), 0)
        return fill(most, {key: image(key) for key in self.charts})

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
        if self.settings.email:
            message["From"] = addresses(self.settings.email.sender)
        if to := [
            recipient.target
            for recipient in self.recipients
            if isinstance(recipient.target, Address)
        ]:
            message["To"] = to
        # Short enough for its header not to be folded, which breaks the link in some clients.
        cids = {
            key: f"chart{key}.{uuid.uuid4().hex[:12]}@perfsanity.invalid" for key in self.charts
        }
        html = self._render("html", MAX_HTML, lambda key: f"cid:{cids[key]}")
        message.set_content(self.text(), cte="quoted-printable")
        message.add_alternative(html, subtype="html", cte="base64")
        page = list(message.iter_parts())[-1]
        for key, png in self.charts.items():
            if cids[key] in html:
                page.add_related(png, "image", "png", cid=f"<{cids[key]}>", disposition="inline")
        return message

    def save(self, path: Path) -> None:
        """Write it to a file, in the form that the name's ending says."""
        match path.suffix.lower():
            case ".eml":
                content = self.email().as_bytes()
            case ".html":
                content = self.html().encode()
            case ".md":
                content = self.markdown().encode()
            case _:
                raise UserError(f"{path}: the name must end in .eml, .html or .md")
        try:
            path.write_bytes(content)
        except OSError as error:
            reason = error.strerror
            raise UserError(f"{path}: cannot write ({reason}); name another file") from error
