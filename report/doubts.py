"""The cases that keep a morning from being all clear, though no incident is open for them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from data.model.findings import LaneKey, LaneRow
from data.model.settings import Settings
from data.store import Database, browse
from data.text import clip, count, some

# Up to this many cases are given with their whole reasons.
FEW = 2


@dataclass(frozen=True, slots=True)
class Doubts:
    # Each with its reason, which begins with its kind and a colon.
    unverified: dict[LaneKey, str]
    # Each with its state: stopped with no rhythm to miss, or failing under a closing mark.
    unwell: dict[LaneKey, str]
    # These are well, after a first try that was not.
    retried: list[LaneKey]

    @property
    def sentences(self) -> list[str]:
        sentences = []
        if self.unverified:
            lead = f"{count(len(self.unverified), 'case')} unverified"
            sentences.append(f"{lead}: {_listed(self.unverified)}.")
        if self.unwell:
            lead = f"{count(len(self.unwell), 'case')} not well, with no open incident"
            sentences.append(f"{lead}: {_listed(self.unwell)}. Retire any that is gone for good.")
        if self.retried:
            names = some(list(map(_name, self.retried)))
            sentences.append(
                f"{count(len(self.retried), 'case')} ran well only on a second try: {names}."
            )
        return sentences


def doubts(db: Database, settings: Settings, lanes: Sequence[LaneRow]) -> Doubts:
    """Of these lanes, but for the advisory ones."""
    states, unverified, unwell = browse.states_with_no_incident(db), {}, {}
    for lane in lanes:
        state = states.get(lane.key, "ok")
        if state in ("ok", "retired") or settings.policy(lane.case_name, lane.gpu).advisory:
            continue
        if state == "unverified" and lane.doubt:
            unverified[lane.key] = lane.doubt
        else:
            unwell[lane.key] = state
    retried = [lane.key for lane in lanes if lane.was_retried and states.get(lane.key) != "stopped"]
    return Doubts(unverified, unwell, retried)


def _listed(reasons: dict[LaneKey, str]) -> str:
    if len(reasons) <= FEW:
        return some([f"{_name(lane)} ({reason})" for lane, reason in reasons.items()])
    by_kind = defaultdict(list)
    for lane, reason in reasons.items():
        by_kind[reason.partition(":")[0]].append(_name(lane))
    most = 3 if len(reasons) <= 10 else 1
    return "; ".join(f"{some(names, most)} ({kind})" for kind, names in by_kind.items())


def _name(lane: LaneKey) -> str:
    return clip(str(lane), 120) + ("" if lane.branch == "main" else f", branch {lane.branch}")
