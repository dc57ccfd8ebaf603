"""Choose constants on some parts of a set, and score the rest.

python -m benchmarks.cross_validation FOLDER

FOLDER holds the labelled sets that docs/detection.md describes. Each set is split into parts. For
each part, the constants that its score depends on most are chosen again on the other parts, from a
grid around the defaults, and scored on the part left out.
"""

import itertools
import json
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from analysis.detect.changes import Change, Series
from analysis.detect.detection import detect
from benchmarks.fleets import THROUGHPUT, incidents, lane
from data.model.words import Kind

Counts = Counter[str]
Parts = dict[str, Counts]

TRACE_PARTS = 5
DROPS = (0.1, 0.2, 0.38)
# A night is a trial if the medians of this many nights on each side of it agree this well.
LEVEL_NIGHTS = 6
LEVEL_AGREEMENT = 0.03
HISTORY = 12


def changes_in(every: Sequence[np.ndarray]) -> list[list[Change]]:
    return [one.changes for one in detect([Series(one, np.ones(len(one))) for one in every])]


def matched(labels: Sequence[int], reported: Sequence[int], margin: int) -> int:
    free = sorted(reported)
    for label in sorted(labels):
        if near := [place for place in free if abs(place - label) <= margin]:
            free.remove(near[0])
    return len(reported) - len(free)


def latency(folder: Path) -> Callable[[], Parts]:
    """The set does not name its traces, but windows of one trace share its lowest round trip."""
    labels = json.loads((folder / "rtt.labels.json").read_text())["series"]
    series = dict(iter(pd.read_csv(folder / "rtt.csv.gz").groupby("series")["value"]))
    every = [values.to_numpy() for values in series.values()]
    floors = [np.percentile(values, 5) for values in every]
    bands = np.searchsorted(np.quantile(floors, np.arange(1, TRACE_PARTS) / TRACE_PARTS), floors)

    def count() -> Parts:
        parts: Parts = defaultdict(Counter)
        for name, band, changes in zip(series, bands, changes_in(every), strict=True):
            starts, truth = [one.start for one in changes if one.confirmed], labels[name]["changes"]
            hits = matched(truth, starts, margin=5)
            parts[f"band {band}"].update(
                labels=len(truth), found=hits, reported=len(starts), right=hits
            )
        return parts

    return count


def first_nights(folder: Path) -> Callable[[], Parts]:
    """Every real night that lies on a steady level, as it was and with a drop cut into it."""
    trials = defaultdict(list)
    runs = pd.read_csv(folder / "atom-gate.csv.gz").dropna(subset=THROUGHPUT).sort_values("night")
    for case, column in runs.groupby("case")[THROUGHPUT]:
        values = column.to_numpy()
        for night in range(HISTORY, len(values) - LEVEL_NIGHTS):
            before = np.median(values[night - LEVEL_NIGHTS : night])
            after = np.median(values[night + 1 : night + 1 + LEVEL_NIGHTS])
            if abs(after / before - 1) < LEVEL_AGREEMENT:
                trials[re.match(r"[A-Za-z]+(-[RV]\d)?", str(case))[0]].append(values[: night + 1])

    def alarms(every: list[np.ndarray], drop: float) -> int:
        cut = [np.append(values[:-1], values[-1] * (1 - drop)) for values in every]
        last = (changes[-1] for changes in changes_in(cut) if changes)
        return sum(not one.confirmed and one.after < one.before for one in last)

    return lambda: {
        model: Counter(
            nights=len(every), **{str(drop): alarms(every, drop) for drop in (0, *DROPS)}
        )
        for model, every in trials.items()
    }


def fleets(folder: Path) -> Callable[[], Parts]:
    """Incidents against maintainers' notes. A recovery may answer a note, and is never wrong."""
    years = {}
    for path in sorted(folder.glob("*.notes.json")):
        name = path.name.removesuffix(".notes.json")
        runs = pd.read_csv(folder / f"{name}.csv.gz", parse_dates=["time"])
        runs["day"] = (runs["time"] - runs["time"].min()) / pd.Timedelta(days=1)
        lanes = [
            lane(str(case), own["run"], own["day"], {THROUGHPUT: own["value"]})
            for case, own in runs.groupby("series")
        ]
        years[name] = lanes, json.loads(path.read_text())

    def count(lanes: list, notes: dict[str, list[int]]) -> Counts:
        opened, ended = defaultdict(list), []
        for found in incidents(lanes):
            commits = Counter(int(one.bad_commit) for one in found)
            opened[found[0].kind].append(commits.most_common(1)[0][0])
            if all(one.recovered_commit for one in found):
                ended.append(max(int(one.recovered_commit) for one in found))
        alarms = np.array([*opened[Kind.REGRESSION], *opened[Kind.IMPROVEMENT], *ended])
        return Counter(
            labels=len(notes["labels"]),
            found=sum(int(np.abs(alarms - note).min() <= 2) for note in notes["labels"]),
            reported=len(alarms) - len(ended),
            right=sum(matched(notes["labels"] + notes["other"], one, 2) for one in opened.values()),
        )

    return lambda: {name: count(*year) for name, year in years.items()}


def f1(counts: Counts) -> float:
    recall, precision = counts["found"] / counts["labels"], counts["right"] / counts["reported"]
    return 2 * recall * precision / (recall + precision)


def worth(counts: Counts) -> float:
    """Drops are rare and nights are many, so a false alarm weighs as much as five missed drops."""
    return (np.mean([counts[str(drop)] for drop in DROPS]) - 5 * counts["0"]) / counts["nights"]


def rates(counts: Counts) -> str:
    false, *caught = (f"{counts[str(drop)] / counts['nights']:.3f}" for drop in (0, *DROPS))
    return f"caught {' / '.join(caught)}, false {false} of {counts['nights']} nights"


def hold_out(
    count: Callable[[], Parts],
    grid: dict[str, tuple[object, ...]],
    score: Callable[[Counts], float],
    show: Callable[[Counts], str],
) -> None:
    trials = {}
    for choice in itertools.product(*grid.values()):
        with ExitStack() as stack:
            for name, number in zip(grid, choice, strict=True):
                stack.enter_context(patch(f"analysis.{name}", number))
            trials[choice] = count()
    defaults = count()
    left_out: Counts = Counter()
    for part in sorted(defaults):
        rest = {
            choice: sum((counts for name, counts in parts.items() if name != part), Counter())
            for choice, parts in trials.items()
        }
        best = max(rest, key=lambda choice: score(rest[choice]))
        left_out += trials[best][part]
        chosen = f"{show(trials[best][part])} with {', '.join(map(str, best))}"
        print(f"  {part}: {chosen}; defaults {show(defaults[part])}")
    print(f"  Left out: {show(left_out)}; defaults {show(sum(defaults.values(), Counter()))}")


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    print("Network latency, by trace")
    grid = {
        "detect.partition.PENALTY": (15, 22, 30),
        "detect.levels.MIN_STEP": (0.0025, 0.005, 0.01),
        "detect.levels.WANDER": (0.04, 0.08, 0.16),
        "detect.levels.SHORT": (0, 15),
    }
    hold_out(latency(folder), grid, f1, lambda counts: f"F1 {f1(counts):.3f}")
    print(f"First nights, by model, with drops of {DROPS}")
    grid = {
        "detect.outliers.MIN_JUMP": (0.06, 0.075, 0.09),
        "detect.outliers.JUMP_CHANCE": (3e-4, 1e-3, 3e-3),
    }
    hold_out(first_nights(folder), grid, worth, rates)
    print("Whole fleets, by years")
    grid = {
        "findings.company.WANDER_PCT": (4, 5, 6),
        "findings.company.MANY": (0.125, 0.25, 0.5),
        "findings.changes.LONG_LOSS": tuple(np.timedelta64(days, "D") for days in (30, 90)),
    }
    hold_out(fleets(folder), grid, f1, lambda counts: f"F1 {f1(counts):.3f}")
