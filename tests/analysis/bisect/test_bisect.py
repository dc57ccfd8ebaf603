"""`bisect`, with a real repository and a real command."""

import json
import subprocess
import sys

import pytest

from benchmarks.bisection import simulate_bisection
from tests.project import around, noisy
from tests.repositories import add_commits, chores
from tests.samples import READY, block, crash, livelock, serving

BENCHMARK = """
import json, os, pathlib, random, sys, time
plan = json.load(open("plan.json"))
out, commit = pathlib.Path(os.environ["PERFSANITY_OUT"]), os.environ["PERFSANITY_COMMIT"]
assert not list(out.iterdir())
with open("made.txt", "a+") as made:
    print(commit, os.environ["PERFSANITY_CASE"], os.environ["PERFSANITY_GPU"], file=made)
    random.seed(made.tell())
outcome = plan[commit]
if outcome == "broken":
    sys.exit(125)
if outcome == "endless":
    time.sleep(600)
if isinstance(outcome, list):
    (out / "server.log").write_text("\\n".join(outcome))
    sys.exit(1)
speed = outcome * random.gauss(1, 0.01)
result = {"completed": 9, "total_output_tokens": 9, "output_throughput": speed}
(out / "result.json").write_text(json.dumps(result))
"""


def good_nights(project, every):
    """Twenty-one of them. Returns the commits from the last one's on."""
    commits = project.repository(every * 23, every=every)
    project.series(noisy(1000, 21, 0.01))
    return commits[every * 20 :]


@pytest.fixture
def history(project):
    """Seven untested commits follow the good nights."""
    return good_nights(project, every=8)


def bisect(project, history, outcome, *options, code=0):
    project.write(
        "plan.json", {commit: outcome(position) for position, commit in enumerate(history)}
    )
    command = ["--", sys.executable, project.write("benchmark.py", BENCHMARK)]
    return project.run("bisect", 1, "--repo", "engine", *options, *command, code=code).stdout


def runs_made(project):
    return (project.folder / "made.txt").read_text().splitlines()


@pytest.mark.parametrize("culprit", [1, 65])
def test_a_clear_drop_is_found_in_ten_runs_despite_commits_that_do_not_build(project, culprit):
    history = good_nights(project, every=65)
    project.series([860], start=21)
    project.ingest()
    before = project.git("for-each-ref"), project.git("status", "--short")

    said = bisect(
        project, history, lambda at: "broken" if at in (32, 33) else 860 if at >= culprit else 1000
    )

    assert f"First bad commit: {history[culprit]}" in said
    assert len(runs_made(project)) <= 10
    [incident] = project.incidents("true")
    assert (incident["incident_id"], incident["first_bad_commit"]) == (1, history[culprit])
    assert incident["last_good_commit"] == history[culprit - 1]
    assert incident["culprit_commit"] == history[culprit]
    assert (project.git("for-each-ref"), project.git("status", "--short")) == before


@pytest.mark.parametrize(("bad", "code"), [(800, 0), (crash("ValueError: no"), 0), (1000, 3)])
def test_two_commits_need_no_incident_and_no_database(project, bad, code):
    history = project.repository(12)
    project.write("plan.json", {sha: bad if at >= 7 else 1000 for at, sha in enumerate(history)})
    ends = ["--good", history[0], "--bad", "main", "--case", "r1", "--gpu", "B200"]
    command = [sys.executable, project.write("benchmark.py", BENCHMARK)]

    said = project.run("bisect", "--repo", "engine", *ends, "--", *command, code=code).stdout

    assert ("Cannot tell" if code else f"First bad commit: {history[7]}") in said


def test_an_interrupted_search_resumes_where_it_stopped(project, history):
    project.series([860, 861], start=21)
    project.ingest()

    def outcome(at):
        return "broken" if at == 4 else 860 if at >= 6 else 1000

    bisect(project, history, outcome, "--max-runs", 2, code=3)
    following = project.run("bisect", 1, "--repo", "engine").stdout
    assert history[6] in bisect(project, history, outcome)
    assert runs_made(project)[2].split()[0] in following
    assert len(runs_made(project)) <= 5


def test_the_case_chosen_is_the_clearest_for_its_time(project):
    project.repository(4 * 12, every=4)
    for case, noise, seconds in (("slow", 0.002, 3000), ("noisy", 0.03, 100), ("best", 0.005, 120)):
        for night, value in enumerate(noisy(1000, 9, noise) + noisy(750, 3, noise)):
            project.night(
                night, case, value, result={"duration": seconds * (2 if case == "noisy" else 1)}
            )
    project.ingest()

    assert "run best on B200" in project.run("bisect", 1, "--repo", "engine").stdout


@pytest.mark.parametrize("log", [crash("ValueError: no"), livelock()], ids=["crash", "hang"])
def test_it_works_for_failures(project, history, log):
    project.night(21, throughput=None, log=log)
    project.ingest()

    said = bisect(project, history, lambda at: log if at >= 6 else 1000)

    assert history[6] in said
    assert [
        (incident["incident_id"], incident["first_bad_commit"]) for incident in project.incidents()
    ] == [(1, history[6])]


def test_a_run_that_never_ends_is_stopped_and_stored_as_hung(project, history):
    project.night(21, throughput=None, log=[READY, "CANCELLED DUE TO TIME LIMIT"])
    project.ingest()

    bisect(project, history, lambda at: "endless", "--timeout", 0.5, "--max-runs", 1, code=3)

    assert project.column("SELECT count(*) FROM runs WHERE status = 'hung'") == [2]


def test_a_good_commit_that_is_now_slow_too_clears_the_code(project, history):
    project.series([860, 861], start=21)
    project.ingest()

    assert "not in the code" in bisect(project, history, lambda at: 860)
    assert [
        (incident["incident_id"], incident["cause"], incident["first_bad_commit"])
        for incident in project.incidents()
    ] == [(1, "environment", None)]


def test_a_blip_blames_no_commit(project, history):
    project.series([860], start=21)
    project.ingest()

    assert "no longer shows it" in bisect(project, history, lambda at: 1000)
    assert project.incidents() == []


def test_it_cannot_tell_among_commits_that_do_not_build(project, history):
    project.series([860, 861], start=21)
    project.ingest()

    said = bisect(
        project, history, lambda at: "broken" if at in (2, 3) else 860 if at >= 3 else 1000, code=3
    )

    assert all(history[at][:7] in said for at in (2, 3, 4))


def test_a_command_that_leaves_nothing_stops_the_search(project, history):
    project.series([860], start=21)
    project.ingest()

    assert (
        "PERFSANITY_OUT"
        in project.run("bisect", 1, "--repo", "engine", "--", "true", code=2).stderr
    )


def test_a_drop_of_three_times_the_noise_is_found_and_rarely_misplaced():
    rates, plain = simulate_bisection(trials=300)

    assert rates.right >= 0.98 > 0.8 > plain.right
    assert rates.mean_runs <= 12


def test_a_good_commit_that_now_crashes_too_clears_the_code(project, history):
    project.night(21, throughput=None, log=crash("OSError: driver too old"))
    project.ingest()

    assert "not in the code" in bisect(
        project, history, lambda at: crash("OSError: driver too old")
    )
    [incident] = project.incidents()
    assert (incident["cause"], incident["first_bad_commit"]) == ("environment", None)


SWEEP = """
import json, os, pathlib, sys
from tests.samples import crash, serving
out, asked = pathlib.Path(os.environ["PERFSANITY_OUT"]), int(os.environ["PERFSANITY_CONCURRENCY"])
assert os.environ["PERFSANITY_SWEEP"] == "chat"
position = json.load(open("plan.json")).index(os.environ["PERFSANITY_COMMIT"])
if position == int(sys.argv[2]):
    (out / "server.log").write_text("\\n".join(crash("ValueError: no")))
    sys.exit(1)
for load in (4, 64) if sys.argv[1] == "whole" else [asked]:
    speed = 700 if load == 64 and position >= 29 else 1000
    (out / f"{load}.json").write_text(json.dumps(serving(speed, max_concurrency=load)))
"""


@pytest.mark.parametrize(("extent", "crashing"), [("whole", -1), ("one", 27)])
def test_it_works_on_one_case_of_a_named_sweep(
    project, pytestconfig, monkeypatch, extent, crashing
):
    history = project.repository(4 * 9, every=4)
    project.commits = [*history[::4][:7], history[31], history[35]]
    for night, value in enumerate(around(1000, 7) + around(700, 2)):
        folder = project.night(night, "chat", 1000 + night % 2)
        project.write(folder / "64.json", serving(value, max_concurrency=64))
    project.ingest()
    cases = project.column("SELECT case_name FROM cases ORDER BY concurrency")
    project.write("plan.json", json.dumps(history))
    monkeypatch.setenv("PYTHONPATH", str(pytestconfig.rootpath))
    command = [sys.executable, project.write("sweep.py", SWEEP), extent, crashing]

    assert "--case=chat " in project.run("bisect", 1, "--repo", "engine", "--case", "chat").stdout
    assert history[29] in project.run("bisect", 1, "--repo", "engine", "--", *command).stdout
    assert project.column("SELECT case_name FROM cases ORDER BY concurrency") == cases
    assert project.column("SELECT case_name FROM runs WHERE status <> 'ok'") == (
        cases[1:] if crashing > 0 else []
    )
    assert project.incidents()[0]["first_bad_commit"] == history[29]


def test_a_strong_suspect_is_tried_first_and_a_server_left_behind_is_ended(project):
    changes = chores(40)
    changes[12] = ("Tidy", {"engine/lora.py": "rank = 8\n"})
    history = add_commits(project.folder / "engine", changes)
    project.commits = history[:8] + history[-2:]
    project.series(around(1000, 8) + around(700, 2), "lora")
    project.series(around(1000, 10), "plain")
    project.run("ingest", "results")
    script = "exec 9>held; flock 9; sleep 600 & exit 125"

    said = project.run("bisect", 1, "--repo", "engine").stdout
    assert history[11] in said or history[12] in said
    project.run("bisect", 1, "--repo", "engine", "--max-runs", 1, "--", "sh", "-c", script, code=3)
    subprocess.run(["flock", "--timeout", "60", "held", "true"], check=True)


def test_a_log_that_is_refused_costs_no_result_beside_it(project, history):
    project.series([860, 861], start=21)
    project.ingest()
    project.write("cut.log", block()[:-1])
    project.write("result.json", serving(860))

    def run(files, code):
        command = ["--", "sh", "-c", f'cp {files} "$PERFSANITY_OUT"']
        ran = project.run("bisect", 1, "--repo", "engine", "--max-runs", 1, *command, code=code)
        assert "is cut off" in " ".join(ran.stderr.split())
        return project.column("SELECT status FROM runs WHERE source LIKE '%.bisect%'")

    assert run("cut.log", code=2) == []
    assert run("cut.log result.json", code=3) == ["ok"]
