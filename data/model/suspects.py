"""The commits that could have caused an incident."""

from dataclasses import dataclass

from data.text import short


@dataclass(frozen=True, slots=True)
class Suspect:
    """A commit in an incident's range. Its rank is a guess, from 1 for the likeliest."""

    sha: str
    rank: int
    # One or two sentences.
    reason: str
    # Empty where no repository or imported history has shown the commit.
    subject: str
    author: str
    url: str | None
    # The library that it is a commit of, unless it is the engine's.
    component: str | None = None

    def __str__(self) -> str:
        subject = f" “{self.subject}”" if self.subject else ""
        author = f" by {self.author}" if self.author else ""
        return f"{self.name}{subject}{author}"

    @property
    def name(self) -> str:
        return f"{self.component} {short(self.sha)}" if self.component else short(self.sha)

    @property
    def guess(self) -> str:
        """How every place names an incident's top suspect."""
        return f"Best guess: {self}. {self.reason}"
