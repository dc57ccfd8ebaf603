"""Bring changes and incidents up to date with the runs: load, analyse, save."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import partial
from typing import Any, cast

from analysis.findings import missing
from analysis.findings.lanes import Analysed, analyse
from analysis.incidents import attention, grouping, identity
from data.model.findings import Finding, LaneKey
from data.model.history import CommitOrder
from data.model.settings import Settings
from data.model.words import Kind, State
from data.store import Database, commits, history, incidents, runs, series
from perfsanity import explaining


def refresh(db: Database, settings: Settings, touched: Collection[LaneKey]) -> None:
    """Analyse the touched lanes again, then regroup the findings of all lanes."""
    if shuffled := commits.put_in_order(db):
        touched = {*touched, *(lane for lane in runs.all_lanes(db) if lane.branch in shuffled)}
    order = history.commit_order(db)
    old = incidents.load_findings(db)
    is_first_import = not incidents.load_lane_rows(db)

    found = _analyse(db, settings, touched, order, old)
    series.save_lanes(db, touched, found.lanes, found.series)
    lanes = incidents.load_lane_rows(db)
    fresh = found.findings + missing.find_missing(lanes)

    kept: list[Finding] = []
    outdated: list[Finding] = []
    for finding in old:
        silence = finding.kind == Kind.MISSING
        redone = finding.state != State.RECOVERED if silence else finding.lane in touched
        (outdated if redone or finding.state == State.WITHDRAWN else kept).append(finding)
    newest = max((lane.last_run for lane in lanes), default=None)
    withdrawn, claims = identity.inherit(fresh, outdated, None if is_first_import else newest)
    identity.give_keys(kept + withdrawn + fresh)
    claims += [(finding.incident_id or 0, finding) for finding in kept]
    series.save_changes(db, found.changes)
    _regroup(db, kept + fresh, withdrawn, claims, order)


def _analyse(
    db: Database,
    settings: Settings,
    touched: Collection[LaneKey],
    order: CommitOrder,
    old: Sequence[Finding],
) -> Analysed:
    silent = {one.lane: one for one in old if one.kind == Kind.MISSING and one.ongoing}
    metrics = history.metrics(db, settings)
    found = Analysed()
    for batch in history.lane_batches(db, touched):
        part = analyse(batch, order, metrics, settings.detection)
        failures = explaining.explain_lanes(db, batch, order, part.findings, cast(Any, part.series))
        found.lanes += part.lanes
        found.series += part.series
        found.changes += part.changes
        found.findings += part.findings + failures
        for lane in batch:
            if lane.key in silent:
                missing.settle(silent[lane.key], lane, order)
    return found


def _regroup(
    db: Database,
    live: list[Finding],
    withdrawn: list[Finding],
    claims: list[tuple[int, Finding]],
    order: CommitOrder,
) -> None:
    groups = grouping.group(live, order)
    members = [group.findings for group in groups]
    merged = identity.number_groups(members, claims, incidents.next_incident_id(db))
    live_ids = {finding.incident_id for finding in live}
    all_withdrawn = defaultdict(list)
    for finding in withdrawn:
        finding.state = State.WITHDRAWN
        finding.incident_id = merged.get(finding.incident_id or 0, finding.incident_id)
        if finding.incident_id not in live_ids:
            all_withdrawn[finding.incident_id].append(finding)
    incidents.save_findings(db, live + withdrawn, merged)
    limits = attention.budget(series.fleet_blips(db))
    needs_attention = partial(attention.needs_attention, limits=limits)
    explaining.describe_incidents(db, [*members, *all_withdrawn.values()], order, needs_attention)
