"""Let findings and incidents keep their ids, and so their triage, when they are worked out anew."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from data.model.enums import Kind, State
from data.model.findings import Change, Filing, Finding


class Inheritance(NamedTuple):
    """The fresh findings with what they have inherited, and the old that nothing continues."""

    heirs: list[Finding]
    withdrawn: list[Finding]
    # Each incident id that was passed on, with the key of the finding that got it.
    claims: list[tuple[int, str]]


def inherit(
    fresh: Sequence[Finding], old: Sequence[Finding], arrival: datetime | None
) -> Inheritance:
    """Give fresh findings the keys of the old ones that they continue.

    `arrival` is when the others count as noticed, or None for a database's first import.
    """
    own_keys = {finding.key for finding in old}
    # A finding borrows another's keys only for as long as the two are in one lane.
    left = [
        finding.filed(keys=(finding.key, *(key for key in borrowed if key not in own_keys)))
        if (borrowed := finding.filing.keys[1:])
        else finding
        for finding in old
    ]
    found = Inheritance(list(fresh), left, [])
    for likeness in (subject, _start):
        found = _pass_on(found, likeness)
    heirs = [
        heir.filed(noticed=heir.filing.noticed or arrival or heir.since) for heir in found.heirs
    ]
    withdrawn = [replace(finding, state=State.WITHDRAWN) for finding in found.withdrawn]
    return Inheritance(heirs, withdrawn, found.claims)


def subject(finding: Finding) -> tuple[object, ...]:
    return *finding.lane, finding.kind, finding.metric, finding.signature


def _start(finding: Finding) -> Hashable:
    """What stays when a late log gives a failure its signature, or a late metric takes the lead."""
    return finding.lane, finding.kind, finding.since


def _pass_on(found: Inheritance, likeness: Callable[[Finding], Hashable]) -> Inheritance:
    """Pass the keys of each old finding to the nearest like one that has none yet."""
    heirs, claims, candidates = list(found.heirs), list(found.claims), defaultdict(list)
    for place, finding in enumerate(heirs):
        if not finding.filing.keys:
            candidates[likeness(finding)].append(place)
    left, pairs = [], []
    for earlier in found.withdrawn:
        places = [at for at in candidates[likeness(earlier)] if _continues(heirs[at], earlier)]
        if places:
            pairs.append((min(places, key=lambda at: _distance(heirs[at], earlier)), earlier))
        else:
            left.append(earlier)
    pairs.sort(
        key=lambda pair: (_distance(heirs[pair[0]], pair[1]), pair[1].state == State.WITHDRAWN)
    )
    for place, earlier in pairs:
        heir = heirs[place]
        # A second old finding is the same one only if a drift absorbed it, or it came in a merge.
        if heir.filing.keys and not (isinstance(heir, Change) and heir.drift):
            if heir.since != earlier.since:
                left.append(earlier)
                continue
            if (
                earlier.key not in heir.filing.keys
                and earlier.filing.case_id != heir.filing.case_id
            ):
                # An alias has joined two cases. It is kept, withdrawn, for when they part again.
                left.append(earlier)
        heirs[place] = replace(heir, filing=_joined(heir.filing, earlier.filing))
        if earlier.filing.incident_id is not None:
            claims.append((earlier.filing.incident_id, heirs[place].key))
    return Inheritance(heirs, left, claims)


def _joined(own: Filing, earlier: Filing) -> Filing:
    return Filing(
        keys=tuple(dict.fromkeys(own.keys + earlier.keys)),
        first_incident_id=own.first_incident_id or earlier.first_incident_id,
        case_id=own.case_id or earlier.case_id,
        noticed=min(filter(None, (own.noticed, earlier.noticed)), default=None),
    )


def _continues(fresh: Finding, old: Finding) -> bool:
    if old.kind == Kind.MISSING:
        # Late runs move the times at which a lane was due, but it is silent only once at a time.
        return old.ongoing or fresh.good_time == old.good_time
    if old.state == State.WITHDRAWN and old.since == old.until:
        # A blip that someone called noise must not close the lasting drop found around it later.
        return fresh.since == old.since or _key(fresh) in old.filing.keys
    return fresh.since <= old.until and old.since <= fresh.until


def _distance(fresh: Finding, old: Finding) -> tuple[object, ...]:
    return abs(fresh.since - old.since), fresh.bad_commit != old.bad_commit


def with_keys(findings: Sequence[Finding], others: Sequence[Finding]) -> list[Finding]:
    """The findings, each with a key that neither they nor the others have. Triage hangs on it.

    Two databases with the same runs give the same keys, so their exports can be merged.
    """
    taken = {key for finding in (*findings, *others) for key in finding.filing.keys}

    def keyed(finding: Finding) -> Finding:
        key = _key(finding)
        # A renamed case keeps its keys, and another case may take its old name.
        while key in taken:
            key = _digest(key)
        taken.add(key)
        return finding.filed(keys=(key,))

    return [finding if finding.filing.keys else keyed(finding) for finding in findings]


def _key(finding: Finding) -> str:
    # As plain text, since keys that are already stored were made so.
    return _digest(repr((*map(str, subject(finding)), finding.since, finding.bad_commit)))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def number_groups(
    groups: Sequence[Sequence[Finding]],
    claims: Sequence[tuple[int, str]],
    merged: Mapping[int, int],
    next_id: int,
    placed: Mapping[int, int],
) -> tuple[list[list[Finding]], dict[int, int]]:
    """Give each group an incident id. Returns the groups, and `merged` as it is now.

    An id stays with the findings that were first filed under it, so a merge that comes apart
    leaves each side its own. In a merge the older id stays. `placed` has, by their indexes, the
    groups that people have given an id.
    """
    won, numbered = _ids_won(groups, claims, merged), []
    heirs: dict[int, int] = {}
    for index, group in enumerate(groups):
        ids = [own for own in won[index] if own not in placed.values()]
        ids = [placed[index], *ids] if index in placed else ids
        ids, is_new = ids or [next_id], not ids
        next_id += is_new
        heirs |= dict.fromkeys(ids, ids[0])
        firsts = [(not is_new and own.filing.first_incident_id) or ids[0] for own in group]
        numbered.append(
            [
                finding.filed(incident_id=ids[0], first_incident_id=first)
                for finding, first in zip(group, firsts, strict=True)
            ]
        )
    every = {gone: heirs.get(heir, heir) for gone, heir in merged.items()} | heirs
    return numbered, {gone: heir for gone, heir in every.items() if gone != heir}


def _ids_won(
    groups: Sequence[Sequence[Finding]],
    claims: Sequence[tuple[int, str]],
    merged: Mapping[int, int],
) -> dict[int, list[int]]:
    """The ids that go to each group, oldest first."""
    place = {finding.key: index for index, group in enumerate(groups) for finding in group}
    holders: dict[int, Counter[int]] = defaultdict(Counter)
    for incident_id, key in claims:
        holders[incident_id][place[key]] += 1
    founders = Counter(
        (finding.filing.first_incident_id, index)
        for index, group in enumerate(groups)
        for finding in group
    )
    won = defaultdict(list)
    for incident_id in sorted({*holders, *merged}):
        votes = [
            (founders[incident_id, index], held, -index)
            for index, held in holders[merged.get(incident_id, incident_id)].items()
        ]
        if votes and (max(votes)[0] or incident_id not in merged):
            won[-max(votes)[2]].append(incident_id)
    return won
