"""A synthetic team that benchmarks every night, and loads its results in every way that teams do.

It keeps its own record of the benchmarks that it made and of what it decided, to hold the
database against.
"""

import json
import os
import shutil
from collections import defaultdict
from datetime import UTC, timedelta
from typing import NamedTuple

from tests.project import START, at
from tests.repositories import add_commits, chores, git
from tests.samples import READY, block, crash, serving

LEVELS = {"dated": 1000, "appended": 2000, "emptied": 3000, "tabled": 4000}
DROP = 0.7
DECISIONS = """SELECT incident_id, kind, c.state, gpu, case_id, c.triage, assignee, bug_url
    FROM incidents JOIN incident_cases c USING (incident_id) JOIN cases USING (case_name, gpu)
    WHERE c.state <> 'withdrawn' ORDER BY ALL"""


class Benchmark(NamedTuple):
    case: str
    commit: str
    throughput: float | None
    # A copy of its job's folder.
    folder: str


class Team:
    def __init__(self, project, draw, *, states_times, has_git):
        self.project, self.draw = project, draw
        self.states_times, self.has_git = states_times, has_git
        self.engine = project.folder / "engine"
        self.root = add_commits(self.engine, chores(1, "Root"))[0]
        self.slow_from = {case: draw.choice([7, 8, 99]) for case in LEVELS} | {"tabled": 7}
        self.night, self.commits, self.side_commits = 0, [], []
        self.waiting, self.loaded = [], []
        self.names = {case: case for case in LEVELS}
        self.excluded = set()

    # Benchmarks

    def work(self):
        """One night: a new commit, and a job for each case in the folder that it always uses."""
        [commit] = add_commits(self.engine, chores(1, f"Night {self.night}"))
        self.commits.append(commit)
        for case in LEVELS:
            self.job(case, commit, self.draw.random() < 0.15 and self.night > 2)
        self.night += 1

    def job(self, case, commit, crashes, hours=0.0):
        folder = self.project.folder / "work" / case
        if case in ("emptied", "tabled") or (case == "dated" and self.draw.random() < 0.3):
            shutil.rmtree(folder, ignore_errors=True)
        time = START + timedelta(days=self.night, hours=hours)
        level = LEVELS[case] * (DROP if self.night >= self.slow_from[case] else 1)
        throughput = (
            None if crashes and case != "tabled" else round(level * self.draw.gauss(1, 0.004), 4)
        )
        for name, lines in self.files(case, commit, throughput, time).items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("a" if name == "result.jsonl" else "w") as file:
                file.writelines(f"{line}\n" for line in lines)
            os.utime(path, (time.replace(tzinfo=UTC).timestamp(),) * 2)
        archived = f"archive/{self.night}-{hours}/{case}"
        shutil.copytree(folder, self.project.folder / archived)
        self.waiting.append(Benchmark(case, commit, throughput, archived))
        if crashes and not hours and self.draw.random() < 0.5:
            self.job(case, commit, self.draw.random() < 0.3, hours=1)

    def files(self, case, commit, throughput, time):
        info = {"case": case, "commit": commit, "gpu": "B200"}
        info |= {"time": f"{time:%FT%TZ}"} if self.states_times else {}
        if case == "tabled":
            row = info | {"time": f"{time:%FT%TZ}", "output_token_throughput": throughput}
            return {"table.jsonl": [json.dumps(row)]}
        log = [f"INFO {time:%m-%d %T} starting", READY]
        files = {"run-info.json": [json.dumps(info)], "server.log": log}
        if throughput is None:
            return files | {"server.log": [*log, *crash("ValueError: no")]}
        if case == "dated":
            saved = serving(throughput, date=f"{time:%Y%m%d-%H%M%S}")
            return files | {
                "out/a/result.json": [json.dumps(saved)],
                "client.log": block(throughput),
            }
        name = "result.jsonl" if case == "appended" else "result.json"
        return files | {name: [json.dumps(serving(throughput))]}

    def try_a_side_branch(self):
        """A table's row for a commit that main never reaches."""
        [commit] = add_commits(
            self.engine, chores(1, "Try"), f"try-{self.draw.random()}", self.root
        )
        row = {"case": "tried", "gpu": "B200", "commit": commit, "time": at(self.night, -5)}
        path = self.project.write(f"archive/{commit}/t.jsonl", row | {"output_token_throughput": 5})
        self.side_commits.append(commit)
        self.waiting.append(Benchmark("tried", commit, 5, str(path.parent)))

    def rebase(self):
        """Main leaves its commits behind, once they have been seen on it."""
        self.load()
        git(self.engine, "update-ref", "refs/heads/main", self.root)
        # Keep the old ones in the clone, which also keeps the clock of `add_commits` going.
        git(self.engine, "branch", f"old-{self.draw.random()}", self.commits[-1])
        self.work()

    # Loading

    def ingest(self, jobs):
        pieces = defaultdict(list)
        for job in jobs:
            # Where only the times of files order commits, they have to come one at a time.
            pieces[self.states_times or self.has_git or job.commit].append(job.folder)
        for folders in pieces.values():
            self.project.run("ingest", *folders, *(("--repo", "engine") if self.has_git else ()))

    def load(self):
        """Some of what waits, in any order."""
        self.draw.shuffle(self.waiting)
        piece = self.waiting[: self.draw.randint(1, 8)]
        self.ingest(piece or self.loaded[:1])
        del self.waiting[: len(piece)]
        self.loaded += piece

    def work_and_load_in_place(self):
        """The folders as the night left them, and then their copies."""
        self.work()
        self.ingest([self.waiting[-1]._replace(folder="work")])
        self.load_all()

    def load_all(self):
        self.draw.shuffle(self.waiting)
        self.ingest(self.waiting)
        self.loaded += self.waiting
        self.waiting = []

    def load_afresh(self):
        """All at once into a new database, with a clone that still shows main's old commits."""
        old_tips = git(self.engine, "branch", "--list", "old-*", "--format=%(objectname)").split()
        for tip in old_tips:
            git(self.engine, "update-ref", "refs/remotes/origin/main", tip)
        self.ingest(self.loaded)
        for commit in self.excluded:
            self.project.run("exclude", "--commit", commit, "--reason", "a bad fan")

    def load_a_copy(self):
        """With new times on its files, as `cp -r` leaves them."""
        job = self.draw.choice(self.loaded)
        copy = self.project.folder / f"copies/{self.draw.random()}"
        shutil.copytree(self.project.folder / job.folder, copy, copy_function=shutil.copy)
        self.ingest([job._replace(folder=str(copy))])

    def forget_and_load_again(self):
        case = self.draw.choice(self.loaded).case
        self.project.run("forget", "--case", self.names.get(case, case), "--yes")
        self.ingest([job for job in self.loaded if job.case == case])

    # Decisions

    def rename(self):
        case = self.draw.choice(list(LEVELS))
        self.names[case] = case if self.names[case] != case else f"new-{case}"
        aliases = "".join(f'{old} = "{new}"\n' for old, new in self.names.items() if old != new)
        self.project.settings(f"[aliases.cases]\n{aliases}")
        before = self.project.sql(DECISIONS)
        self.project.run("analyze")
        assert self.project.sql(DECISIONS) == before

    def exclude(self):
        self.load_all()
        self.excluded.add(commit := self.draw.choice(self.commits[:2]))
        self.project.run("exclude", "--commit", commit[:8], "--reason", "a bad fan")

    def exclude_and_undo(self):
        self.load_all()
        commit = self.draw.choice(self.commits[5:])
        before = self.project.sql(DECISIONS)
        self.project.run("exclude", "--commit", commit, "--reason", "a bad fan")
        self.project.run("exclude", "--commit", commit, "--undo")
        assert self.project.sql(DECISIONS) == before

    def triage(self):
        self.load_all()
        incident_id = self.draw.choice(self.project.incidents())["incident_id"]
        link = f"https://bugs.example.com/{incident_id}"
        self.project.run(
            "triage", incident_id, "--as", "acknowledged", "--bug", link, "--assign", "us"
        )

    def restore(self):
        before = self.project.sql(DECISIONS)
        self.project.run("export", "backup")
        if self.draw.random() < 0.7:
            self.project.db.unlink()
        self.project.run("ingest", "backup")
        assert self.project.sql(DECISIONS) == before
