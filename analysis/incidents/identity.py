"""Let findings and incidents keep their ids, and so their triage, when they are worked out anew."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from datetime import datetime

from data.model.findings import Finding
from data.model.words import Kind, State

# An incident id, and a finding that holds it or has inherited it.
Claim = tuple[int, Finding]


def inherit(
    fresh: Sequence[Finding], old: Sequence[Finding], arrival: datetime | None
) -> tuple[list[Finding], list[Claim]]:
    """Give fresh findings the keys of the old ones they continue.

    Returns the old findings that nothing continues, and the incident ids that were passed on.
    `arrival` is when the others count as noticed, or None for a database's first import.
    """
    own_keys = {finding.keys[0] for finding in old}
    for finding in old:
        # It borrows another's keys only for as long as the two are in one lane.
        finding.keys[1:] = [key for key in finding.keys[1:] if key not in own_keys]
    left = list(old)
    claims: list[Claim] = []
    for likeness in (_subject, _start):
        left = _pass_on([one for one in fresh if not one.keys], left, likeness, claims)
    for finding in fresh:
        finding.noticed = finding.noticed or arrival or finding.since
    return left, claims


def _subject(finding: Finding) -> tuple[object, ...]:
    return *finding.lane, finding.kind, finding.metric, finding.signature


def _start(finding: Finding) -> Hashable:
    """A late log gives a failure its signature, and a late metric takes over from its stand-in."""
    return finding.lane, finding.kind, finding.since


def _pass_on(
    fresh: Sequence[Finding],
    old: Sequence[Finding],
    likeness: Callable[[Finding], Hashable],
    claims: list[Claim],
) -> list[Finding]:
    """Pass each old finding's keys to the nearest like one, and return those with no heir."""
    candidates = defaultdict(list)
    for finding in fresh:
        candidates[likeness(finding)].append(finding)
    left, pairs = [], []
    for earlier in old:
        heirs = [one for one in candidates[likeness(earlier)] if _continues(one, earlier)]
        if heirs:
            pairs.append((min(heirs, key=lambda one: _distance(one, earlier)), earlier))
        else:
            left.append(earlier)
    for heir, earlier in sorted(
        pairs, key=lambda pair: (_distance(*pair), pair[1].state == State.WITHDRAWN)
    ):
        # A second old finding is the same one only if a drift absorbed it, or it came in a merge.
        if heir.keys and heir.since != earlier.since and not heir.evidence.drift:
            left.append(earlier)
            continue
        if (
            heir.keys
            and earlier.keys[0] not in heir.keys
            and earlier.case_id != heir.case_id
            and not heir.evidence.drift
        ):
            # An alias has joined two cases. It is kept, withdrawn, for when they part again.
            left.append(earlier)
        heir.case_id = heir.case_id or earlier.case_id
        heir.keys = list(dict.fromkeys(heir.keys + earlier.keys))
        heir.first_incident_id = heir.first_incident_id or earlier.first_incident_id
        heir.noticed = min(filter(None, (heir.noticed, earlier.noticed)), default=None)
        if earlier.incident_id is not None:
            claims.append((earlier.incident_id, heir))
    return left


def _continues(fresh: Finding, old: Finding) -> bool:
    if old.kind == Kind.MISSING:
        # Late runs move the times at which a lane was due, but it is silent only once at a time.
        return old.ongoing or fresh.good_time == old.good_time
    if old.state == State.WITHDRAWN and old.since == old.until:
        # A blip that someone called noise must not close the lasting drop found around it later.
        return fresh.since == old.since or _key(fresh) in old.keys
    if old.state == State.SUSPECTED and fresh.good_time == old.since:
        # A second bad night that is too unlike the first to confirm it.
        return True
    return fresh.since <= old.until and old.since <= fresh.until


def _distance(fresh: Finding, old: Finding) -> tuple[object, ...]:
    return abs(fresh.since - old.since), fresh.bad_commit != old.bad_commit


def give_keys(findings: Sequence[Finding]) -> None:
    """Give a key of its own to each finding that has none. Triage hangs on it.

    Two databases with the same runs give the same keys, so their exports can be merged.
    """
    taken = {key for finding in findings for key in finding.keys}
    for finding in findings:
        if not finding.keys:
            key = _key(finding)
            # A renamed case keeps its keys, and another case may take its old name.
            while key in taken:
                key = _digest(key)
            finding.keys = [key]
            taken.add(key)


def _key(finding: Finding) -> str:
    # As plain text, since keys that are already stored were made so.
    return _digest(repr((*map(str, _subject(finding)), finding.since, finding.bad_commit)))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def number_groups(
    groups: Sequence[Sequence[Finding]],
    claims: Sequence[Claim],
    merged: Mapping[int, int],
    next_id: int,
) -> dict[int, int]:
    """Give each group an incident id. Returns `merged`, each id with its heir, as it is now.

    An id stays with the findings that were first filed under it, so a merge that comes apart
    leaves each side its own. In a merge the older id stays.
    """
    won = _ids_won(groups, claims, merged)
    heirs: dict[int, int] = {}
    for index, group in enumerate(groups):
        if not won[index]:
            won[index], next_id = [next_id], next_id + 1
            for finding in group:
                finding.first_incident_id = None
        heirs |= dict.fromkeys(won[index], won[index][0])
        for finding in group:
            finding.incident_id = won[index][0]
            finding.first_incident_id = finding.first_incident_id or finding.incident_id
    every = {gone: heirs.get(heir, heir) for gone, heir in merged.items()} | heirs
    return {gone: heir for gone, heir in every.items() if gone != heir}


def _ids_won(
    groups: Sequence[Sequence[Finding]], claims: Sequence[Claim], merged: Mapping[int, int]
) -> dict[int, list[int]]:
    """The ids that go to each group, oldest first."""
    place = {id(finding): index for index, group in enumerate(groups) for finding in group}
    holders: dict[int, Counter[int]] = defaultdict(Counter)
    for incident_id, finding in claims:
        holders[incident_id][place[id(finding)]] += 1
    founders = Counter(
        (finding.first_incident_id, index)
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
