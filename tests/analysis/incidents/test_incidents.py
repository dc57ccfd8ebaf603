"""One incident for each likely cause, with an id and triage that last."""

from tests.project import around, at, noisy, sha
from tests.samples import READY, crash, jit_miss


def cases(project):
    query = "SELECT list(case_name ORDER BY case_name) FROM incident_cases GROUP BY incident_id"
    return sorted(project.column(query))


def test_one_bad_commit_in_300_cases_is_one_incident_until_the_last_recovers(project):
    def join_files():
        """One table loads much sooner than 300."""
        files = list((project.folder / "results").glob("[0-9]*.jsonl"))
        project.write(f"results/all-{files[0].name}", "".join(file.read_text() for file in files))
        for file in files:
            file.unlink()

    for case in range(300):
        project.series(
            noisy(1000, 30, 0.015, case) + noisy(920, 12, 0.015, case),
            f"c{case}",
            gpu=f"G{case % 3}",
        )
    join_files()
    project.ingest()
    [incident] = project.incidents()
    assert (incident["case_count"], incident["cause"]) == (300, "unknown")
    assert (incident["last_good_commit"], incident["first_bad_commit"]) == (sha(29), sha(30))

    for case in range(300):
        project.series(
            noisy(1000 if case else 920, 12, 0.015, -case), f"c{case}", 42, gpu=f"G{case % 3}"
        )
    join_files()
    project.ingest()

    [incident] = project.incidents()
    assert (incident["incident_id"], incident["is_open"]) == (1, True)
    assert project.column("SELECT case_name FROM incident_cases WHERE state <> 'recovered'") == [
        "c0"
    ]


def test_cases_that_run_on_different_nights_share_an_incident(project):
    values = around(1000, 40) + around(800, 10)
    project.series([None if night % 2 else value for night, value in enumerate(values)], "even")
    project.series(
        [value if night % 3 == 1 else None for night, value in enumerate(values)], "third"
    )
    project.series(
        [value if night % 7 == 2 else None for night, value in enumerate(values)], "weekly"
    )
    project.ingest()

    [incident] = project.incidents()
    assert incident["case_count"] == 3
    assert (incident["last_good_commit"], incident["first_bad_commit"]) == (sha(38), sha(40))


def test_changes_on_one_night_stay_apart_when_their_evidence_differs(project):
    for night, value in enumerate(around(1000, 8) + around(620, 2)):
        bad = night >= 8
        project.night(night, "jit", value, [READY, *[jit_miss()] * bad])
        project.night(night, "no-logs", value)
        project.night(night, "knob", value, [READY], f"max_batch_size: {8 if bad else 16}")
        project.night(night, "plain", value, [READY])
    project.ingest()

    assert cases(project) == [["jit", "no-logs"], ["knob"], ["plain"]]
    assert sorted(incident["cause"] for incident in project.incidents()) == [
        "code",
        "config",
        "unknown",
    ]


def test_a_new_driver_is_the_environment_and_a_new_nightly_image_is_no_cause(project):
    for night, value in enumerate(around(1000, 8) + around(800, 2)):
        project.night(night, "a", value, versions={"driver": 580 if night < 8 else 590})
    for night, value in enumerate(around(1000, 8) + around(800, 2), 20):
        project.night(night, "b", value, image=f"engine:nightly_2026010{1 if night < 28 else 9}")
    project.ingest()

    causes = [incident["cause"] for incident in project.incidents("kind = 'regression'")]
    assert causes == ["environment", "unknown"]


def test_a_case_that_turns_degraded_is_a_failure_and_never_an_improvement(project):
    for night, value in enumerate(around(1000, 8) + [1900] * 3):
        project.night(night, throughput=value, result={"completed": 32 if night < 8 else 20})
    project.ingest()

    [incident] = project.incidents()
    assert incident["kind"] == "failure"
    assert "Only 20 of 32 requests completed" in incident["summary"]
    assert project.changes() == []


def test_a_fall_in_completed_requests_is_named_where_none_were_said_to_be_asked(project):
    for night, value in enumerate(around(1000, 8) + [1900] * 2):
        project.night(
            night,
            throughput=value,
            result={"completed": 32 if night < 8 else 20, "num_prompts": None},
        )
    project.ingest()

    assert "Completed requests fell from 32 to 20" in project.incidents()[0]["summary"]


def test_a_jump_with_the_prefix_cache_hit_rate_is_put_down_to_the_cache(project):
    for night, value in enumerate(around(1000, 8) + [1500] * 2):
        project.night(
            night,
            throughput=value,
            log=[READY, f"Prefix cache hit rate: {0 if night < 8 else 47.2}%"],
        )
    project.ingest()

    [incident] = project.incidents()
    assert "hit rate rose from 0 to 47.2 %" in incident["summary"]
    assert incident["cause"] == "environment"


def test_an_error_that_the_good_runs_log_too_is_not_the_cause_of_a_failure(project):
    harmless = [READY, "RuntimeError: no fast kernel"]
    project.night(0, log=harmless)
    project.night(1, throughput=None, log=[*harmless, *crash("IndexError: block 7")])
    project.ingest()

    assert "IndexError: block 7" in project.incidents()[0]["summary"]


def test_failures_come_before_regressions_and_larger_before_smaller(project):
    project.series(around(1000, 10) + around(900, 6), "small")
    project.series(around(1000, 12) + around(500, 4), "large")
    project.night(14, "broken")
    project.night(15, "broken", None, crash("ValueError: no"))
    project.night(15, "never-worked", None, crash("KeyError: 'no'"))
    project.ingest()

    status = project.run("status").stdout
    places = [status.index(case) for case in ("broken", "large", "small", "never-worked")]
    assert places == sorted(places)


def test_ids_and_triage_survive_analyze_and_a_boundary_that_moves(project):
    history = project.repository(60, every=4)
    project.series(around(1000, 10) + around(800, 3))
    project.ingest()
    project.run(
        "triage", 1, "--as", "acknowledged", "--bug", "https://bugs.example.com/7", "--note", "mine"
    )

    project.series([800], start=14, commit=history[38])
    project.ingest()
    project.run("analyze")

    [incident] = project.incidents("true")
    assert (
        incident.items()
        >= {
            "incident_id": 1,
            "triage": "acknowledged",
            "first_bad_commit": history[38],
            "bug_url": "https://bugs.example.com/7",
        }.items()
    )
    [entry] = project.sql("FROM triage_history")
    assert (entry["note"], bool(entry["who"])) == ("mine", True)


def test_in_a_merge_the_older_id_stays_and_the_other_leads_to_it(project):
    logs = []
    for night, value in enumerate(around(1000, 8) + around(620, 2)):
        project.night(night, "a", value, [READY, *[jit_miss()] * (night >= 8)])
        logs.append(project.night(night, "b", value, [READY]) / "server.log")
    project.ingest()
    assert cases(project) == [["a"], ["b"]]

    for log in logs[8:]:
        project.write(log, [READY, jit_miss()])
    project.ingest()

    assert [incident["incident_id"] for incident in project.incidents("true")] == [1]
    assert project.run("show", 2).stdout.startswith("#1 ")


def test_triage_is_kept_for_each_case_and_a_later_case_is_not_closed_with_the_rest(project):
    values = around(1000, 10) + around(800, 3)
    project.series(values, "a")
    project.series(values, "b")
    project.ingest()

    project.run("triage", 1, "--as", "expected", "--case", "a")
    assert project.incidents("is_open")
    project.run("triage", 1, "--as", "noise", "--case", "b")
    assert not project.incidents("is_open")
    project.series(values, "late")
    project.ingest()

    assert project.column("SELECT triage FROM incident_cases ORDER BY case_name") == [
        "expected",
        "noise",
        "new",
    ]
    assert [incident["incident_id"] for incident in project.incidents("is_open")] == [1]


def test_a_closing_mark_does_not_hide_a_further_drop(project):
    project.series(around(1000, 14) + around(880, 7), "step")
    project.series(
        [value * 0.999**night for night, value in enumerate(noisy(1000, 70, 0.002))], "drift", -49
    )
    project.ingest()
    for incident in project.incidents():
        project.run("triage", incident["incident_id"], "--as", "expected")
    assert project.incidents("is_open") == []

    project.series(around(700, 90), "step", 21)
    project.series(
        [value * 0.999 ** (70 + night) for night, value in enumerate(noisy(1000, 90, 0.002))],
        "drift",
        21,
    )
    project.ingest()

    assert len(project.incidents("is_open")) == 2


def test_triage_of_what_does_not_exist_is_refused(project):
    project.series(around(1000, 10) + around(800, 3))
    project.ingest()

    assert "no incident 9" in project.run("triage", 9, "--as", "noise", code=2).stderr
    assert (
        "it has r1 on B200"
        in project.run("triage", 1, "--as", "noise", "--case", "x", code=2).stderr
    )
    assert (
        "https://"
        in project.run("triage", 1, "--as", "noise", "--bug", "javascript:x", code=2).stderr
    )


def test_a_whole_gpu_gone_is_one_incident_that_one_action_retires(project):
    project.series([1000] * 20, "alive")
    for case in range(5):
        project.series([1000] * 15, f"c{case}", gpu="H200")
    project.series(
        [None if night % 7 else 1000 for night in range(-21, 15)], "weekly", -21, gpu="H200"
    )
    project.ingest()
    assert [(incident["kind"], incident["case_count"]) for incident in project.incidents()] == [
        ("missing", 5)
    ]

    project.run("retire", "--gpu", "h200")
    project.series([1000] * 20, "alive", 20)
    project.ingest()

    assert project.incidents("is_open") == []


def test_a_rerun_of_an_old_commit_does_not_make_a_case_look_fresh(project):
    project.series([1000] * 20, "alive")
    project.series([1000] * 12, "stopped")
    for old in (3, 11, 12):
        project.series([1001], "stopped", old, time=at(19, 1))
    project.ingest()

    assert [incident["kind"] for incident in project.incidents("is_open")] == ["missing"]


def test_a_case_back_after_a_pause_recovers_and_gets_the_whole_commit_range(project):
    project.series([1000] * 40, "alive")
    project.series(around(1000, 12), "paused")
    project.ingest()
    project.series([700], "paused", 39)
    project.ingest()

    silence, drop = project.incidents()
    assert (silence["kind"], silence["state"]) == ("missing", "recovered")
    assert f"between {sha(11)[:7]} and {sha(39)[:7]}" in drop["summary"]
    shown = project.run("show", drop["incident_id"]).stdout
    assert all(words in shown for words in ("Only commits that ran", sha(12)[:7], sha(25)[:7]))


def test_status_says_when_everything_has_gone_quiet(project):
    project.series([1000] * 10)
    project.ingest()

    assert "No runs since 14 January" in project.run("status").stdout
    assert project.incidents("true") == []
