"""Replay real nights as pull requests: python -m benchmarks.gate_replay TABLE [PATTERN]

TABLE is a CSV with the columns `case` and `night`, and one for each of METRICS. PATTERN is a
regular expression that picks the cases.
"""

import random
import sys
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.gate import DROP, judge_last_night
from data.model.comparison import Outcome
from data.model.sides import Matrix
from data.model.workload import without_load

METRICS = ("output_token_throughput", "tpot_mean", "ttft_mean")
SLOWED = np.array([1 - DROP, 1 / (1 - DROP), 1])
# A night is harmless to a case if the three runs before and after it agree this well.
SAME_LEVEL = np.array([0.025, 0.025, 0.1])
MIN_HISTORY, MIN_CASES, MOST_CASES, DRAWS = 8, 10, 40, 3


def is_harmless(values: Matrix, night: int) -> bool:
    """The night's own values play no part, so its outliers are kept."""
    ran = ~np.isnan(values[0])
    before = values[:, :night][:, ran[:night]]
    after = values[:, night + 1 :][:, ran[night + 1 :]]
    if not ran[night] or before.shape[1] < MIN_HISTORY or after.shape[1] < 3:
        return False
    ratios = np.median(before[:, -3:], axis=1) / np.median(after[:, :3], axis=1)
    return bool((np.abs(np.log(ratios)) < SAME_LEVEL).all())


def replay(table: pd.DataFrame) -> Iterator[tuple[str, str]]:
    """What the gate says of each pull request as it was, and with one case slowed."""
    wide = [table.pivot(index="case", columns="night", values=name) for name in METRICS]
    values, names, draw = np.stack(wide), wide[0].index, random.Random(0)
    for night in range(values.shape[2]):
        steady = [row for row in range(len(names)) if is_harmless(values[:, row], night)]
        for _ in range(DRAWS if len(steady) >= MIN_CASES else 0):
            rows = draw.sample(steady, min(len(steady), MOST_CASES))
            nights, cases = values[:, rows, : night + 1], list(names[rows])
            harmless = _says(nights, cases)
            nights[:, 0, -1] *= SLOWED
            yield harmless, _says(nights, cases)


def _says(nights: Matrix, cases: list[str]) -> str:
    by_metric = dict(zip(METRICS, nights, strict=True))
    verdicts = judge_last_night(by_metric, cases, list(map(without_load, cases)))
    outcomes = {verdict.verdict for verdict in verdicts}
    if Outcome.REGRESSION in outcomes:
        return "fail"
    return "cannot tell" if Outcome.UNSETTLED in outcomes else "pass"


if __name__ == "__main__":
    runs = pd.read_csv(sys.argv[1])
    said = list(replay(runs[runs["case"].str.match("".join(sys.argv[2:]))]))
    print(f"{len(said)} pull requests")
    for name, outcomes in zip(("harmless", "slowed"), zip(*said, strict=True), strict=True):
        shares = (f"{word} {n / len(said):.2f}" for word, n in Counter(outcomes).most_common())
        print(f"{name}: {', '.join(shares)}")
