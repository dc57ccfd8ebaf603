"""Steps, short levels and drifts in one series."""

import numpy as np
import pytest

from analysis.detect.changes import Series, Version
from analysis.detect.detection import detect
from analysis.detect.fit import doubt
from analysis.detect.levels import Levels
from analysis.detect.partition import partition
from analysis.detect.screen import could_change
from tests.analysis.detect.shapes import (
    changed,
    detection,
    draws,
    levels,
    shaky,
    share,
    starts,
    steps,
)


def kept(values, noise, cuts):
    return Levels(np.log(values), noise, 0.0).merge(cuts)


def test_the_partition_cuts_at_steps_and_at_neither_noise_nor_spikes():
    flat = np.log(draws(levels(1, 200), 0.01, 50)) / 0.01
    flat[:, 100] = 80
    assert not any(partition(list(flat)))
    stairs = flat + levels(0, 50, 2, 80, 0, 70)
    assert np.mean([len(cuts) == 2 for cuts in partition(list(stairs))]) > 0.9


def test_the_screen_passes_what_the_partition_would_cut_and_little_else():
    def passed(shape):
        scores = (np.log(draws(levels(1, 400), 0.01)) / 0.01 + shape).astype(np.float32)
        found = could_change(scores, np.ones(200), np.full(200, 7.5))
        return found, np.array([bool(cuts) for cuts in partition(list(scores))])

    assert passed(0)[0].mean() < 0.1
    for shape in (levels(0, 397, 4, 3), levels(0, 200, 0.6, 200), levels(0, 200, 3, 7, 0, 193)):
        found, cut = passed(shape)
        assert found[cut].mean() > 0.98


@pytest.mark.parametrize(
    ("values", "noise", "cut", "stays"),
    [
        pytest.param(levels(1000, 300, 996, 300), 0.001, 300, False, id="too small to measure"),
        pytest.param(levels(1000, 300, 994, 300), 0.001, 300, True, id="tiny but lasting"),
        pytest.param(levels(1000, 40, 970, 4), 0.005, 40, False, id="as machines wander"),
        pytest.param(levels(1000, 40, 970, 9), 0.005, 40, True, id="for longer than they do"),
        pytest.param(levels(1000, 40, 970, 4), 0.002, 40, True, id="in a quiet series"),
        pytest.param(levels(1000, 40, 950, 4), 0.01, 40, True, id="further than they do"),
        pytest.param(levels(1000, 20, 950, 20), 0.04, 20, False, id="within the errors"),
        pytest.param(levels(1000, 400, 975, 400), 0.03, 400, False, id="within the noise"),
        pytest.param(levels(500, 3, 1000, 40), 0.01, 3, False, id="after a bad start"),
    ],
)
def test_which_proposed_steps_are_real(values, noise, cut, stays):
    assert kept(values, noise, [cut]) == ([cut] if stays else [])


def test_a_rough_stretch_is_judged_by_its_own_noise():
    rough = np.append(levels(1000, 60), shaky(levels(940, 21), 0.08))
    assert kept(rough, 0.002, [60]) == []


def test_three_points_that_meet_in_a_burst_of_spikes_are_no_level():
    burst = [1000, 1150, 1000, 1200, 1020, 1180, 1000]
    calm = levels(1000, 7)
    for beside, expected in ((burst, []), (calm, [47, 50])):
        values = np.concatenate([levels(1000, 40), beside, [1150] * 3, beside, levels(1000, 40)])
        assert kept(values, 0.002, [47, 50]) == expected


def test_one_blip_is_no_change():
    values = changed(shaky(levels(1000, 60), 0.01), {30: 500})
    assert starts(values) == []
    assert detection(values).blips == [pytest.approx(np.log(0.5), abs=0.01)]


@pytest.mark.parametrize(
    ("dip", "expected"), [([500, 520], [30, 32]), ([500, 880], []), ([500, 880, 600], [30, 33])]
)
def test_two_bad_nights_are_a_level_if_they_agree(dip, expected):
    assert starts(changed(shaky(levels(1000, 60), 0.01), dict(enumerate(dip, 30)))) == expected


def test_two_spikes_that_meet_by_chance_are_no_level():
    spikes = dict.fromkeys([10, 21, 33, 45, 60, 61, 72, 85], 500) | {21: 300, 45: 200, 85: 250}
    assert starts(changed(shaky(levels(1000, 100), 0.01), spikes)) == []


def test_a_short_collapse_beside_a_lasting_drop_is_a_change_of_its_own():
    values = levels(940, 36, 90, 4, 560, 20, 940, 60)
    assert starts(changed(shaky(values, 0.005), {37: 80, 40: 580, 42: 580})) == [36, 40, 60]


def test_a_short_level_within_a_short_level_is_found():
    assert starts(shaky(levels(1000, 40, 500, 2, 100, 2, 1000, 40), 0.005)) == [40, 42, 44]


def test_a_step_comes_after_a_blip_and_a_normal_point():
    values = changed(levels(1000, 30, 700, 20), {28: 700})
    assert Levels(np.log(values), 0.01, 0.0).place([28], np.ones(50)) == [30]


def test_a_small_step_has_a_range_of_doubt_and_a_plain_one_has_none():
    for after, expected in ((960, (27, 33)), (800, (30, 30))):
        values = levels(1000, 30, after, 30)
        [change] = detection(values).changes
        assert doubt(Series(values, np.ones(60)), change, 0.02) == expected


def test_a_recent_step_is_less_sure_where_recent_points_are_noisier():
    def p_value(recent_noise):
        before = np.append(shaky(levels(1000, 140), 0.01), shaky(levels(1000, 49), recent_noise))
        return detection(np.append(before, levels(850, 7))).changes[-1].p_value

    assert p_value(0.03) > 1e50 * p_value(0.01)


@pytest.mark.parametrize(
    ("before", "after", "expected"), [(0.22, 0.23, []), (0.22, 0.24, [20]), (10, 11, [20])]
)
def test_one_printed_digit_is_rounding_unless_it_is_much_of_the_value(before, after, expected):
    assert starts(levels(before, 20, after, 20)) == expected


def is_one_drift(changes):
    return len(changes) == 1 and changes[0].drift_end


def has_drift(changes):
    return any(change.drift_end for change in changes)


def slope(flat, points, to):
    return np.append(levels(1000, flat), np.linspace(1000, to, points))


def test_a_slope_is_one_drift_that_ends_at_its_last_level():
    assert share(draws(slope(30, 150, 860), 0.01, 40), is_one_drift) > 0.9
    [drift] = detection(shaky(slope(30, 150, 860), 0.01)).changes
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
    repeated = [Version(start, start + 1, np.array(one, float)) for start, one in enumerate(runs)]
    [found] = detect([Series(values, np.ones(len(values)), repeated)])
    return [(change.start, change.confirmed) for change in found.changes]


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
