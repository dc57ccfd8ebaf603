"""Marks, assignees and today's state, through the command line."""

from data import store
from tests.project import around, sha
from tests.samples import READY, crash, livelock


def marks(project):
    return project.column("SELECT triage FROM incident_cases ORDER BY case_name")


def three_drops(project):
    for case, low in {"a": 600, "b": 800, "c": 850}.items():
        project.series(around(1000, 10) + around(low, 3), case)
    project.ingest()


def test_a_mark_touches_only_its_case_and_the_open_ones_give_the_headline(project):
    three_drops(project)

    project.run("triage", 1, "--as", "acknowledged", "--case", "c")
    assert marks(project) == ["new", "new", "acknowledged"]
    project.run("triage", 1, "--as", "expected", "--case", "a")
    assert marks(project) == ["expected", "new", "acknowledged"]

    shown = project.run("show", 1).stdout
    assert shown.startswith("#1 regression -20.0 %")
    for words in ("b on B200 and 2 more", "fell 20 %", "Triage has closed 1 other", "c on B200"):
        assert words in shown


def test_an_assignee_and_a_link_last_until_they_are_taken_back(project):
    def state():
        [row] = project.incidents()
        return row["triage"], row["assignee"], row["bug_url"]

    three_drops(project)
    link = "https://bugs.example.com/7"
    assert "Give --as" in project.run("triage", 1, code=2).stderr
    project.run("triage", 1, "--as", "acknowledged", "--bug", link)
    project.run("triage", 1, "--assign", "José")
    project.series(around(1000, 10) + around(700, 3), "joins later")
    project.ingest()
    assert state() == ("acknowledged", "José", link)
    assert "assigned to José" in project.run("status").stdout

    project.run("triage", 1, "--as", "new")
    assert state() == ("new", "José", None)
    project.run("triage", 1, "--assign", "")
    assert state() == ("new", None, None)


def test_noise_does_not_cover_a_later_hang_and_no_mark_makes_a_hung_case_healthy(project):
    project.night(0, log=[READY])
    project.night(1, throughput=None, log=livelock())
    project.ingest()
    project.run("triage", 1, "--as", "noise")
    assert project.incidents("is_open") == []
    assert project.column("SELECT state FROM cases") == ["hung"]

    project.night(2, throughput=None, log=livelock())
    project.ingest()

    assert [(incident["incident_id"], incident["triage"]) for incident in project.incidents()] == [
        (1, "new")
    ]


def test_what_was_open_for_a_stopped_case_is_shown_with_the_incident_that_says_so(project):
    project.series([1000] * 40, "alive")
    project.series([*around(1000, 10), 700], "stopped")
    project.series([1000] * 2, "barely ran")
    project.ingest()

    status = project.run("status").stdout

    assert "2 open incidents" in status
    assert "second night" not in status
    assert "Open when it stopped: #1 regression -30.0 %, stopped on B200" in status
    assert project.column("SELECT state FROM cases ORDER BY case_name") == ["ok", *["stopped"] * 2]


def test_status_narrows_to_a_team_and_lists_a_case_beyond_its_limit(project):
    project.settings(
        '[[cases]]\nmatch = "b"\nteam = "dense"\nlimits = { output_token_throughput = 900 }\n'
    )
    three_drops(project)

    status = project.run("status", "--team", "dense").stdout

    assert "a on B200" not in status
    for words in ("regression -20.0 %", "1 case beyond a limit", "below the limit of 900"):
        assert words in status


def test_what_is_forgotten_is_quoted_by_no_incident(project):
    project.night(0, log=[READY], config="tenant: plain")
    leak = project.night(1, throughput=None, log=crash("OSError: purple"), config="tenant: purple")
    project.ingest()
    assert "purple" in project.incidents()[0]["summary"]

    project.run("forget", leak, "--yes")

    assert sha(1)[:7] in project.incidents("state = 'withdrawn'")[0]["summary"]
    assert "purple" not in str(
        project.sql("FROM stored.finding") + project.sql("FROM stored.incident")
    )


def test_a_case_that_format_1_showed_as_acknowledged_with_the_rest_stays_so(project):
    three_drops(project)
    project.run("triage", 1, "--as", "acknowledged", "--case", "a")
    with store.updating(project.db) as db:
        db.execute("UPDATE stored.triage SET is_whole = NULL, until = NULL")

    assert marks(project) == ["acknowledged"] * 3
