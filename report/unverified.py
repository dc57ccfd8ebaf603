"""The cases that keep a morning from being all clear, though no incident is open for them."""

from collections import defaultdict
from dataclasses import dataclass

from data.model.findings import LaneKey
from data.model.short_names import Shorten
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
    short: Shorten

    @property
    def sentences(self) -> list[str]:
        sentences = []
        if self.unverified:
            lead = f"{count(len(self.unverified), 'case')} unverified"
            sentences.append(f"{lead}: {self._listed(self.unverified)}.")
        if self.unwell:
            lead = f"{count(len(self.unwell), 'case')} stopped or failing, with no open incident"
            sentences.append(
                f"{lead}: {self._listed(self.unwell)}. Retire any that is gone for good."
            )
        if self.retried:
            names = some(list(map(self._name, self.retried)))
            sentences.append(
                f"{count(len(self.retried), 'case')} ran well only on a second try: {names}."
            )
        return sentences

    def _listed(self, reasons: dict[LaneKey, str]) -> str:
        if len(reasons) <= FEW:
            return some([f"{self._name(lane)} ({reason})" for lane, reason in reasons.items()])
        by_kind = defaultdict(list)
        for lane, reason in reasons.items():
            by_kind[reason.partition(":")[0]].append(self._name(lane))
        most = 3 if len(reasons) <= 10 else 1
        return "; ".join(f"{some(names, most)} ({kind})" for kind, names in by_kind.items())

    def _name(self, lane: LaneKey) -> str:
        branch = "" if lane.branch == "main" else f", branch {lane.branch}"
        return f"{clip(self.short(lane.case_name), 120)} on {clip(lane.gpu, 40)}{branch}"
