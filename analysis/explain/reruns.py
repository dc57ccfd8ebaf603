"""What commits from before a change gave when they were run after it."""

import math
from datetime import datetime

import numpy as np

from analysis.findings.changes import distance
from data.model.findings import Finding
from data.model.history import CommitOrder, Lane
from data.model.words import Cause

# The reruns must be this many standard errors away from the level that they rule out.
MARGIN = 3


def second_opinion(finding: Finding, lane: Lane, order: CommitOrder) -> tuple[Cause, str] | None:
    """At the old level, they show that the code moved the number; at the new, that it did not."""
    evidence = finding.evidence
    before, after = evidence.before or 0.0, evidence.after or 0.0
    values = lane.values[finding.metric]
    older = lane.is_ok & ~np.isnan(values)
    older &= lane.ranks < order.ranks[finding.branch, finding.bad_commit or ""]
    since = np.datetime64(finding.since)
    asked = older & (lane.times > since)
    if not asked.any() or before == after:
        return None
    old_level = np.unique(lane.ranks[older & (lane.times < since)])[-evidence.points_before :]
    asked &= lane.ranks >= old_level.min(initial=lane.ranks[-1])
    asked &= lane.times < np.datetime64(finding.recovered_time or datetime.max)
    if not asked.any():
        return None
    level = float(np.median(values[asked]))
    has_moved = (level - before) / (after - before) > 0.5
    margin = MARGIN * evidence.noise / math.sqrt(asked.sum())
    if distance(level, before if has_moved else after) < margin:
        return None
    return Cause.ENVIRONMENT if has_moved else Cause.CODE, order.shas[lane.ranks[asked].max()]
