"""Score incidents against maintainers' notes: python -m benchmarks.noted_fleets FOLDER

FOLDER holds the `lucene-*` sets that docs/figures.md describes.
"""

import json
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.fleets import THROUGHPUT, incidents, lane
from data.model.enums import Kind


def matched(labels: Sequence[int], reported: Sequence[int], margin: int) -> int:
    free = sorted(reported)
    for label in sorted(labels):
        if near := [place for place in free if abs(place - label) <= margin]:
            free.remove(near[0])
    return len(reported) - len(free)


def count(table: Path, notes: dict[str, list[int]]) -> Counter[str]:
    """Notes and incidents that lie within two runs. A recovery may answer a note too."""
    runs = pd.read_csv(table, parse_dates=["time"])
    runs["day"] = (runs["time"] - runs["time"].min()) / pd.Timedelta(days=1)
    lanes = [
        lane(str(case), own["run"], own["day"], {THROUGHPUT: own["value"]})
        for case, own in runs.groupby("series")
    ]
    opened, ended = defaultdict(list), []
    for found in incidents(lanes):
        commits = Counter(int(finding.bad_commit) for finding in found)
        opened[found[0].kind].append(commits.most_common(1)[0][0])
        if all(finding.recovered_commit for finding in found):
            ended.append(max(int(finding.recovered_commit) for finding in found))
    alarms = np.array([*opened[Kind.REGRESSION], *opened[Kind.IMPROVEMENT], *ended])
    return Counter(
        labels=len(notes["labels"]),
        found=sum(int(np.abs(alarms - note).min() <= 2) for note in notes["labels"]),
        reported=len(alarms) - len(ended),
        right=sum(matched(notes["labels"] + notes["other"], own, 2) for own in opened.values()),
    )


def score(folder: Path) -> dict[str, float]:
    total: Counter[str] = Counter()
    for path in sorted(folder.glob("*.notes.json")):
        table = path.with_name(path.name.replace(".notes.json", ".csv.gz"))
        total += count(table, json.loads(path.read_text()))
    recall, precision = total["found"] / total["labels"], total["right"] / total["reported"]
    f1 = 2 * recall * precision / (recall + precision)
    return {"f1": round(f1, 3), "precision": round(precision, 3), "recall": round(recall, 3)}


if __name__ == "__main__":
    print(score(Path(sys.argv[1])))
