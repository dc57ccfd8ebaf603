"""`run-case.sh` leaves what tells how a run ended, however it did."""

import shlex
import socket
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from tests.project import sha
from tests.recipes.runners import RECIPES, Runner, block

CLIENT = 'vllm bench serve --max-concurrency 64 --save-result --result-dir "$RESULT"'


@pytest.fixture
def runner(project):
    return Runner(project.folder)


def run_case(runner, night, options="", **variables):
    variables |= {"PERFSANITY_OUT": f"results/{night}", "PERFSANITY_COMMIT": sha(night)}
    variables |= {"PERFSANITY_CASE": "chat", "PERFSANITY_GPU": "B200", "CLIENT": CLIENT}
    return runner.shell(f"'{RECIPES}/run-case.sh' vllm serve org/model {options}", ".", variables)


def is_listening(runner):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(runner.env["PORT"]))) == 0


def test_repeats_are_stored_with_the_launch_options(project, runner):
    options = """-tp 2 --eager --seed=-1 --extra '{"a": "b c"}' --offset -3 --last"""
    assert run_case(runner, 0, options, JOB_URL="https://ci.example.com/7") == 0
    project.ingest()

    assert not is_listening(runner)
    assert project.column("SELECT status FROM runs") == ["ok"] * 3
    config = dict(map(dict.values, project.sql("SELECT DISTINCT key, value FROM run_config")))
    assert {key: text for key, text in config.items() if key.startswith("launch.")} == {
        **{"launch.tp": "2", "launch.eager": "true", "launch.seed": "-1", "launch.last": "true"},
        **{"launch.extra": '{"a": "b c"}', "launch.offset": "-3"},
    }
    assert config["url"] == "https://ci.example.com/7"
    assert shlex.split(config["command"]) == [
        *(f"CLIENT={CLIENT}", "run-case.sh", "vllm", "serve", "org/model"),
        *shlex.split(options),
    ]


@pytest.mark.parametrize(
    ("engine", "status", "words"),
    [
        ("crash", "failed", "an illegal memory access"),
        ("refuse", "failed", "unrecognized arguments: --fast"),
        ("hang", "hung", "time limit"),
    ],
)
def test_a_run_that_does_not_finish_is_one_failure(project, runner, engine, status, words):
    assert run_case(runner, 0, ENGINE=engine, LIMIT="2" if engine == "hang" else "600") == 1
    project.ingest()

    assert not is_listening(runner)
    assert project.column("SELECT status FROM runs") == [status]
    assert [words in own["summary"] for own in project.incidents()] == [True]


def test_a_changed_option_is_the_cause_of_a_drop(project, runner):
    assert run_case(runner, 0, "--max-num-seqs 256") == 0
    project.ingest()
    assert run_case(runner, 1, "--max-num-seqs 8", ENGINE="700") == 0
    project.ingest()

    [incident] = project.incidents()
    assert incident["cause"] == "config"
    assert "max-num-seqs" in incident["summary"] and "run-case.sh" not in incident["summary"]


def test_neither_an_old_server_nor_an_old_result_passes_for_this_run(project, runner):
    project.write("results/0/result.json", "{}")
    project.write("health", "")
    assert run_case(runner, 0) == 2
    with HTTPServer(("127.0.0.1", int(runner.env["PORT"])), SimpleHTTPRequestHandler) as old:
        threading.Thread(target=old.serve_forever, args=[0.02], daemon=True).start()
        assert run_case(runner, 1) == 2
        old.shutdown()

    assert [path.name for path in project.folder.glob("results/*/*")] == ["result.json"]


def test_the_manuals_script_runs_the_gates_cases(project, runner):
    project.write("run-benchmarks.sh", block("recipes.md", 'sh title="run-benchmarks.sh"'))
    project.write("ci/run-case.sh", (RECIPES / "run-case.sh").read_text())
    assert runner.shell("bash run-benchmarks.sh results/", ".", {"REPEATS": "1"}) == 0
    project.ingest("--commit", sha(0), "--gpu", "B200", "--pr", 5)

    cases = project.column("SELECT case_name FROM runs WHERE status = 'ok' ORDER BY 1")
    assert cases == ["qwen3-8b_con1", "qwen3-8b_con64"]
