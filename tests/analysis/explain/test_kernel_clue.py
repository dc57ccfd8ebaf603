from datetime import datetime, timedelta
from types import SimpleNamespace

import pytest

from analysis.explain.kernel_clue import cause_of, nearest
from analysis.explain.kernel_sentences import tell
from data.model.profiles import ProfiledRun
from report.profiles import kernel_caption, kernel_rows, profile_hint
from tests.analysis.explain.test_kernels import diff, profile
from tests.traces import ATTENTION, GEMM, MOE

START = datetime(2026, 1, 1)
ORDER = SimpleNamespace(shas=range(20), ranks={("main", f"v{n}"): n for n in range(20)})


def finding(good, bad, recovered=None, change_pct=-24):
    return SimpleNamespace(
        case_name="r1 con4",
        gpu="B200",
        branch="main",
        lane="r1 con4 on B200",
        good_commit=f"v{good}",
        bad_commit=f"v{bad}",
        recovered_commit=recovered and f"v{recovered}",
        since=START + timedelta(days=bad),
        change_pct=change_pct,
    )


def run(commit, day=None, branch="main", pr=None):
    day = commit if day is None else day
    return ProfiledRun(day, branch, pr, f"v{commit}", START + timedelta(days=day))


def sides(one, runs, others=()):
    return [[run.run_id for run in side] for side in nearest(one, [one, *others], runs, {}, ORDER)]


def test_the_nearest_profiles_come_first_and_none_from_inside_the_range():
    runs = [*map(run, range(20)), run(9, 90, pr="7"), run(9, 91, branch="next"), run(99)]
    assert sides(finding(9, 12), runs) == [[9, 8, 7, 6], [12, 13, 14, 15]]


def test_profiles_from_beyond_another_change_or_the_recovery_are_not_used():
    runs = list(map(run, range(20)))
    assert sides(finding(9, 10, recovered=12), runs, [finding(7, 8)]) == [[9, 8], [10, 11]]
    assert sides(finding(9, 10), runs, [finding(2, 3, 9), finding(10, 11)]) == [[9], [10]]


def test_runs_of_one_commit_are_told_apart_by_time():
    assert sides(finding(9, 9), [run(9, 8), run(9, 9), run(9, 10)]) == [[8], [9, 10]]


def test_a_kernel_is_the_cause_only_if_it_can_account_for_the_loss():
    slight, waiting = diff(profile(), profile({MOE: (8, 30.0)})), diff(profile(), profile(wait=200))
    for found in (slight, waiting):
        assert cause_of(found, finding(1, 2, change_pct=-5)) == "code"
    assert cause_of(slight, finding(1, 2, change_pct=-24)) == "unknown"
    assert tell(slight, is_cause=False).endswith("too little to explain the change.")
    assert cause_of(diff(profile(), profile(wait=100)), finding(1, 2)) == "unknown"
    assert cause_of(diff(profile(), profile()), finding(1, 2, change_pct=-3)) == "unknown"
    doubled = diff(profile(), profile({ATTENTION: (8, 80.0)}))
    assert cause_of(doubled, finding(1, 2, change_pct=900)) == "code"


def test_the_table():
    changes = {ATTENTION: (8, 80.0), MOE: None, "fallback": (8, 35.0), GEMM: (12, 30.0)}
    found = diff(profile(), profile(changes, steps=30))
    assert [list(row.values())[2:] for row in kernel_rows(found, 4)] == [
        ["slower, +100.0 % a call", "80", "3,200", "6,400", "80 %"],
        ["replaced fused_moe_kernel", "80", "2,000", "2,800", "20 %"],
        ["called less often", "160 to 120", "4,800", "3,600", ""],
        ["same", "160", "1,600", "1,600", ""],
    ]
    assert "+21.7 % in all" in kernel_caption(found)


@pytest.mark.parametrize(
    ("config", "how"),
    [
        ({"chosen.engine": "sglang", "result.backend": "vllm"}, "start SGLang with"),
        ({"result.backend": "vllm"}, "start vLLM with"),
        ({"env.gen.TLLM_LOG_LEVEL": "INFO"}, "start TensorRT-LLM with"),
        ({"result.backend": "openai"}, "`--profiler-config` for vLLM"),
    ],
)
def test_the_hint_names_both_commits_and_the_engines_way(config, how):
    details = SimpleNamespace(config=config, case_name="r1 con4", source="result.json")
    hint = profile_hint(finding(9, 10), details)
    assert "at v9 and at v10" in hint and how in hint and "--case 'r1 con4' --gpu B200" in hint
    assert profile_hint(finding(9, 9), details) is None
