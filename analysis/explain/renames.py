"""A case that stops as a like one starts may have been renamed. Only a person can say so."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from statistics import median

from analysis.explain.common_traits import name_words
from analysis.explain.config_diff import WOBBLE, config_diff
from analysis.explain.differences import model_name
from analysis.model.scale import distance
from data.model.clues import Successor
from data.model.findings import Finding, LaneKey
from data.model.history import RunDetails
from data.model.witnesses import Life
from data.model.workload import Workload

# The two may have run side by side for this long, or the new one may come this much too late.
LEEWAY = timedelta(days=3)
# Their results may differ by this log ratio, since a rename can hide a regression.
MAX_DISTANCE = 0.7
MIN_SHARED_WORDS = 0.5
# A name that gains or loses one of these words is another deployment's.
_DEPLOYMENT = re.compile(
    r"[tpdec]p\d+|(?:nv|mx)?fp\d+|bf16|int\d|(?:eagle|mtp)\d*|vllm|sglang|trtllm"
)
_LOAD = ("input_len", "output_len", "concurrency", "request_rate", "gpu_count")


@dataclass(frozen=True, slots=True)
class End:
    """A stopped case at its last run, or a new one at its first."""

    lane: LaneKey
    workload: Workload
    run: RunDetails


def began_then(silences: Sequence[Finding], lives: Iterable[Life]) -> list[Life]:
    """The lanes that began as these stopped, and outlived them."""
    stopped = min(silence.good_time or silence.since for silence in silences)
    due, overdue = (
        min(silence.since for silence in silences),
        max(silence.until for silence in silences),
    )
    return [
        life
        for life in lives
        if stopped - LEEWAY <= life.start <= overdue + LEEWAY and life.end > due
    ]


def successors(stopped: Sequence[End], begun: Sequence[End]) -> Iterator[Successor]:
    """Pair them off, the most alike first."""
    alike = defaultdict(list)
    for new in begun:
        alike[_load_and_place(new)].append(new)
    pairs = [
        (unlikeness, old.lane, new.lane)
        for old in stopped
        for new in alike[_load_and_place(old)]
        if new.lane != old.lane and (unlikeness := _unlikeness(old, new))
    ]
    taken: set[LaneKey] = set()
    for _, old_lane, new_lane in sorted(pairs):
        if not taken & {old_lane, new_lane}:
            taken |= {old_lane, new_lane}
            yield Successor(old_lane.case_name, old_lane.gpu, new_lane.case_name)


def _load_and_place(end: End) -> tuple[object, ...]:
    return end.lane.gpu, end.lane.branch, end.workload.concurrency


def _unlikeness(old: End, new: End) -> tuple[float, float] | None:
    """How unlike two cases are, by name and then by result; None if they cannot be one."""
    for name in _LOAD:
        was, now = getattr(old.workload, name), getattr(new.workload, name)
        if was and now and distance(was, now) > WOBBLE:
            return None
    metrics = old.run.values.keys() & new.run.values.keys()
    if not metrics or not _could_be_one(old, new):
        return None
    apart = median(distance(old.run.values[name], new.run.values[name]) for name in metrics)
    return (1 - _shared_words(old, new), apart) if apart < MAX_DISTANCE else None


def _could_be_one(old: End, new: End) -> bool:
    one, other = (set(name_words(end.lane.case_name)) for end in (old, new))
    models = {model_name(end.workload.model or "") for end in (old, new)}
    if len(models) == 1 and old.run.config and not config_diff([old.run.config], [new.run.config]):
        return True
    if any(map(_DEPLOYMENT.fullmatch, one ^ other)):
        return False
    if one <= other or other <= one:
        return True
    return _shared_words(old, new) >= MIN_SHARED_WORDS if "" in models else len(models) == 1


def _shared_words(old: End, new: End) -> float:
    one, other = (set(name_words(end.lane.case_name)) for end in (old, new))
    return len(one & other) / max(len(one | other), 1)
