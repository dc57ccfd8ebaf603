"""Noise is measured past steps, spikes and flips."""

import numpy as np
import pytest

from tests.analysis.model.shapes import (
    changed,
    detection,
    detections,
    draws,
    levels,
    shaky,
    share,
    starts,
    steps,
)


def noises(every):
    return np.array([found.noise.sd for found in detections(every)])


@pytest.mark.parametrize("points", [30, 2000])
def test_a_step_does_not_inflate_the_noise(points):
    every = draws(levels(1000, 2 * points, 500, points), 0.02)
    assert np.median(noises(every)) == pytest.approx(0.02, rel=0.12)


def test_a_step_does_not_inflate_the_noise_of_a_young_series():
    assert noises([shaky(levels(1000, 4, 500, 3), 0.005)])[0] < 0.012
    assert noises([levels(1000, 4, 500, 2, 1000, 2)])[0] < 0.01


def test_noise_that_wanders_is_more_than_the_gaps_between_neighbours():
    wave = 1000 + 20 * np.sin(np.arange(200) / 3)
    assert noises([wave])[0] > 1.3 * np.median(np.abs(np.diff(np.log(wave))))


def test_a_constant_series_has_a_little_noise_all_the_same():
    assert 0.001 < detection(levels(992, 30)).noise.sd < 0.002


def test_a_spike_is_no_part_of_the_noise():
    assert noises([changed(shaky(levels(1000, 60), 0.01), {9: 1080, 30: 400})])[0] < 0.012


def test_the_noise_is_that_of_recent_points():
    values = np.append(shaky(levels(1000, 200), 0.04), shaky(levels(1000, 70), 0.005))
    assert detection(values).noise.sd < 0.006


def flipping(low, share_low, points=80, noise=0.004, seed=1):
    is_low = np.random.default_rng(seed).random(points) < share_low
    return shaky(np.where(is_low, low, 1000.0), noise)


def test_runs_that_land_on_two_levels_are_marked():
    assert detection(flipping(900, 0.5)).is_two_level
    assert detection(flipping(900, 0.15)).is_two_level


@pytest.mark.parametrize(
    "values",
    [
        pytest.param(flipping(985, 0.3, noise=0.0005), id="levels too close to matter"),
        pytest.param(
            changed(shaky(levels(1000, 80), 0.004), dict.fromkeys([9, 30, 50, 70], 900)),
            id="a few blips of one size",
        ),
        pytest.param(
            changed(shaky(levels(1000, 14), 0.004), {4: 900, 9: 900}), id="two in a young series"
        ),
        pytest.param(
            changed(shaky(levels(1000, 80), 0.004), {5 * n: 900 - 45 * n for n in range(1, 15)}),
            id="spikes of any size",
        ),
    ],
)
def test_these_have_one_level(values):
    assert not detection(values).is_two_level


def test_ordinary_noise_has_one_level():
    assert not any(one.is_two_level for one in detections(draws(levels(1000, 60), 0.03)))


def test_a_stay_on_the_other_level_counts_only_once_it_has_lasted():
    history = np.append(flipping(900, 0.12, 120), levels(1000, 3))
    assert starts(np.append(history, 900)) == []
    assert starts(np.append(history, shaky(levels(900, 3), 0.004))) == []
    assert starts(np.append(history, shaky(levels(900, 30), 0.004))) == [123]
    assert starts(np.append(history, shaky(levels(700, 2), 0.004))) == [123]


def test_where_runs_flip_all_the_time_the_flips_are_the_noise():
    every = [flipping(900, 0.5, 200, seed=seed) for seed in range(20)]
    assert all(one.noise.sd > 0.045 for one in detections(every))
    assert share(every, steps) == 0


def test_a_series_is_measured_alike_whatever_stands_beside_it():
    every = [*draws(levels(1000, 70, 940, 30), 0.02, 700), levels(0, 100), levels(-5, 50, 5, 50)]
    together = detections(every)
    for place in (0, 654, 655, 700, 701):
        alone = detection(every[place])
        assert (alone.steps, alone.noise) == (together[place].steps, together[place].noise)


@pytest.mark.parametrize(("before", "after"), [(0, 5), (5, 0), (-3, 3), (1e-200, 1e200), (-9, -5)])
def test_any_finite_values_will_do(before, after):
    [change] = detection(levels(before, 10, after, 5)).steps
    assert (change.start, change.before, change.after) == (10, before, after)
