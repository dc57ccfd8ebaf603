"""What the fleet's history says of one metric: its noise, what nights share, and its blips."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median

import numpy as np

from analysis.model.changes import Fit, fit
from analysis.model.night_effect import night_share
from analysis.model.noise import NIGHT_SHARE, Noise, drawn_towards
from analysis.model.points import Series, copies
from analysis.model.scale import Logs
from analysis.model.siblings import MIN_TOGETHER
from analysis.model.tails import Tails
from data.model.history import Floats
from data.model.metrics import is_speed
from data.model.sides import Panel, Place

# With no history at all. First tokens and high percentiles hang on a few requests: twice as much.
ASSUMED_NOISE = 0.05


@dataclass(frozen=True, slots=True)
class History:
    # For each row of the panel that has points.
    fits: dict[int, Fit]
    noises: list[Noise]
    is_known: bool
    night_share: float
    # How far a lone blip goes, by its direction: True is upwards.
    reach: dict[bool, float]


def present(row: Logs) -> Floats:
    return np.asarray(row[~np.isnan(row)])


def learn(panel: Panel, chance: float) -> History:
    """Fit the model to a panel's history. `chance` is how often a blip may go beyond its reach."""
    values = {row: own for row, line in enumerate(panel.history) if len(own := present(line))}
    every = fit([Series(own[::-1], np.ones(len(own))) for own in values.values()])
    fits = dict(zip(values, every, strict=True))
    known = {row: found for row, found in fits.items() if math.isfinite(found.limit)}
    if not known:
        name = panel.metric.name
        sd = ASSUMED_NOISE * (2 if name.startswith("ttft") or "_p9" in name else 1)
        none = {True: 0.0, False: 0.0}
        return History(fits, [Noise(sd, math.inf)] * len(panel.places), False, NIGHT_SHARE, none)

    # The newest point has not had the time to come back.
    residuals = np.concatenate([found.residuals[-2::-1] for found in known.values()])
    ranks = np.concatenate([panel.ranks[row, ~np.isnan(panel.history[row])][1:] for row in known])
    counts = [len(found.residuals) - 1 for found in known.values()]
    sds, limits = np.repeat([(own.noise.sd, own.limit) for own in known.values()], counts, axis=0).T
    families = np.repeat(panel.families[[*known]], counts)
    nights = np.unique(families * (ranks.max() + 1) + ranks, return_inverse=True)[1]
    share = max(night_share(residuals / sds, groups) for groups in (nights, ranks))
    reach = {}
    for is_up in (True, False):
        blips = residuals * (1 if is_up else -1) > np.maximum(limits, 4 * sds)
        # What hit several of a family for a night was a regression that got reverted.
        blips &= np.bincount(nights, blips)[nights] < MIN_TOGETHER
        tails = Tails.of(np.abs(residuals[blips]), len(residuals))
        reach[is_up] = tails.reach(chance) if len(set(ranks[blips])) > 1 else 0.0
    return History(fits, _noises(panel, fits, known), True, share, reach)


def _noises(panel: Panel, fits: dict[int, Fit], known: dict[int, Fit]) -> list[Noise]:
    """Each row's noise, drawn towards that of its family or else of the fleet."""
    by_family = defaultdict(list)
    for row, found in known.items():
        by_family[panel.families.item(row)].append(found.noise)
    similar = {family: typical(own) for family, own in by_family.items()}
    fleet = typical([found.noise for found in known.values()])
    return [
        drawn_towards(fits[row].noise if row in fits else Noise(1, 0), similar.get(family, fleet))
        for row, family in enumerate(panel.families.tolist())
    ]


def typical(noises: Sequence[Noise]) -> Noise:
    return Noise(median(noise.sd for noise in noises), sum(noise.freedom for noise in noises))


def without_copies(panels: Sequence[Panel]) -> tuple[list[Panel], set[Place]]:
    """The panels less the points that were published again, and the places whose head is such."""
    speeds = [panel for panel in panels if is_speed(panel.metric.name)]
    if len(speeds) < 2:
        return list(panels), set()
    # For each metric and place, its points and then the head: the oldest first.
    width = max(panel.history.shape[1] for panel in panels)
    values = np.full((len(speeds), len(panels[0].places), width + 1), np.nan)
    for own, panel in zip(values, speeds, strict=True):
        own[:, width - panel.history.shape[1] :] = np.c_[panel.history[:, ::-1], panel.head[:, 0]]
    ordered, is_copy = np.sort(values), np.zeros(values.shape[1:], dtype=bool)
    for row in np.flatnonzero((ordered[..., 1:] == ordered[..., :-1]).any(axis=2).sum(axis=0) > 1):
        is_copy[row] = copies(values[:, row], np.arange(width + 1))
    # The base stays, whatever it is.
    is_dropped = is_copy[:, -2::-1] & (np.arange(width) > 0)
    return [
        replace(
            panel, history=np.where(is_dropped[:, : panel.history.shape[1]], np.nan, panel.history)
        )
        for panel in panels
    ], {panels[0].places[row] for row in np.flatnonzero(is_copy[:, -1])}
