"""Bring changes and incidents up to date with the runs: load, analyse, save."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial

from analysis.findings import missing, proof
from analysis.findings.lanes import Analysed, analyse
from analysis.findings.siblings import sibling_groups, to_analyse
from analysis.incidents import attention, grouping, identity
from data.model.findings import Finding, LaneKey, LaneRow
from data.model.history import CommitOrder, Lane
from data.model.series import SeriesRow
from data.model.settings import Settings
from data.model.words import Kind, State
from data.store import Database, cases, history, incidents, runs, series
from perfsanity import describing, explaining, ordering, suspecting

# Groups of lanes are loaded about this many runs at a time, which bounds memory.
RUNS_AT_ONCE = 2_600_000


def refresh(db: Database, settings: Settings, touched: Collection[LaneKey]) -> None:
    """Analyse the touched lanes again with their siblings, then regroup all findings."""
    if shuffled := ordering.put_in_order(db):
        touched = {*touched, *(lane for lane in runs.all_lanes(db) if lane.branch in shuffled)}
    order = history.commit_order(db)
    old = incidents.load_findings(db)
    is_first_import = not incidents.load_lane_rows(db)
    sizes, known = history.lane_sizes(db), cases.load_cases(db)
    siblings = sibling_groups({lane: known[lane[:2]].workload.model for lane in sizes})
    groups = to_analyse(touched, siblings, series.sibling_groups(db))
    touched = {*touched, *(lane for group in groups for lane in group)}

    aside = history.set_aside(db)
    summaries, found = _analyse(db, settings, _batches(db, groups, sizes), order, old, aside)
    summaries += [aside[key] for key in (touched & aside.keys()) - sizes.keys() if aside[key].doubt]
    series.save_lanes(db, touched, summaries, found.series, siblings)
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
    _save_incidents(db, grouping.group(kept + fresh, order, siblings), withdrawn, claims, order)
    suspecting.rank_suspects(db)


def _batches(
    db: Database, groups: Sequence[Sequence[LaneKey]], sizes: Mapping[LaneKey, int]
) -> Iterator[list[list[Lane]]]:
    batches, total = defaultdict(list), 0
    for group in groups:
        batches[total // RUNS_AT_ONCE].append(group)
        total += sum(sizes[lane] for lane in group)
    for batch in batches.values():
        lanes = iter(history.load_lanes(db, [lane for group in batch for lane in group]))
        yield [[next(lanes) for _ in group] for group in batch]


def _analyse(
    db: Database,
    settings: Settings,
    batches: Iterator[list[list[Lane]]],
    order: CommitOrder,
    old: Sequence[Finding],
    aside: Mapping[LaneKey, LaneRow],
) -> tuple[list[LaneRow], Analysed]:
    silent = {one.lane: one for one in old if one.kind == Kind.MISSING and one.ongoing}
    metrics = history.metrics(db, settings)
    summaries, found = [], Analysed()
    for groups in batches:
        part = analyse(groups, order, metrics, settings)
        lanes = [lane for group in groups for lane in group]
        failures = explaining.explain_lanes(db, lanes, order, part.findings, part.series)
        found.series += part.series
        found.changes += part.changes
        found.findings += part.findings + failures
        findings, rows = defaultdict(list), defaultdict[LaneKey, dict[str, SeriesRow]](dict)
        for finding in part.findings + failures:
            findings[finding.lane].append(finding)
        for row in part.series:
            rows[LaneKey(row.case_name, row.gpu, row.branch)][row.metric] = row
        for lane in lanes:
            own = findings[lane.key]
            ignored = aside[lane.key].last_run if lane.key in aside else None
            doubt = proof.doubt(lane, rows[lane.key], settings, own, ignored)
            summaries.append(missing.summarise(lane, order, own, doubt))
            if lane.key in silent:
                missing.settle(silent[lane.key], lane, order)
    return summaries, found


def _save_incidents(
    db: Database,
    groups: list[list[Finding]],
    withdrawn: list[Finding],
    claims: list[identity.Claim],
    order: CommitOrder,
) -> None:
    next_id = incidents.next_incident_id(db)
    merged = identity.number_groups(groups, claims, incidents.merged_ids(db), next_id)
    live = [finding for group in groups for finding in group]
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
    describing.describe_incidents(db, [*groups, *all_withdrawn.values()], order, needs_attention)
