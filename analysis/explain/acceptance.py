"""Under speculative decoding, the tokens of a second are the steps times those accepted in each."""

from collections.abc import Iterator, Mapping

from analysis.explain.contrast import Contrast
from analysis.model.scale import distance
from data.model.clues import Acceptance
from data.model.enums import Cause
from data.model.findings import Change

METRICS = ("acceptance_length", "acceptance_rate")
MIN_NOISES = 3
# It is the cause where it accounts for this much of the change, and is not mentioned below that.
MIN_SHARE = 1 / 3


def acceptance(contrast: Contrast[Change], noises: Mapping[str, float]) -> Iterator[Acceptance]:
    # The first token comes before any draft.
    if contrast.finding.metric in METRICS or contrast.finding.metric.startswith("ttft"):
        return
    size = distance(contrast.finding.before, contrast.finding.after)
    for metric in METRICS:
        was, now = contrast.levels(metric)
        if was and now:
            is_clear = distance(was, now) > max(
                MIN_NOISES * noises.get(metric, 0), MIN_SHARE * size
            )
            if is_clear and (now < was) == contrast.is_worse:
                yield Acceptance(metric, was, now, cause=Cause.CODE)
            return
