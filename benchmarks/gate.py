"""How often the gate is wrong on synthetic noise: python -m benchmarks.gate"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from analysis.gate.measure import measure
from analysis.gate.verdicts import judge
from data.model.comparison import Outcome, Verdict
from data.model.metrics import CATALOGUE
from data.model.settings import Policy
from data.model.sides import Matrix, Panel, Sides

CASES, FAMILY_SIZE = 50, 5
DROP = 0.15
METRICS = ("output_token_throughput", "ttft_p99", "tpot_median")


@dataclass(frozen=True)
class Rates:
    false_failures: float
    false_doubts: float
    caught: float
    threshold_false_failures: float
    threshold_caught: float


def judge_last_night(
    nights: Mapping[str, Matrix], cases: Sequence[str], families: Sequence[object]
) -> list[Verdict]:
    """For each metric, a row for each case and a column for each night. NaN is a night off."""
    places, panels = [(case, "") for case in cases], []
    numbers = np.unique(families, return_inverse=True)[1]
    for name, values in nights.items():
        earlier = values[:, -2::-1]
        order = np.argsort(np.isnan(earlier), axis=1, kind="stable")
        history = np.take_along_axis(earlier, order, axis=1)
        sides = values[:, -1:], history[:, :1]
        repeats = np.ones(len(cases))
        panels.append(Panel(CATALOGUE[name], places, numbers, *sides, history, order, repeats))
    judged = {place: dict.fromkeys(nights, 0.0) for place in places}
    measured = list(measure(Sides("", "", panels=panels, judged=judged)))
    return judge(measured, lambda _: Policy(min_change_pct=3.0))


def simulate_gate(trials: int, metrics: int = 1, nights: int = 30, seed: int = 0) -> Rates:
    """Each case has 1 to 3 % noise, and the head one run. Only one throughput drops."""
    random, outcomes = np.random.default_rng(seed), []
    cases = list(map(str, range(CASES)))
    families = [case // FAMILY_SIZE for case in range(CASES)]
    signs = np.array(
        [[1 if CATALOGUE[name].higher_is_better else -1] for name in METRICS[:metrics]]
    )
    for _ in range(trials):
        noise = random.uniform(0.01, 0.03, (metrics, CASES, 1))
        values = 1000 * (1 + noise * random.standard_normal((metrics, CASES, nights + 1)))
        by_metric = dict(zip(METRICS, values, strict=False))

        harmless = {one.verdict for one in judge_last_night(by_metric, cases, families)}
        fell = signs * (values[..., -1] / values[..., -2] - 1) < -0.1
        values[0, 0, -1] *= 1 - DROP
        slowed = judge_last_night(by_metric, cases, families)
        outcomes.append(
            [
                Outcome.REGRESSION in harmless,
                Outcome.UNSETTLED in harmless and Outcome.REGRESSION not in harmless,
                any(one.case_name == "0" and one.verdict == Outcome.REGRESSION for one in slowed),
                fell.any(),
                values[0, 0, -1] < 0.9 * values[0, 0, -2],
            ]
        )
    return Rates(*np.mean(outcomes, axis=0).round(4).tolist())


if __name__ == "__main__":
    for metrics, nights in ((1, 30), (3, 30), (3, 60)):
        print(f"{metrics} metrics, {nights} nights:", simulate_gate(2000, metrics, nights, seed=1))
