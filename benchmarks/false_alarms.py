"""Replay quiet fleets night by night: python -m benchmarks.false_alarms [FOLDER]

FOLDER holds atom-steps.csv.gz and its labels; its untouched series are real noise.
"""

import json
import sys
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from data import store
from data.model.records import Run
from data.model.settings import Settings
from data.model.words import State
from data.store import incidents
from ingest.folders.sorting import Loaded
from perfsanity import ingestion

START = datetime(2026, 1, 1)


def replay(fleet: np.ndarray) -> str:
    """Every incident is false, since nothing changes. All series share each night's commit."""
    confirmed, calls, suspicious_nights = set(), set(), 0
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "replay.duckdb")
        for night, values in enumerate(fleet.T):
            facts = {"gpu": "B200", "commit": f"night{night}", "branch": "main"}
            time = START + timedelta(days=night)
            runs = [
                Run(
                    "synthetic",
                    {"output_token_throughput": value},
                    case=str(case),
                    time=time,
                    **facts,
                )
                for case, value in enumerate(values.tolist())
            ]
            ingestion.store(path, Settings(), ingestion.Ingested(Loaded(runs)))
            with store.reading(path) as db:
                every = incidents.list_incidents(db)
            confirmed |= {one.incident_id for one in every if one.state == State.CONFIRMED}
            calls |= {one.incident_id for one in every if one.needs_attention}
            suspicious_nights += any(one.state == State.SUSPECTED for one in every)
    count, nights = fleet.shape
    weekly = len(calls) / (nights / 7) * 500 / count
    return (
        f"{count} series, {nights} nights: {len(confirmed)} confirmed; suspected on "
        f"{suspicious_nights} nights; {len(calls)} calls for attention, {weekly:.1f} a week per 500"
    )


def untouched(folder: Path) -> np.ndarray:
    labels = json.loads((folder / "atom-steps.labels.json").read_text())["series"]
    groups = pd.read_csv(folder / "atom-steps.csv.gz").groupby("series")["value"]
    return np.array([values for name, values in groups if not labels[name]["changes"]])


if __name__ == "__main__":
    for folder in sys.argv[1:]:
        print("ATOM noise:", replay(untouched(Path(folder))), flush=True)
    for seed in range(5):
        random = np.random.default_rng(seed)
        flat = random.normal(1000, random.uniform(10, 50, (500, 1)), (500, 60))
        print(f"Synthetic, 1 to 5 % noise, seed {seed}:", replay(flat), flush=True)
