"""Whether a few requests were hit or all of them."""

from collections.abc import Iterator, Mapping

from analysis.explain.contrast import Contrast
from analysis.model.scale import distance
from data.model.clues import Latencies
from data.model.findings import Finding

# A latency has moved when it is this many noises, and this much, from where it was.
MIN_NOISES = 4
MIN_MOVE = 0.03
_TAILS = ("_p99", "_p95", "_p90")


def latencies(contrast: Contrast[Finding], noises: Mapping[str, float]) -> Iterator[Latencies]:
    measured, moved = [], {}
    for metric, noise in noises.items():
        was, now = contrast.levels(metric)
        if was and now:
            measured.append(metric)
            size = distance(was, now)
            if (now > was) == contrast.is_worse and size > max(MIN_NOISES * noise, MIN_MOVE):
                moved[metric] = size
    medians = [metric for metric in moved if metric.endswith("_median")]
    tails = [metric for metric in moved if metric.endswith(_TAILS)]
    if medians and not contrast.finding.metric.endswith("_median"):
        yield Latencies(max(medians, key=moved.__getitem__), contrast.is_worse, is_tail_only=False)
    elif tails and not medians and any(metric.endswith("_median") for metric in measured):
        tail = max(tails, key=lambda metric: (metric == "ttft_p99", moved[metric]))
        yield Latencies(tail, contrast.is_worse, is_tail_only=True)
