"""`show` and the bug report, from result folders to text."""

import re
import tomllib

from tests.project import around, sha
from tests.samples import READY, TIME_LIMIT, crash


def test_a_bug_report_has_the_traceback_of_a_crash(project):
    project.night(0, log=[READY])
    project.night(1, throughput=None, log=crash("KeyError: 'rope'"))
    project.ingest()

    for options in ([], ["--markdown"]):
        shown = project.run("show", 1, *options).stdout
        assert re.search(r"(?s)Traceback\n.*File .*KeyError", shown)


def test_a_change_has_one_size_and_an_unexplained_one_says_what_to_profile(project):
    for night, value in enumerate([*around(1000, 8), 800, 790, 810, 700]):
        project.night(night, throughput=value, result={"mean_ttft_ms": 200 if night < 8 else 300})
    project.ingest()

    shown = project.run("show", 1).stdout

    [size] = project.column("SELECT worst_change_pct FROM incidents WHERE incident_id = 1")
    assert set(re.findall(r"-\d+\.\d(?= %)", shown)) == {f"{size:.1f}"}
    assert "Also moved: TTFT mean +50.0 %" in shown
    assert f"profile r1 on B200 at {sha(7)[:7]} and at {sha(8)[:7]}" in shown


def test_the_fleet_says_who_was_hit_and_clears_a_change_that_spared_cases_had_too(project):
    for night, value in enumerate(around(1000, 8) + around(800, 2)):
        versions = {"driver": 580 if night < 8 else 590}
        for case in ("a_eagle3", "b_eagle3", "a", "b"):
            project.night(night, case, value if "eagle" in case else 1000, versions=versions)
    project.ingest()

    [incident] = project.incidents()
    assert incident["cause"] == "unknown"
    assert incident["summary"].endswith(
        "driver changed, but did so too for 2 cases not hit. "
        "It shows only with speculative decoding."
    )
    assert re.search(r"versions.driver +580 +590", project.run("show", 1).stdout)


def test_a_workload_that_changes_under_one_name_is_the_cause(project):
    for night, value in enumerate(around(1000, 8) + around(800, 2)):
        project.night(
            night, throughput=value, result={"total_input_tokens": 32768 * (1 + night // 8)}
        )
    project.ingest()

    [incident] = project.incidents()
    assert "prompt length rose from 1,024 to 2,048 tokens." in incident["summary"]


def test_the_aliases_that_show_offers_join_renamed_cases(project):
    for load in (4, 8):
        project.series(around(100 * load, 10), f"r1_con{load}")
        project.series(around(80 * load, 4), f'"ci" r1_con{load}', 10)
    project.ingest()
    assert [incident["kind"] for incident in project.incidents()] == ["missing"]

    offered = re.search(r"(?s)\[aliases.cases\]\n.*", project.run("show", 1).stdout)[0]
    assert tomllib.loads(offered)["aliases"]["cases"]["r1_con4"] == '"ci" r1_con4'
    project.settings(offered)
    project.run("analyze")

    assert [
        (incident["kind"], incident["case_count"]) for incident in project.incidents("is_open")
    ] == [("regression", 2)]


def test_a_bug_report_of_a_time_limit_has_the_last_thing_that_the_server_did(project):
    served = 'INFO:     127.0.0.1:40112 - "POST /v1/completions HTTP/1.1" 200 OK'
    project.night(0, throughput=None, log=[READY, "Loading adapter 7", *[served] * 50, TIME_LIMIT])
    project.ingest()

    shown = project.run("show", 1, "--markdown").stdout

    assert re.search(r"(?s)What the server last did.*Loading adapter 7", shown)
    assert served not in shown
