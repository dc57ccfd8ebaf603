"""Profiles and request data, from files to the summary."""

import json

import pytest

from tests.project import around, at, sha
from tests.samples import serving
from tests.traces import ATTENTION, STEP, detailed, kernel_summary, packed, stall

SLOWER = {ATTENTION: (8, 80.0)}
NAMED = "`paged_attention` takes 2.0 times as long for each call, which is 100 % of the added"
JIT = [
    "INFO:     Application startup complete.",
    "[TensorRT-LLM][WARNING] Possible JIT Cache Missing: TRTLLM-Gen FMHA generateAndCompileKernel "
    "took 20113.402 ms, kernelName=fmha, batchSize=1. This could affect performance measurement.",
]


def history(project):
    return project.series(around(1000, 8) + around(800, 3))


def facts(night, case="r1"):
    return "--commit", sha(night), "--case", case, "--gpu", "B200"


def summary(project):
    [incident] = project.incidents()
    return incident["summary"]


def test_profiled_nights_that_a_plain_one_follows_stay_suspects_and_name_the_kernel(project):
    for night, rate in enumerate([*range(1000, 1008), 760, 761]):
        folder = project.night(night, throughput=rate)
        if night in (7, 8):
            (folder / "kernels.csv").write_text(
                kernel_summary(STEP | (SLOWER if rate < 999 else {}))
            )
    project.ingest()

    assert NAMED in summary(project)
    assert set(project.column("SELECT commit_sha FROM suspects")) == set(map(sha, (7, 8, 9)))


def test_two_profiles_with_no_result_name_the_kernel_and_add_no_run(project):
    history(project)
    project.ingest()
    assert "--profile DIR --commit COMMIT --case r1 --gpu B200" in " ".join(
        project.run("show", 1).stdout.split()
    )
    for rank in range(2):
        project.write(f"good/{rank}.pt.trace.json.gz", packed(rank=rank))
    project.write("bad.csv", kernel_summary(STEP | SLOWER, steps=30))

    assert "and 1 profile" in project.run("ingest", "--profile", "good", *facts(7)).stdout
    project.run("ingest", "--profile", "bad.csv", *facts(8))

    assert NAMED in summary(project)
    assert "slower, +100.0 % a call" in project.run("show", 1, "--markdown").stdout
    assert project.column("SELECT count(*) FROM runs WHERE excluded IS NULL") == [11]
    query = """SELECT commit_sha, calls, total_us FROM kernels JOIN runs USING (run_id)
        WHERE category = 'attention' ORDER BY run_time"""
    expected = [[sha(7), 192, 7680], [sha(8), 240, 19200]]
    assert [list(row.values()) for row in project.sql(query)] == expected
    before = project.db.read_bytes()
    assert "profile" not in project.run("ingest", "--profile", "good", *facts(7)).stdout
    assert project.db.read_bytes() == before

    project.run("export", "backup")
    project.run("forget", "bad.csv", "--yes")
    assert "paged_attention" not in summary(project)
    project.settings('[aliases.cases]\nr1 = "r2"\n')
    project.run("ingest", "backup")
    assert NAMED in summary(project)
    assert [list(row.values()) for row in project.sql(query)] == expected
    assert project.column("SELECT DISTINCT case_name FROM profiles") == ["r2"]


@pytest.mark.parametrize("is_first", [False, True])
def test_a_traced_rerun_stays_out_of_the_series_whichever_comes_first(project, is_first):
    table, reruns = history(project), []
    for night, changes in ((7, {}), (8, SLOWER)):
        reruns.append(project.night(night, throughput=300 + night, time=at(12, night)))
        project.write(f"{reruns[-1]}/traces/rank0.json.gz", packed(changes))
    for paths in [reruns, [table]] if is_first else [[table], reruns]:
        project.run("ingest", *paths)

    assert "(1,000 to 800 tokens/s)" in summary(project) and NAMED in summary(project)
    slowed = "SELECT output_token_throughput FROM runs WHERE excluded LIKE 'profiled%' ORDER BY 1"
    assert project.column(slowed) == [307, 308]
    project.run("forget", table, "--yes")
    assert project.column(slowed) == []


def test_a_bad_profile_is_named_and_costs_the_run_nothing(project):
    folder = project.night(0)
    project.write(f"{folder}/rank0.pt.trace.json.gz", packed())
    project.write(f"{folder}/rank1.pt.trace.json.gz", packed(rank=1)[:300])
    project.write(f"{project.night(1)}/report.nsys-rep", b"\0\1")

    complaints = project.ingest(code=2).stderr

    assert "rank1.pt.trace.json.gz" in complaints and "nsys-rep" not in complaints
    assert project.column("SELECT status FROM runs") == ["ok", "ok"]
    assert project.column("SELECT files FROM profiles") == [1]
    project.write(f"{folder}/rank1.pt.trace.json.gz", packed(rank=1))
    project.run("ingest", folder)
    assert project.column("SELECT files FROM profiles") == [2]


def test_what_profilers_leave_in_a_folder_is_no_rank_and_no_error(project):
    profiled, plain = project.night(0), project.night(1)
    project.write(f"{profiled}/traces/TP-0.trace.json.gz", packed())
    for folder in (profiled, plain):
        project.write(f"{folder}/traces/graph_capture_profile/TP-0.json.gz", packed(wait=9000))
        project.write(f"{folder}/report.nsys-rep", b"\0\1")

    assert "4 other files skipped" in project.ingest().stdout
    assert project.column("SELECT files FROM profiles") == [1]


def test_a_profile_finds_its_run(project):
    project.write("out/result.json", serving())
    project.write("out/torch_profile/17.5/rank0.json.gz", packed())
    project.run("ingest", "out", "--commit", "v1", "--gpu", "B200")
    project.write("result.json", serving(900))
    project.write("elsewhere/rank0.json.gz", packed(SLOWER))
    project.run("ingest", "result.json", "--profile", "elsewhere", "--commit=v2", "--gpu=B200")

    query = "SELECT r.commit_sha FROM runs r JOIN profiles USING (run_id, source) ORDER BY 1"
    assert project.column(query) == ["v1", "v2"]


def test_a_profile_with_no_result_needs_its_case_and_takes_a_shell_pattern(project):
    ranks = [project.write(f"rank{rank}.json.gz", packed(rank=rank)) for rank in range(2)]

    refused = project.run("ingest", "--profile", *ranks, "--commit=v1", "--gpu=B200", code=2)
    assert "rank0.json.gz: nothing names its case" in " ".join(refused.stderr.split())
    project.run("ingest", "--profile", *ranks, *facts(0))
    assert project.column("SELECT files FROM profiles") == [2]


def test_the_log_of_a_profiling_session_is_no_failure_unless_it_shows_one(project):
    crash = ["Traceback (most recent call last):", '  File "a.py", line 1', "ValueError: no"]
    for night, log in enumerate([JIT[:1], crash]):
        project.write(f"{project.night(night, throughput=None, log=log)}/0.json.gz", packed())

    assert "No run of r1 on B200" in " ".join(project.ingest().stderr.split())
    assert project.column("SELECT commit_sha FROM runs WHERE status = 'failed'") == [sha(1)]
    assert project.column("SELECT count(*) FROM profiles") == [2]


def test_files_that_come_one_by_one_give_what_they_give_together(project):
    folder = project.night(0, throughput=None, log=JIT[:1])
    project.ingest()
    project.write(f"{folder}/0.json.gz", packed())
    project.ingest()
    assert project.sql("FROM runs") == []
    project.write(f"{folder}/result.json", serving())
    project.ingest()

    query = "SELECT calls FROM kernels JOIN runs USING (run_id) WHERE category = 'attention'"
    assert project.column(query) == [96]


def test_a_profile_of_a_whole_sweep_is_of_no_case(project):
    loads = [json.dumps(serving(100 * load, max_concurrency=load)) for load in (1, 8)]
    project.write("out/sweep.jsonl", loads)
    project.write("out/rank0.json.gz", packed())

    assert "1 profile left out" in project.run("ingest", "out", *facts(0)).stderr
    alone = project.run("ingest", "--profile", "out/rank0.json.gz", *facts(0))
    assert "whole name" in " ".join(alone.stderr.split())
    assert project.sql("FROM runs JOIN profiles USING (run_id)") == []


def test_a_pause_explains_a_fall_and_counts_once_where_a_log_tells_of_it(project):
    for night in range(9):
        result = detailed(waits=stall(20) if night >= 7 else {}, seed=night)
        folder = project.night(night, throughput=None)
        project.write(f"{folder}/result.json", result)
    project.ingest()
    stalls = "SELECT kind, round(seconds) AS s FROM events WHERE seconds > 0 ORDER BY run_id"

    assert project.sql(stalls) == [{"kind": "stall", "s": 20}] * 2
    assert "stalled the run for 20 s: most of the lost time (100 %)" in summary(project)

    project.write(f"{folder}/server.log", JIT)
    project.ingest()
    assert project.sql(stalls) == [{"kind": "stall", "s": 20}, {"kind": "jit_stall", "s": 20}]


def test_a_stall_in_a_shared_log_is_placed_in_the_run_that_paused(project):
    folder = project.night(0, throughput=None, log=JIT)
    results = [detailed(streams=2), detailed(waits=stall(20))]
    project.write(f"{folder}/sweep.jsonl", list(map(json.dumps, results)))
    project.ingest()

    query = """SELECT concurrency, kind FROM stored.event JOIN stored.run USING (run_id)
        WHERE seconds > 0 AND placed"""
    assert project.sql(query) == [{"concurrency": 4, "kind": "jit_stall"}]


def test_aiperf_s_export_goes_to_its_result(project, shared):
    project.run("ingest", shared / "samples/aiperf/ok", *facts(0))

    assert project.column("SELECT summary ->> 'count' FROM stored.timings") == ["3"]
