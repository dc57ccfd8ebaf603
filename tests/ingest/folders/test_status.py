"""Which runs finished, when they ran, and whose failure a crash is."""

import json
import os
import shutil

import pytest

from data.errors import UserError
from ingest.reading import Guide, read_results
from ingest.times import parse_time, run_time
from tests.project import around, at, sha
from tests.samples import FORMATS, READY, TIME_LIMIT, block, crash, disaggregated, serving

FACTS = ("--commit", "abc1234", "--gpu", "B200")
AIPERF = json.loads(FORMATS["profile_export_aiperf.json"][0])
SGLANG = {"backend": "sglang", "completed": 90, "output_throughput": 900, "total_output_tokens": 9}


@pytest.mark.parametrize(
    ("saved", "status"),
    [
        (SGLANG | {"errors": [""] * 90 + ["timed out"] * 10}, "degraded"),
        (SGLANG | {"errors": [""] * 90}, "ok"),
        (AIPERF | {"is_complete": False}, "degraded"),
    ],
)
def test_a_result_that_owns_up_to_a_loss_is_not_ok(project, saved, status):
    [result] = read_results(project.write("r.json", saved), Guide())
    assert result.status == status


def test_what_is_no_benchmark_of_generation_is_no_failure_and_a_warm_up_is_no_run(project):
    embedding = {"backend": "sglang-embedding", "request_throughput": 50.0, "mean_ttft_ms": 0}
    project.write(
        "results/embed/r.json",
        SGLANG | embedding | {"output_throughput": 0, "total_output_tokens": 0},
    )
    project.write("results/embed/run-info.json", {"case": "embed"})
    accuracy = "results/disagg_upload-e2e-big"
    flags = "accuracy: {enable_accuracy_test: true, only_run_accuracy: true}"
    project.write(f"{accuracy}/big.yaml", disaggregated() + flags)
    project.write(f"{accuracy}/gen_server_0.log", [READY])
    project.write("results/aiperf/run-info.json", {"case": "aiperf"})
    project.write("results/aiperf/logs/aiperf.log", ["starting"])
    for folder, rate in (("run_0001", 990), ("run_0002", 995), ("run_0002/phases/warmup", 300)):
        export = AIPERF | {"output_token_throughput": {"unit": "tokens/sec", "avg": rate}}
        project.write(f"results/aiperf/profile_runs/{folder}/profile_export_aiperf.json", export)
    project.ingest(*FACTS)

    runs = project.sql("SELECT case_name, status, output_token_throughput FROM runs ORDER BY ALL")
    assert [tuple(run.values()) for run in runs] == [
        ("aiperf", "ok", 990),
        ("aiperf", "ok", 995),
        ("embed", "ok", None),
    ]


def test_a_generation_only_case_is_judged_on_its_device_step_time(project):
    for night, step in enumerate(around(11.6, 12) + around(14.5, 2)):
        folder = f"results/{night}/disagg_upload-gen_only-big"
        project.write(
            f"{folder}/run-info.json", {"commit": sha(night), "gpu": "B200", "time": at(night)}
        )
        step_time = f"Average Per Iter Device Step Time (ms): {step}"
        project.write(
            f"{folder}/trtllm-benchmark.0.0.log", [*block(500 if night < 7 else 300), step_time]
        )
    project.ingest()

    [incident] = project.incidents()
    assert (incident["first_bad_commit"], round(incident["worst_change_pct"])) == (sha(12), 25)


def test_a_server_that_dies_in_a_sweep_fails_the_workloads_it_left_without_a_result(project):
    died = [READY, *crash("RuntimeError: CUDA error: an illegal memory access"), TIME_LIMIT]
    nights = [(8, 64, 512)] * 4 + [(8,), (), (8, 64), (8, 64), ()]
    for night, loads in enumerate(nights):
        folder = project.night(night, "sweep", None, died if len(loads) < 2 else [READY])
        for load in loads:
            project.write(folder / f"{load}.json", serving(900 + load, max_concurrency=load))
        if night in (5, 8):
            project.ingest()

    query = """SELECT string_agg(status[1], '' ORDER BY run_time) FROM runs
        JOIN cases USING (case_name) GROUP BY concurrency ORDER BY concurrency"""
    assert project.column(query) == ["ooooofoof", "ooooffoof", "ooooff"]
    [failure] = project.incidents("kind = 'failure'")
    assert "illegal memory access" in failure["summary"]


def test_a_result_replaces_only_the_unfinished_run_that_it_belongs_to(project):
    facts = (*FACTS, "--case", "chat")
    for hour, name, content in (
        (0, "first/server.log", crash("ValueError: no")),
        (1, "second/server.log", [READY]),
        (2, "second/result.json", serving(990)),
        (3, "third/result.json", serving(995)),
        (5, "third/server.log", crash("KeyError: 'again'")),
    ):
        if hour == 5:
            shutil.rmtree("third")
        os.utime(path := project.write(name, content), (1.78e9 + 3600 * hour,) * 2)
        project.run("ingest", path.parent, *facts)

    assert project.column("SELECT status FROM runs ORDER BY run_time") == [
        "failed",
        "ok",
        "ok",
        "failed",
    ]


def test_a_time_with_a_zone_beats_one_without_unless_the_file_holds_a_history(project):
    project.night(0, "job", result={"date": "20260105-110000"})
    project.night(0, "own", result={"date": "2026-01-05T06:00:00+01:00"})
    history = [json.dumps(serving(900 + day, date=f"2026010{day}-070000")) for day in (1, 4)]
    project.write(project.night(0, "history", None) / "all.jsonl", history)
    project.ingest()

    assert project.column(
        "SELECT case_name || strftime(run_time, ' %d %H') FROM runs ORDER BY 1"
    ) == ["history 01 07", "history 04 07", "job 05 02", "own 05 05"]


@pytest.mark.parametrize(
    "text",
    [
        "2026-06-08 11:00 UTC+9",
        "2026-06-07 19:00 UTC-07:00",
        "2026-06-08 07:30 (GMT+5:30)",
        "Mon Jun 08 2026 11:00:00 GMT+0900 (Japan Standard Time)",
        "2026-06-08_02-00-00",
        "20260608T020000Z",
        "20260608-0200",
    ],
)
def test_spellings_of_one_time(text):
    assert str(parse_time(text)) == "2026-06-08 02:00:00"


def test_a_time_over_a_year_ahead_is_refused():
    with pytest.raises(UserError, match=r"2162.* over a year ahead"):
        run_time("2162-06-08")


@pytest.mark.parametrize(("repeats", "state"), [("+x+", "confirmed"), ("x++", "recovered")])
def test_good_repeats_do_not_end_a_failure_unless_they_are_its_retry(project, repeats, state):
    project.series(around(1000, 8))
    for night in (8, 9) if state == "confirmed" else (9,):
        for repeat, outcome in enumerate(repeats):
            value, log = (1000 + repeat, None) if outcome == "+" else (None, crash("OSError: no"))
            project.night(night, "r1", value, log, time=at(night + repeat / 100))
    project.ingest()
    assert {incident["state"] for incident in project.incidents()} == {state}

    project.night(10)
    project.ingest()
    assert {incident["state"] for incident in project.incidents()} == {"recovered"}


def test_a_crash_in_a_workloads_own_folder_is_that_workloads(project):
    for night in range(3):
        project.write(f"results/{night}/run-info.json", {"commit": sha(night), "case": "nightly"})
        for load in (4, 64):
            date = at(night).replace("-", "").replace(":", "").replace("T", "-")[:15]
            saved = serving(max_concurrency=load, date=date)
            project.write(f"results/{night}/load{load}/result.json", saved)
    (project.folder / "results/2/load64/result.json").unlink()
    project.write("results/2/load64/server.log", crash("ValueError: no"))
    project.run("ingest", "results", "--gpu", "B200")

    [failed] = project.column("SELECT case_name FROM runs WHERE status = 'failed'")
    assert failed.endswith("con64")


@pytest.mark.parametrize(
    ("manifest", "rates"),
    [
        ({"phases": [{"phase_name": "ramp", "phase_kind": "warmup"}]}, [990]),
        ({"phases": 3}, [500, 990]),
        ("[" * 5000, [500, 990]),
    ],
    ids=["whole", "misshapen", "deep"],
)
def test_aiperf_s_manifest_tells_the_warm_up_and_a_damaged_one_costs_no_run(
    project, manifest, rates
):
    project.write("results/phase_manifest.json", manifest)
    for phase, rate in (("warmup", 100), ("ramp", 500), ("main", 990)):
        export = AIPERF | {"output_token_throughput": {"unit": "tokens/sec", "avg": rate}}
        project.write(f"results/phases/{phase}/profile_export_aiperf.json", export)
    project.run("ingest", "results/phases", "--commit", "abc1234", "--gpu", "B200")

    query = "SELECT value FROM measurements WHERE metric = 'output_token_throughput' ORDER BY 1"
    assert project.column(query) == rates
