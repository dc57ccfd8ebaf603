"""The cases that keep a morning from being all clear, though no incident is open for them."""

from collections import defaultdict
from dataclasses import dataclass

from data.model.findings import LaneKey
from data.text import clip, count, some

# Up to this many cases are given with their whole reasons.
FEW = 2


@dataclass(frozen=True, slots=True)
class UnverifiedCases:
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
