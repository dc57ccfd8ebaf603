"""The newest point, on the night when a drop first shows."""

import numpy as np
import pytest

from analysis.model.changes import fit
from analysis.model.points import Series
from tests.analysis.model.shapes import detection, draws, levels, shaky, share


def after(history, *newest):
    found = detection(np.append(history, newest)).steps
    return [(step.start - len(history), step.is_confirmed) for step in found]


@pytest.mark.parametrize(
    ("noise", "newest", "is_suspected"),
    [(0.01, 900, True), (0.01, 960, False), (0.002, 960, True), (0.05, 900, False)],
)
def test_the_newest_point_is_held_against_its_own_series_noise(noise, newest, is_suspected):
    found = after(shaky(levels(1000, 56), noise), newest)
    assert found == ([(0, False)] if is_suspected else [])


def test_it_takes_four_earlier_points():
    assert after([1000] * 3, 500) == []
    assert after([1000] * 4, 500) == [(0, False)]


def test_a_young_series_allows_for_not_knowing_its_noise():
    assert share(draws(levels(1000, 6), 0.05, 1000), len) < 0.05


def test_a_second_bad_night_confirms_the_first():
    history = shaky(levels(1000, 40), 0.01)
    assert after(history, 700, 720) == [(0, True)]
    assert after(history, 500, 880)[0] == (0, True)


def test_a_new_level_may_scatter_before_its_noise_is_known():
    history = shaky(levels(1000, 40), 0.005)
    assert after(history, 600, 600, 600, 540) == [(0, True)]
    assert after(history, *[600] * 6, 540) == [(0, True), (6, False)]


def test_repeats_narrow_the_limit_but_not_by_what_the_whole_night_shares():
    def limit(repeats):
        values = shaky(levels(1000, 57), 0.05)
        return fit([Series(values, np.append(np.ones(56), repeats))])[0].limit

    assert 0.5 < limit(100) / limit(1) < 0.9
