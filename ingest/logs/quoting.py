"""Whatever is kept of a log's text goes through here, which bounds it and hides its secrets."""

from collections.abc import Iterable
from dataclasses import dataclass

from data.model.records import Event
from data.secrets import redact
from ingest.logs.lines import varying_removed

MAX_TEXT = 600


@dataclass(slots=True)
class Quoter:
    source: str
    secrets: list[str]

    def hide(self, secrets: Iterable[str]) -> None:
        self.secrets = sorted({*self.secrets, *secrets})

    def text(self, *lines: str) -> str:
        # Cut only after redacting: half a credential may no longer look like one.
        redacted = redact("\n".join(line[: 4 * MAX_TEXT] for line in lines), self.secrets)
        return "\n".join(line[:MAX_TEXT] for line in redacted.split("\n"))

    def event(self, kind: str, signature: str, number: int, line: str) -> Event:
        return Event(kind, self.text(signature), self.source, number, self.text(line.strip()))

    def signature(self, message: str) -> str:
        return varying_removed(self.text(message))
