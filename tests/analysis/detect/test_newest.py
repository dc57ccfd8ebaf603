"""The newest point, on the night when a drop first shows."""

import numpy as np
import pytest

from analysis.detect.changes import Series
from analysis.detect.detection import detect
from tests.analysis.detect.shapes import detection, draws, levels, shaky, share


def after(history, *newest):
    changes = detection(np.append(history, newest)).changes
    return [(change.start - len(history), change.confirmed) for change in changes]


@pytest.mark.parametrize(
    ("noise", "newest", "is_suspected"),
    [
        (0.01, 920, True),
        (0.01, 935, False),
        pytest.param(0.002, 945, True, id="less will do in a very quiet series"),
        (0.002, 960, False),
        pytest.param(0.033, 915, True, id="a large jump needs less certainty"),
        (0.028, 926, False),
        (0.05, 900, False),
    ],
)
def test_how_far_the_newest_point_must_jump(noise, newest, is_suspected):
    found = after(shaky(levels(1000, 56), noise), newest)
    assert found == ([(0, False)] if is_suspected else [])


def test_less_certainty_will_do_only_once_the_noise_is_known():
    assert after(shaky(levels(1000, 28), 0.03), 915) == []


def test_it_takes_four_earlier_points():
    assert after([1000] * 3, 500) == []
    assert after([1000] * 4, 500) == [(0, False)]


def test_a_young_series_allows_for_not_knowing_its_noise():
    assert share(draws(levels(1000, 6), 0.05, 1000), len) < 0.035


def test_a_second_night_confirms_if_it_agrees():
    history = shaky(levels(1000, 40), 0.01)
    assert after(history, 700, 720) == [(0, True)]
    assert after(history, 900, 620) == [(1, False)]
    assert after(history, 500, 880) == [(1, False)]


def test_a_new_level_may_scatter_before_its_noise_is_known():
    history = shaky(levels(1000, 40), 0.005)
    assert after(history, 600, 600, 600, 540) == [(0, True)]
    assert after(history, *[600] * 6, 540) == [(0, True), (6, False)]


def test_repeats_narrow_the_limit_but_not_by_what_the_whole_night_shares():
    def limit(repeats):
        values = shaky(levels(1000, 57), 0.05)
        return detect([Series(values, np.append(np.ones(56), repeats))])[0].smallest_jump

    assert limit(100) / limit(1) == pytest.approx(0.71, abs=0.01)
