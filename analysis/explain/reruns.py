"""What commits from before a finding gave when they were run after it."""

import math
from collections.abc import Iterator
from datetime import datetime

import numpy as np

from analysis.detect.changes import distance
from data.model.clues import Rerun, SameCommit
from data.model.findings import Finding
from data.model.history import CommitOrder, Lane
from data.model.words import Cause

# The reruns must be this many standard errors away from the level that they rule out.
MARGIN = 3


def same_commit(finding: Finding) -> Iterator[SameCommit]:
    if finding.good_commit == finding.bad_commit:
        yield SameCommit(cause=Cause.ENVIRONMENT)


def reruns(finding: Finding, lane: Lane, order: CommitOrder) -> Iterator[Rerun]:
    """At the old level, they show that the code moved the number; at the new, that it did not."""
    evidence = finding.evidence
    before, after = evidence.before or 0.0, evidence.after or 0.0
    if finding.good_commit == finding.bad_commit or before == after:
        return
    values, since = lane.values[finding.metric], np.datetime64(finding.since)
    # Up to the last commit that is surely good: noise may hide where a small step is.
    last_good = evidence.widest[0] if evidence.widest else finding.good_commit
    older = lane.ranks <= order.ranks[finding.branch, last_good or ""]
    older &= lane.is_ok & ~np.isnan(values)
    asked = older & (lane.times > since)
    if not asked.any():
        return
    at_old_level = np.unique(lane.ranks[older])[-evidence.points_before :]
    asked &= lane.ranks >= at_old_level[0]
    asked &= lane.times < np.datetime64(finding.recovered_time or datetime.max)
    if not asked.any():
        return
    level = float(np.median(values[asked]))
    has_moved = (level - before) / (after - before) > 0.5
    margin = MARGIN * evidence.noise / math.sqrt(asked.sum())
    if distance(level, before if has_moved else after) >= margin:
        cause = Cause.ENVIRONMENT if has_moved else Cause.CODE
        yield Rerun(order.shas[lane.ranks[asked].max()], cause=cause)
