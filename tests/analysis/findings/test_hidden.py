"""Losses that a series does not show by itself."""

import pytest

from tests.project import at, noisy, sha


def regressions(project):
    return project.incidents("kind = 'regression' AND state <> 'withdrawn'")


def test_a_gain_that_the_spared_cases_share_is_no_fix_and_a_later_one_of_its_own_is(project):
    project.series(noisy(1000, 10) + noisy(900, 6) + noisy(999, 6), "hit")
    for case in "abc":
        project.series(noisy(1000, 16, seed=case) + noisy(1110, 6, seed=case), case)
    project.ingest()

    [incident] = regressions(project)
    assert incident["is_open"] and incident["worst_change_pct"] == pytest.approx(-10, abs=1)
    assert "had spared gained 11 % there too, so that was no fix" in incident["summary"]

    for case in ("hit", *"abc"):
        later = noisy(1220 if case == "hit" else 1221, 3, seed=case)
        project.series([*noisy(1100 if case == "hit" else 1221, 5, seed=case), *later], case, 22)
    project.ingest()
    [incident] = regressions(project)
    assert (incident["state"], incident["recovered_commit"]) == ("recovered", sha(27))


def test_a_recovery_stands_if_most_of_the_spared_did_not_gain(project):
    project.series(noisy(1000, 10) + noisy(900, 6) + noisy(999, 6), "hit")
    for case in "abcde":
        later = noisy(1110 if case in "ab" else 1000, 6, seed=case + "2")
        project.series(noisy(1000, 16, seed=case) + later, case)
    project.ingest()

    assert [incident["state"] for incident in regressions(project)] == ["recovered"]


def test_a_branch_that_began_at_an_open_incidents_bad_level_has_an_incident_of_its_own(project):
    def on_branch(name, values, start):
        for night, value in enumerate(values, start):
            project.series([value], branch=name, commit=sha(f"{name}{night}"), time=at(night))

    project.series(noisy(1000, 10) + noisy(800, 5) + noisy(1001, 8))
    on_branch("release", noisy(801, 8), 12)
    on_branch("cut-earlier", noisy(999, 11), 12)
    on_branch("always-slow", noisy(500, 11), 12)
    project.ingest()

    fixed, inherited = regressions(project)
    assert (fixed["state"], inherited["branch"], inherited["is_open"]) == (
        "recovered",
        "release",
        True,
    )
    assert f"while main had that loss, which came at {sha(10)[:7]}" in inherited["summary"]
    assert "release" in project.run("show", inherited["incident_id"]).stdout

    on_branch("release", noisy(1002, 3), 20)
    project.ingest()
    assert [(row["incident_id"], row["state"]) for row in regressions(project)] == [
        (incident["incident_id"], "recovered") for incident in (fixed, inherited)
    ]
    project.run("triage", fixed["incident_id"], "--as", "expected")
    assert len(regressions(project)) == 1
