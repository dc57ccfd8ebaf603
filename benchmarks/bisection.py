"""How often a noisy search is right, beside plain bisection: python -m benchmarks.bisection"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from analysis.bisect.bisection import Conclusion, Observation, decide
from analysis.model.shift import evidence

# Untested commits, and the bad one that follows them.
COMMITS = 65
NOISE = 0.01
MAX_RUNS = 40


@dataclass(frozen=True)
class Trial:
    is_right: bool
    is_wrong: bool
    runs: int


@dataclass(frozen=True)
class Rates:
    """What is neither right nor wrong was still undecided after `MAX_RUNS`."""

    right: float
    wrong: float
    mean_runs: float
    most_runs: int

    @classmethod
    def of(cls, trials: Sequence[Trial]) -> "Rates":
        return cls(
            round(float(np.mean([trial.is_right for trial in trials])), 4),
            round(float(np.mean([trial.is_wrong for trial in trials])), 4),
            round(float(np.mean([trial.runs for trial in trials])), 1),
            max(trial.runs for trial in trials),
        )


class Machine:
    """Both levels and the noise are estimated from 30 good and 10 bad nights, as in real use."""

    def __init__(self, random: np.random.Generator, culprit: int, drop: float) -> None:
        self._random, self.culprit, self._drop = random, culprit, drop
        self.before = [self.measure(culprit - 1) for _ in range(30)]
        self.after = [self.measure(culprit) for _ in range(10)]
        self.levels = float(np.median(self.before)), float(np.median(self.after))
        self._noise = float(np.std(self.before, ddof=1))

    def measure(self, position: int) -> float:
        level = 1 - self._drop if position >= self.culprit else 1
        return level * self._random.normal(1, NOISE)

    def evidence(self, value: float) -> float:
        return evidence(np.log([value]), *np.log(self.levels), self._noise).item()


def search(machine: Machine, weights: Sequence[float], broken: Collection[int] = ()) -> Trial:
    seen = [
        Observation(0, machine.evidence(machine.before[-1]), False, False),
        Observation(len(weights), machine.evidence(machine.after[0]), True, False),
    ]
    skipped: set[int] = set()
    for runs in range(MAX_RUNS + 1):
        outcome = decide(weights, seen, skipped, may_be_blip=False)
        if outcome.verdict != Conclusion.RUN or runs == MAX_RUNS:
            break
        if outcome.position in broken:
            skipped.add(outcome.position)
        else:
            odds = machine.evidence(machine.measure(outcome.position))
            seen.append(Observation(outcome.position, odds, True, True))
    is_right = outcome.verdict == Conclusion.COMMIT and outcome.position == machine.culprit
    is_undecided = outcome.verdict in (Conclusion.RUN, Conclusion.STUCK)
    return Trial(is_right, not (is_right or is_undecided), runs)


def plain_search(machine: Machine) -> Trial:
    good, bad, runs = 0, COMMITS, 0
    while bad - good > 1:
        middle, runs = (good + bad) // 2, runs + 1
        is_bad = machine.measure(middle) < np.mean(machine.levels)
        good, bad = (good, middle) if is_bad else (middle, bad)
    return Trial(bad == machine.culprit, bad != machine.culprit, runs)


def simulate_bisection(
    trials: int, drop: float = 3 * NOISE, broken: int = 0, seed: int = 0
) -> tuple[Rates, Rates]:
    """Ours with no ranking, and plain bisection, for which every commit builds."""
    random = np.random.default_rng(seed)
    ours, plain = [], []
    for _ in range(trials):
        machine = Machine(random, int(random.integers(1, COMMITS + 1)), drop)
        others = [at for at in range(1, COMMITS) if machine.culprit not in (at, at + 1)]
        unbuildable = random.choice(others, broken, replace=False).tolist()
        ours.append(search(machine, [1] * COMMITS, unbuildable))
        plain.append(plain_search(machine))
    return Rates.of(ours), Rates.of(plain)


if __name__ == "__main__":
    print("14 % drop, 2 commits broken:", *simulate_bisection(4000, 0.14, 2, seed=1), sep="\n  ")
    print("3 % drop:", *simulate_bisection(4000, seed=1), sep="\n  ")
