"""Steps, short levels and drifts in one series."""

import numpy as np
import pytest

from analysis.model.changes import fit
from analysis.model.points import Repeats, Series
from tests.analysis.model.shapes import (
    changed,
    detection,
    draws,
    levels,
    shaky,
    share,
    starts,
    steps,
)


def test_noise_and_spikes_give_no_step_and_stairs_give_each_of_theirs():
    flat = draws(levels(1000, 200), 0.01, 50)
    flat[:, 100] = 2000
    assert share(flat, steps) == 0
    assert share(flat * levels(1, 50, 1.03, 80, 1, 70), lambda found: len(steps(found)) == 2) > 0.9


@pytest.mark.parametrize(
    ("values", "noise", "expected"),
    [
        pytest.param(levels(1000, 300, 994, 300), 0.002, [300], id="tiny but lasting"),
        pytest.param(levels(1000, 14, 981, 3), 0.0015, [14], id="small, in a very steady series"),
        pytest.param(levels(1000, 40, 975, 4), 0.006, [], id="as machines wander"),
        pytest.param(levels(1000, 40, 975, 20), 0.006, [40], id="for longer than they do"),
        pytest.param(levels(500, 3, 1000, 40), 0.01, [], id="after a bad start"),
    ],
)
def test_which_steps_are_real(values, noise, expected):
    assert starts(shaky(values, noise)) == expected


def test_a_step_does_not_pass_for_the_noise_of_a_short_rough_series():
    rough = [690, 700, 790, 620, 580, 930, 240, 70, 110, 125]
    for nights in (8, 9, 10):
        [step, *_] = detection(rough[:nights]).steps
        assert (step.start, step.is_confirmed) == (6, True)


def test_one_blip_is_no_change():
    values = changed(shaky(levels(1000, 60), 0.01), {30: 500})
    assert starts(values) == []
    assert detection(values).blips.tolist() == [pytest.approx(np.log(0.5), abs=0.01)]


def test_two_bad_nights_are_a_level():
    assert starts(changed(shaky(levels(1000, 60), 0.01), {30: 500, 31: 520})) == [30, 32]


def test_two_spikes_that_meet_by_chance_are_no_level():
    spikes = dict.fromkeys([10, 21, 33, 45, 60, 61, 72, 85], 500) | {21: 300, 45: 200, 85: 250}
    assert starts(changed(shaky(levels(1000, 100), 0.01), spikes)) == []


def test_a_step_begins_at_its_first_bad_point_also_if_that_is_the_worst():
    assert starts(shaky(levels(1000, 15, 100, 1, 850, 14), 0.004)) == [15]


def test_a_step_comes_after_a_blip_and_a_normal_point():
    assert starts(changed(shaky(levels(1000, 30, 700, 20), 0.005), {28: 700})) == [30]


def test_a_small_step_has_a_range_of_doubt_and_a_plain_one_has_none():
    [faint], [plain] = (detection(shaky(levels(1000, 30, to, 30), 0.02)).steps for to in (960, 800))
    assert faint.doubt[0] < 30 < faint.doubt[1]
    assert plain.doubt == (30, 30)


def is_one_drift(changes):
    return len(changes) == 1 and changes[0].is_drift


def has_drift(changes):
    return any(change.is_drift for change in changes)


def slope(flat, points, to):
    return np.append(levels(1000, flat), np.linspace(1000, to, points))


def test_a_slope_is_one_drift_that_ends_at_its_last_level():
    assert share(draws(slope(30, 150, 860), 0.01, 40), is_one_drift) > 0.9
    [drift] = detection(shaky(slope(30, 150, 860), 0.01)).steps
    assert drift.after == pytest.approx(862, abs=6)


@pytest.mark.parametrize(
    ("shape", "noise"),
    [
        pytest.param(levels(1000, 60, 960, 60), 0.02, id="a faint step"),
        pytest.param(levels(1000, 40, 980, 40, 960, 40, 940, 40), 0.002, id="plain stairs"),
        pytest.param(np.append(slope(40, 10, 900), levels(900, 40)), 0.01, id="a short slope"),
        pytest.param(slope(30, 150, 985), 0.002, id="a slight slope"),
    ],
)
def test_these_are_no_drift(shape, noise):
    assert share(draws(shape, noise, 60), has_drift) < 0.04


def test_a_plain_step_on_a_slope_keeps_its_commit():
    every = draws(slope(0, 200, 850) * levels(1, 100, 0.9, 100), 0.004, 30)
    assert share(every, lambda changes: 100 in steps(changes) and len(changes) <= 3) > 0.8


def versions(*runs, later=()):
    values = np.array([*map(np.median, runs), *later])
    repeated = [Repeats(start, 1, np.array(one, float)) for start, one in enumerate(runs)]
    [found] = fit([Series(values, np.ones(len(values)), repeated)])
    return [(change.start, change.is_confirmed) for change in found.steps]


def test_repeats_of_two_versions_confirm_a_clear_drop():
    assert versions([1000, 1010, 990], [900, 905, 893]) == [(1, True)]
    assert versions([1000, 1010], [800, 805]) == [(1, True)]


@pytest.mark.parametrize(
    "runs",
    [
        pytest.param([[1000, 1100, 900], [900, 980, 820]], id="repeats that scatter as much"),
        pytest.param([[1000, 1001, 999], [940, 941, 939]], id="as one night differs from the next"),
        pytest.param([[1000, 1001, 999], [800]], id="one run of the second"),
    ],
)
def test_these_two_versions_are_not_told_apart(runs):
    assert versions(*runs) == []


def test_a_drop_between_the_first_versions_lasts_unless_the_series_turns_out_that_noisy():
    runs = [1000, 1010, 990], [900, 905, 893]
    for nights in (1, 3, 5, 30):
        assert versions(*runs, later=shaky(levels(900, nights), 0.01)) == [(1, True)]
    assert versions(*runs, later=shaky(levels(900, 30), 0.05)) == []
