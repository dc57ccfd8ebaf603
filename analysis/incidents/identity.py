"""Let findings and incidents keep their ids, and so their triage, when they are worked out anew."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime

from data.model.findings import Finding, LaneKey
from data.model.words import State


def inherit(
    fresh: Sequence[Finding],
    old: Sequence[Finding],
    last_runs: Mapping[LaneKey, datetime],
    newest: datetime,
) -> tuple[list[Finding], list[tuple[int, Finding]]]:
    """Give fresh findings the keys of the old ones they continue.

    Returns the old findings that nothing continues, and the incident ids that were passed on.
    `last_runs` is how far each lane had been seen before, and `newest` how far the data goes now.
    """
    candidates = defaultdict(list)
    for finding in fresh:
        candidates[_subject(finding)].append(finding)
    nearest = []
    for earlier in old:
        overlapping = [one for one in candidates[_subject(earlier)] if _continues(one, earlier)]
        heir = min(overlapping, key=lambda one: _distance(one, earlier), default=None)
        nearest.append((heir, earlier))

    left, claims = [earlier for heir, earlier in nearest if heir is None], []
    pairs = [(heir, earlier) for heir, earlier in nearest if heir is not None]
    for heir, earlier in sorted(pairs, key=lambda pair: _distance(*pair)):
        # A second old finding is the same one only if a drift absorbed it, or it came in a merge.
        if heir.keys and heir.since != earlier.since and not heir.evidence.drift:
            left.append(earlier)
            continue
        heir.keys = list(dict.fromkeys(heir.keys + earlier.keys))
        heir.noticed = min(filter(None, (heir.noticed, earlier.noticed)), default=None)
        if earlier.incident_id is not None:
            claims.append((earlier.incident_id, heir))

    for finding in fresh:
        if not finding.keys:
            name = repr((*_subject(finding), finding.since, finding.bad_commit))
            finding.keys = [hashlib.sha256(name.encode()).hexdigest()[:16]]
            seen = last_runs.get(finding.lane)
            # What arrives with its own history is as old as it looks.
            noticed = newest if seen and finding.since <= seen else finding.since
            finding.noticed = finding.noticed or noticed
    return left, claims


def _subject(finding: Finding) -> tuple[object, ...]:
    return *finding.lane, finding.kind, finding.metric, finding.signature


def _continues(fresh: Finding, old: Finding) -> bool:
    if old.state == State.WITHDRAWN:
        return fresh.since == old.since
    return fresh.since <= old.until and old.since <= fresh.until


def _distance(fresh: Finding, old: Finding) -> tuple[object, ...]:
    return abs(fresh.since - old.since), fresh.bad_commit != old.bad_commit


def number_groups(
    groups: Sequence[Sequence[Finding]], claims: Sequence[tuple[int, Finding]], next_id: int
) -> dict[int, int]:
    """Give each group an incident id, and return the ids that were merged, each with its heir.

    An id stays with most of the findings that held it. In a merge the older id stays.
    """
    place = {id(finding): index for index, group in enumerate(groups) for finding in group}
    votes: dict[int, Counter[int]] = defaultdict(Counter)
    for incident_id, finding in claims:
        votes[incident_id][place[id(finding)]] += 1
    won = defaultdict(list)
    for incident_id in sorted(votes):
        won[min(votes[incident_id].items(), key=lambda vote: (-vote[1], vote[0]))[0]].append(
            incident_id
        )
    merged: dict[int, int] = {}
    for index, group in enumerate(groups):
        if not won[index]:
            won[index], next_id = [next_id], next_id + 1
        kept, *others = won[index]
        merged |= dict.fromkeys(others, kept)
        for finding in group:
            finding.incident_id = kept
    return merged
