"""A team's folder, driven through the command line."""

import hashlib
import json
import random
import socket
import subprocess
import sys
from contextlib import contextmanager
from datetime import datetime, timedelta
from itertools import count
from pathlib import Path

from click.testing import CliRunner

from perfsanity.cli import main
from tests.browsing import listening
from tests.samples import serving

PERFSANITY = str(Path(sys.executable).with_name("perfsanity"))
START = datetime(2026, 1, 5, 2)
HOSTILE = (
    """=1+1 <img src=x onerror="alert(1)"> **bold** ![a](x.png) 'q' | %{x}\nBcc: a@b.c \x1b[31m"""
)


def sha(name):
    return hashlib.sha1(str(name).encode()).hexdigest()


def at(night, hours=0):
    return f"{START + timedelta(days=night, hours=hours):%Y-%m-%dT%H:%M:%SZ}"


def noisy(level, nights, noise=0.005, seed=0):
    draw = random.Random(f"{level} {seed}")
    return [round(level * (1 + draw.gauss(0, noise)), 3) for _ in range(nights)]


def around(level, nights):
    """Values whose median is exactly `level`."""
    return [
        round(level * (1 + [0, 0.004, -0.004, 0, 0.002, -0.002, 0][n % 7]), 3)
        for n in range(nights)
    ]


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.db = folder / "perfsanity.duckdb"
        self.commits = None
        self._numbers = count()

    def run(self, *arguments, code=0, **options):
        result = CliRunner().invoke(
            main, list(map(str, arguments)), catch_exceptions=False, **options
        )
        assert result.exit_code == code and "Traceback (most" not in result.stderr, result.output
        return result

    def sql(self, query):
        return json.loads(self.run("sql", query, "--format", "json").stdout)

    def column(self, query):
        return [next(iter(row.values())) for row in self.sql(query)]

    def incidents(self, where="state <> 'withdrawn'"):
        return self.sql(f"FROM incidents WHERE {where} ORDER BY incident_id")

    def changes(self):
        return self.sql("FROM changes ORDER BY case_name, metric, run_time")

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict):
            content = json.dumps(content)
        elif isinstance(content, list):
            content = "".join(f"{line}\n" for line in content)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def settings(self, text):
        self.write("perfsanity.toml", text)

    def commit(self, night):
        return self.commits[night] if self.commits else sha(night)

    def series(self, values, case="r1", start=0, metric="output_token_throughput", **columns):
        """Write a plain table with one value a night; None is a night off."""
        rows = [
            {
                "case": case,
                "gpu": "B200",
                "commit": self.commit(night),
                "time": at(night),
                metric: value,
            }
            | columns
            for night, value in enumerate(values, start)
            if value is not None
        ]
        return self.write(f"results/{next(self._numbers)}.jsonl", list(map(json.dumps, rows)))

    def night(self, night, case="r1", throughput=1000, log=None, config=None, result=None, **facts):
        """Write one run's folder. With no throughput it has no result."""
        folder = f"results/{next(self._numbers)}"
        facts = {"gpu": "B200", "time": at(night)} | facts
        facts.setdefault("commit", None)
        self.write(
            f"{folder}/run-info.json",
            facts | {"case": case, "commit": facts["commit"] or self.commit(night)},
        )
        if throughput:
            self.write(f"{folder}/result.json", serving(throughput, **(result or {})))
        if log:
            self.write(f"{folder}/server.log", log)
        if config:
            self.write(f"{folder}/config.yaml", config)
        return self.folder / folder

    def ingest(self, *options, code=0):
        repo = ["--repo", "engine"] if self.commits else []
        return self.run("ingest", "results", *repo, *options, code=code)

    def git(self, *arguments, text=None):
        command = ["git", "-C", str(self.folder / "engine"), *arguments]
        return subprocess.run(
            command, input=text, capture_output=True, text=True, check=True
        ).stdout

    def repository(self, length, every=1):
        """Make `engine`, and have each night run every `every`-th of its commits."""
        (self.folder / "engine").mkdir()
        self.git("init", "--quiet", "--initial-branch=main")
        self.git(
            "remote", "add", "origin", "https://bot:hunter2hunter2@git.example.com/team/engine.git"
        )
        history = self.grow("main", length)
        self.commits = history[::every]
        return history

    def grow(self, branch, length, fork=None):
        """All commits share one time, so only their parents can put them in order."""
        stream = "".join(
            f"commit refs/heads/{branch}\ncommitter tester <t@example.invalid> 1700000000 +0000\n"
            f"data <<END\n{branch} change {number}\nEND\n"
            + (f"from {fork}\n" if fork and not number else "")
            for number in range(length)
        )
        self.git("fast-import", "--quiet", text=stream)
        return self.git("rev-list", "--reverse", branch).split()[-length:]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def serving_dashboard(folder, *arguments, command=PERFSANITY):
    """Run a command that serves the dashboard, and yield its address."""
    port = free_port()
    with listening([command, *arguments, "--port", port], port, folder):
        yield f"http://127.0.0.1:{port}"
