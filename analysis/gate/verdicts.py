"""Judge the head's value of each series against the base's level and that series' own noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from msgspec import Struct
from scipy.special import stdtrit

from analysis.detect.noise import FLOOR, Floats, median, residual_noise
from analysis.findings.changes import distance
from data.model.metrics import Metric
from data.text import change_pct

# The chance that a harmless change fails the gate, over all comparisons together.
FALSE_FAILURE = 0.01
# A series is too noisy to judge if a drop of this size could pass.
VISIBLE = 0.15
MAX_REPEATS = 30
# Points of the base's level; more would reach back to where it may have crept.
LEVEL_POINTS = 30
# A series earns a larger share of the false failures with its noise, up to this much.
USEFUL_NOISE = 0.03


@dataclass(frozen=True, slots=True)
class Sample:
    """One series to judge. `segments` are the base's points, split where their level changed."""

    case_name: str
    gpu: str
    metric: Metric
    segments: Sequence[Floats]
    head: Floats
    blips: Sequence[float] = ()


class Verdict(Struct, frozen=True):
    case_name: str
    gpu: str
    metric: str
    base: float | None
    head: float
    change_pct: float | None
    # regression, improvement, unchanged, too noisy, or no history
    verdict: str
    noise_pct: float | None = None
    # For a series too noisy to judge: the runs of the head that would settle it, if any would.
    repeats_needed: int | None = None


@dataclass(frozen=True, slots=True)
class _Estimate:
    level: float
    points: int
    noise: float
    freedom: int


def judge(samples: Sequence[Sample], min_change_pct: float) -> list[Verdict]:
    """The chance of a false failure is divided among the series, as Bonferroni's rule does.

    A quiet series sees a drop that matters at almost any threshold, so it needs little of it.
    """
    estimates = list(map(_estimate, samples))
    weights = [min(one.noise, USEFUL_NOISE) ** 2 if one else 0.0 for one in estimates]
    total = sum(weights) or 1.0
    return [
        _judge(sample, estimate, FALSE_FAILURE * weight / total, min_change_pct)
        for sample, estimate, weight in zip(samples, estimates, weights, strict=True)
    ]


def split(values: Floats, ranks: np.ndarray, cuts: Sequence[int]) -> list[Floats]:
    edges = [0, *np.searchsorted(ranks, cuts).tolist(), len(values)]
    return [values[start:end] for start, end in pairwise(edges) if end > start]


def _estimate(sample: Sample) -> _Estimate | None:
    if not sample.segments:
        return None
    groups = list(sample.segments)
    if sum(map(len, groups)) < 10:
        groups.append(sample.head)
    residuals = [one / middle - 1 for one in groups if len(one) > 1 and (middle := median(one))]
    freedom = sum(len(one) - 1 for one in residuals)
    if not freedom:
        return None
    level = sample.segments[-1][-LEVEL_POINTS:]
    noise = max(residual_noise(np.concatenate(residuals)), FLOOR)
    return _Estimate(median(level), len(level), noise, freedom)


def _judge(sample: Sample, base: _Estimate | None, chance: float, min_change_pct: float) -> Verdict:
    head, names = median(sample.head), (sample.case_name, sample.gpu, sample.metric.name)
    if base is None:
        level = median(sample.segments[-1]) if sample.segments else None
        return Verdict(*names, level, head, level and change_pct(level, head), "no history")
    errors = -float(stdtrit(base.freedom, chance))

    def limit(repeats: int) -> float:
        # The median of the base's points is a little less exact than their mean.
        return errors * base.noise * math.sqrt(1 / repeats + 1.3 / base.points)

    size, pct = distance(base.level, head), change_pct(base.level, head)
    worse = (head < base.level) == sample.metric.higher_is_better
    real = size > limit(len(sample.head)) and (pct is None or abs(pct) >= min_change_pct)
    # One run cannot be told from a blip of a size that this series is known for.
    familiar = len(sample.head) == 1 and sum(blip > 0.8 * size for blip in sample.blips) >= 2
    verdict, repeats = "unchanged", None
    if real and worse and familiar:
        verdict, repeats = "too noisy", 3
    elif real:
        verdict = "regression" if worse else "improvement"
    elif limit(len(sample.head)) > (visible := -math.log(1 - VISIBLE)):
        verdict = "too noisy"
        repeats = next((runs for runs in range(2, MAX_REPEATS + 1) if limit(runs) <= visible), None)
    return Verdict(*names, base.level, head, pct, verdict, round(100 * base.noise, 2), repeats)
