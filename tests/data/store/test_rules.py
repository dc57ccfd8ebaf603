"""Whatever is done in whatever order, findings follow from the runs, and decisions last."""

import random

import pytest

from tests.project import around, sha

NIGHTS = 20
HISTORIES = {
    "drops": around(1000, 12) + around(700, 8),
    "dips": around(500, 10) + around(300, 4) + around(500, 6),
    "stops": around(800, 12),
    "steady": around(900, NIGHTS),
}
CHANGES = "SELECT * EXCLUDE (incident_id) FROM changes ORDER BY ALL"


class Team:
    """Does things at random, and remembers what it decided."""

    def __init__(self, project, draw):
        self.project, self.draw = project, draw
        self.names = {case: case for case in HISTORIES}
        self.excluded, self.marked, self.run_ids = set(), {}, {}
        # Two nights of each case come late, so every incident is there from the start.
        self.late = [(case, night) for case in HISTORIES for night in draw.sample(range(1, 9), 2)]
        for case, values in HISTORIES.items():
            held = [
                None if (case, night) in self.late else value for night, value in enumerate(values)
            ]
            project.series(held, case)
        project.ingest()

    def late_data(self):
        for case, night in self.late[:3]:
            self.project.series([HISTORIES[case][night]], case, start=night)
        del self.late[:3]
        self.project.ingest()

    def rename(self):
        case = self.draw.choice(list(HISTORIES))
        self.names[case] = case if self.names[case] != case else f"new-{case}"
        aliases = "".join(f'{old} = "{new}"\n' for old, new in self.names.items() if old != new)
        self.project.settings(f"[aliases.cases]\n{aliases}")
        self.project.run("analyze")

    def exclude(self):
        self.excluded.add(night := self.draw.choice([0, 9]))
        self.project.run("exclude", "--commit", sha(night), "--reason", "a bad fan")

    def mark(self):
        one = self.draw.choice(self.project.incidents("kind = 'missing' OR state = 'confirmed'"))
        mark = self.draw.choice(["acknowledged", "expected"])
        self.project.run("triage", one["incident_id"], "--as", mark)
        self.marked[one["incident_id"]] = one["kind"], mark

    def forget_and_load_again(self):
        case = self.draw.choice(list(HISTORIES))
        which = self.draw.choice([("--case", self.names[case]), ("--commit", sha(11))])
        self.project.run("forget", *which, "--yes")
        self.project.ingest()

    def restore(self):
        self.project.run("export", "backup")
        self.project.db.unlink()
        self.project.run("ingest", "backup")

    def check_decisions(self):
        incidents = {
            one["incident_id"]: (one["kind"], one["triage"]) for one in self.project.incidents()
        }
        assert self.marked.items() <= incidents.items()
        runs = self.project.sql("SELECT run_id, source, run_time, commit_sha, excluded FROM runs")
        assert {run["commit_sha"] for run in runs if run["excluded"]} == set(
            map(sha, self.excluded)
        )
        for run in runs:
            place = run["source"], run["run_time"]
            assert self.run_ids.setdefault(run["run_id"], place) == place


@pytest.mark.parametrize("seed", range(2))
def test_findings_follow_from_the_runs_and_decisions_last(project, seed):
    draw = random.Random(seed)
    team = Team(project, draw)
    steps = [
        team.late_data,
        team.rename,
        team.exclude,
        team.mark,
        team.forget_and_load_again,
        team.restore,
    ]
    for step in [team.mark, *draw.sample(steps, len(steps)), *draw.choices(steps, k=3)]:
        step()
        team.check_decisions()

    def findings():
        hit = "SELECT kind, i.state, first_bad_commit, case_name FROM incidents i"
        hit += " JOIN incident_cases USING (incident_id) WHERE i.state <> 'withdrawn' ORDER BY ALL"
        return project.sql(hit), project.sql(CHANGES)

    lived = findings()
    assert len(lived[0]) == 3
    project.db.unlink()
    project.ingest()
    for night in team.excluded:
        project.run("exclude", "--commit", sha(night), "--reason", "a bad fan")
    assert findings() == lived
