"""What logs, metrics and reruns say of a change, and which clue decides."""

from dataclasses import replace
from itertools import permutations
from typing import get_args

import msgspec
import pytest

from analysis.explain.precedence import PRECEDENCE, deciding
from analysis.explain.reruns import reruns
from analysis.explain.sentences import sentences
from data.model import clues as kinds
from data.model.enums import Cause, Kind
from data.model.findings import Explanation
from data.model.requests import PAUSE
from tests.analysis.explain.made import ORDER, RATE, change, event, explained, lane, run


def told(before=(), after=(), **options):
    """Runs of 100 s that lost 20 s."""
    good, bad = run(9, events=before, **{RATE: 1000}), run(10, events=after, **{RATE: 800})
    clues = explained([good], [bad], **options).clues
    return deciding(clues).cause, " ".join(sentences(clues))


def jit(seconds, **fields):
    return event("jit_stall", seconds=seconds, **fields)


def test_every_kind_of_clue_has_one_place_in_the_table():
    assert sorted(PRECEDENCE, key=str) == sorted(get_args(kinds.AnyClue), key=str)


def test_the_table_decides_whatever_the_order_in_which_clues_were_found():
    strongest_first = [
        kinds.Setting("tp", "8", "4", ("tp",), cause=Cause.CONFIG),
        kinds.Rerun("c1", cause=Cause.ENVIRONMENT),
        kinds.Stall("jit_stall", 0, 20, 1, cause=Cause.CODE),
    ]
    mentioned = kinds.Stall("stall", 0, 1, 0.05)
    for place, strongest in enumerate(strongest_first):
        for order in permutations([*strongest_first[place:], mentioned]):
            assert deciding(order) == strongest
    assert deciding([mentioned]).cause == "unknown"


def test_evidence_that_format_1_stored_still_loads():
    stored = '{"before": 992, "reasons": ["A stall."], "clues": ["jit_stall"], "moved": {"a": 1}}'
    assert msgspec.json.decode(stored, type=Explanation) == Explanation()


@pytest.mark.parametrize(
    ("before", "after", "cause", "words"),
    [
        (
            [],
            [jit(19)],
            "code",
            "absent before, stalled the run for 19 s: most of the lost time (95",
        ),
        ([], [jit(5)], "code", "part of the lost time (25 %)"),
        ([], [jit(2)], "unknown", "for 2.0 s: little of the lost time (10 %)"),
        ([], [jit(50)], "code", "(100 %)"),
        ([jit(10)], [jit(25)], "code", "up from 10 s, stalled the run for 25 s: most"),
        ([], [jit(9), jit(8, source="worker1.log")], "code", "for 9 s"),
        ([], [jit(9, placed=False)], "code", "a server that several runs share for 9 s."),
    ],
)
def test_a_stall_is_weighed_against_the_time_lost(before, after, cause, words):
    found = told(before, after)
    assert found[0] == cause
    assert words in found[1]


def test_a_stall_that_the_good_runs_nearly_had_too_is_not_told():
    assert told([jit(15)], [jit(20)]) == ("unknown", "")


@pytest.mark.parametrize(("timed", "history"), [({9, 10}, ", absent before,"), ({10}, "")])
def test_a_pause_needs_no_log_and_is_new_only_if_the_good_runs_could_show_one(timed, history):
    bad = run(10, events=[event("stall", PAUSE, seconds=20)], has_logs=False)
    clues = explained([run(9, has_logs=False)], [bad], timed=timed).clues
    assert sentences(clues) == [
        f"Pauses of all requests in flight{history} stalled the run for 20 s."
    ]


@pytest.mark.parametrize(
    ("was", "now", "words"), [(0, 2, "are new: 2 in a run"), (4, 12, "from 4 to 12"), (4, 11, "")]
)
def test_preemptions_are_a_cause_when_new_or_tripled(was, now, words):
    cause, text = told(*([event("preemption", occurrences=count)] for count in (was, now)))
    assert (cause, bool(text)) == (("code", True) if words else ("unknown", False))
    assert words in text


def test_new_caught_errors_are_told_briefly_and_blame_nothing():
    cause, text = told(after=[event("error", f"OSError: {name}") for name in "abc"])
    assert (cause, text.count("Caught errors are new")) == ("unknown", 2)


@pytest.mark.parametrize(
    ("reading", "before", "after", "metric", "cause"),
    [
        ("prefix_cache", [50, 51, 50], 30, RATE, "environment"),
        ("prefix_cache", [50, 51, 50], 45, RATE, None),
        ("prefix_cache", [50, 51, 50], 70, RATE, "unknown"),
        ("acceptance_length", [3, 3.01, 3], 2.4, RATE, "code"),
        ("acceptance_length", [3, 3.01, 3], 2.9, RATE, "unknown"),
        ("acceptance_length", [3, 2.3, 3.5], 2.4, RATE, None),
        ("acceptance_length", [3, 3.01, 3], 3.6, RATE, "unknown"),
        ("acceptance_length", [3, 3.01, 3], 2.4, "ttft_p99", "unknown"),
        ("acceptance_length", [3, 3.01, 3], 2.4, "gsm8k_accuracy", "unknown"),
        ("kv_cache_size", [100_000, 100_400, 99_900], 50_000, RATE, "code"),
        ("kv_cache_size", [100_000] * 3, 97_000, RATE, None),
        ("gpu_throttling", [0, 0, 0], 40, RATE, "environment"),
        ("gpu_clock", [1965, 1950, 1965], 1410, RATE, "environment"),
        ("startup_time", [40, 41, 40], 160, RATE, "unknown"),
        ("tokens_in", [1000] * 3, 1500, RATE, "workload"),
        ("tokens_in", [1000] * 3, 1040, RATE, "unknown"),
        ("tokens_in", [1000] * 3, 500, RATE, "unknown"),
        ("tokens_out", [256] * 3, 64, RATE, "workload"),
        ("tokens_out", [256] * 3, 64, "ttft_p99", "unknown"),
        ("concurrency_reached", [30, 31, 30], 10, RATE, None),
    ],
)
def test_a_reading_that_steps_is_a_clue_and_a_cause_if_it_accounts_for_the_change(
    reading, before, after, metric, cause
):
    good, bad = ([run(**{reading: value}) for value in side] for side in (before, [after]))

    clues = explained(good, bad, change(fields={"metric": metric, "bad_commit": "c9"})).clues

    moved = [clue for clue in clues if isinstance(clue, kinds.ReadingMoved)]
    assert [clue.cause for clue in moved] == ([cause] if cause else [])
    assert all(f"to {after:,}" in sentences([clue])[0] for clue in moved)


@pytest.mark.parametrize(
    ("median", "noise", "words"),
    [
        (130, 0.01, "TTFT median rose too, so it is not only the slowest requests."),
        (102, 0.001, "TTFT p99 rose while median latencies held: only the tail moved."),
        (130, 0.1, "TTFT p99 rose while median latencies held: only the tail moved."),
    ],
)
def test_the_tail_is_told_from_typical_requests(median, noise, words):
    good, bad = run(ttft_median=100, ttft_p99=200), run(ttft_median=median, ttft_p99=900)
    clues = explained([good], [bad], noises={"ttft_median": noise, "ttft_p99": noise}).clues
    assert sentences(clues) == [words]


def test_an_improvement_is_not_put_down_to_a_stall():
    gain = change(after=1200, fields={"kind": Kind.IMPROVEMENT})
    assert told(after=[jit(20)], finding=gain) == ("unknown", "")


@pytest.mark.parametrize(
    ("commit", "value", "noise", "causes"),
    [
        (8, 1000, 0.01, ["code"]),
        (8, 800, 0.01, ["environment"]),
        (8, 850, 0.08, []),
        (1, 800, 0.01, []),
    ],
)
def test_an_older_commit_run_again_tells_code_from_environment(commit, value, noise, causes):
    runs = [(number, number, 1000 if number < 10 else 800) for number in range(13)]
    commits, nights, values = zip(*sorted([*runs, (commit, 14, value)]), strict=True)

    hashed = replace(ORDER, shas=[f"abcdef{name}" for name in ORDER.shas])
    drop, series = change(noise=noise, points_before=6), lane(values, commits, nights)

    assert [clue.cause for clue in reruns(drop, series, hashed)] == causes
    # A label that runs again may be another build.
    assert "environment" not in [clue.cause for clue in reruns(drop, series, ORDER)]
