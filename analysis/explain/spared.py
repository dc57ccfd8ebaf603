"""The cases that an incident spared, and the differences that fail to tell them from those hit."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from statistics import median

from analysis.explain.config_diff import differ, origin
from analysis.model.scale import distance
from data.model.clues import Coincidence, Difference
from data.model.findings import Change, Finding
from data.model.history import CommitOrder
from data.model.records import SAME_NIGHT
from data.model.witnesses import Window, Witness

# How far from an incident's two ends a run can be.
REACH = timedelta(days=3)
# A case that moved by less than this share of what is typical for those hit was spared.
UNMOVED = 1 / 3
# A difference separates two sets of cases when it holds for this share of each.
SEPARATES = 0.8


def windows(lead: Finding, order: CommitOrder) -> tuple[Window, Window] | None:
    """Where other cases' runs from before and after the lead's change are to be found."""
    ends = lead.good_commit, lead.bad_commit
    good, bad = (order.ranks.get((lead.branch, commit or "")) for commit in ends)
    if good is None or bad is None or lead.good_time is None:
        return None
    # Where the commit is the same, only the time tells the sides apart.
    slack = SAME_NIGHT if good < bad else min(SAME_NIGHT, (lead.since - lead.good_time) / 3)
    until = min(lead.until, lead.since + REACH)
    subject = lead.branch, lead.metric
    return (
        Window(*subject, 0, good, lead.good_time - REACH, lead.good_time + slack),
        Window(*subject, bad, len(order.shas), lead.since - slack, until + SAME_NIGHT),
    )


def hit_and_spared(
    members: Sequence[Finding], lead: Finding, witnesses: Sequence[Witness]
) -> tuple[list[Witness], list[Witness]]:
    """Part the cases hit from the spared.

    A case that is no member may still have moved, too little to be sure. It is neither.
    """
    lanes = {member.lane for member in members}
    hit = [witness for witness in witnesses if witness.lane in lanes]
    others = [witness for witness in witnesses if witness.lane not in lanes]
    if not isinstance(lead, Change):
        return hit, others
    alike = (own for own in members if isinstance(own, Change) and own.metric == lead.metric)
    size = median(distance(change.before, change.after) for change in alike)
    has_risen = lead.after > lead.before

    def is_unmoved(before: float | None, after: float | None) -> bool:
        if before is None or after is None:
            return False
        return (after > before) != has_risen or distance(before, after) < UNMOVED * size

    return hit, [witness for witness in others if is_unmoved(witness.before, witness.after)]


def coincidences(
    lead: Finding, hit: Sequence[Witness], spared: Sequence[Witness]
) -> Iterator[Coincidence]:
    for clue in lead.explanation.clues:
        if isinstance(clue, Difference):
            key = clue.keys[0]
            others = [case for case in hit if case.lane != lead.lane and _could_show(case, key)]
            hit_without = sum(not differ(key, *_values(other, key)) for other in others)
            hit_with = 1 + len(others) - hit_without
            spared_with = sum(_had_it_too(clue, *_values(case, key)) for case in spared)
            if hit_with < SEPARATES * (hit_with + max(hit_without, spared_with)):
                yield Coincidence(clue.name, hit_without, spared_with)


def _values(witness: Witness, key: str) -> tuple[str | None, str | None]:
    return witness.config_before.get(key), witness.config_after.get(key)


def _could_show(witness: Witness, key: str) -> bool:
    """Whether a case could show a key.

    A case with no log or no package list says nothing of the keys that come from there.
    """
    return origin(key) == "env" or _values(witness, key) != (None, None)


def _had_it_too(clue: Difference, before: str | None, after: str | None) -> bool:
    key = clue.keys[0]
    return not differ(key, clue.before, before) and not differ(key, clue.after, after)
