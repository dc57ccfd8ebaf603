"""Replay fleets night by night: python -m benchmarks.false_alarms [FOLDER]

It counts the incidents of fleets in which nothing changes, and the nights that a drop takes to open
one. FOLDER holds atom-steps.csv.gz and its labels, whose untouched series are real noise.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.incidents import attention, identity
from analysis.incidents.grouping import group
from benchmarks.fleets import THROUGHPUT, analysed, commit_order, incidents, nightly
from data.model.enums import State
from data.model.findings import Finding
from data.model.history import Lane

HISTORY = 30
PATIENCE = 30


def lanes_of(fleet: np.ndarray) -> list[Lane]:
    """All are siblings, and share each night's commit."""
    return nightly({str(case): values for case, values in enumerate(fleet)})


def replay(fleet: np.ndarray) -> str:
    count, nights = fleet.shape
    confirmed, calls, suspicious_nights = set(), set(), 0
    old: list[Finding] = []
    next_id = 1
    for night in range(1, nights + 1):
        found = analysed(lanes_of(fleet[:, :night]))
        heirs, withdrawn, claims = identity.inherit(found.findings, old, None)
        groups = group(identity.with_keys(heirs, withdrawn), commit_order(night), {})
        groups, _ = identity.number_groups(groups, claims, {}, next_id, {})
        old = withdrawn + [finding for members in groups for finding in members]
        next_id += len(groups)
        blips = [blip for series in found.series for blip in series.blips]
        limits = attention.FleetBlips.of([(THROUGHPUT, count, count * night, blips)])
        states = [
            min((member.state for member in members), key=list(State).index) for members in groups
        ]
        suspicious_nights += State.SUSPECTED in states
        for members, state in zip(groups, states, strict=True):
            if state == State.CONFIRMED:
                confirmed.add(members[0].filing.incident_id)
            if attention.needs_attention([member for member in members if member.ongoing], limits):
                calls.add(members[0].filing.incident_id)
    weekly = len(calls) / (nights / 7) * 500 / count
    return (
        f"{count} series, {nights} nights: {len(confirmed)} confirmed; suspected on "
        f"{suspicious_nights} nights; {len(calls)} calls for attention, {weekly:.1f} a week per 500"
    )


def nights_to_open(cases: int, drop: float, noise: float, seed: int) -> int:
    """Until an incident is confirmed. One more than PATIENCE if it is not by then."""
    fleet = np.random.default_rng(seed).normal(1000, 1000 * noise, (cases, HISTORY + PATIENCE))
    fleet[:, HISTORY:] *= 1 - drop
    for night in range(1, PATIENCE + 1):
        found = incidents(lanes_of(fleet[:, : HISTORY + night]))
        if any(member.state == State.CONFIRMED for members in found for member in members):
            return night
    return PATIENCE + 1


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
    for drop in (0.04, 0.06, 0.1):
        for cases in (1, 5, 10, 40):
            nights = [nights_to_open(cases, drop, 0.02, seed) for seed in range(50)]
            typical, slow = np.percentile(nights, [50, 90], method="higher")
            print(
                f"Synthetic {drop:.0%} drop in {cases} at 2 % noise: confirmed by night {typical} "
                f"in half of 50 trials, and by night {slow} in nine of ten",
                flush=True,
            )
