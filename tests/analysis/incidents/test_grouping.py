"""Which findings are one incident."""

import pytest

from analysis.incidents.grouping import group
from benchmarks.fleets import commit_order
from data.model.clues import RootError, Stall
from data.model.enums import Cause, Kind, Status
from data.model.records import Event
from tests.analysis.incidents.made import finding, time_of

STALL = {
    "clues": [Stall("jit_stall", 0, 20, 1.0, cause=Cause.CODE)],
    "events": [Event("jit_stall", "miss", "server.log", 1, "miss")],
    "has_logs": True,
}


def grouped(*findings, siblings=None):
    groups = group(findings, commit_order(100), siblings or {})
    return sorted("".join(sorted(member.case_name for member in members)) for members in groups)


def event(cases, bad, **fields):
    return [finding(case, bad, **fields) for case in cases]


def test_findings_with_a_commit_in_common_are_one_in_any_order():
    findings = [finding("a", 10), finding("b", 14, good=7), finding("c", 14), finding("d", 30)]
    assert grouped(*findings) == grouped(*reversed(findings)) == ["ab", "c", "d"]


def test_a_range_in_doubt_joins_the_event_that_it_allows():
    faint = finding("c", 13, evidence={"widest": ("8", "15")})
    assert grouped(*event("ab", 10), faint) == ["abc"]


def test_directions_and_branches_stay_apart():
    others = finding("b", 10, kind=Kind.IMPROVEMENT), finding("c", 10, branch="release")
    assert grouped(finding("a", 10), *others) == ["a", "b", "c"]


def test_a_case_without_logs_joins_a_clue_from_them_and_one_with_clean_logs_does_not():
    clean = finding("c", 10, evidence={"has_logs": True})
    assert grouped(finding("a", 10, evidence=STALL), finding("b", 10), clean) == ["ab", "c"]


def test_one_error_is_one_incident_whenever_it_strikes():
    crash = {"status": Status.FAILED, "clues": [RootError("IndexError", "IndexError: 7")]}
    failure = {"kind": Kind.FAILURE, "signature": "IndexError", "evidence": crash}
    assert grouped(finding("a", 10, **failure), finding("b", 40, **failure)) == ["ab"]


@pytest.mark.parametrize(
    ("late", "joins"),
    [
        pytest.param(finding("z", 11), True, id="one night late"),
        pytest.param(finding("z", 11, metric="acceptance_rate"), True, id="in another metric"),
        pytest.param(finding("z", 12), False, id="two nights late"),
        pytest.param(finding("z", 9), False, id="a night early"),
        pytest.param(finding("z", 30, good=10), False, id="after a pause"),
        pytest.param(finding("z", 11, after=500), False, id="far larger"),
        pytest.param(finding("z", 11, evidence=STALL), False, id="with a clue of its own"),
        pytest.param(finding("a", 11), False, id="a second drop"),
    ],
)
def test_a_sibling_that_sees_an_event_late(late, joins):
    assert (len(grouped(*event("abc", 10), late)) == 1) == joins


def test_a_latecomer_needs_an_event_of_several_of_its_own_siblings():
    assert grouped(*event("ab", 10), finding("z", 11)) == ["ab", "z"]
    stranger = finding("z", 11)
    assert grouped(*event("abc", 10), stranger, siblings={stranger.lane: "other"}) == ["abc", "z"]


@pytest.mark.parametrize(("end", "expected"), [(40, ["abz"]), (50, ["ab", "z"])])
def test_a_drift_belongs_to_the_event_at_which_it_ends(end, expected):
    assert (
        grouped(*event("ab", 40), finding("z", end, good=5, evidence={"drift": True})) == expected
    )


def test_cases_fall_silent_together_if_they_last_ran_about_together():
    def silence(case, last, due):
        times = {"good_time": time_of(last), "since": time_of(due)}
        return finding(case, last, kind=Kind.MISSING, bad_commit=None, **times)

    assert grouped(silence("a", 10, 11), silence("b", 8, 15)) == ["ab"]
    assert grouped(silence("a", 30, 31), silence("b", 8, 38)) == ["a", "b"]
