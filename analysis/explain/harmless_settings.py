"""A setting that has flipped at another time, to no effect, is not the cause this time."""

from collections.abc import Sequence
from itertools import groupby, pairwise
from statistics import median

from analysis.explain.nearby_runs import PastRun
from analysis.model.scale import distance
from data.model.clues import Difference
from data.model.findings import Change

# A flip that moved the series by less than this share of the change had no effect.
NO_EFFECT = 1 / 3
# How many runs on each side of a flip give its levels.
RUNS = 3


def has_flipped_idly(clue: Difference, finding: Change, past: Sequence[PastRun]) -> bool:
    """Whether a setting has flipped at another time, to no effect.

    Either way round, and before or since: taking the cause back would have ended the change.
    """
    size = distance(finding.before, finding.after)
    spells = [
        (setting, list(runs))
        for setting, runs in groupby(past, key=lambda run: run.config.get(clue.keys[0]))
    ]
    for (one, earlier), (other, later) in pairwise(spells):
        is_this_change = finding.explanation.good_runs[-1] == earlier[-1].run_id
        if {one, other} == {clue.before, clue.after} and not is_this_change:
            was, now = (
                median(run.value for run in runs) for runs in (earlier[-RUNS:], later[:RUNS])
            )
            if distance(was, now) < NO_EFFECT * size:
                return True
    return False
