"""How often a noisy search is right, beside plain bisection: python -m benchmarks.bisection"""

from dataclasses import dataclass

import numpy as np

from analysis.bisect.bisection import Observation, decide, search_noise, weigh

# 64 untested commits, with the good and the bad one at the ends.
COMMITS = 66
NOISE = 0.01
MAX_RUNS = 40


@dataclass(frozen=True)
class Rates:
    right: float
    wrong: float
    median_runs: float
    most_runs: int
    plain_right: float


def simulate_bisection(
    trials: int, drop: float = 3 * NOISE, broken: int = 0, seed: int = 0
) -> Rates:
    """Both levels and the noise are estimated from 30 good and 10 bad nights, as in real use."""
    random = np.random.default_rng(seed)
    outcomes = np.array([_trial(random, drop, broken) for _ in range(trials)])
    right, wrong, runs, plain = outcomes.T
    rounded = (round(float(one.mean()), 3) for one in (right, wrong))
    return Rates(*rounded, float(np.median(runs)), int(runs.max()), round(float(plain.mean()), 3))


def _trial(random: np.random.Generator, drop: float, broken: int) -> tuple[bool, bool, int, bool]:
    culprit = int(random.integers(1, COMMITS))
    others = [at for at in range(1, COMMITS - 1) if at not in (culprit - 1, culprit)]
    unbuildable = set(random.choice(others, broken, replace=False).tolist())

    def measure(position: int) -> float:
        return (1 - drop * (position >= culprit)) * random.normal(1, NOISE)

    before, after = [measure(0) for _ in range(30)], [measure(COMMITS) for _ in range(10)]
    levels = float(np.median(before)), float(np.median(after))
    noise = search_noise(float(np.std(before, ddof=1)), len(before), len(after))
    seen = [
        Observation(0, weigh(before[-1], *levels, noise), False, False),
        Observation(COMMITS - 1, weigh(after[0], *levels, noise), True, False),
    ]
    skipped: set[int] = set()
    for runs in range(MAX_RUNS + 1):
        outcome = decide(COMMITS, seen, skipped, may_be_blip=False)
        if outcome.verdict != "run" or runs == MAX_RUNS:
            break
        if outcome.position in unbuildable:
            skipped.add(outcome.position)
        else:
            evidence = weigh(measure(outcome.position), *levels, noise)
            seen.append(Observation(outcome.position, evidence, True, True))

    good, bad = 0, COMMITS - 1
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (good, middle) if measure(middle) < np.mean(levels) else (middle, bad)
    right = outcome.verdict == "commit" and outcome.position == culprit
    return right, not right and outcome.verdict not in ("run", "stuck"), runs, bad == culprit


if __name__ == "__main__":
    print("14 % drop, 2 commits broken:", simulate_bisection(2000, 0.14, 2, seed=1))
    print("3 % drop:", simulate_bisection(2000, seed=1))
