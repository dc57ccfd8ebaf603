"""Five incidents from TensorRT-LLM's performance CI, replayed night by night.

Each runs once with its real names and numbers, and once with others.
"""

import json

import pytest

from tests.project import around, at, sha
from tests.samples import (
    CLONE_FAILED,
    READY,
    crash,
    disaggregated,
    iteration,
    jit_miss,
    livelock,
    serving,
)

NIGHTS = 8
KIMI = (
    "ValueError: Kimi K3 MLA: the trtllm-gen generation backend cannot run with "
    "{} query heads per rank (at /job/{}/x.py)"
)


def relations(project, base, head, code):
    result = json.loads(project.run("compare", base, head, "--format", "json", code=code).stdout)
    return {one["case_name"]: one["relation"] for one in result["failures"]}


@pytest.mark.parametrize(
    ("good", "bad", "fixed", "ms", "kernel", "words"),
    [
        (
            992,
            615.3,
            990.2,
            20113.402,
            "fmhaSm100_HQk576",
            "fell 38 % (992 to 615 tokens/s)|for 20 s|(99 %)",
        ),
        (
            2400,
            1200,
            2410,
            8200.0,
            "moeGemm_N7168",
            "fell 50 % (2,400 to 1,200 tokens/s)|for 8 s|(60 %)",
        ),
    ],
)
def test_a_jit_stall(project, good, bad, fixed, ms, kernel, words):
    history = project.repository(40, every=3)
    healthy = [jit_miss(30000, kernel), READY, iteration(1)]
    stalled = [*healthy, *[jit_miss(ms, kernel)] * 4, iteration(2, step_ms=ms + 12)]

    def night(number, throughput, log=healthy, tail=400.0):
        for case in ("con4", "con8"):
            project.night(
                number,
                case,
                throughput,
                log,
                result={"p99_ttft_ms": tail, "mean_ttft_ms": tail / 2},
            )
        project.night(number, "untouched", 500, healthy)

    for number, value in enumerate(around(good, NIGHTS)):
        night(number, value)
    night(NIGHTS, bad, stalled, tail=ms)
    project.ingest()

    [incident] = project.incidents()
    assert (incident["kind"], incident["state"], incident["cause"]) == (
        "regression",
        "suspected",
        "code",
    )
    assert incident["worst_change_pct"] == round(100 * (bad / good - 1), 1)
    assert project.column("SELECT case_name FROM incident_cases ORDER BY 1") == ["con4", "con8"]
    assert set(project.column("SELECT metric FROM changes WHERE incident_id = 1")) == {
        "output_token_throughput",
        "ttft_p99",
        "ttft_mean",
    }
    for part in [
        *words.split("|"),
        "JIT cache misses, absent before",
        "only the tail moved",
        "or one of the 2 commits before it",
    ]:
        assert part in incident["summary"]
    shown = project.run("show", 1).stdout
    assert kernel in shown
    assert "server.log:4" in shown
    assert [commit for commit in history if f"team/engine/commit/{commit}" in shown] == history[
        22:25
    ]

    night(NIGHTS + 1, bad + 1, stalled, tail=ms)
    project.ingest()
    assert [
        (incident["incident_id"], incident["state"]) for incident in project.incidents("true")
    ] == [(1, "confirmed")]

    for number in (NIGHTS + 2, NIGHTS + 3):
        night(number, fixed)
        project.ingest()
        [incident] = project.incidents("true")
        assert (incident["incident_id"], incident["state"]) == (1, "recovered")
        assert incident["recovered_commit"] == project.commit(NIGHTS + 2)


def test_stalls_that_the_good_runs_had_too_explain_nothing(project):
    for night, value in enumerate([*around(992, NIGHTS), 615]):
        project.night(night, throughput=value, log=[READY, jit_miss()])
    project.ingest()

    [incident] = project.incidents()
    assert incident["cause"] == "unknown"
    assert "JIT" not in incident["summary"]


def test_a_stall_that_cannot_be_placed_among_clients_is_given_no_share(project):
    for night, value in enumerate([*around(992, NIGHTS), 615]):
        folder = project.night(
            night, throughput=value, log=[READY, *[jit_miss()] * (night == NIGHTS)]
        )
        project.write(folder / "other.json", serving(3000, max_concurrency=64))
    project.ingest()

    [incident] = project.incidents()
    assert "a server that several runs share for 20 s" in incident["summary"]
    assert "lost time" not in incident["summary"]


@pytest.mark.parametrize(
    ("message", "setting"),
    [
        (KIMI, "TLLM_K3_MLA_GEN_BACKEND=trtllm-gen"),
        ("NotImplementedError: MOE_IMPL needs {} experts (job {})", "MOE_IMPL=fast"),
    ],
)
def test_a_pinned_backend_crashes(project, message, setting):
    config = disaggregated(variables=setting)
    for night in range(3):
        for case in "ab":
            project.night(night, case, config=config, log=[READY])
    for night, cases in ((3, "a"), (4, "ab")):
        for rank, case in enumerate(cases):
            project.night(night, case, None, crash(message.format(96 + rank, night), rank), config)
        project.ingest()

    [incident] = project.incidents()
    assert (incident["incident_id"], incident["kind"], incident["case_count"]) == (1, "failure", 2)
    assert project.column(
        "SELECT DISTINCT status || ' ' || kind FROM events JOIN runs USING (run_id)"
    ) == ["failed crash"]
    assert message.format(96, 3) in incident["summary"]
    assert f"points to {setting}" in incident["summary"]
    warned = project.run("check", project.write("next.yaml", config)).stdout
    assert "warning" in warned
    assert "incident 1" in warned


def test_compare_relates_each_failure_to_the_base(project):
    first, second = crash(KIMI.format(96, 1)), crash("KeyError: 'rope'")
    pairs = {
        "same": (first, crash(KIMI.format(48, 2), 3)),
        "different": (first, second),
        "base": (first, None),
        "head": (None, first),
    }
    for case, logs in pairs.items():
        for night, log in enumerate(logs):
            project.night(night, case, None if log else 1000, log)
    project.ingest()

    assert relations(project, sha(0), sha(1), 1) == {
        "same": "the same on both",
        "different": "different",
        "base": "only on the base",
        "head": "only on the head",
    }


@pytest.mark.parametrize(
    ("name", "roles", "words", "after"),
    [
        ("TRTLLM_DISABLE_KV_CACHE_TRANSFER_OVERLAP", ["ctx", "gen"], "(ctx and gen roles)", 880),
        ("UCX_RNDV_SCHEME", ["gen"], "(gen role)", 1150),
    ],
)
def test_a_launchers_variable_moves_the_numbers(project, name, roles, words, after):
    def night(number, throughput):
        env = {role: {name: "1"} for role in roles} if number < NIGHTS else {}
        incidental = f"port: {8000 + number}\nhostname: n{number}\n"
        incidental += f"logs: /scratch/{number}\nticket: x{number}\n"
        project.night(number, throughput=throughput, config=disaggregated() + incidental, env=env)

    for number, value in enumerate(around(1000, NIGHTS) + around(after, 2)):
        night(number, value)
        if number >= NIGHTS:
            project.ingest()
            [incident] = project.incidents()
            assert incident["cause"] == "config"
            assert (
                f"The config changed: {name} {words} went from 1 to unset." in incident["summary"]
            )
    assert name in project.run("report", "--as-of", at(NIGHTS + 2)).stdout

    project.run("triage", 1, "--as", "expected")
    for number in range(NIGHTS + 2, NIGHTS + 6):
        night(number, after)
    project.ingest()

    assert [incident["triage"] for incident in project.incidents()] == ["expected"]
    assert name not in project.run("report", "--as-of", at(NIGHTS + 5)).stdout


@pytest.mark.parametrize(
    ("option", "value"), [("--moe-backend-for-prefill", "TRTLLM"), ("--kv-dtype", "int3")]
)
def test_a_red_build_and_who_is_to_blame(project, option, value):
    bad_arguments = [
        "usage: run.py [-h]",
        f"run.py: error: argument {option}: invalid choice: '{value}' (choose from 'A', 'B')",
    ]
    broken_by_others = crash("AssertionError: accuracy 0.1")
    for night in range(NIGHTS):
        project.night(
            night, "a", *((None, bad_arguments) if night == NIGHTS - 1 else (1000 + night,))
        )
        project.night(night, "b", None, broken_by_others)
    project.ingest()
    [event] = project.sql("FROM events WHERE case_name = 'a'")
    assert event["kind"] == "bad_arguments"
    assert f"{option}: invalid choice: '{value}'" in event["text"]

    project.night(NIGHTS, "a", None, CLONE_FAILED, commit="fix", pr=5)
    project.night(NIGHTS, "b", None, broken_by_others, commit="fix", pr=5)
    project.ingest()
    assert relations(project, "main", "fix", 3) == {"a": "infrastructure", "b": "the same on both"}
    assert "run it again" in project.run("compare", "main", "fix", code=3).stdout

    project.night(NIGHTS, "a", commit="fix", pr=5, time=at(NIGHTS, 3))
    project.night(NIGHTS + 1, "a", None, CLONE_FAILED)
    project.ingest()
    assert relations(project, "main", "fix", 0) == {
        "a": "only on the base",
        "b": "the same on both",
    }
    [infra] = project.incidents("cause = 'infrastructure'")
    assert (infra["first_bad_commit"], infra["last_good_commit"]) == (None, None)
    assert project.column("SELECT status FROM runs ORDER BY run_time DESC LIMIT 1") == ["infra"]


@pytest.mark.parametrize(
    "shapes", [{8: (1, 1), 180: (16, 8), 666: (32, 16), 4301: (256, 16)}, {50: (12, 4)}]
)
def test_a_livelock_and_a_green_pipeline_that_never_ran_it(project, shapes):
    configs = {load: disaggregated("gen_only", load, *shape) for load, shape in shapes.items()}
    for night in range(NIGHTS + 1):
        project.night(night, "other", 1000 + night)
        for load, config in configs.items():
            project.night(
                night,
                f"con{load}",
                *((None, livelock()) if night == NIGHTS else (900,)),
                config=config,
            )
    project.ingest()

    [incident] = project.incidents()
    assert (incident["kind"], incident["case_count"]) == ("failure", len(shapes))
    assert project.column(
        "SELECT DISTINCT status || ' ' || kind FROM events JOIN runs USING (run_id)"
    ) == ["hung hang"]
    for load, (batch, ranks) in shapes.items():
        words = f"concurrency {load} is above capacity {batch * ranks}"
        assert words in incident["summary"]
        assert words in project.run("check", project.write("c.yaml", configs[load])).stdout

    project.night(NIGHTS + 1, "other", 1004)
    project.ingest()
    assert project.incidents("is_open AND kind = 'failure'")
    for options in ([], ["--only", "other", "--fixes", 1]):
        listed = project.run("compare", sha(NIGHTS), sha(NIGHTS + 1), *options, code=3).stdout
        assert all(f"con{load} on B200" in listed for load in shapes)
    project.run("compare", sha(NIGHTS), sha(NIGHTS + 1), "--only", "oth*")


def test_a_nightly_case_that_stops_is_missing_and_a_weekly_one_on_its_days_off_is_not(project):
    project.series([1000] * 36, "nightly")
    project.series([1000] * 36, "stops")
    project.series([None if night % 7 else 1000 for night in range(36)], "weekly")
    project.series([None if night % 7 > 4 else 1000 for night in range(42)][:36], "weekdays")
    project.ingest()
    for night in range(36, 42):
        project.series([1000], "nightly", night)
        project.series([1000], "weekdays" if night % 7 <= 4 else "nightly", night)
        project.ingest()

    assert [
        (incident["incident_id"], incident["kind"]) for incident in project.incidents("true")
    ] == [(1, "missing")]
    assert project.column("SELECT case_name FROM incident_cases") == ["stops"]
