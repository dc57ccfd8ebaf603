"""Bring changes and incidents up to date with the runs: load, analyse, save."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from analysis.findings import hidden_losses, silences, verification
from analysis.findings.groups import sibling_groups, to_analyse
from analysis.findings.lanes import analyse
from analysis.incidents import attention, grouping, identity
from analysis.incidents.placements import as_placed
from data.model.enums import State
from data.model.findings import Change, Finding, LaneKey, LaneRow, Silence
from data.model.history import CommitOrder, Lane
from data.model.readings import readings_with
from data.model.series import ChangeRow, SeriesRow
from data.model.settings import Settings
from data.store import Database, bugs, cases, history, incidents, runs, series
from perfsanity.jobs.analyse import commit_order, descriptions, explanations, suspect_ranks

# Groups of lanes are loaded about this many runs at a time, which bounds memory.
RUNS_AT_ONCE = 2_600_000


@dataclass(frozen=True, slots=True)
class _Results:
    """What the analysis of some lanes adds up to."""

    lanes: list[LaneRow] = field(default_factory=list)
    series: list[SeriesRow] = field(default_factory=list)
    changes: list[ChangeRow] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    # By key, the old silences of these lanes as they stand now.
    silences: dict[str, Silence] = field(default_factory=dict)


def refresh(db: Database, settings: Settings, touched: Collection[LaneKey]) -> None:
    """Analyse the touched lanes again with their siblings, then regroup all findings."""
    if shuffled := commit_order.put_in_order(db):
        touched = {*touched, *(lane for lane in runs.all_lanes(db) if lane.branch in shuffled)}
    order = history.commit_order(db)
    old = incidents.load_findings(db)
    is_first_import = not incidents.load_lane_rows(db)
    sizes, known = history.lane_sizes(db), cases.load_cases(db)
    siblings = sibling_groups({lane: known[lane[:2]].workload.model for lane in sizes})
    groups = to_analyse(touched, siblings, series.sibling_groups(db))
    touched = {*touched, *(lane for group in groups for lane in group)}

    aside = history.set_aside(db)
    found = _analyse(db, settings, _batches(db, groups, sizes), order, old, aside)
    only_aside = [aside[key] for key in (touched & aside.keys()) - sizes.keys() if aside[key].doubt]
    series.save_lanes(db, touched, found.lanes + only_aside, found.series, siblings)
    lanes = incidents.load_lane_rows(db)

    old = [found.silences.get(finding.key, finding) for finding in old]
    kept = [finding for finding in old if not _is_outdated(finding, touched)]
    outdated = [finding for finding in old if _is_outdated(finding, touched)]
    every = hidden_losses.unmask(kept + found.findings, lanes, settings)
    kept, fresh = every[: len(kept)], every[len(kept) :]
    newest = max((lane.last_run for lane in lanes), default=None)
    if is_first_import and newest:
        bugs.note_first_import(db, newest)
    fresh += [
        *silences.find_silences(lanes),
        *_inherited_losses(db, settings, every, outdated, lanes),
    ]

    heirs, withdrawn, claims = identity.inherit(
        fresh, outdated, None if is_first_import else newest
    )
    heirs = identity.with_keys(heirs, kept + withdrawn)
    claims += [(finding.filing.incident_id or 0, finding.key) for finding in kept]
    keys = {(identity.subject(heir), heir.since): heir.key for heir in heirs}
    series.save_changes(db, found.changes, lambda own: keys[identity.subject(own), own.since])
    _save_incidents(db, grouping.group(kept + heirs, order, siblings), withdrawn, claims, order)


def _is_outdated(finding: Finding, touched: Collection[LaneKey]) -> bool:
    """Whether a stored finding must be found again. Some depend on the whole fleet."""
    if finding.state == State.WITHDRAWN or (isinstance(finding, Change) and finding.inherited):
        return True
    return finding.ongoing if isinstance(finding, Silence) else finding.lane in touched


def _inherited_losses(
    db: Database,
    settings: Settings,
    every: Sequence[Finding],
    old: Sequence[Finding],
    lanes: Sequence[LaneRow],
) -> Iterator[Change]:
    """The losses that branches began with, but for those that people have closed at the source."""
    if len({lane.branch for lane in lanes}) > 1:
        closed, known = incidents.closed_keys(db), identity.inherit(every, old, None).heirs
        sources = [finding for finding in known if closed.isdisjoint(finding.filing.keys)]
        yield from hidden_losses.inherited_losses(
            sources, lanes, series.on_several_branches(db), settings
        )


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
) -> _Results:
    silent = {own.lane: own for own in old if isinstance(own, Silence) and own.ongoing}
    metrics, found = history.metrics(db, settings), _Results()
    readings = readings_with(settings.log_rules)
    for groups in batches:
        part = analyse(groups, order, metrics, settings)
        lanes = [lane for group in groups for lane in group]
        findings = explanations.explain_lanes(
            db, lanes, order, part.findings, part.series, readings
        )
        found.series.extend(part.series)
        found.changes.extend(part.changes)
        found.findings.extend(findings)
        by_lane = defaultdict(list)
        for finding in findings:
            by_lane[finding.lane].append(finding)
        for lane, fitted in zip(lanes, part.lanes, strict=True):
            ignored = aside[lane.key].last_run if lane.key in aside else None
            doubt = verification.doubt(lane, fitted, settings, by_lane[lane.key], ignored)
            found.lanes.append(silences.summarise(lane, order, by_lane[lane.key], doubt))
            if silence := silent.get(lane.key):
                found.silences[silence.key] = silences.settled(silence, lane, order)
    return found


def _save_incidents(
    db: Database,
    groups: list[list[Finding]],
    withdrawn: list[Finding],
    claims: list[tuple[int, str]],
    order: CommitOrder,
) -> None:
    if not (groups or withdrawn):
        return
    next_id = incidents.next_incident_id(db)
    groups, placed = as_placed(groups, incidents.placements(db))
    groups, merged = identity.number_groups(
        groups, claims, incidents.merged_ids(db), next_id, placed
    )
    live = [finding for group in groups for finding in group]
    live_ids = {finding.filing.incident_id for finding in live}
    ids = [finding.filing.incident_id or 0 for finding in withdrawn]
    withdrawn = [
        finding.filed(incident_id=merged.get(incident_id, incident_id))
        for finding, incident_id in zip(withdrawn, ids, strict=True)
    ]
    all_withdrawn = defaultdict(list)
    for finding in withdrawn:
        if finding.filing.incident_id not in live_ids:
            all_withdrawn[finding.filing.incident_id].append(finding)
    incidents.save_findings(db, live + withdrawn, merged)
    blips = attention.FleetBlips.of(series.fleet_blips(db))
    needs_attention = partial(attention.needs_attention, blips=blips)
    descriptions.describe_incidents(db, [*groups, *all_withdrawn.values()], order, needs_attention)
    suspect_ranks.rank_suspects(db)
