"""Whatever a team does, in whatever order, the rules of docs/architecture.md hold.

Set HISTORIES to try more of them than the few that every test run takes.
"""

import os
import random
from collections import Counter

import pytest

from tests.team import DECISIONS, Team

FINDINGS = """SELECT kind, case_name, c.state, first_bad_commit, worst_change_pct
    FROM incidents JOIN incident_cases c USING (incident_id)
    WHERE c.state <> 'withdrawn' AND kind <> 'missing' ORDER BY ALL"""
CHANGES = "SELECT * EXCLUDE (incident_id) FROM changes ORDER BY ALL"
RUNS = "SELECT case_name, commit_sha, output_token_throughput, excluded FROM runs"


def assert_runs_are_the_benchmarks(team):
    stored = [tuple(run.values()) for run in team.project.sql(RUNS)]
    made = [
        (
            team.names.get(case, case),
            commit,
            throughput,
            "a bad fan" if commit in team.excluded else None,
        )
        for case, commit, throughput, _ in team.loaded
    ]
    assert Counter(stored) == Counter(made)


def assert_nothing_unfinished_is_good(team):
    states = {row["case_name"]: row["state"] for row in team.project.sql("FROM cases")}
    for case, name in team.names.items():
        own = [job for job in team.loaded if job.case == case]
        last = max(own, key=lambda job: (team.commits.index(job.commit), job.folder))
        assert (states[name] == "failed") == (last.throughput is None)
    if team.has_git and team.side_commits:
        assert states["tried"] == "off_branch"


@pytest.mark.parametrize("seed", range(int(os.environ.get("HISTORIES", 3))))
def test_the_runs_are_the_benchmarks_and_decisions_last(project, seed):
    draw = random.Random(seed)
    team = Team(project, draw, states_times=seed % 2 == 0, has_git=seed % 4 < 2)
    for _ in range(10):
        team.work()
    team.load()
    steps = [
        *(team.work, team.load, team.load_a_copy, team.forget_and_load_again, team.rebase),
        *(team.try_a_side_branch, team.rename, team.exclude, team.exclude_and_undo),
        *(team.triage, team.restore, team.work_and_load_in_place),
    ]
    for step in draw.sample(steps, len(steps)):
        step()
        if not team.waiting:
            assert_runs_are_the_benchmarks(team)
    team.load_all()
    assert_runs_are_the_benchmarks(team)
    assert_nothing_unfinished_is_good(team)

    lived = project.sql(FINDINGS), project.sql(CHANGES), project.sql(DECISIONS)
    assert any(finding["kind"] == "regression" for finding in lived[0])
    team.ingest(draw.sample(team.loaded, 4))
    assert (project.sql(FINDINGS), project.sql(CHANGES), project.sql(DECISIONS)) == lived

    project.db.unlink()
    team.load_afresh()
    assert (project.sql(FINDINGS), project.sql(CHANGES)) == lived[:2]
