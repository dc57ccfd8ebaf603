"""A case is `ok` only if its runs show it, and nothing is forgiven for ever."""

from tests.project import at, noisy, sha
from tests.samples import READY, crash

CRASH = crash("KeyError: rope")


def states(project):
    return {row["case_name"]: (row["state"], row["reason"]) for row in project.sql("FROM cases")}


def test_a_case_that_cannot_show_a_serious_loss_is_unverified_with_the_reason(project):
    project.series(noisy(1000, 20), "fine")
    project.series([1000] * 20, "constant")
    project.series(noisy(1000, 3), "young", start=17)
    project.series(noisy(1000, 20, 0.2), "noisy")
    project.series(noisy(900, 19), "partial", ttft_p99=400)
    project.series([900], "partial", start=19)
    project.series(noisy(800, 20), "excluded")
    project.ingest()
    project.run("exclude", "--commit", sha(19), "--case", "excluded", "--reason", "a bad fan")

    found = states(project)
    assert found.pop("fine") == found.pop("constant") == ("ok", None)
    assert {case: (state, reason.split(":")[0]) for case, (state, reason) in found.items()} == {
        "young": ("unverified", "too new"),
        "noisy": ("unverified", "too noisy"),
        "partial": ("unverified", "metric gone"),
        "excluded": ("unverified", "set aside"),
    }
    assert "repeats a night would do" in found["noisy"][1]
    assert not project.incidents()
    for said in (project.run("status").stdout, project.run("report", "--as-of", at(20)).stdout):
        assert "4 cases unverified" in said and "all clear" not in said.lower()


def test_an_advisory_case_does_not_keep_a_morning_from_being_all_clear(project):
    project.settings('[[cases]]\nmatch = "young"\nadvisory = true')
    project.series(noisy(1000, 20))
    project.series(noisy(1000, 3), "young", start=17)
    project.ingest()

    assert "all clear" in project.run("report", "--as-of", at(20)).stdout.lower()


def test_a_first_try_is_forgiven_once_in_five_nights(project):
    def first_try_fails(night):
        project.night(night, throughput=None, log=CRASH)
        project.night(night, throughput=1000 + night, log=[READY], time=at(night, 1))
        project.ingest()
        return [incident["kind"] for incident in project.incidents("is_open")]

    project.series([None if night in (10, 16) else 990 + night for night in range(17)])
    assert first_try_fails(10) == first_try_fails(16) == []
    assert "only on a second try" in project.run("status").stdout
    assert first_try_fails(17) == ["failure"]


def test_a_suspicion_that_was_marked_as_noise_opens_again_when_it_is_confirmed(project):
    project.series([*noisy(1000, 20), 700])
    project.ingest()
    project.run("triage", 1, "--as", "noise")
    assert not project.incidents("is_open")

    project.series([702], start=21)
    project.ingest()
    assert [(row["incident_id"], row["triage"]) for row in project.incidents("is_open")] == [
        (1, "new")
    ]


def test_an_older_version_that_goes_on_running_is_judged_again(project):
    project.series(noisy(1000, 12))
    for night, value in enumerate(noisy(600, 4), 12):
        project.series([value], start=night, commit=sha(5))
    project.ingest()

    assert states(project)["r1"][0] == "regressed"


def test_a_branch_that_stops_is_missing_until_it_is_retired(project):
    project.series(noisy(1000, 10), branch="refs/heads/main")
    project.series(noisy(900, 20), branch="release")
    project.ingest()

    [silence] = project.incidents("is_open")
    assert (silence["kind"], silence["branch"]) == ("missing", "main")
    project.run("retire", "--branch", "main")
    assert not project.incidents("is_open")


def test_a_case_that_a_failure_spreads_to_is_not_acknowledged_unseen(project):
    for case, first_bad in (("a", 10), ("b", 13)):
        project.series(noisy(1000, first_bad, seed=case), case)
    for night in (10, 11, 12):
        project.night(night, "a", None, CRASH)
    project.ingest()
    project.run("triage", 1, "--as", "acknowledged")
    for case in "ab":
        project.night(13, case, None, CRASH)
    project.ingest()

    [incident] = project.incidents()
    assert incident["triage"] == "new"
    assert f"It spread to b on B200 at {sha(13)[:7]}" in incident["summary"]
