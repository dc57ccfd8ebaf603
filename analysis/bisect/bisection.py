"""Find the commit that began a change from noisy runs, in as few runs as the noise allows.

Every commit is a hypothesis, and so are "the environment changed" and "it was a blip". Each run
updates their probabilities, and the next run is the one that splits them most evenly
(Horstein, "Sequential transmission using noiseless feedback", 1963).
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto

import numpy as np

from analysis.model.shift import MISLEADING
from data.model.history import Floats

CERTAINTY = 0.995
ENVIRONMENT_PRIOR = 0.05
BLIP_PRIOR = 0.05
# The share of the prior that follows the ranking of suspects. The rest is spread evenly.
TRUST_TO_CHOOSE = 0.8
TRUST_TO_CONCLUDE = 0.2


@dataclass(frozen=True, slots=True)
class Observation:
    position: int
    # How much likelier the run is on a bad commit than on a good one, as a log.
    evidence: float
    # Whether it ran once the change had begun, and whether after the nights that showed it.
    since_change: bool
    since_search: bool


class Conclusion(StrEnum):
    # Make another run, at the outcome's position.
    RUN = auto()
    # The outcome's position is the first bad commit.
    COMMIT = auto()
    # The good commit shows the change too.
    ENVIRONMENT = auto()
    # The bad commit no longer shows it.
    BLIP = auto()
    # No commit that can be tested would tell the suspects apart.
    STUCK = auto()


@dataclass(frozen=True, slots=True)
class SearchState:
    verdict: Conclusion
    probability: float
    position: int = 0
    # The positions that could still be the first bad one.
    suspects: Sequence[int] = ()
    # How many runs and untestable commits of the searched case it rests on.
    runs: int = 0


@dataclass(frozen=True, slots=True)
class _Beliefs:
    """The probability of each hypothesis."""

    first_bad: Floats
    environment: float
    blip: float


def decide(
    weights: Sequence[float],
    observations: Sequence[Observation],
    untestable: Collection[int],
    *,
    may_be_blip: bool,
) -> SearchState:
    """Choose the next run, or conclude.

    Position 0 is the last good commit. `weights` rank the others, up to the first bad one.
    """
    ranking = np.array(weights) / sum(weights)
    # The ranking is a guess. It may choose where to run, but a verdict has to rest on the runs.
    verdict = _beliefs(_hedged(ranking, TRUST_TO_CONCLUDE), observations, may_be_blip)
    first_bad, best = verdict.first_bad, int(verdict.first_bad.argmax())
    if verdict.environment >= CERTAINTY:
        return SearchState(Conclusion.ENVIRONMENT, verdict.environment)
    if verdict.blip >= CERTAINTY:
        return SearchState(Conclusion.BLIP, verdict.blip)
    if first_bad[best] >= CERTAINTY:
        return SearchState(Conclusion.COMMIT, float(first_bad[best]), best, [best])
    likeliest = np.argsort(-first_bad)
    enough = int(np.searchsorted(first_bad[likeliest].cumsum(), CERTAINTY * first_bad.sum())) + 1
    suspects = sorted(likeliest[:enough].tolist())
    guess = _beliefs(_hedged(ranking, TRUST_TO_CHOOSE), observations, may_be_blip)
    for beliefs in (guess, verdict):
        if (position := _most_telling(beliefs, untestable)) is not None:
            return SearchState(Conclusion.RUN, float(first_bad[best]), position, suspects)
    return SearchState(Conclusion.STUCK, float(first_bad[suspects].sum()), best, suspects)


def _hedged(ranking: Floats, trust: float) -> Floats:
    return trust * ranking + (1 - trust) / len(ranking)


def _most_telling(beliefs: _Beliefs, untestable: Collection[int]) -> int | None:
    """The commit whose run is nearest to an even chance of coming out bad, if any could tell."""
    evenness = np.abs(beliefs.first_bad.cumsum() + beliefs.environment - 0.5)
    evenness[list(untestable)] = 0.5
    position = int(evenness.argmin())
    return position if evenness[position] <= 0.5 - (1 - CERTAINTY) / 4 else None


def _beliefs(prior: Floats, observations: Sequence[Observation], may_be_blip: bool) -> _Beliefs:
    """The probability of each hypothesis, by the evidence of the runs that it says are bad."""
    evidence = np.zeros(len(prior) + 1)
    environment = math.log(ENVIRONMENT_PRIOR)
    blip = math.log(BLIP_PRIOR if may_be_blip else MISLEADING)
    for run in observations:
        evidence[run.position] += run.evidence
        if run.since_change:
            environment += run.evidence
            if not run.since_search:
                blip += run.evidence
    first_bad = evidence[::-1].cumsum()[::-1] + np.append(-np.inf, np.log(prior))
    scores = np.append(first_bad, [environment, blip])
    chances = np.exp(scores - scores.max())
    chances /= chances.sum()
    return _Beliefs(chances[:-2], float(chances[-2]), float(chances[-1]))
