"""Runs that gave no result, or completed fewer requests than usual."""

import pytest

from analysis.explain.precedence import deciding
from analysis.findings.failures import find_failures, find_shortfalls
from analysis.findings.outcomes import shortfalls
from data.model.enums import Status
from tests.analysis.explain.made import ORDER, event, lane, run

CRASH = event("crash", "KeyError: rope", fatal=True)
HICCUP = event("infra", "429 from the hub", fatal=True)


def failures(*runs):
    """Each run is its status and its events."""
    details = {n: run(n, events=events, status=status) for n, (status, *events) in enumerate(runs)}
    found = find_failures(lane([1] * len(runs), statuses=[one[0] for one in runs]), details)
    return [
        (one.signature, one.state, one.bad_commit, deciding(one.explanation.clues).cause)
        for one in found
    ]


def test_a_night_lost_to_the_machines_neither_ends_a_crash_nor_blames_a_commit():
    found = failures(
        [Status.OK], [Status.FAILED, CRASH], [Status.INFRA, HICCUP], [Status.FAILED, CRASH]
    )
    assert found == [
        (CRASH.signature, "confirmed", "c1", "code"),
        (HICCUP.signature, "recovered", "c2", "infrastructure"),
    ]


def test_a_hiccup_that_good_runs_get_past_does_not_excuse_the_crash_after_it():
    found = failures([Status.OK, HICCUP], [Status.INFRA, HICCUP, CRASH])
    assert found == [(CRASH.signature, "confirmed", "c1", "code")]


def test_an_error_that_any_of_the_last_good_runs_had_is_not_the_root():
    flaky = event("crash", "OSError: no usage statistics", fatal=True)
    found = failures([Status.OK, flaky], *[[Status.OK]] * 4, [Status.FAILED, flaky, CRASH])
    assert found == [(CRASH.signature, "confirmed", "c5", "code")]


def test_a_case_that_never_ran_well_blames_no_code():
    assert failures([Status.FAILED, CRASH]) == [(CRASH.signature, "confirmed", "c0", "unknown")]


@pytest.mark.parametrize(
    ("counts", "short"),
    [
        ([1000, 1000, 1000, 560], [3]),
        ([1000, 1000, 1000, 992], []),
        ([1000, 998, 1000, 560, 610, 1000], [3, 4]),
        ([1000, 1000, 500, 500, 500], [2, 3, 4]),
        ([1000, 1000, 500, 500, 500, 300], [2, 3, 4, 5, 5]),
        ([1000, 1000, 2000, 2000, 1500], [4]),
        ([1000, 560], []),
        ([100, 104, 97, 102, 99, 90], []),
        ([100, 104, 97, 102, 99, 50], [5]),
        ([100, 104, 97, 100, 100, 100, 100, 100, 90], [8]),
    ],
)
def test_a_shortfall_lasts_and_a_further_one_is_told_apart(counts, short):
    assert [place for loss in shortfalls(counts) for place in range(loss.start, loss.end)] == short


def test_a_shortfall_lasts_until_the_usual_count_is_back():
    counts = [1000, 1000, 560, 610, 1000, 700]

    over, ongoing = find_shortfalls(lane([1] * 6, completed=counts), ORDER)

    assert (over.good_commit, over.bad_commit, over.recovered_commit) == ("c1", "c2", "c4")
    [clue] = ongoing.explanation.clues
    assert (ongoing.ongoing, clue.completed, clue.expected) == (True, 700, 1000)
