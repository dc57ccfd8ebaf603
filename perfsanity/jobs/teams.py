"""Narrow the fleet to the cases that a team owns, and find settings that can have no effect."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from analysis.incidents.summary import retell
from data.errors import UserError
from data.model.enums import State
from data.model.findings import Incident, LaneRow
from data.model.metrics import metric_named, recognise
from data.model.settings import FILE, CaseRule, Settings
from data.store import Database, incidents, lookups
from data.store.teams import case_metrics
from data.text import some


def team_names(settings: Settings) -> list[str]:
    return sorted({*settings.teams, *(rule.team for rule in settings.cases if rule.team)})


def require(settings: Settings, team: str | None) -> None:
    if team is not None and team not in (known := team_names(settings)):
        remedy = f"the teams are {some(known, 10)}" if known else f"name one in [[cases]] of {FILE}"
        raise UserError(f"there is no team {team!r}; {remedy}")


def lanes_of(db: Database, settings: Settings, team: str | None) -> list[LaneRow]:
    """The lanes that a team owns and has not retired. With no team, those of the whole fleet."""
    require(settings, team)
    lanes = lookups.active_lanes(db)
    if team is None:
        return lanes
    return [lane for lane in lanes if settings.policy(lane.case_name, lane.gpu).team == team]


def narrow(db: Database, listed: Sequence[Incident], lanes: Sequence[LaneRow]) -> list[Incident]:
    """The incidents that hit these lanes. One that hit others too is retold for these alone."""
    owned = {lane.key for lane in lanes}
    by_incident = defaultdict(list)
    for member in incidents.members_of_all(db, listed):
        by_incident[member.finding.filing.incident_id].append(member)
    narrowed = []
    for incident in listed:
        every = by_incident[incident.incident_id]
        standing = [member for member in every if member.finding.state != State.WITHDRAWN] or every
        if own := [member for member in standing if member.lane in owned]:
            narrowed.append(incident if own == standing else retell(incident, own))
    return narrowed


def warnings(db: Database, settings: Settings) -> list[str]:
    """What in the settings does nothing, and so is likely a slip."""
    unknown = [name for name in settings.detection.metrics if not metric_named(name).unit]
    if not (unknown or settings.cases or settings.teams):
        return []
    cases = case_metrics(db)
    found = [
        f"no case has {name!r} of [detection] metrics, so other metrics open incidents; correct it"
        for name in unknown
        if not any(name in measured for measured in cases.values())
    ]
    found += [text for rule in settings.cases for text in _rule_warnings(db, settings, rule, cases)]
    owners = {settings.policy(*case).team for case in cases}
    for team in team_names(settings):
        if team not in owners:
            found.append(f"team {team!r} owns no case; give it one in [[cases]]")
        elif team not in settings.teams:
            found.append(f"team {team!r} gets no report of its own; add [teams.{team}]")
    return [f"{FILE}: {text}." for text in dict.fromkeys(found)]


def _rule_warnings(
    db: Database, settings: Settings, rule: CaseRule, cases: dict[tuple[str, str], set[str]]
) -> Iterator[str]:
    covered = [metrics for case, metrics in cases.items() if settings.covers(rule, *case)]
    if not covered:
        on_gpu = f" on {rule.gpu}" if rule.gpu else ""
        yield f"{rule.match!r} matches no case{on_gpu}; the `cases` view has their names"
        return
    measured = set().union(*covered)
    for name in rule.limits or ():
        unchecked = f"the limit on {name!r} for {rule.match!r} is not checked"
        if name in measured:
            if name not in settings.metrics and name in lookups.unjudged_metrics(db):
                yield f"{unchecked}; say which way is `better` under [metrics.{name}]"
        elif (meant := recognise(name)) and meant.name != name:
            yield f"{unchecked}; the metric is called {meant.name}"
        elif measured:
            yield f"{unchecked}, since no such case has that metric"
