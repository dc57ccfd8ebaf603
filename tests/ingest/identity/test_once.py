"""One benchmark is one run, whichever files tell of it, and no guess takes a run away."""

import gzip
import json
import os
import shutil
from itertools import permutations

import pytest

from tests.project import at, sha
from tests.samples import READY, block, crash, jit_miss, serving

RUNS = "SELECT commit_sha, status, output_token_throughput FROM runs ORDER BY run_time, status"
DIED = [
    "EngineCore encountered a fatal error.",
    *crash("RuntimeError: CUDA error: an illegal instruction"),
]


def runs(project):
    nights = {sha(night): night for night in range(9)}
    return [(nights[commit], *rest) for commit, *rest in map(dict.values, project.sql(RUNS))]


def write(project, name, content, hours):
    os.utime(project.write(name, content), (1.78e9 + 3600 * hours,) * 2)


def load(project, night, *options, folder="out", code=0):
    facts = ("--commit", sha(night), "--gpu", "B200", "--case", "chat")
    return project.run("ingest", folder, *facts, *options, code=code)


@pytest.mark.parametrize(
    ("console", "saved", "server"),
    [
        ("client.log", "artifacts/model/result.json", "server.log"),
        ("logs/client.log", "results/result.json", "logs/server.log"),
        ("bench/deep/client.log", "result.json", "bench/server.log"),
    ],
)
def test_the_files_of_one_benchmark_give_one_run_however_they_nest(project, console, saved, server):
    project.write(f"out/{console}", block(992.004))
    project.write(f"out/{saved}", serving(992.004))
    project.write(f"out/{server}", [READY, jit_miss()])
    load(project, 0)
    assert runs(project) == [(0, "ok", 992.004)]
    assert project.column("SELECT kind FROM events") == ["jit_stall"]


@pytest.mark.parametrize("pieces", [["out"], ["out/a", "out/ci.log"], ["out/ci.log", "out/a"]])
def test_a_console_log_is_no_second_run_where_no_case_is_named(project, pieces):
    project.write("out/ci.log", block(992.004))
    project.write("out/a/result.json", serving(992.004, date="20260105-020000"))
    for piece in [*pieces, "out"]:
        project.run("ingest", piece, "--commit", sha(0), "--gpu", "B200")
    assert runs(project) == [(0, "ok", 992.004)]


def test_a_server_log_above_several_results_is_theirs_and_no_failure(project):
    for load_ in (4, 64):
        project.write(f"out/c{load_}/deep/r.json", serving(900 + load_, max_concurrency=load_))
    project.write("out/server.log", [READY, "Preemptions: 3, GPU KV cache usage: 9.0%"])
    load(project, 0)
    assert project.column("SELECT status FROM runs JOIN events USING (run_id)") == ["ok", "ok"]
    assert len(runs(project)) == 2


@pytest.mark.parametrize("commits", [(0, 1, 2, 3), (0, 0, 0, 0)])
def test_only_the_new_line_of_a_grown_file_is_tonights_and_has_tonights_log(project, commits):
    lines = []
    nights = [(1000, []), (1001, [jit_miss()]), (None, crash("ValueError: no")), (1003, DIED)]
    for night, (rate, log) in enumerate(nights):
        if rate:
            lines.append(json.dumps(serving(rate, duration=30.0 + night)))
            write(project, "out/result.jsonl", lines, 24 * night)
        write(project, "out/server.log", [f"night {night}", READY, *log], 24 * night)
        load(project, commits[night])
    load(project, commits[-1])
    expected = [("ok", 1000), ("ok", 1001), ("failed", None), ("failed", None)]
    assert runs(project) == [(commit, *run) for commit, run in zip(commits, expected, strict=True)]
    stalled = (
        "SELECT output_token_throughput FROM runs JOIN events USING (run_id) WHERE seconds > 0"
    )
    assert project.column(stalled) == [1001]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (2, 0, 1)])
def test_copies_of_a_growing_file_give_the_same_runs_in_any_order(project, order):
    lines = [json.dumps(serving(rate)) for rate in (1000, 1001)]
    for night in order:
        project.write(f"{night}/result.jsonl", lines[: night + 1])
        project.write(f"{night}/server.log", [READY] if night < 2 else crash("ValueError: no"))
        load(project, night, "--time", at(night), folder=night)
    assert runs(project) == [(0, "ok", 1000), (1, "ok", 1001), (2, "failed", None)]


def test_replacing_the_commit_of_a_grown_file_moves_only_its_new_line(project):
    lines = [json.dumps(serving(rate)) for rate in (1000, 1001)]
    for night in (0, 1):
        write(project, "out/result.jsonl", lines[: night + 1], 24 * night)
        load(project, night)
    load(project, 2, "--replace")
    assert runs(project) == [(0, "ok", 1000), (2, "ok", 1001)]


@pytest.mark.parametrize("pieces", [*permutations("01"), ["."]])
def test_a_dated_result_under_a_later_commit_leaves_its_folder_with_none(project, pieces):
    saved = {"date": "20260105-020000"}
    project.night(0, log=[READY], result=saved)
    project.night(1, log=crash("ValueError: no"), result=saved)
    told = "".join(project.run("ingest", f"results/{piece}").stderr for piece in pieces)
    assert "results/1/result.json is left over from r1 on B200" in told
    for _ in range(2):
        assert runs(project) == [(0, "ok", 1000), (1, "failed", None)]
        assert "ValueError: no" in project.incidents()[0]["summary"]
        shutil.copytree("results", "copy", copy_function=shutil.copy, dirs_exist_ok=True)
        project.run("ingest", "copy")


def test_replace_moves_a_dated_result_for_good(project):
    for night in (0, 1):
        project.night(night, result={"date": "20260105-020000"})
    project.ingest()
    assert runs(project) == [(0, "ok", 1000)]
    project.run("ingest", "results/1", "--replace")
    project.ingest()
    assert runs(project) == [(1, "ok", 1000)]


def test_a_whole_folder_that_is_left_over_is_refused_and_is_no_failure(project):
    project.write("out/result.json", serving())
    project.write("out/server.log", [READY])
    load(project, 0)
    assert "this very file" in load(project, 1, code=2).stderr
    assert runs(project) == [(0, "ok", 992)]


def test_rows_of_tables_with_one_time_and_value_are_all_runs(project):
    for night in (0, 1):
        project.series([1000], commit=sha(night))
    project.ingest()
    assert len(runs(project)) == 2


@pytest.mark.parametrize("options", [(), ("--time", at(0))])
def test_only_a_log_that_has_grown_lets_a_result_replace_an_unfinished_run(project, options):
    tries = [
        (["first", *crash("ValueError: no")], None),
        (["second", *crash("ValueError: no")], None),
        (["third", READY], None),
        (["third", READY, "done"], 1000),
    ]
    for hours, (log, rate) in enumerate(tries):
        write(project, "out/server.log", log, hours)
        if rate:
            write(project, "out/result.json", serving(rate), hours)
        load(project, 0, *options)
    assert [status for _, status, _ in runs(project)] == ["failed", "failed", "ok"]


def test_the_same_error_with_no_time_stamp_is_a_new_failure_but_its_copy_is_not(project):
    for day, folder in enumerate(("a", "b", "c")):
        name, content = (
            ("result.json", serving()) if day == 1 else ("server.log", crash("OSError: no"))
        )
        write(project, f"archive/{folder}/{name}", content, 24 * day)
        load(project, 0, folder=f"archive/{folder}")
    shutil.copytree("archive", "copy", copy_function=shutil.copy)
    load(project, 0, folder="copy")
    assert [status for _, status, _ in runs(project)] == ["failed", "ok", "failed"]


@pytest.mark.parametrize(
    ("info", "status", "words"),
    [
        ({"exit_code": 139}, "failed", "SIGSEGV"),
        ({"Exit_Code": "1", "timed_out": "false"}, "failed", "code 1"),
        ({"timed_out": True}, "hung", "time limit"),
    ],
)
def test_how_a_job_ended_makes_a_run_of_a_folder_with_nothing_else(project, info, status, words):
    project.night(0, exit_code=143)
    project.night(1, throughput=None, **info)
    for _ in range(2):
        project.ingest("--replace")
    assert runs(project) == [(0, "ok", 1000), (1, status, None)]
    assert words in project.incidents()[0]["summary"]
    assert project.column("SELECT key FROM run_config WHERE key NOT LIKE 'result.%'") == []


def test_an_exit_code_that_is_no_number_is_an_error(project):
    project.night(0, exit_code="crashed")
    assert "run-info.json: exit_code must be a whole number" in project.ingest(code=2).stderr


def test_a_folder_with_no_sign_of_a_benchmark_is_no_failure(project):
    project.night(0)
    project.write(project.night(1, throughput=None) / "plot.log", ["Saved the plot"])
    project.ingest()
    assert runs(project) == [(0, "ok", 1000)]


def test_a_console_log_that_grows_holds_only_tonights_result(project):
    console = []
    for night, rate in enumerate((1000, 1001, None, 1003)):
        console += block(rate) if rate else ["Starting the run"]
        write(project, "out/client.log", console, 24 * night)
        write(
            project,
            "out/server.log",
            [f"night {night}", *([READY] if rate else crash("OSError: no"))],
            24 * night,
        )
        if night % 2:
            write(
                project,
                "out/result.json",
                serving(rate, date=f"2026052{8 + night // 2}-020000"),
                24 * night,
            )
        load(project, night)
    assert sorted(runs(project)) == [
        (0, "ok", 1000),
        (1, "ok", 1001),
        (2, "failed", None),
        (3, "ok", 1003),
    ]


@pytest.mark.parametrize(
    "jobs",
    [
        [("--commit", "v1.5"), ("--commit", "v1.2")],
        [("--commit", "v1", "--pr", "7"), ("--commit", "v1")],
        [("--commit", "v1", "--case", "tp1"), ("--commit", "v1", "--case", "tp2")],
    ],
)
def test_each_line_stays_with_the_job_that_wrote_it(project, jobs):
    lines = [json.dumps(serving(rate)) for rate in (1000, 1001)]
    for number, facts in enumerate(jobs):
        write(project, "out/result.jsonl", lines[: number + 1], number)
        project.run("ingest", "out", "--gpu", "B200", *facts)
    stored = project.sql("SELECT commit_sha, output_token_throughput FROM runs ORDER BY run_id")
    assert [tuple(run.values()) for run in stored] == [(jobs[0][1], 1000), (jobs[1][1], 1001)]


def test_a_forgotten_line_does_not_come_back_under_a_later_commit(project):
    lines = [json.dumps(serving(rate)) for rate in (1000, 1001, 1002)]
    for night in range(3):
        write(project, "out/result.jsonl", lines[: night + 1], 24 * night)
        load(project, night)
        if night == 1:
            project.run("forget", "--commit", sha(0), "--yes")
    assert runs(project) == [(1, "ok", 1001), (2, "ok", 1002)]


@pytest.mark.parametrize("has_log", [True, False])
def test_a_crash_beside_last_nights_result_of_the_same_commit_is_a_run(project, has_log):
    write(project, "out/result.json", serving(date="20260105-020000"), 0)
    for night, (log, code) in enumerate([([READY], 0), ([READY, *crash("OSError: no")], 139)]):
        write(project, "out/run-info.json", {"time": at(night), "exit_code": code}, 24 * night)
        if has_log:
            write(project, "out/server.log", log, 24 * night)
        load(project, 0)
    assert runs(project) == [(0, "ok", 992), (0, "failed", None)]


def test_a_merged_export_brings_the_crash_that_its_leftover_hid(project):
    saved = {"date": "20260105-020000"}
    project.run(
        "ingest", project.night(1, log=crash("OSError: no"), result=saved), "--db", "other.db"
    )
    project.run("export", "backup", "--db", "other.db")
    project.run("ingest", project.night(0, log=[READY], result=saved))
    for _ in range(2):
        project.run("ingest", "backup")
        assert runs(project) == [(0, "ok", 1000), (1, "failed", None)]


def test_one_crash_is_one_run_in_several_folders_and_once_it_is_packed(project):
    project.write("out/server/server.log", crash("ValueError: no"))
    project.write("out/client/client.log", ["ConnectionRefusedError: no server"])
    load(project, 0)
    for log in list(project.folder.glob("out/*/*.log")):
        project.write(f"{log}.gz", gzip.compress(log.read_bytes()))
        log.unlink()
    load(project, 0)
    assert runs(project) == [(0, "failed", None)]


@pytest.mark.parametrize("finished", [0, 1])
@pytest.mark.parametrize(("server", "words"), [([READY], "SIGKILL"), ([READY, *DIED], "illegal")])
def test_a_repeat_that_was_cut_off_is_one_run_with_its_servers_log(
    project, finished, server, words
):
    cut_off = (
        "03:12:41.203 ERROR    Error in aiohttp request: ClientPayloadError('Response payload is "
        "not completed: <TransferEncodingError: 400>')"
    )
    project.write("out/run-info.json", {"exit_code": 137})
    project.write("out/server.log", server)
    for repeat in range(finished):
        project.write(f"out/repeat-{repeat}/result.json", serving())
        project.write(f"out/repeat-{repeat}/client.log", block())
    project.write("out/repeat-2/client.log", [cut_off, "Error: Unknown"])
    project.write("out/repeat-2/logs/aiperf.log", [cut_off])
    load(project, 0)

    assert sorted(runs(project)) == [(0, "failed", None), *[(0, "ok", 992)] * finished]
    assert [words in own["summary"] for own in project.incidents()] == [True]


@pytest.mark.parametrize(("code", "cause"), [(137, "unknown"), (143, "unknown"), (139, "code")])
def test_a_signal_from_outside_is_not_put_down_to_the_code(project, code, cause):
    project.night(0)
    project.night(1, throughput=None, log=[READY], exit_code=code)
    project.ingest()

    assert [own["cause"] for own in project.incidents()] == [cause]
