"""What differs between a good commit and a bad one, where no incident says."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from analysis.findings.outcomes import failed_run
from analysis.model.noise import WINDOW, Noise, repeat_noise
from analysis.model.scale import log_scale, median
from analysis.model.shift import level_of, shift
from data.errors import UserError
from data.model.enums import Kind, Status
from data.model.findings import Change, Failure, Finding, LaneKey
from data.model.history import RunDetails
from data.model.metrics import Metric

# With no history, this many runs of each end show the noise, which is taken to be at least this.
REPEATS, LEAST_NOISE = 3, 0.01


def difference(
    lane: LaneKey,
    good: Sequence[RunDetails],
    bad: Sequence[RunDetails],
    judged: Mapping[Metric, float],
    noises: Mapping[str, float],
) -> Finding | None:
    """The bad end's failure or its clearest loss. `judged` has each metric's least change."""
    worked, measured = ([run for run in side if run.status == Status.OK] for side in (good, bad))
    if not worked:
        raise UserError("the good commit did not run well either; name an earlier one")
    ends = {"good_commit": good[0].commit_sha, "bad_commit": bad[0].commit_sha}
    times = {"since": bad[0].run_time, "until": bad[-1].run_time}
    common: dict[str, Any] = lane._asdict() | ends | times
    if not measured:
        failed = failed_run(bad[-1], worked)
        return Failure(
            **common, signature=failed.signature, status=failed.status, failed_runs=len(bad)
        )
    losses = []
    for metric, least_pct in judged.items():
        sides = [
            [run.values[metric.name] for run in side if metric.name in run.values]
            for side in (worked, measured)
        ]
        if not all(sides):
            continue
        before, after = (median(np.array(side)) for side in sides)
        logs = np.split(log_scale(np.concatenate(sides)), [len(sides[0])])
        noise = Noise(noises[metric.name], WINDOW) if metric.name in noises else repeat_noise(logs)
        step = shift(level_of(logs[0]), level_of(logs[1]), noise)
        is_large = abs(after - before) >= abs(before) * least_pct / 100
        if (after < before) == metric.higher_is_better and is_large and step.has_moved():
            sd = noise.sd if metric.name in noises else max(noise.sd, LEAST_NOISE)
            figures: dict[str, Any] = {
                "before": before,
                "after": after,
                "noise": sd,
                "unit": metric.unit,
            }
            loss = Change(
                **common,
                **figures,
                kind=Kind.REGRESSION,
                metric=metric.name,
                points_after=len(measured),
            )
            losses.append((abs(step.size) / sd, loss))
    return max(losses, key=lambda pair: pair[0])[1] if losses else None
