"""Find the commit that began a change from noisy runs, in as few runs as the noise allows.

Every commit is a hypothesis, and so are "the environment changed" and "it was a blip". Each run
updates their probabilities, and the next run is the one that splits them most evenly
(Horstein, "Sequential transmission using noiseless feedback", 1963).
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from analysis.detect.noise import Floats

CERTAINTY = 0.985
# Any run may mislead this often, however clear it looks: real noise has heavy tails.
OUTLIER = 0.002
ENVIRONMENT_PRIOR = 0.05
BLIP_PRIOR = 0.05


@dataclass(frozen=True, slots=True)
class Observation:
    position: int
    # How much likelier the run is on a bad commit than on a good one, as a log.
    evidence: float
    # Whether it ran once the change had begun, and whether after the nights that showed it.
    since_change: bool
    since_search: bool


@dataclass(frozen=True, slots=True)
class Outcome:
    """`verdict` is "run" or "commit" with a position, or "environment", "blip" or "stuck"."""

    verdict: str
    probability: float
    position: int = 0
    # The positions that could still be the first bad one.
    suspects: Sequence[int] = ()


def search_noise(noise: float, points_before: int, points_after: int) -> float:
    """The two levels are estimates too, which makes each run a little less telling."""
    return noise * math.sqrt(1 + 0.5 / points_before + 0.5 / points_after)


def weigh(value: float, good: float, bad: float, noise: float) -> float:
    """The evidence in one measured value, for normal noise between two levels."""
    if min(value, good, bad) > 0:
        value, good, bad = math.log(value), math.log(good), math.log(bad)
    else:
        noise *= abs(good - bad)
    return weigh_odds((bad - good) * (value - (good + bad) / 2) / noise**2)


def weigh_odds(log_odds: float) -> float:
    chance = 1 / (1 + math.exp(-max(min(log_odds, 50), -50)))
    return math.log((chance + OUTLIER) / (1 - chance + OUTLIER))


def decide(
    commits: int,
    observations: Sequence[Observation],
    untestable: Collection[int],
    *,
    may_be_blip: bool,
) -> Outcome:
    """Position 0 is the last good commit, and `commits - 1` the first one known to be bad."""
    first_bad, environment, blip = _probabilities(commits, observations, may_be_blip)
    if environment >= CERTAINTY or blip >= CERTAINTY:
        return Outcome("environment" if environment > blip else "blip", max(environment, blip))
    best = int(first_bad.argmax())
    if first_bad[best] >= CERTAINTY:
        return Outcome("commit", float(first_bad[best]), best, [best])
    likeliest = np.argsort(-first_bad)
    enough = int(np.searchsorted(first_bad[likeliest].cumsum(), CERTAINTY * first_bad.sum())) + 1
    suspects = sorted(likeliest[:enough].tolist())
    # The chance that a run of each commit comes out bad, nearest to even first.
    evenness = np.abs(first_bad.cumsum() + environment - 0.5)
    evenness[list(untestable)] = 0.5
    position = int(evenness.argmin())
    if evenness[position] > 0.5 - (1 - CERTAINTY) / 4:
        return Outcome("stuck", float(first_bad[suspects].sum()), best, suspects)
    return Outcome("run", float(first_bad[best]), position, suspects)


def _probabilities(
    commits: int, observations: Sequence[Observation], may_be_blip: bool
) -> tuple[Floats, float, float]:
    """Each hypothesis is scored by the evidence of the runs that it says are bad."""
    evidence = np.zeros(commits)
    environment = blip = 0.0
    for run in observations:
        evidence[run.position] += run.evidence
        environment += run.evidence * run.since_change
        blip += run.evidence * (run.since_change and not run.since_search)
    first_bad = evidence[::-1].cumsum()[::-1] - math.log(commits - 1)
    first_bad[0] = -np.inf
    others = [
        environment + math.log(ENVIRONMENT_PRIOR),
        blip + math.log(BLIP_PRIOR if may_be_blip else OUTLIER),
    ]
    scores = np.append(first_bad, others)
    chances = np.exp(scores - scores.max())
    chances /= chances.sum()
    return chances[:-2], float(chances[-2]), float(chances[-1])
