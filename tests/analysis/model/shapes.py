"""Synthetic series, and what detection finds in them."""

import numpy as np

from analysis.model.changes import fit
from analysis.model.points import Series


def levels(*stretches):
    """`levels(1000, 20, 900, 3)` is 20 points at 1,000 and then 3 at 900."""
    return np.repeat(np.array(stretches[::2], dtype=float), stretches[1::2])


def shaky(values, noise):
    """With noise of that standard deviation, which repeats every 7 points and has no outliers."""
    pattern = np.array([0, 1, -1, 0.5, -1.5, 1.5, -0.5])
    return values * (1 + noise * np.resize(pattern, len(values)))


def draws(values, noise, count=200, seed=0):
    """That many series, each with normal noise of its own."""
    return values * (1 + noise * np.random.default_rng(seed).standard_normal((count, len(values))))


def changed(values, places):
    values = np.array(values, dtype=float)
    for place, value in places.items():
        values[place] = value
    return values


def detections(every):
    return fit([Series(np.asarray(one, dtype=float), np.ones(len(one))) for one in every])


def detection(values):
    return detections([values])[0]


def starts(values):
    return [change.start for change in detection(values).steps]


def share(every, holds):
    """The share of the series whose changes satisfy `holds`."""
    return np.mean([bool(holds(one.steps)) for one in detections(every)])


def steps(changes):
    return [change.start for change in changes if change.is_confirmed]
