"""Under speculative decoding, the tokens of a second are the steps times those accepted in each."""

from collections.abc import Iterator, Mapping

from analysis.detect.changes import distance
from analysis.explain.sides import Sides
from data.model.clues import Acceptance
from data.model.words import Cause

METRICS = ("acceptance_length", "acceptance_rate")
MIN_NOISES = 3
# It is the cause where it accounts for this much of the change, and is not mentioned below that.
MIN_SHARE = 1 / 3


def acceptance(sides: Sides, noises: Mapping[str, float]) -> Iterator[Acceptance]:
    evidence = sides.finding.evidence
    # The first token comes before any draft.
    if sides.finding.metric in METRICS or sides.finding.metric.startswith("ttft"):
        return
    size = distance(evidence.before or 0, evidence.after or 0)
    for metric in METRICS:
        was, now = sides.levels(metric)
        if was and now:
            is_clear = distance(was, now) > max(
                MIN_NOISES * noises.get(metric, 0), MIN_SHARE * size
            )
            if is_clear and (now < was) == sides.is_worse:
                yield Acceptance(metric, was, now, cause=Cause.CODE)
            return
