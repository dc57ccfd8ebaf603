"""How often the gate is wrong, beside a plain 10 % threshold: python -m benchmarks.gate"""

from dataclasses import dataclass

import numpy as np

from analysis.gate.verdicts import Sample, judge
from data.model.metrics import CATALOGUE

CASES = 50
DROP = 0.15
METRICS = ("output_token_throughput", "ttft_p99", "tpot_median")


@dataclass(frozen=True)
class Rates:
    false_failures: float
    caught: float
    threshold_false_failures: float
    threshold_caught: float


def simulate_gate(trials: int, metrics: int = 1, nights: int = 30, seed: int = 0) -> Rates:
    """Each case has 1 to 3 % noise, and the head one run. Only one throughput drops."""
    random, outcomes = np.random.default_rng(seed), []
    names = [(str(case), CATALOGUE[name]) for case in range(CASES) for name in METRICS[:metrics]]
    signs = np.array([1 if metric.higher_is_better else -1 for _, metric in names])
    for _ in range(trials):
        noise = random.uniform(0.01, 0.03, (len(names), 1))
        values = 1000 * (1 + noise * random.standard_normal((len(names), nights + 1)))
        gate, threshold = [], []
        for drop in (0, DROP):
            values[0, -1] *= 1 - drop
            samples = [
                Sample(case, "", metric, [row[:-1]], row[-1:])
                for (case, metric), row in zip(names, values, strict=True)
            ]
            failed = np.array([one.verdict == "regression" for one in judge(samples, 3.0)])
            beyond = signs * (values[:, -1] / values[:, -2] - 1) < -0.1
            gate.append(failed[0] if drop else failed.any())
            threshold.append(beyond[0] if drop else beyond.any())
        outcomes.append(gate + threshold)
    return Rates(*np.mean(outcomes, axis=0).round(4).tolist())


if __name__ == "__main__":
    for metrics, nights in ((1, 30), (3, 30), (3, 60)):
        print(f"{metrics} metrics, {nights} nights:", simulate_gate(2000, metrics, nights, seed=1))
