"""Runs that go side by side under one name with other settings are series of their own."""

import shutil

import pytest

from tests.project import around, at

NIGHTS = 12


def runs_by_case(project):
    return {
        row["case_name"].rpartition("_")[2]: row["runs"]
        for row in project.sql("SELECT case_name, count(*) AS runs FROM runs GROUP BY 1")
    }


def both(project, night, first, second, value=1000):
    project.night(night, throughput=value, **first)
    project.night(night, throughput=0.6 * value, time=at(night, 1), **second)


@pytest.mark.parametrize("loads_each_night", [False, True])
def test_a_variant_gets_a_case_and_the_history_keeps_its_name(project, loads_each_night):
    for night, value in enumerate(around(1000, NIGHTS)):
        if night < 8:
            project.night(night, throughput=value)
        else:
            both(project, night, {}, {"env": {"EAGER": "1"}}, value)
        if loads_each_night and night > 6:
            project.ingest()
    project.ingest()
    shutil.copytree(project.folder / "results", project.folder / "copy")
    project.run("ingest", "copy")

    assert runs_by_case(project) == {"r1": NIGHTS, "EAGER-1": 4}
    assert project.incidents() == []


@pytest.mark.parametrize("key", ["hostname", "image", "seed", "gpu_sm_clock_mhz", "job_id"])
def test_what_is_no_setting_splits_nothing(project, key):
    for night in range(3):
        both(project, night, {key: 1500}, {key: 1600}, 1000 + night)
    project.ingest()

    assert runs_by_case(project) == {"r1": 6}


def test_a_setting_that_changes_once_under_one_label_splits_nothing(project):
    for night in range(6):
        project.night(night, throughput=1000 + night, commit="v1", tp=4 if night < 3 else 8)
    project.night(2, throughput=990, commit="v1", tp=8, time=at(2, 1))
    project.ingest()

    assert runs_by_case(project) == {"r1": 7}


def test_checking_a_changed_setting_twice_splits_nothing(project):
    for night, value in enumerate(around(1000, 10) + around(600, 2)):
        project.night(night, throughput=value, max_num_seqs=256 if night < 10 else 8)
    for night in (10, 11):
        project.night(night, throughput=990 + night, max_num_seqs=256, time=at(night, 5))
    project.ingest()

    assert runs_by_case(project) == {"r1": 14}


def test_an_excluded_run_stays_so_when_it_turns_out_to_be_a_variants(project):
    both(project, 0, {"backend": "a"}, {"backend": "b"})
    project.ingest()
    project.run("exclude", "--run", 2, "--reason", "bad node")
    for night in (1, 2, 3):
        both(project, night, {"backend": "a"}, {"backend": "b"}, 1000 + night)
    project.ingest()

    assert len(runs_by_case(project)) == 2
    assert project.column("SELECT run_id FROM runs WHERE excluded IS NOT NULL") == [2]
