"""Replay a real history run by run, with planted drops: python -m benchmarks.replay DATA.js ...

Each file is a github-action-benchmark history. Its series are all taken as siblings, and its runs
as nights. The same trials judge a fixed threshold, the check that such projects usually have.
"""

import json
import random
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.incidents import attention
from benchmarks.fleets import THROUGHPUT, analysed, incidents, nightly
from data.model.enums import Kind, State

NIGHTS, WARM_UP, TRIALS = 300, 30, 100
DROPS, PATIENCE = (0.1, 0.2, 0.4), (1, 2, 5)


def rates(path: Path) -> pd.DataFrame:
    """The last nights of the file's longest suite, a column for each series. Higher is better."""
    suites = json.loads(path.read_text().partition("=")[2])["entries"].values()
    nights = [
        {
            bench["name"]: bench["value"] ** (1 if _is_rate(run, bench) else -1)
            for bench in run["benches"]
            if bench["value"] > 0
        }
        for run in max(suites, key=len)[-NIGHTS:]
    ]
    table = pd.DataFrame(nights)
    return table.loc[:, table.count() > WARM_UP]


def _is_rate(run: dict, bench: dict) -> bool:
    return run.get("tool") == "customBiggerIsBetter" or bench["unit"].endswith("/sec")


def lanes(table: pd.DataFrame) -> list:
    return nightly({name: values.to_numpy() for name, values in table.items() if values.count()})


def alarms(table: pd.DataFrame) -> Counter[str]:
    """The regressions that the untouched history raises. Some are real: nobody has labelled it."""
    seen: dict[str, set[int]] = {"confirmed": set(), "calls": set()}
    for night in range(WARM_UP, len(table)):
        known = lanes(table[: night + 1])
        series = analysed(known).series
        blips = [blip for row in series for blip in row.blips]
        points = sum(row.points for row in series)
        fleet = attention.FleetBlips.of([(THROUGHPUT, len(series), points, blips)])
        for members in incidents(known):
            ongoing = [own for own in members if own.ongoing and own.kind == Kind.REGRESSION]
            commit = min(int(own.bad_commit) for own in members)
            if ongoing and commit >= WARM_UP:
                if any(own.state == State.CONFIRMED for own in ongoing):
                    seen["confirmed"].add(commit)
                if attention.needs_attention(ongoing, fleet):
                    seen["calls"].add(commit)
    fell = (table / table.ffill().shift() < 1 - DROPS[1]).any(axis=1)
    counts = {name: len(commits) for name, commits in seen.items()}
    return Counter(counts | {"nights of the threshold": int(fell[WARM_UP:].sum())})


def caught(table: pd.DataFrame, drop: float) -> Counter[object]:
    """How many lasting drops in one series are open after so many nights, at the right night."""
    draw, found = random.Random(0), Counter[object]()
    places = np.argwhere((table.notna() & (table.notna().cumsum() > WARM_UP))[: -max(PATIENCE)])
    for night, column in draw.choices(places.tolist(), k=TRIALS):
        planted = table.copy()
        planted.iloc[night:, column] *= 1 - drop
        for nights in PATIENCE:
            found[nights] += any(
                (own.case_name, own.kind) == (table.columns[column], Kind.REGRESSION)
                and int(own.good_commit) < night + 2
                and int(own.bad_commit) > night - 2
                for own in analysed(lanes(planted[: night + nights])).findings
            )
        values = planted.iloc[: night + 1, column].dropna()
        found["threshold"] += bool(values.iloc[-1] / values.iloc[-2] < 1 - DROPS[1])
    return found


if __name__ == "__main__":
    for name in sys.argv[1:]:
        history = rates(Path(name))
        noise = np.median([row.noise for row in analysed(lanes(history)).series])
        print(f"{name}: {history.shape[1]} series, {len(history)} runs, noise {noise:.1%}")
        print(f"  untouched: {dict(alarms(history))}", flush=True)
        for drop in DROPS:
            print(f"  {drop:.0%} drop, of {TRIALS}: {dict(caught(history, drop))}", flush=True)
