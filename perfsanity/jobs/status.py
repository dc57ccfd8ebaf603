"""How the fleet stands: its incidents, its broken limits and its unverified cases."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from data.model.enums import Triage
from data.model.findings import LaneRow
from data.model.settings import Settings
from data.model.short_names import Shorten
from data.store import Database, incidents, lookups
from data.store.teams import LAST_MONTH
from perfsanity.jobs import teams
from report.freshness import freshness
from report.limits import Breach
from report.news import Situation
from report.recipients import Scope
from report.unverified import UnverifiedCases


def survey(db: Database, settings: Settings, scope: Scope, as_of: datetime) -> Situation:
    """The situation of the whole fleet, or of the teams in `scope`."""
    lanes = lookups.active_lanes(db)
    covers_until = min(as_of, max((lane.last_run for lane in lanes), default=as_of))
    listed = incidents.all_incidents(db)
    if scope:
        lanes = [lane for team in scope for lane in teams.lanes_of(db, settings, team)]
        listed = teams.narrow(db, listed, lanes)
    failures, keys = defaultdict(set), {lane.key for lane in lanes}
    for member in incidents.open_failures(db):
        if member.is_open and member.lane in keys:
            failures[member.finding.filing.incident_id or 0].add(member.finding.key)
    short = lookups.short_names(db)
    return Situation(
        scope,
        freshness(lanes, as_of, short),
        covers_until,
        [incident for incident in listed if incident.triage in (Triage.NEW, Triage.ACKNOWLEDGED)],
        dict(failures),
        [
            incident.incident_id
            for incident in listed
            if incident.lead.ongoing and incident.triage in (Triage.EXPECTED, Triage.NOISE)
        ],
        breaches(db, settings, lanes),
        unverified_cases(db, settings, lanes, short),
        lookups.is_demo(db),
        short,
    )


def unverified_cases(
    db: Database, settings: Settings, lanes: Sequence[LaneRow], short: Shorten
) -> UnverifiedCases:
    """Those of these lanes that are not shown to be well, but for the advisory ones."""
    states, unverified, unwell = lookups.states_with_no_incident(db), {}, {}
    for lane in lanes:
        state = states.get(lane.key, "ok")
        if state in ("ok", "retired") or settings.policy(lane.case_name, lane.gpu).advisory:
            continue
        if state == "unverified" and lane.doubt:
            unverified[lane.key] = lane.doubt
        else:
            unwell[lane.key] = state
    retried = [lane.key for lane in lanes if lane.was_retried and states.get(lane.key) != "stopped"]
    return UnverifiedCases(unverified, unwell, retried, short)


def breaches(db: Database, settings: Settings, lanes: Sequence[LaneRow]) -> list[Breach]:
    """The limits that these lanes' newest points break, the newest breaches first."""
    if not any(rule.limits for rule in settings.cases):
        return []
    # These bring numpy, which `status` otherwise does without.
    from analysis.findings.outcomes import beyond_limit
    from analysis.model.points import points_of
    from data.store import history

    limits = {lane.key: settings.policy(lane.case_name, lane.gpu).limits for lane in lanes}
    limited = [key for key, own in limits.items() if own]
    names = {name for own in limits.values() for name in own}
    metrics, order = history.metrics(db, settings), history.commit_order(db)
    found = []
    for lane in history.load_lanes(db, limited, LAST_MONTH, only=names) if limited else ():
        for name in limits[lane.key].keys() & lane.values.keys():
            metric, limit, points = metrics[name], limits[lane.key][name], points_of(lane, name)
            if metric.higher_is_better is None:
                continue
            if streak := beyond_limit(points, limit, higher_is_better=metric.higher_is_better):
                value, commit = float(points.values[-1]), order.shas[points.ranks[-1]]
                time = points.times[-1].item()
                found.append(
                    Breach(
                        lane.key, metric, limit, value, commit, time, streak, streak == len(points)
                    )
                )
    return sorted(found, key=lambda one: (one.streak, one.lane, one.metric.name))
