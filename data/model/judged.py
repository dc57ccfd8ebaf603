"""Which metrics of a case open incidents and fail the gate, and from what change on."""

import math
from collections.abc import Collection, Iterable
from statistics import median

from data.model.metrics import MARGINS, STEP_TIMES, Metric, is_score, metric_named
from data.model.readings import READINGS
from data.model.settings import Settings

MAIN_METRICS = ("output_token_throughput", "ttft_p99", "tpot_median")
# A server keeps up with a set rate if it completes this share of it. The last requests take time.
KEEPS_UP = 0.75
# Its throughput is then the client's doing, and only a collapse says anything of the engine.
COLLAPSE_PCT = 25.0


def judged(
    settings: Settings, present: Iterable[Metric], *, is_unsaturated: bool = False
) -> dict[str, float]:
    """The judged ones among a case's metrics, most telling first, each with its margin in percent.

    The case's least change applies besides, so most have a margin of 0.
    """
    directed = {metric.name: metric for metric in present if metric.higher_is_better is not None}
    stated = settings.detection.metrics
    margins = dict.fromkeys(_nearest(stated or MAIN_METRICS, directed), 0.0)
    if is_unsaturated and not all(directed[name].higher_is_better for name in margins):
        rates = {name: COLLAPSE_PCT for name in margins if directed[name].higher_is_better}
        # The time for each token is steadier than that to the first.
        times = sorted(margins.keys() - rates.keys(), key=lambda name: ("ttft" in name, name))
        margins = dict.fromkeys(times, 0.0) | rates
    others = sorted(directed.keys() - margins.keys(), key=lambda name: (name in READINGS, name))
    if margins:
        others = [name for name in others if not stated and _is_judged_besides(name, settings)]
    if not margins.keys().isdisjoint(STEP_TIMES):
        others = [name for name in others if name in READINGS or name not in MARGINS]
    return margins | {name: MARGINS.get(name, 0.0) for name in others}


def keeps_up(asked_rate: float | None, reached_rates: Iterable[float]) -> bool:
    """Whether a case at a set request rate is usually below saturation."""
    reached = [rate for rate in reached_rates if not math.isnan(rate)] if asked_rate else []
    return bool(asked_rate and reached and median(reached) >= KEEPS_UP * asked_rate)


def is_only_shown(name: str, settings: Settings) -> bool:
    """Whether a judged metric fails no gate, and may be absent. A gate's runner has cold caches."""
    return name in READINGS and name in MARGINS and name not in settings.detection.metrics


def _nearest(wanted: Iterable[str], present: Collection[str]) -> list[str]:
    if step_times := [name for name in STEP_TIMES if name in present]:
        return step_times[:1]
    nearest = (
        next((name for name in (own, *metric_named(own).stand_ins) if name in present), None)
        for own in wanted
    )
    return list(filter(None, nearest))


def _is_judged_besides(name: str, settings: Settings) -> bool:
    return name in MARGINS or name in settings.metrics or is_score(name)
