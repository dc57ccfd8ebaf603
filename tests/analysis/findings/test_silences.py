"""Each case is overdue by its own rhythm."""

import pytest

from analysis.findings.silences import summarise
from tests.analysis.explain.made import ORDER, lane, night

WEEKDAYS = [day for day in range(12) if day % 7 < 5]


@pytest.mark.parametrize(
    ("nights", "due", "overdue"),
    [
        (range(10), 10, 10.5),
        (range(0, 35, 7), 35, 38.5),
        (WEEKDAYS, 14, 14.5),
        ([0, 1, 2, 3, 30, 31, 32], 33, 33.5),
        ([0, 1, 2, 9, 10, 11, 18, 19], 26, 26.5),
        ([*range(0, 140, 7), *range(140, 160)], 160, 160.5),
        ([number / 4 for number in range(20)], 5.75, 6.25),
    ],
)
def test_a_weekend_or_a_habit_is_waited_out_and_one_outage_is_not(nights, due, overdue):
    row = summarise(lane([1] * len(nights), nights=list(nights)), ORDER, [], None)
    assert (row.due, row.overdue) == (night(due), night(overdue))


def test_three_nights_are_no_rhythm():
    assert summarise(lane([1] * 3), ORDER, [], None).due is None


def test_an_old_commit_run_again_does_not_keep_a_case_fresh():
    row = summarise(lane([1] * 7, [0, 1, 2, 2, 3, 4, 5], [0, 1, 2, 20, 3, 4, 5]), ORDER, [], None)
    assert (row.last_run, row.last_commit) == (night(5), "c5")
