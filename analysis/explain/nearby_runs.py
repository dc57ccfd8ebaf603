"""A series' runs around a change, with some of their settings."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from data.model.findings import Finding
from data.model.history import Lane
from data.model.records import Config

# How many runs on each side of a change can speak for or against a setting or a host.
REACH = 100


@dataclass(frozen=True, slots=True)
class PastRun:
    run_id: int
    value: float
    # The keys that were asked for.
    config: Config


def runs_around(finding: Finding, lane: Lane) -> dict[int, float]:
    """The values of the finding's metric by run id, in the lane's order."""
    values = lane.values[finding.metric]
    usable = np.flatnonzero(lane.is_ok & ~np.isnan(values))
    first_bad = int(np.argmax(lane.run_ids[usable] == finding.explanation.bad_runs[0]))
    near = usable[max(first_bad - REACH, 0) : first_bad + REACH]
    return dict(zip(lane.run_ids[near].tolist(), values[near].tolist(), strict=True))


def past_runs(values: Mapping[int, float], configs: Mapping[int, Config]) -> list[PastRun]:
    return [PastRun(run_id, value, configs.get(run_id, {})) for run_id, value in values.items()]
