"""Sibling cases as each other's evidence."""

from collections import Counter

import numpy as np
import pytest

from analysis.findings.groups import sibling_groups, to_analyse
from benchmarks.fleets import THROUGHPUT, analysed, incidents, lane, nightly
from data.model.findings import LaneKey
from tests.analysis.model.shapes import changed, draws, levels, shaky


def named(every, prefix="c"):
    return {f"{prefix}{number}": values for number, values in enumerate(every)}


def events(fleet):
    """Each incident's commits, with how many findings begin there."""
    return [Counter(int(one.bad_commit) for one in found) for found in incidents(nightly(fleet))]


def hit(fleet):
    return {finding.case_name for finding in analysed(nightly(fleet)).findings}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("history", "nights"), [(12, 2), (30, 2), (30, 12), (30, 40)])
def test_a_small_drop_in_40_siblings_is_one_incident_from_its_second_night(seed, history, nights):
    [event] = events(named(draws(levels(1000, history, 960, nights), 0.02, 40, seed)))
    assert event[history] >= 20


def test_a_second_night_that_is_worse_than_the_first_confirms_it():
    [event] = events(named(draws(levels(1000, 30, 965, 1, 945, 1), 0.02, 40)))
    assert event[30] >= 20


def test_60_quiet_nights_open_nothing():
    every = draws(levels(1000, 60), 0.02, 40)
    assert not any(events(named(every[:, :night])) for night in range(1, 61))


def test_faint_changes_that_chance_brings_to_a_large_fleet_do_not_vouch_for_each_other():
    random = np.random.default_rng(2)
    every = random.normal(1000, random.uniform(10, 50, (500, 1)), (500, 60))
    assert events(named(every[:, :49])) == []


def test_what_whole_nights_have_in_common_is_noise():
    for seed in range(8):
        nights = draws(levels(1, 80), 0.02, 1, seed + 100)
        assert events(named(draws(levels(1000, 80), 0.02, 40, seed) * nights)) == []


def test_a_shared_drop_that_is_too_small_to_matter_opens_nothing():
    opened = [events(named(draws(levels(1000, 30, 982, 2), 0.02, 40, seed))) for seed in range(6)]
    assert not any(opened)


def test_a_shared_shift_that_is_next_to_nothing_is_no_change():
    fleet = named(draws(levels(1000, 60, 993, 20), 0.008, 60))
    assert len(analysed(nightly(fleet)).changes) < 10


def test_a_small_shared_drop_recovers():
    [found] = incidents(nightly(named(draws(levels(1000, 30, 955, 4, 1000, 10), 0.02, 40))))
    assert {one.state for one in found} == {"recovered"}


@pytest.mark.parametrize(("low", "nights"), [(850, 3), (940, 6)])
def test_the_spared_stay_out(low, nights):
    spared = draws(levels(1000, 30 + nights), 0.02, 60, seed=1)
    fleet = named(draws(levels(1000, 30, low, nights), 0.02, 20), "hit") | named(spared)
    assert hit(fleet) == {f"hit{number}" for number in range(20)}


def test_in_a_faint_event_few_of_the_spared_are_named():
    spared = draws(levels(1000, 33), 0.02, 100, seed=1)
    found = hit(named(draws(levels(1000, 30, 960, 3), 0.02, 60), "hit") | named(spared))
    assert len(found) > 35
    assert sum(not name.startswith("hit") for name in found) < 6


def test_it_takes_three_cases_to_vouch_for_each_other():
    def opened(cases):
        fleets = (draws(levels(1000, 40, 940, 3), 0.02, cases, seed) for seed in range(20))
        return sum(len(hit(named(every))) == cases for every in fleets)

    assert opened(2) < 4
    assert opened(3) > 10


def test_quiet_siblings_do_not_drown_the_rest_with_what_is_large_only_for_them():
    quiet = draws(levels(1000, 33), 0.002, 12) * draws(levels(1, 33), 0.004, 1, seed=9)
    fallen = draws(levels(1000, 30, 955, 3), 0.02, 12)
    assert events(named(fallen) | named(quiet, "q")) == [{30: 12}]


def test_one_wild_sibling_does_not_drown_the_rest():
    wild = changed(shaky(levels(1000, 33), 0.02), {31: 5000})
    [event] = events(named(draws(levels(1000, 30, 955, 3), 0.02, 12)) | {"wild": wild})
    assert event[30] >= 8


def test_siblings_that_skip_nights_or_begin_late_take_part():
    every = draws(levels(1000, 30, 955, 4), 0.02, 40)
    every[::2, 1::2], every[1::4, :15] = np.nan, np.nan
    [event] = events(named(every))
    assert event.keys() == {30}


def test_siblings_that_measure_one_release_every_night_take_part():
    every = draws(levels(1000, 30, 960, 2), 0.02, 40)
    lanes = [
        lane(str(case), [0] * (32 - case % 5), range(case % 5, 32), {THROUGHPUT: one[case % 5 :]})
        for case, one in enumerate(every)
    ]
    [found] = incidents(lanes)
    assert len(found) >= 20


def test_a_plain_drop_of_its_own_keeps_its_commit():
    fleet = named(draws(levels(1000, 20, 800, 10), 0.005, 5))
    fleet["own"] = shaky(levels(1000, 24, 800, 6), 0.005)
    assert events(fleet) == [{20: 5}, {24: 1}]


def with_ttft(ttft, spikes=(), throughput=1000):
    """One case whose TTFT ends as given, among siblings that have each spiked on these nights."""
    nights = 40 + len(ttft)
    flat = shaky(levels(1000, nights), 0.005)
    fleet = {
        f"c{case}": {
            THROUGHPUT: flat,
            "ttft_p99": changed(flat, {night + case: 2500 + 300 * night for night in spikes}),
        }
        for case in range(6)
    }
    own = flat * levels(1, 40, throughput / 1000, len(ttft))
    fleet["own"] = {THROUGHPUT: own, "ttft_p99": np.append(flat[:40], ttft)}
    return fleet


@pytest.mark.parametrize(
    ("fleet", "lone"),
    [
        pytest.param(with_ttft([3000]), [], id="for one night"),
        pytest.param(with_ttft([3000] * 2), [True], id="for two, where nothing spikes"),
        pytest.param(with_ttft([3000] * 3, (5, 20)), [], id="for three, where spikes are common"),
        pytest.param(with_ttft([3000] * 3 + [1000] * 9, (5, 20)), [], id="nor is its end a gain"),
        pytest.param(with_ttft([3000] * 6, (5, 20)), [True], id="for longer than spikes last"),
        pytest.param(with_ttft([3000], (5, 20), 800), [False, False], id="with the throughput"),
    ],
)
def test_a_lone_rise_in_ttft(fleet, lone):
    assert [finding.lone for finding in analysed(nightly(fleet)).findings] == lone


def test_a_case_that_often_spikes_by_itself_needs_longer():
    fleet = with_ttft([3000] * 3)
    fleet["own"]["ttft_p99"][[8, 20]] = 3000
    assert hit(fleet) == set()


@pytest.mark.parametrize(
    ("others", "spikes", "opens"), [(1, (), False), (2, (), True), (2, (5, 20), False)]
)
def test_siblings_that_spike_with_it_are_company_if_chance_would_not_bring_them(
    others, spikes, opens
):
    fleet = with_ttft([3000], spikes)
    for case in range(others):
        fleet[f"c{case}"]["ttft_p99"][-1] = 3000
    assert ("own" in hit(fleet)) == opens


def wandering(drop, cases=1, step=0.015):
    """Twelve cases that each take two small steps, the first of which then drop together."""
    fleet = {}
    for case in range(12):
        wander = levels(1, 20 + 4 * case, 1 + step, 45, 1, 95 - 4 * case)
        last = levels(1000, 140, 1000 * (1 - drop) if case < cases else 1000, 20)
        fleet[f"c{case}"] = shaky(wander * last, 0.002)
    return fleet


@pytest.mark.parametrize(
    ("fleet", "cases"),
    [
        pytest.param(wandering(0.04), 0, id="small and alone"),
        pytest.param(wandering(0.04, cases=3), 0, id="small in a few"),
        pytest.param(wandering(0.04, cases=5), 5, id="small in many"),
        pytest.param(wandering(0.055), 1, id="larger"),
        pytest.param(wandering(0.04, step=0), 1, id="where levels hold"),
        pytest.param(wandering(0.04, step=0.2), 1, id="where steps are events"),
    ],
)
def test_a_drop_where_levels_wander(fleet, cases):
    found = analysed(nightly(fleet)).findings
    assert sum(one.bad_commit == "140" for one in found) == cases


def test_another_metric_bears_out_a_small_drop_where_levels_wander():
    fleet = wandering(0.04)
    fleet["c0"] = {THROUGHPUT: fleet["c0"], "request_throughput": levels(100, 140, 96, 20)}
    assert hit(fleet) == {"c0"}


def ragged(random):
    """Siblings with shared steps, and with gaps, repeats, late runs, spikes and zeros."""
    commits = int(random.integers(1, 60))
    shared = np.exp(np.cumsum(random.normal(0, 0.15, commits) * (random.random(commits) < 0.1)))
    for case in range(random.integers(1, 12)):
        ranks = np.repeat(np.arange(commits), random.choice([0, 1, 1, 1, 1, 1, 2, 3], commits))
        ranks = ranks if len(ranks) else np.array([0])
        days = ranks + random.choice([0, 0, 0.01, 0.3, 9], len(ranks))
        days = days[np.lexsort((days, ranks))]
        odd = [1] * 60 + [0.3, 4, np.nan] + [0, -1] * (case == 0)
        metrics = {
            name: shared[ranks]
            * random.normal(1, random.choice([0, 0.003, 0.03]), len(ranks))
            * random.choice(odd, len(ranks))
            for name in (THROUGHPUT, "ttft_p99")
        }
        yield lane(str(case), ranks, days, metrics)


@pytest.mark.filterwarnings("error")
def test_any_fleet_gives_changes_in_order_with_points_on_both_sides():
    findings = 0
    for seed in range(40):
        lanes = list(ragged(np.random.default_rng(seed)))
        found = analysed(lanes)
        assert all(change.points_before > 0 and change.points_after > 0 for change in found.changes)
        assert all(
            np.isfinite([change.p_value, change.after_value]).all() for change in found.changes
        )
        assert all(
            int(finding.good_commit) <= int(finding.bad_commit) for finding in found.findings
        )
        assert sum(map(len, incidents(lanes))) == len(found.findings)
        findings += len(found.findings)
    assert findings > 100


def keys(model, count, gpu="B200", branch="main"):
    return {LaneKey(f"{model}{number}", gpu, branch): model for number in range(count)}


def test_siblings_share_a_model_a_gpu_and_a_branch_or_else_just_the_branch():
    models = keys("a", 5) | keys("a", 6, "H200") | keys("b", 2) | keys("c", 1, "H200")
    groups = sibling_groups(models | keys("a", 7, branch="release"))
    assert sorted(Counter(groups.values()).values()) == [3, 5, 6, 7]


def test_a_group_is_analysed_again_when_a_lane_changes_comes_or_goes():
    former = sibling_groups(keys("a", 5) | keys("b", 4) | keys("c", 1) | keys("d", 6))

    def redone(touched, models):
        groups = to_analyse([LaneKey(touched, "B200", "main")], sibling_groups(models), former)
        return sorted({lane.case_name[0] for group in groups for lane in group})

    rest = keys("c", 1) | keys("d", 6)
    assert redone("a0", keys("a", 5) | keys("b", 4) | rest) == ["a"]
    assert redone("b4", keys("a", 5) | keys("b", 5) | rest) == ["b", "c"]
    assert redone("a4", keys("a", 4) | keys("b", 4) | rest) == ["a", "b", "c"]


def test_a_larger_drop_a_night_after_an_event_does_not_take_over_its_range():
    fleet = named(draws(levels(1000, 20, 850, 6), 0.005, 3))
    fleet["own"] = shaky(levels(1000, 21, 800, 5), 0.005)
    assert events(fleet) == [{20: 3}, {21: 1}]
