"""What a report says of each incident and each breach of a limit, in whichever form it is sent."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from data.model.enums import Kind, State
from data.model.findings import Incident
from data.model.settings import Settings
from data.model.suspects import Suspect
from data.text import clip, some
from report.detail import facts, incident_url, label, sign, suspect_url, where
from report.limits import Breach
from report.news import News

# A report is read in a few minutes. It tells this many pieces of news in full, or with less news
# this many entries, and gives a line each to this many more of a section.
MOST_NEWS, FEWEST_IN_FULL, MOST_BRIEF = 8, 3, 8


@dataclass(frozen=True, slots=True, kw_only=True)
class Card:
    incident_id: int | None = None
    sign: str
    # The kind whose colour it takes; None for what needs nobody this morning.
    tone: Kind | None
    label: str
    facts: Sequence[str] = ()
    where: str
    summary: str
    # Further lines: the top suspect, and what was open on cases that have stopped.
    notes: Sequence[str] = ()
    commit_url: str | None = None
    url: str | None = None
    bug_url: str | None = None
    # Whether it is told in one line, which has `aside` in place of its summary and notes.
    is_brief: bool = False
    aside: str = ""


@dataclass(frozen=True, slots=True)
class Part:
    title: str
    cards: list[Card]

    def shown(self, most: int) -> list[Card]:
        in_full = sum(not card.is_brief for card in self.cards)
        return self.cards[: min(most, in_full + MOST_BRIEF)]

    def left_out(self, most: int) -> str | None:
        if not (rest := self.cards[len(self.shown(most)) :]):
            return None
        ids = [f"#{card.incident_id}" for card in rest if card.incident_id]
        named = f": {some(ids, 100)}" if ids else "; `perfsanity status` lists them all"
        return f"{len(rest):,} more left out to keep this message short{named}."


def parts(news: News, tops: Mapping[int, Suspect], settings: Settings) -> list[Part]:
    """The parts of a report. Broken limits are no incidents, and follow the news."""
    new, *others = (
        Part(
            section,
            [
                _incident_card(incident, tops.get(incident.incident_id), settings, news)
                for incident in listed
            ],
        )
        for section, listed in news.sections.items()
    )
    by_lane = defaultdict(list)
    for breach in news.situation.breaches:
        by_lane[breach.lane].append(breach)
    beyond = Part("Beyond a limit", list(map(_breach_card, by_lane.values())))
    found = [_abridged(new, MOST_NEWS), beyond]
    for part in others:
        room = FEWEST_IN_FULL - sum(len(earlier.cards) for earlier in found)
        found.append(_abridged(part, room))
    return [part for part in found if part.cards]


def _abridged(part: Part, in_full: int) -> Part:
    cards = [replace(card, is_brief=place >= in_full) for place, card in enumerate(part.cards)]
    return Part(part.title, cards)


def _breach_card(breaches: Sequence[Breach]) -> Card:
    lane = breaches[0].lane
    branch = "" if lane.branch == "main" else f", branch {lane.branch}"
    return Card(
        sign="!",
        tone=Kind.REGRESSION,
        label=clip(some([breach.metric.label for breach in breaches]), 100),
        where=clip(f"{lane}{branch}", 200),
        summary=clip(" ".join(breach.sentence for breach in breaches), 900),
    )


def _incident_card(
    incident: Incident, suspect: Suspect | None, settings: Settings, news: News
) -> Card:
    is_urgent = incident.is_open and incident.needs_attention and not incident.has_stopped
    if not incident.is_open:
        suspect = None
    notes = [suspect.guess] if suspect else []
    aside = ""
    if left_open := news.left_open.get(incident.incident_id):
        names = [f"#{other.incident_id} {label(other)}" for other in left_open]
        notes.append(f"Open when it stopped: {some(names, 10)}.")
        aside = f", with {some(names, 2)} open"
    return Card(
        incident_id=incident.incident_id,
        sign="✓" if incident.state == State.RECOVERED else sign(incident),
        tone=incident.kind if is_urgent or incident.kind == Kind.IMPROVEMENT else None,
        label=label(incident),
        facts=facts(incident, news.situation.freshness.as_of),
        where=clip(news.situation.short(where(incident)), 200),
        summary=clip(news.situation.short(incident.summary), 900),
        notes=[clip(note, 500) for note in notes],
        commit_url=suspect_url(settings, suspect) if suspect else None,
        url=incident_url(settings, incident.incident_id, news.situation.scope),
        bug_url=incident.bug_url,
        aside=aside,
    )
