"""Which keys differ between the runs before a change and those after it."""

import re
from collections.abc import Sequence
from itertools import pairwise

from data.model.findings import ConfigChange
from data.model.records import Config, is_incidental

# An incidental key counts as a knob once it has held one value for this many runs.
STEADY_RUNS = 4
# Sizes that are measured, not set, differ by up to this much from one start to the next.
WOBBLE = 0.05
_MEASURED = re.compile(
    r"chosen\.(?:kv_cache_tokens|max_running_requests)|workload\.(?:\w+_len|concurrency)"
)
# Where a key comes from. Any other is from a config file or `run-info.json`.
_ORIGINS = ("env", "result", "server", "chosen", "versions", "workload")
# Printed only when the engine departs from the usual, so that their appearing is the news.
_DEPARTURES = ("chosen.moe_kernel_config", "chosen.block_size")


def config_diff(before: Sequence[Config], after: Sequence[Config]) -> list[ConfigChange]:
    """Compare the last config before with the first after. The others say which keys are steady."""
    if not before or not after or before[-1] == after[0]:
        return []
    old, new = before[-1], after[0]
    origins = {origin(key) for key in old} & {origin(key) for key in new}
    keys = sorted(old.keys() | new.keys())
    changes = (ConfigChange(key, old.get(key), new.get(key)) for key in keys)
    found = [
        change
        for change in changes
        if differ(change.key, change.before, change.after)
        and _is_known(change, origins)
        and not _is_restless(change.key, before, after)
    ]
    # A workload is read from the result or the config, which then show the same change.
    stated = {(one.before, one.after) for one in found if origin(one.key) != "workload"}
    return [
        one
        for one in found
        if origin(one.key) != "workload" or (one.before, one.after) not in stated
    ]


def origin(key: str) -> str:
    head = key.partition(".")[0]
    return head if head in _ORIGINS else "file"


def differ(key: str, one: str | None, other: str | None) -> bool:
    if one == other:
        return False
    was, now = size(key, one), size(key, other)
    return was is None or now is None or abs(now - was) > WOBBLE * was


def size(key: str, text: str | None) -> float | None:
    """The value of a measured key. Where several servers give one each, the smallest limits."""
    parts = re.split(r" \| |, ", text or "")
    is_size = _MEASURED.fullmatch(key) and all(part.isdecimal() for part in parts)
    return min(map(float, parts)) if is_size else None


def _is_known(change: ConfigChange, origins: set[str]) -> bool:
    """Whether both sides could show a key.

    A run that came without its YAML or its log has not changed the keys from there.
    """
    if change.before is not None and change.after is not None:
        return True
    source = origin(change.key)
    if source in ("chosen", "versions", "workload") and change.key not in _DEPARTURES:
        # These are reported, not set: where one is absent, it is just not known.
        return False
    return source == "env" or source in origins


def _is_restless(key: str, before: Sequence[Config], after: Sequence[Config]) -> bool:
    """Whether a key keeps changing.

    Ports, job ids and the like keep changing, whatever they are called.
    """
    moves = sum(
        differ(key, one.get(key), other.get(key))
        for side in (before, after)
        for one, other in pairwise(side)
    )
    if is_incidental(key) and not _MEASURED.fullmatch(key):
        return moves > 0 or len(before) < STEADY_RUNS
    return moves >= 2 or 0 < moves == len(before) + len(after) - 2
