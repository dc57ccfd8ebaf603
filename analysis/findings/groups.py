"""Which lanes are siblings: close enough that one commit is likely to move them all."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

from data.model.findings import LaneKey

# Fewer lanes than this say little of each other, and join the rest of their branch.
MIN_GROUP = 5


def sibling_groups(models: Mapping[LaneKey, str | None]) -> dict[LaneKey, str]:
    """Name the group of each lane, given its case's model where that is known."""
    sizes = Counter((lane.branch, lane.gpu, model) for lane, model in models.items())
    return {
        lane: repr((lane.branch, lane.gpu, model))
        if sizes[lane.branch, lane.gpu, model] >= MIN_GROUP
        else repr((lane.branch,))
        for lane, model in models.items()
    }


def to_analyse(
    touched: Collection[LaneKey], groups: Mapping[LaneKey, str], former: Mapping[LaneKey, str]
) -> list[list[LaneKey]]:
    """The groups in which a lane has changed, come or gone. Siblings are each other's evidence."""
    changed = {*touched, *(lane for lane, name in former.items() if groups.get(lane) != name)}
    names = {known.get(lane) for lane in changed for known in (groups, former)}
    members = defaultdict(list)
    for lane, name in sorted(groups.items()):
        if name in names:
            members[name].append(lane)
    return list(members.values())
