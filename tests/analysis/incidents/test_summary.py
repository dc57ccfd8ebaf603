"""One size, one range and one sentence, spoken by what is still open."""

import re

import pytest

from analysis.incidents.commit_range import commit_range
from analysis.incidents.priority import current_members
from analysis.incidents.summary import describe
from data.model.clues import (
    Aspect,
    Coincidence,
    Commonality,
    Latencies,
    Machine,
    Rerun,
    Setting,
    Stall,
    Successor,
)
from data.model.enums import Cause, Kind, State, Status, Triage
from data.model.findings import Frame
from tests.analysis.explain.made import ORDER, member, night

TTFT = {"metric": "ttft_p99"}


def incident(*members, needs_attention=True):
    """Its cases are of one family."""
    lead, family = current_members(members)[0].finding, [own.finding for own in members]
    return describe(members, commit_range(lead, family, [], ORDER), needs_attention=needs_attention)


def ends(row):
    return row.last_good_commit, row.first_bad_commit


def test_a_partial_recovery_is_sized_by_what_is_lost_now_and_dated():
    row = incident(member(after=400, today=850), member("b", after=900))
    assert row.worst_change_pct == -15
    assert row.summary.startswith(
        "Throughput fell from 1,000 to 400 tokens/s at c10. "
        "By 13 January it was 850, still 15 % down, the largest change among 2 cases."
    )
    assert incident(member(after=400, today=950), member("b", after=900)).lead_key == "b"


def test_a_further_drop_is_not_counted_twice_and_a_recovered_one_keeps_its_size():
    row = incident(member(today=600))
    assert row.worst_change_pct == -20
    assert "has changed again since, and was 600 on 13 January." in row.summary
    assert incident(member(today=990, fields={"state": State.RECOVERED})).worst_change_pct == -20


@pytest.mark.parametrize("fields", [{"triage": Triage.EXPECTED}, {"state": State.RECOVERED}])
def test_the_worst_case_leads_only_while_it_is_open(fields):
    row = incident(member("worst", after=500, fields=fields), member("b"), member("c", after=900))
    assert (row.lead_key, row.worst_change_pct) == ("b", -20)


@pytest.mark.parametrize(
    "fields",
    [
        {"state": State.SUSPECTED},
        {"has_stopped": True},
        {"good_commit": "c10", "bad_commit": "c11"},
    ],
)
def test_the_largest_loss_leads_with_its_own_range_also_if_its_case_has_stopped(fields):
    worst = member("worst", after=500, fields=fields)
    row = incident(worst, member("b"), member("c", after=900))
    assert (row.lead_key, row.worst_change_pct, row.has_stopped) == ("worst", -50, False)
    assert row.first_bad_commit == worst.finding.bad_commit


def test_a_regression_whose_cases_have_stopped_says_so_and_sinks():
    row = incident(member(fields={"has_stopped": True, "stopped_with": 7}))
    assert (row.has_stopped, row.stopped_with) == (True, 7)
    assert "stopped running after 13 January" in row.summary
    assert row.priority < incident(member(after=990)).priority / 4


def test_the_morning_list_goes_by_what_is_lost():
    def failure(status):
        return member(fields={"kind": Kind.FAILURE, "metric": ""}, status=status)

    rows = [
        incident(failure(Status.HUNG)),
        incident(member(after=100)),
        incident(member(after=700), member("b"), member("c"), member("d")),
        incident(member(after=650)),
        incident(member(after=5000, fields=TTFT, precedence=1)),
        incident(member(after=100, today=900)),
        incident(failure(Status.INFRA)),
        incident(member(after=5000, fields=TTFT, precedence=1, lone=True)),
        incident(member(after=500), needs_attention=False),
    ]
    priorities = [row.priority for row in rows]
    assert priorities == sorted(set(priorities), reverse=True)


def test_every_case_of_the_family_narrows_the_range_even_one_that_has_recovered():
    recovered = member("b", good=8, bad=14, fields={"state": State.RECOVERED})
    assert ends(incident(member(good=5, bad=12), recovered)) == ("c8", "c12")


def test_an_accuracy_test_does_not_narrow_the_range_of_a_slowdown():
    accuracy = member("gsm", after=990, good=5, bad=6, fields={"metric": "accuracy (GSM8K)"})
    assert ends(incident(member(good=5, bad=9), accuracy)) == ("c5", "c9")


def test_a_failure_begins_with_the_first_case_that_had_it():
    fields = {"kind": Kind.FAILURE, "metric": "", "change_pct": None}
    failures = [
        member(name, good=bad - 1, bad=bad, fields=fields)
        for name, bad in (("a", 5), ("b", 8), ("c", 8))
    ]
    assert ends(incident(*failures)) == ("c4", "c5")


@pytest.mark.parametrize(
    ("days", "words"),
    [
        (1, "at c10. Cause"),
        (4, "between c9 and c10. Cause"),
        (90, "between c9 and c10. Before that, the case had no result for 90 days."),
    ],
)
def test_a_pause_widens_the_range_and_a_long_one_is_stated(days, words):
    assert words in incident(member(fields={"good_time": night(10 - days)})).summary


def test_another_case_lends_its_evidence_by_name_only_where_the_lead_has_none():
    stall = Stall("jit_stall", 0, 20, 0.9, cause=Cause.CODE)
    rocm = Machine("ROCm", "7.1", "7.2", ("result.ROCm",), cause=Cause.ENVIRONMENT)
    logged = member("logged", after=900, clues=[stall])

    lent = incident(member(), logged)
    assert (lent.cause, "In logged on B200: JIT cache misses" in lent.summary) == ("code", True)
    assert "JIT" not in incident(member(clues=[rocm]), logged).summary
    assert incident(member(), member("b", after=900, clues=[rocm])).cause == "unknown"


def test_an_older_commit_that_is_slow_too_in_any_case_clears_the_range():
    stall = Stall("jit_stall", 0, 20, 0.9, cause=Cause.CODE)
    rerun = Rerun("c3", cause=Cause.ENVIRONMENT)
    row = incident(member(clues=[stall]), member("b", after=900, clues=[rerun]))
    assert (row.cause, ends(row)) == ("environment", (None, None))
    assert "on 11 January" in row.summary


def test_a_difference_that_spared_cases_had_too_is_told_as_no_cause():
    rocm = Machine("ROCm", "7.1", "7.2", ("result.ROCm",), cause=Cause.ENVIRONMENT)
    frame = Frame("c9", "c10", clues=(Coincidence("ROCm", 0, 12),))
    row = describe([member(clues=[rocm])], frame, needs_attention=True)
    assert row.cause == "unknown"
    assert row.summary.endswith(
        "at c10. Cause unknown: ROCm changed, but did so too for 12 cases not hit."
    )


def test_a_summary_names_the_successors_of_its_own_cases_only():
    frame = Frame(clues=(Successor("r1", "B200", 'new "r1"'), Successor("b", "B200", "new-b")))
    summary = describe(
        [member(fields={"kind": Kind.MISSING, "metric": ""})], frame, needs_attention=True
    ).summary
    assert 'renamed to new "r1"' in summary
    assert "new-b" not in summary


@pytest.mark.parametrize(
    ("before", "after", "today"), [(0, 5, None), (0, 5, 2), (5, 0, None), (5, 0, 1), (-1, 1, 0)]
)
def test_a_move_from_or_to_zero_prints_no_nan_or_inf(before, after, today):
    row = incident(member(before=before, after=after, today=today))
    assert not re.search(r"(?i)\b(nan|inf|none)\b", f"{row.summary} {row.priority}")


def test_hints_for_the_search_are_left_out_once_a_setting_explains_it():
    change = Setting("gpu_count", "8", "4", ("gpu_count",), cause=Cause.CONFIG)
    frame = Frame(
        "c9",
        "c10",
        clues=(Commonality(Aspect.GPU_COUNT, "4"), Latencies("tpot_median", True, False)),
    )
    unexplained, explained = (
        describe([member(clues=clues)], frame, needs_attention=True).summary
        for clues in ([], [change])
    )
    assert unexplained.endswith(
        "count 4. TPOT median rose too, so it is not only the slowest requests."
    )
    assert explained.endswith("at c10. The config changed: gpu_count went from 8 to 4.")


def test_a_case_that_never_ran_well_says_so():
    fields = {"kind": Kind.FAILURE, "metric": "", "good_commit": None, "good_time": None}
    assert (
        incident(member(fields=fields)).summary == "1 case failed at c10, with no good run before."
    )


def test_a_long_time_is_told_in_a_handy_unit():
    fields = {"metric": "step_time", "unit": "ns"}
    row = incident(member(before=12_155_552_438, after=24e9, fields=fields))
    assert "(12,156 to 24,000 ms)" in row.summary
