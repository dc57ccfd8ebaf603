"""Hold each incident against the rest of the fleet, and write what every place shows of it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from analysis.explain import common_traits, renames, spared
from analysis.incidents.commit_range import commit_range
from analysis.incidents.notes import notes_of
from analysis.incidents.priority import current_members
from analysis.incidents.summary import describe
from data.model.clues import AnyClue, Difference, SlowHost
from data.model.enums import Kind, State
from data.model.findings import Finding, Frame, Incident, LaneKey, Member
from data.model.history import CommitOrder
from data.model.witnesses import Witness
from data.model.workload import Case, Workload
from data.store import Database, clue_queries, history, incidents
from data.store.cases import load_cases
from data.store.notes import load_notes

# Who was hit takes a look at every case, so a large fleet has it for its broadest incidents only.
MAX_LOOKS = 20_000
MIN_SURVEYED = 3

Workloads = Mapping[tuple[str, str], Workload]
# Each incident's findings, and the clues about an incident by its place among them.
Groups = Sequence[Sequence[Finding]]
Found = dict[int, list[AnyClue]]


def describe_incidents(
    db: Database,
    groups: Sequence[Sequence[Finding]],
    order: CommitOrder,
    needs_attention: Callable[[Sequence[Finding]], bool],
) -> None:
    """Write the range, summary and priority of each incident, whose findings are saved already."""
    every, cases = incidents.as_members(db, groups), load_cases(db)
    current = list(map(current_members, every))
    leads = [members[0] for members in current]
    frames = [_range(*pair, cases, order) for pair in zip(leads, groups, strict=True)]
    workloads = {key: case.workload for key, case in cases.items()}
    found = _survey(db, groups, leads, order, workloads) | _renames(db, groups, workloads)
    rows, culprits, notes = [], incidents.culprits(db), load_notes(db)
    for place, (members, frame) in enumerate(zip(every, frames, strict=True)):
        ongoing = [member.finding for member in current[place] if member.finding.ongoing]
        whole = replace(
            frame,
            clues=tuple(found.get(place, ())),
            culprit=culprits.get(leads[place].finding.filing.incident_id or 0),
            notes=notes_of(groups[place], leads[place].finding, notes, order),
        )
        rows.append(describe(members, whole, needs_attention=needs_attention(ongoing)))
    incidents.save_descriptions(db, rows)


def redescribe(db: Database, described: Sequence[Incident], frames: Mapping[int, Frame]) -> None:
    """Write again the summaries of those incidents whose frame is another now."""
    changed = [own for own in described if frames[own.incident_id] != own.frame]
    members = defaultdict(list)
    for member in incidents.members_of_all(db, changed) if changed else ():
        if member.finding.state != State.WITHDRAWN:
            members[member.finding.filing.incident_id].append(member)
    rows = [
        describe(
            members[own.incident_id], frames[own.incident_id], needs_attention=own.needs_attention
        )
        for own in changed
    ]
    incidents.save_descriptions(db, rows)


def _range(
    lead: Member,
    group: Sequence[Finding],
    cases: Mapping[tuple[str, str], Case],
    order: CommitOrder,
) -> Frame:
    def family(lane: LaneKey) -> tuple[str, str]:
        return cases[lane[:2]].family if lane[:2] in cases else lane.case_name, lane.gpu

    kin = [finding for finding in group if family(finding.lane) == family(lead.lane)]
    others = [finding for finding in group if family(finding.lane) != family(lead.lane)]
    return commit_range(lead.finding, kin, others, order)


def _survey(
    db: Database, every: Groups, first: Sequence[Member], order: CommitOrder, workloads: Workloads
) -> Found:
    """Which differences fail to separate the cases hit from the spared, and what does."""
    leads = {
        place: lead
        for place, member in enumerate(first)
        if (lead := member.finding).state != State.WITHDRAWN and lead.kind != Kind.MISSING
    }
    sizes = {place: len({finding.lane for finding in every[place]}) for place in leads}
    broad = [
        place
        for place, lead in leads.items()
        if lead.ongoing
        and lead.kind != Kind.IMPROVEMENT
        and sizes[place] >= common_traits.MIN_CASES
    ]
    broad.sort(key=lambda place: (not first[place].is_open, -sizes[place]))
    del broad[max(MAX_LOOKS // max(len(workloads), 1), MIN_SURVEYED) :]
    telling = common_traits.telling_keys(clue_queries.distinct_values(db)) if broad else []
    asked = {}
    for place, lead in leads.items():
        keys = [clue.keys[0] for clue in lead.explanation.clues if isinstance(clue, Difference)]
        if place in broad:
            asked[place] = lead, keys + telling
        elif keys:
            asked[place] = lead, keys

    found: Found = {}
    for place, witnesses in _witnesses(db, asked, order, workloads):
        lead = leads[place]
        hit, unmoved = spared.hit_and_spared(every[place], lead, witnesses)
        found[place] = list(spared.coincidences(lead, hit, unmoved))
        if place in broad:
            # "Only" is a claim about every case hit, also one that did not run on those nights.
            unseen = {member.lane for member in every[place]} - {case.lane for case in hit}
            hit += [Witness(lane, workloads.get(lane[:2], Workload())) for lane in sorted(unseen)]
            shared = common_traits.commonalities(hit, unmoved)
            found[place] += shared
            if not any(isinstance(clue, SlowHost) for clue in lead.explanation.clues):
                found[place] += common_traits.shared_host(hit, shared)
    return found


def _witnesses(
    db: Database,
    asked: Mapping[int, tuple[Finding, list[str]]],
    order: CommitOrder,
    workloads: Workloads,
) -> Iterator[tuple[int, list[Witness]]]:
    """For each lead, the cases that ran on both sides of it, with these keys of their configs."""
    pairs = {
        place: both for place, (lead, _) in asked.items() if (both := spared.windows(lead, order))
    }
    if not pairs:
        return
    seen = clue_queries.sightings(db, [window for both in pairs.values() for window in both])
    sides = dict(zip(pairs, zip(seen[::2], seen[1::2], strict=True), strict=True))
    runs = {
        place: [seen_before.last_run for seen_before in before.values()]
        + [seen_after.first_run for seen_after in after.values()]
        for place, (before, after) in sides.items()
    }
    configs = clue_queries.settings_of(db, ((runs[place], asked[place][1]) for place in pairs))
    for place, (before, after) in sides.items():
        witnesses = [
            Witness(
                lane,
                workloads.get(lane[:2], Workload()),
                before[lane].level,
                after[lane].level,
                configs.get(before[lane].last_run, {}),
                configs.get(after[lane].first_run, {}),
            )
            for lane in after
            if lane in before
        ]
        yield place, witnesses


def _renames(db: Database, every: Groups, workloads: Workloads) -> Found:
    silences = {
        place: silent
        for place, members in enumerate(every)
        if (
            silent := [
                member for member in members if member.kind == Kind.MISSING and member.ongoing
            ]
        )
    }
    lives = clue_queries.lives(db) if silences else {}
    run_ids = {
        place: (
            {
                silence.lane: lives[silence.lane].last_run
                for silence in silent
                if silence.lane in lives
            },
            {life.lane: life.first_run for life in begun},
        )
        for place, silent in silences.items()
        if (begun := renames.began_then(silent, lives.values()))
    }
    if not run_ids:
        return {}
    wanted = {run_id for both in run_ids.values() for side in both for run_id in side.values()}
    details = history.run_details(db, wanted)

    def ends(runs: Mapping[LaneKey, int]) -> list[renames.End]:
        return [
            renames.End(lane, workloads.get(lane[:2], Workload()), details[run_id])
            for lane, run_id in runs.items()
        ]

    return {place: list(renames.successors(*map(ends, both))) for place, both in run_ids.items()}
