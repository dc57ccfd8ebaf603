"""Detection speed beside its peers, and how it grows: python -m benchmarks.detection [RTT.csv.gz]

The peers come with `pip install '.[peers]'`. With no file, the series are synthetic.
"""

import sys
import tracemalloc

import numpy as np
import pandas as pd
import ruptures
from otava.analysis import compute_change_points

from analysis.model.changes import fit
from analysis.model.points import Series
from benchmarks.common import best_of


def synthetic(count: int, points: int) -> list[np.ndarray]:
    """1 to 3 % noise, a spike in 100 points and a 10 % step in 200."""
    random = np.random.default_rng(0)
    shape = (count, points)
    steps = (random.random(shape) < 1 / 200) * random.choice([-0.1, 0.1], shape)
    noise = random.uniform(0.01, 0.03, (count, 1)) * random.standard_normal(shape)
    return list(1000 * np.exp(steps.cumsum(axis=1) + noise - 0.4 * (random.random(shape) < 0.01)))


def ours(every: list[np.ndarray]) -> None:
    fit([Series(values, np.ones(len(values))) for values in every])


def against_peers(every: list[np.ndarray]) -> None:
    def kernel(values: np.ndarray) -> object:
        # A new one for each series: it would keep the first series' bandwidth.
        return ruptures.KernelCPD(kernel="rbf", min_size=3).fit(values).predict(pen=5)

    peers = {
        "Apache Otava": lambda: [compute_change_points(values.tolist()) for values in every],
        "ruptures KernelCPD": lambda: list(map(kernel, every)),
    }
    seconds = best_of(5, lambda: ours(every))
    print(f"{len(every)} series of {len(every[0])} points: {seconds:.3f} s")
    for name, peer in peers.items():
        print(f"  {best_of(3, peer) / seconds:.1f} times as fast as {name}")


def cost(count: int, points: int) -> np.ndarray:
    every = synthetic(count, points)
    tracemalloc.start()
    ours(every)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([best_of(3, lambda: ours(every)), peak])


if __name__ == "__main__":
    against_peers(synthetic(200, 365))
    for path in sys.argv[1:]:
        groups = pd.read_csv(path).groupby("series", sort=False)["value"]
        against_peers([values.to_numpy() for _, values in groups][:200])
    base = cost(200, 365)
    for name, shape in (("series", (2000, 365)), ("points", (200, 3650))):
        time, memory = cost(*shape) / base
        print(f"Ten times the {name}: {time:.1f} times the time, {memory:.1f} times the memory")
