"""The right answer on the histories that other trackers get wrong."""

import random
from importlib import import_module

import pytest

from benchmarks import noted_fleets
from tests.analysis.model.shapes import detections
from tests.project import around, at, noisy, sha


def summary(project):
    return [(incident["kind"], incident["state"]) for incident in project.incidents()]


def test_one_bad_night_is_one_suspected_regression_everywhere(project):
    project.series([*around(992, 20), 615.3], "hit")
    project.series(noisy(500, 21), "calm")
    project.ingest()

    [change] = project.changes()
    assert (
        change.items()
        >= {
            "case_name": "hit",
            "previous_commit_sha": sha(19),
            "commit_sha": sha(20),
            "before_value": 992,
            "after_value": 615.3,
            "change_pct": -38.0,
            "direction": "regression",
            "state": "suspected",
            "points_before": 20,
            "points_after": 1,
            "incident_id": 1,
        }.items()
    )
    for shown in (project.run("status").stdout, project.run("report", "--as-of", at(20, 5)).stdout):
        assert all(words in shown for words in ("-38.0 %", "suspected", sha(20)[:7]))
        assert "calm" not in shown


def test_a_drop_five_months_ago_is_still_open(project):
    project.series(noisy(1000, 30) + noisy(880, 150))
    project.ingest()

    [incident] = project.incidents("is_open")
    assert incident["first_bad_commit"] == sha(30)


def test_one_bad_night_is_suspected_and_then_withdrawn(project):
    project.series([*noisy(1000, 20), 700])
    project.ingest()
    assert summary(project) == [("regression", "suspected")]

    project.series([1000], start=21)
    project.ingest()

    assert project.changes() == []
    assert [incident["state"] for incident in project.incidents("true")] == ["withdrawn"]
    assert "Withdrawn" in project.run("show", 1).stdout


@pytest.mark.parametrize(
    ("metric", "values"),
    [
        ("output_token_throughput", [992.0] * 30),
        ("output_token_throughput", [992.0] * 20 + [992.1] * 10),
        ("ttft_p99", [0] * 30),
        ("output_token_throughput", [1000, 1000, 500]),
    ],
)
def test_constant_zero_and_short_series_are_quiet(project, metric, values):
    project.series(values, metric=metric)
    project.ingest()

    assert project.changes() == []
    assert project.column("SELECT isfinite(noise_pct) FROM series") == [True]


@pytest.mark.parametrize(
    ("values", "change_pct"), [([10] * 20 + [11] * 5, 10), ([0] * 20 + [50] * 5, None)]
)
def test_a_real_step_in_a_constant_series_is_found(project, values, change_pct):
    project.series(values, metric="ttft_p99")
    project.ingest()

    assert [(change["commit_sha"], change["change_pct"]) for change in project.changes()] == [
        (sha(20), change_pct)
    ]
    assert summary(project) == [("regression", "confirmed")]


def test_runs_that_land_on_two_levels_are_marked_and_a_real_drop_still_shows(project):
    coin = random.Random(3)
    values = [value * coin.choice([1, 0.9]) for value in noisy(1000, 80)]
    project.series(values[:70])
    project.ingest()
    assert project.column("SELECT two_level FROM series") == [True]
    assert project.incidents() == []

    project.series([0.6 * value for value in values[70:]], start=70)
    project.ingest()
    assert [incident["first_bad_commit"] for incident in project.incidents()] == [sha(70)]


def test_a_noisy_series_is_quiet_and_says_what_it_could_show(project):
    project.series(noisy(1000, 90, 0.05))
    project.ingest()

    [series] = project.sql("FROM series")
    assert project.changes() == []
    assert series["noisy"]
    assert 8 < series["smallest_drop_pct"] < 20


def test_a_small_step_in_a_quiet_series_is_found(project):
    project.series(noisy(1000, 40, 0.003) + noisy(965, 4, 0.003))
    project.ingest()

    assert [incident["first_bad_commit"] for incident in project.incidents()] == [sha(40)]


def test_a_step_that_is_real_but_tiny_is_a_change_and_no_incident(project):
    project.series(noisy(1000, 60, 0.002) + noisy(985, 60, 0.002))
    project.ingest()

    assert [change["incident_id"] for change in project.changes()] == [None]


@pytest.mark.parametrize("noise", [0, 0.003, 0.01])
def test_a_slow_drift_is_one_finding_with_its_range(project, noise):
    values = [
        value * 0.999 ** max(night - 30, 0) for night, value in enumerate(noisy(1000, 180, noise))
    ]
    for start in (0, 90):
        project.series(values[start : start + 90], start=start)
        project.ingest()

    [change], [incident] = project.changes(), project.incidents()
    assert change["commit_sha"] in [sha(night) for night in range(20, 42)]
    assert change["drift_end_commit"]
    assert change["change_pct"] == pytest.approx(-13.8, abs=1.2)
    assert "drifted down" in incident["summary"]


@pytest.mark.parametrize(
    ("metric", "after", "direction"),
    [
        ("ttft_p99", 130, "regression"),
        ("ttft_p99", 70, "improvement"),
        ("output_token_throughput", 130, "improvement"),
    ],
)
def test_direction_comes_from_the_metric(project, metric, after, direction):
    project.series(noisy(100, 20) + noisy(after, 3), metric=metric)
    project.ingest()

    assert summary(project) == [(direction, "confirmed")]


def test_pull_requests_and_other_branches_stay_out_of_the_series(project):
    project.series(noisy(1000, 20))
    project.series(noisy(500, 5), start=18, pr=12)
    project.series(noisy(500, 5), start=18, branch="release")
    project.ingest()

    assert project.changes() == []
    assert project.column("SELECT points FROM series ORDER BY branch") == [20, 5]


def test_a_drop_at_one_release_label_does_not_clear_the_code(project):
    project.series(noisy(1000, 20) + noisy(800, 3), commit="v1.2.0")
    project.ingest()

    assert [change["commit_sha"] for change in project.changes()] == ["v1.2.0"]
    assert [incident["cause"] for incident in project.incidents()] == ["unknown"]
    assert "may be different builds" in project.incidents()[0]["summary"]


@pytest.mark.parametrize(("rerun", "state"), [(705, "confirmed"), (1000, "withdrawn")])
def test_a_rerun_hours_later_confirms_or_withdraws(project, rerun, state):
    project.series([*noisy(1000, 20), 700])
    project.ingest()
    project.series([rerun], start=20, time=at(20, 4))
    project.ingest()

    assert [incident["state"] for incident in project.incidents("true")] == [state]
    assert len(project.changes()) == (state == "confirmed")


def test_back_to_back_repeats_are_one_point_and_add_confidence(project):
    values = [962, 1000, 1038, 950, 1050] * 12
    for case, repeats in (("once", [915]), ("often", [913, 914, 915, 916, 917, 300])):
        project.series(values, case)
        for minute, value in enumerate(repeats):
            project.series([value], case, start=60, time=at(60, minute / 10))
    project.ingest()

    assert [
        (change["case_name"], change["after_value"], change["state"])
        for change in project.changes()
    ] == [("often", 914.5, "suspected")]


@pytest.mark.parametrize("old", [8, 19])
def test_an_old_commit_that_is_slow_too_points_to_the_environment(project, old):
    project.series(noisy(1000, 20) + noisy(800, 15))
    project.ingest()
    project.series([801], start=old, time=at(35))
    project.ingest()

    [incident] = project.incidents("true")
    assert (incident["incident_id"], incident["cause"], incident["first_bad_commit"]) == (
        1,
        "environment",
        None,
    )
    assert sha(old)[:7] in incident["summary"]


def test_one_rerun_that_lies_at_neither_level_does_not_clear_the_code(project):
    project.series(noisy(1000, 20) + noisy(900, 5))
    project.series([600], start=15, time=at(25))
    project.ingest()

    [incident] = project.incidents()
    assert (incident["cause"], incident["first_bad_commit"]) == ("unknown", sha(20))


@pytest.mark.parametrize(
    ("today", "words", "incidents"),
    [(900, "15 February it was 900, still 10 % down", 1), (600, "was 600 on", 2)],
)
def test_a_partial_recovery_or_second_drop_leaves_it_open(project, today, words, incidents):
    project.series(around(1000, 21) + around(800, 14) + around(today, 7))
    project.ingest()

    found = project.incidents("is_open")
    assert len(found) == len(project.incidents()) == incidents
    assert words in found[0]["summary"]


def test_a_lone_blip_waits_in_a_fleet_that_blips_and_a_shared_drop_does_not(project):
    for case in range(30):
        values = noisy(1000, 40, seed=case)
        values[5 + case] *= 0.6
        project.series([*values, 700 if case == 0 else 1000], f"c{case}")
    project.ingest()
    assert [incident["needs_attention"] for incident in project.incidents()] == [False]
    assert "Waiting for a second night" in project.run("status").stdout

    for case in range(30):
        project.series([880 if case >= 20 else 1000], f"c{case}", start=41)
    project.ingest()
    assert [
        (incident["case_count"], incident["needs_attention"]) for incident in project.incidents()
    ] == [(10, True)]


def test_the_labelled_series_score_as_they_must(shared, monkeypatch):
    monkeypatch.syspath_prepend(shared / "detection")
    scorer, scores = import_module("score"), {}
    for name in scorer.SETS:
        data = scorer.load(shared / "detection", name)
        every = [found.steps for found in detections(own.values for own in data.series.values())]
        found = {
            case: [
                scorer.Change(one.start, one.is_confirmed, one.after < one.before) for one in own
            ]
            for case, own in zip(data.series, every, strict=True)
        }
        scores[name] = scorer.SCORERS[name](data, found)

    assert scores["rtt"]["f1"] >= 0.72
    assert scores["atom-steps"]["f1"] >= 0.98
    assert scores["atom-newest"]["caught"] >= 0.97
    assert scores["atom-newest"]["false_alarms"] <= 0.013
    assert scores["atom-blips"]["blips_reported"] == 0


def test_the_labelled_fleets_score_as_they_must(shared):
    assert noted_fleets.score(shared / "detection")["f1"] >= 0.86


def findings(project):
    return project.sql("""
        SELECT case_name, metric, kind, state, good_commit, bad_commit, change_pct, since
        FROM stored.finding WHERE state <> 'withdrawn' AND kind <> 'missing' ORDER BY ALL""")


def test_siblings_give_the_same_findings_in_any_order_of_loading(project):
    cases = {
        f"r1_1k1k_con{case}": noisy(1000, 25, 0.02, case) + noisy(955, 3, 0.02, case)
        for case in range(1, 21)
    }
    first, *middle, last = cases
    for part, nights in (([first, *middle[:3]], 28), (middle[3:], 26), ([last], 28), (cases, 28)):
        for case in part:
            project.series(cases[case][:nights], case)
        project.ingest()
        in_steps = findings(project)
        project.run("analyze")
        assert findings(project) == in_steps
    assert len(project.incidents()) == 1
    assert first in {step["case_name"] for step in in_steps}

    project.db.unlink()
    project.ingest()
    assert findings(project) == in_steps


def test_a_mark_lasts_through_late_runs_and_through_an_exclusion_that_is_undone(project):
    project.series(noisy(1000, 20) + noisy(800, 4), "slow")
    project.series([*noisy(900, 4), None, *noisy(900, 7)], "paused")
    project.ingest()
    marked = [incident["incident_id"] for incident in project.incidents()]
    for incident_id in marked:
        project.run("triage", incident_id, "--as", "expected")

    project.series([900], "paused", start=4)
    project.series([900], "paused", start=12)
    project.ingest()
    project.run("exclude", "--commit", sha(20), "--reason", "a busy machine")
    project.run("exclude", "--from", at(21), "--reason", "a busy machine")
    project.run("exclude", "--from", at(20), "--undo")

    assert [(incident["incident_id"], incident["triage"]) for incident in project.incidents()] == [
        (incident_id, "expected") for incident_id in marked
    ]
    assert len(marked) == 2
