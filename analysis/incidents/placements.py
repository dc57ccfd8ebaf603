"""Merges and splits: the findings that people have put in an incident stay in it."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from data.model.findings import Finding


def as_placed(
    groups: Sequence[list[Finding]], placed: Mapping[str, int]
) -> tuple[list[list[Finding]], dict[int, int]]:
    """The groups as people have corrected them, and by its index the id that a group must have.

    A finding that came later goes with its case, or else with most of the group that it fell in.
    """
    free, by_id = [], defaultdict(list)
    for group in groups:
        ids = {
            finding.key: placed[key]
            for finding in group
            for key in reversed(finding.filing.keys)
            if key in placed
        }
        if not ids:
            free.append(group)
            continue
        of_lane = {finding.lane: ids[finding.key] for finding in group if finding.key in ids}
        [(usual, _)] = Counter(sorted(of_lane.values())).most_common(1)
        for finding in group:
            by_id[ids.get(finding.key) or of_lane.get(finding.lane, usual)].append(finding)
    return [*free, *by_id.values()], dict(enumerate(by_id, len(free)))
