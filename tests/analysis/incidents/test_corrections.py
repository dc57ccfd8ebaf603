"""Culprits, merges, splits and notes, which people record and nothing takes away."""

import json

import pytest

from tests.project import around, at, sha


@pytest.fixture
def fleet(project):
    """Incident 1 has the cases a and b, from night 15. Incident 2 has c, from night 20."""
    for case, night in (("a", 15), ("b", 15), ("c", 20)):
        project.series(around(1000, night) + around(700, 24 - night), case)
    project.ingest()
    assert cases(project) == {1: ["a", "b"], 2: ["c"]}


def cases(project):
    query = "SELECT incident_id, list(case_name ORDER BY case_name) FROM incident_cases GROUP BY 1"
    return dict(row.values() for row in project.sql(query))


def as_time_passes(project):
    """Yield now, and after new runs, a new analysis and a restore."""
    yield
    for case in "abc":
        project.series([701], case, start=24)
    project.ingest()
    yield
    project.run("analyze")
    yield
    project.run("export", "backup")
    project.db.unlink()
    project.run("ingest", "backup")
    yield


def test_a_merge_a_split_a_culprit_and_a_note_last(project, fleet):
    project.run("triage", 1, "--split", "--case", "b")
    project.run("triage", 2, "--merge-into", 1)
    project.run("triage", 1, "--culprit", sha(15)[:8])
    project.run("note", "new driver", "--time", at(14, 5), "--gpu", "b200")

    for _ in as_time_passes(project):
        assert cases(project) == {1: ["a", "c"], 3: ["b"]}
        assert [own["culprit_commit"] for own in project.incidents()] == [sha(15), None]
        assert all("new driver" in own["summary"] for own in project.incidents())
    assert json.loads(project.run("show", 2, "--format", "json").stdout)["incident_id"] == 1


def test_a_split_undoes_a_merge_and_a_culprit_can_be_taken_back(project, fleet):
    project.run("triage", 2, "--merge-into", 1)
    project.run("triage", 1, "--split", "--case", "c")
    project.run("triage", 1, "--culprit", sha(15))
    project.run("triage", 1, "--culprit", "")

    assert sorted(cases(project).values()) == [["a", "b"], ["c"]]
    assert not any(own["culprit_commit"] for own in project.incidents())


def test_a_note_is_only_in_the_incidents_of_its_cases_and_time(project, fleet):
    def noted():
        return [own["incident_id"] for own in project.incidents("summary LIKE '%new rack%'")]

    project.run("note", "new rack", "--commit", sha(15), "--case", "c")
    assert noted() == []
    project.run("note", "new rack", "--commit", sha(20))
    assert noted() == [2]
    project.run("note", "new rack", "--commit", sha(20), "--undo")
    assert noted() == []


def test_several_incidents_are_marked_together_or_not_at_all(project, fleet):
    project.run("triage", 1, 99, "--as", "noise", code=2)
    assert {own["triage"] for own in project.incidents()} == {"new"}

    project.run("triage", 1, 2, "--as", "expected")
    assert {own["triage"] for own in project.incidents()} == {"expected"}


@pytest.mark.parametrize(
    "words",
    [
        ["triage", 1, "--merge-into", 1],
        ["triage", 1, "--merge-into", 99],
        ["triage", 2, "--split", "--case", "c"],
        ["triage", 1, "--split", "--case", "c"],
        ["triage", 1, "--culprit", "who knows"],
        ["note", " ", "--time", at(3)],
        ["note", "new driver", "--time", at(3), "--case", "unknown"],
    ],
)
def test_a_correction_that_makes_no_sense_changes_nothing(project, fleet, words):
    before = project.incidents(), cases(project)
    project.run(*words, code=2)

    assert (project.incidents(), cases(project), project.sql("FROM notes")) == (*before, [])


def test_the_json_of_status_and_show_has_the_views_columns(project, fleet):
    listed = json.loads(project.run("status", "--format", "json").stdout)["incidents"]
    shown = json.loads(project.run("show", 1, "--format", "json").stdout)
    row = project.incidents()[0]
    del row["since"]

    assert {own["incident_id"] for own in listed} == {1, 2}
    assert {name: shown[name] for name in row} == pytest.approx(row)
    assert [(case["case_name"], case["before"]) for case in shown["cases"]] == [
        ("a", 1000),
        ("b", 1000),
    ]


def test_a_merge_keeps_the_heirs_culprit_and_a_split_takes_none_along(project, fleet):
    for incident, culprit in ((1, sha(15)), (2, sha(20)), (2, "")):
        project.run("triage", incident, "--culprit", culprit)
    project.run("triage", 2, "--merge-into", 1)
    project.run("triage", 1, "--split", "--case", "b")

    assert [own["culprit_commit"] for own in project.incidents()] == [sha(15), None]


def test_a_merge_does_not_hide_a_further_drop_under_a_mark(project):
    project.series(around(1000, 12) + around(900, 8) + around(500, 4))
    project.ingest()
    project.run("triage", 1, "--as", "expected")
    project.run("triage", 2, "--merge-into", 1)

    assert len(project.incidents("is_open")) == 1


def test_notes_follow_a_longer_hash_an_alias_and_a_new_gpu_type(project):
    project.commits = [sha(night)[:8] for night in range(20)]
    project.series(around(1000, 15) + around(700, 5))
    project.run("ingest", "results")
    notes = [["first", "--commit", sha(15)[:8]], ["second", "--time", at(14, 5), "--case", "r1"]]
    for note in [*notes, ["third", "--time", at(14, 5), "--gpu", "B200"]]:
        project.run("note", *note)
    project.settings('[aliases.gpus]\nB200 = "B200X"')
    for gpu in ("H100", "H200", "A100", "L4"):
        project.series([5], start=15, gpu=gpu, commit=sha(15))
    project.run("ingest", "results")

    assert "“second”, “third” and “first”" in project.incidents()[0]["summary"]
    for note in [*notes, ["third", "--time", at(14, 5), "--gpu", "B200X"]]:
        project.run("note", *note, "--undo")


def test_a_note_on_a_commit_that_was_good_is_not_the_incidents(project):
    project.repository(24)
    for night, value in enumerate(around(1000, 15) + around(700, 9)):
        project.series([value], start=night, time=at(night / 6))
    project.ingest()
    project.run("note", "old thing", "--commit", project.commit(12))

    assert "old thing" not in project.incidents()[0]["summary"]
