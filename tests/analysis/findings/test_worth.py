"""Which changes of one series open a finding, and which end one."""

import numpy as np
import pytest

from benchmarks.fleets import THROUGHPUT, analysed, lane, nightly
from data.model.settings import CaseRule, Settings
from tests.analysis.model.shapes import draws, levels, shaky


def findings(values, noise=0.004, settings=None):
    return analysed(nightly({"r1": shaky(values, noise)}), settings).findings


def told(values, noise=0.004):
    return [
        (finding.kind, finding.state, int(finding.bad_commit))
        for finding in findings(values, noise)
    ]


def test_a_large_jump_in_a_very_noisy_series_is_not_obvious():
    assert told(levels(1000, 14, 700, 1), 0.08) == []


def test_each_case_has_its_own_least_change():
    fleet = nightly({name: shaky(levels(1000, 20, 930, 5), 0.004) for name in ("a", "b", "c", "d")})
    lenient = Settings(cases=(CaseRule("b", min_change_pct=10),))
    assert [finding.case_name for finding in analysed(fleet, lenient).findings] == ["a", "c", "d"]

    strict = Settings(cases=(CaseRule("r1", min_change_pct=1),))
    small = levels(1000, 40, 980, 40)
    assert (len(findings(small)), len(findings(small, settings=strict))) == (0, 1)


def test_a_move_from_zero_has_no_percentage():
    [finding] = analysed(nightly({"r1": {"ttft_p99": levels(0, 10, 5, 5)}})).findings
    assert (finding.change_pct, finding.before, finding.after) == (None, 0, 5)


def test_small_steps_that_add_up_are_a_drift_but_a_slow_gain_is_no_news():
    [finding] = findings(levels(1000, 40, 980, 40, 960, 40), 0.002)
    assert (finding.drift, finding.good_commit, finding.bad_commit) == (True, "39", "80")
    assert told(levels(1000, 40, 1020, 40, 1040, 40), 0.002) == []


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ((1000, 5), [("regression", "recovered", 20)]),
        ((980, 5), [("regression", "recovered", 20)]),
        ((900, 5), [("regression", "confirmed", 20)]),
        ((1060, 5), [("regression", "recovered", 20)]),
        ((1200, 5), [("regression", "recovered", 20), ("improvement", "confirmed", 25)]),
        ((800, 30, 1000, 5), [("regression", "recovered", 20), ("improvement", "confirmed", 55)]),
    ],
)
def test_a_gain_after_a_loss(later, expected):
    assert told(levels(1000, 20, 800, 5, *later)) == expected


def test_a_noisy_series_is_back_when_it_is_within_its_errors():
    assert told(levels(1000, 21, 600, 7, 950, 3), 0.04) == [("regression", "recovered", 21)]


def test_one_point_that_is_no_outlier_ends_nothing():
    values = np.append(shaky(levels(1000, 70, 880, 70), 0.035), 970)
    found = analysed(nightly({"r1": values}))
    assert [change.state for change in found.changes] == ["confirmed", "suspected"]
    assert [(finding.state, finding.today) for finding in found.findings] == [("confirmed", None)]


def test_the_runs_next_to_a_change_explain_it():
    [finding] = findings(levels(1000, 20, 800, 10))
    assert (finding.explanation.good_runs, finding.explanation.bad_runs) == (
        [14, 15, 16, 17, 18, 19],
        [20, 21, 22],
    )


@pytest.mark.parametrize(("late", "is_linked"), [(1, True), (5, False)])
def test_a_change_in_another_metric_supports_a_finding_nearby(late, is_linked):
    metrics = {
        THROUGHPUT: levels(1000, 20, 800, 10),
        "request_throughput": levels(10, 20 + late, 8, 10 - late),
    }
    rows = analysed(nightly({"r1": metrics})).changes
    assert [row.finding is not None for row in rows] == [True, is_linked]


def test_flat_series_open_nothing():
    every = draws(levels(1000, 100), 0.03, 300)
    assert analysed(nightly(dict(enumerate(every)))).findings == []


@pytest.mark.parametrize(
    "days",
    [
        pytest.param([0, 0.01, 0.02, 30, 30.01, 30.02], id="back to back"),
        pytest.param([0, 1, 2, 3, 4, 5], id="on separate nights"),
        pytest.param([0, 2, 4, 1, 3, 5], id="taking turns"),
    ],
)
def test_two_versions_with_repeats_open_a_finding(days):
    values = {THROUGHPUT: [1000, 1012, 991, 880, 872, 889]}
    [finding] = analysed([lane("r1", [0, 0, 0, 1, 1, 1], days, values)]).findings
    assert (finding.state, finding.good_commit, finding.bad_commit) == ("confirmed", "0", "1")


@pytest.mark.parametrize(("after", "opens"), [(940, True), (985, False)])
def test_less_of_a_drop_will_do_between_versions_that_ran_on_several_nights(after, opens):
    values = {THROUGHPUT: [1000, 1001, 999, after, after + 1, after - 1]}
    assert bool(analysed([lane("r1", [0, 0, 0, 1, 1, 1], range(6), values)]).findings) == opens


def test_repeats_stand_in_for_history_only_while_there_is_none():
    ranks = np.repeat(np.arange(12), 3)
    values = {THROUGHPUT: np.repeat(levels(1000, 8, 850, 1, 1000, 3), 3) + np.tile([-1, 0, 1], 12)}
    found = analysed([lane("r1", ranks, ranks, values)])
    assert (found.series[0].points, found.findings) == (12, [])


@pytest.mark.parametrize(("hours", "points"), [(1, 1), (2, 2)])
def test_back_to_back_repeats_are_one_point(hours, points):
    [series] = analysed([lane("r1", [0, 0], [0, hours / 24], {THROUGHPUT: [1000, 990]})]).series
    assert series.points == points


def test_a_late_rerun_of_an_old_commit_is_no_point():
    ranks, days = [0, 1, 2, 2, 3, 4, 5], [0, 1, 2, 9, 3, 4, 5]
    [series] = analysed([lane("r1", ranks, days, {THROUGHPUT: [1000] * 7})]).series
    assert series.points == 6


def test_a_regression_begins_at_the_slow_commit_and_not_at_the_one_that_won_some_back():
    for nights in (1, 2, 14):
        [finding] = findings(levels(1000, 15, 100, 1, 850, nights))
        assert (finding.good_commit, finding.bad_commit) == ("14", "15")
        assert finding.size_pct == pytest.approx(-15, abs=1)


def test_a_bad_run_before_a_worse_level_is_not_the_last_good_one():
    for nights in (1, 5):
        [finding] = findings(levels(1000, 15, 900, 1, 600, nights))
        assert (finding.good_commit, finding.bad_commit) == ("14", "16")


def test_one_bad_run_of_a_good_commit_does_not_clear_the_next():
    ranks, days = [*range(15), 14, *range(15, 20)], [*range(15), 14.2, *range(15, 20)]
    values = shaky(levels(1000, 15, 700, 1, 850, 5), 0.004)
    [finding] = analysed([lane("r1", ranks, days, {THROUGHPUT: values})]).findings
    assert (finding.good_commit, finding.bad_commit) == ("14", "15")


@pytest.mark.parametrize(("decimals", "state"), [(2, "suspected"), (-1, "confirmed")])
def test_figures_that_are_published_again_confirm_nothing_unless_they_are_coarse(decimals, state):
    rates, ttfts = (
        np.append(draws(levels(level, 20), 0.01, 1, level)[0], [bad] * 3).round(decimals)
        for level, bad in ((700, 500.12), (380, 381.34))
    )
    [finding] = analysed(nightly({"r1": {THROUGHPUT: rates, "ttft_p99": ttfts}})).findings
    assert finding.state == state


def test_two_steps_close_together_do_not_pass_for_noise():
    every = draws(levels(1000, 20, 850, 2, 700, 6), 0.03, 30)
    found = [analysed(nightly({"r1": values})).findings for values in every]
    assert all(found)
    assert sum(own[0].good_commit == "19" for own in found) >= 27


def test_an_early_drop_gets_surer_as_it_lasts():
    for values in draws(levels(1000, 4, 700, 40), 0.02, 10):
        for nights in (12, 24, 44):
            [finding] = analysed(nightly({"r1": values[:nights]})).findings
            assert finding.bad_commit == "4"


def test_a_copy_is_known_by_most_of_its_figures():
    rates, ttfts, tpots = draws(levels(1000, 23), 0.01, 3)
    rates[20:], ttfts[20:] = 700.12, 1003.45
    metrics = {THROUGHPUT: rates, "ttft_p99": ttfts, "tpot_median": tpots}
    assert [own.state for own in analysed(nightly({"r1": metrics})).findings] == ["suspected"]
