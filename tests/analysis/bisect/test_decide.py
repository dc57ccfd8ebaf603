"""Each rule of the search, on a few observations."""

from datetime import datetime

import numpy as np

from analysis.bisect import search
from analysis.bisect.bisection import Conclusion, Observation, decide
from analysis.model.shift import MOST_EVIDENCE, evidence
from data.model.clues import LostRequests
from data.model.enums import Kind, Status
from data.model.history import RunDetails
from tests.analysis.incidents.made import record

BAD, GOOD = MOST_EVIDENCE, -MOST_EVIDENCE
NIGHTS = [Observation(0, GOOD, False, False), Observation(32, BAD, True, False)]
SHAS = [str(position) for position in range(33)]
TIME = datetime(2026, 1, 1)


def outcome(*runs, favourite=None, untestable=(), may_be_blip=False):
    weights = [1000 if position == favourite else 1 for position in range(1, 33)]
    seen = [Observation(position, odds, True, True) for position, odds in runs]
    return decide(weights, NIGHTS + seen, untestable, may_be_blip=may_be_blip)


def finding(case, kind=Kind.REGRESSION, **fields):
    known = {"before": 1000, "after": 700, "noise": 0.01, "points_before": 9, "points_after": 9}
    facts = {"case_name": case, "gpu": "B200", "branch": "main", "kind": kind, "metric": "rate"}
    return record(known | facts | {"since": TIME, "until": TIME} | fields)


def run(rate=1000, completed=None):
    return RunDetails(
        1,
        "",
        "",
        "",
        TIME,
        Status.OK,
        "",
        None,
        completed,
        None,
        False,
        None,
        values={"rate": rate},
    )


def test_the_first_run_is_at_the_middle_or_beside_a_strong_suspect():
    assert outcome().position in (15, 16)
    assert outcome(favourite=5).position in (4, 5)


def test_the_ranking_shortens_a_search_but_cannot_end_it_on_weak_runs():
    clear = [(4, GOOD), (5, BAD), (5, BAD), (4, GOOD)]

    assert outcome(*clear[:3], favourite=5).probability > outcome(*clear[:3]).probability
    assert outcome(*clear, favourite=5).verdict == Conclusion.COMMIT
    for odds in (4, 6):
        assert outcome((4, -odds), (5, odds), favourite=5).verdict == Conclusion.RUN


def test_a_commit_ranked_last_is_still_found():
    found = outcome(*[(19, GOOD), (20, BAD)] * 2, favourite=5)

    assert (found.verdict, found.position) == (Conclusion.COMMIT, 20)


def test_one_wild_run_is_outvoted():
    wild = evidence(np.log([1]), np.log(1000), np.log(700), 0.01).item()

    assert outcome((3, wild), *[(19, GOOD), (20, BAD)] * 3).position == 20


def test_a_blip_is_believed_sooner_where_the_change_was_seen_only_once():
    reruns = [(32, -5)] * 2

    assert outcome(*reruns, may_be_blip=True).verdict == Conclusion.BLIP
    assert outcome(*reruns).verdict == Conclusion.RUN


def test_a_good_commit_that_keeps_coming_out_bad_points_at_the_environment():
    assert outcome(*[(0, BAD)] * 2).verdict == Conclusion.ENVIRONMENT


def test_it_is_stuck_between_commits_that_cannot_be_tested():
    found = outcome(*[(18, GOOD), (20, BAD)] * 2, untestable=[19])

    assert (found.verdict, found.suspects) == (Conclusion.STUCK, [19, 20])


def test_a_long_clear_case_beats_a_short_one_that_needs_many_runs():
    clear, noisy = finding("clear"), finding("noisy", after=970)

    assert search.clearest([noisy, clear], {clear.lane: 200, noisy.lane: 100}) is clear
    assert search.clearest([noisy, clear], {clear.lane: 900, noisy.lane: 100}) is noisy


def test_other_cases_count_as_one_run_of_a_commit_and_not_once_they_recovered():
    others = [finding(str(n)) for n in range(40)] + [finding("over", recovered_commit="9")]
    runs = {other.lane: [(0, run()), (5, run(700))] for other in others}
    runs[others[-1].lane].append((10, run()))

    assert search.shown_by_others(others, runs, [], SHAS) == [Observation(5, BAD, True, False)]


def test_lost_requests_are_searched_by_their_count_where_no_run_fails():
    lost = [LostRequests(60, 100, is_stated=False)]
    runs = [(1, run(completed=100)), (2, run(completed=64))]
    seen, _ = search.observe(finding("a", Kind.FAILURE, clues=lost), TIME, runs, [])

    assert [one.evidence for one in seen] == [GOOD, BAD]
