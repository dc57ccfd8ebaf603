"""A database and an export that each release wrote, from its own code in the git history."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.project import Project, around, at, sha
from tests.samples import FORMATS, READY, block, crash, serving

RELEASES = ("e0b4532", "6f40b5b")
TOKEN = "hf_" + "aB3" * 11
SECRET = "Zq81mmT0xv44Lr9dKc2W"
# Runs each command of a JSON list in one process, and then records a delivered report.
DRIVER = """
import json, sys
from datetime import datetime
from pathlib import Path
from data import store
try:
    from data import reports
except ImportError:
    from data.store import reports
from perfsanity.cli import main

*before, last = json.loads(sys.argv[1])
for command in before:
    main(command, standalone_mode=False)
with store.updating(Path("perfsanity.duckdb")) as db:
    reports.record(db, "email", datetime(2026, 1, 19), {1: "open"})
main(last, standalone_mode=False)
"""
DECIDED = """SELECT incident_id, kind, case_name, c.triage, is_open, bug_url
    FROM incidents JOIN incident_cases c USING (incident_id) WHERE c.state <> 'withdrawn'
    ORDER BY ALL"""
RUNS = "SELECT run_id, commit_sha, output_token_throughput FROM runs ORDER BY 1"


def write_results(project):
    for night, value in enumerate(around(1000, 11) + around(700, 3)):
        date = f"202601{5 + night:02}-110000"
        result = {"date": date, "p75_ttft_ms": 300.0, "accept_length": 2.5}
        project.night(night, "old-name", value, [READY], result=result, env={"TEAM_THING": SECRET})
        sweep = project.night(night, "sweep", None, [READY])
        for load in (8, 64):
            project.write(
                sweep / f"{load}.json", serving(value / 100 + 100 * load, max_concurrency=load)
            )
        unnamed = f"results/unnamed-{night}"
        project.write(
            f"{unnamed}/run-info.json", {"commit": sha(night), "gpu": "H200", "time": at(night)}
        )
        project.write(f"{unnamed}/client.txt", block(500 + night % 3, 32, 32 * (990 + 3 * night)))
    project.night(12, "broken")
    project.night(13, "broken", None, crash(f"ValueError: refused {SECRET}"))
    undated = project.night(13, "labelled", None, crash("OSError: no"), time=None)
    # The two releases round this time to different microseconds.
    os.utime(undated / "server.log", ns=(1_798_778_015_379_952_516,) * 2)
    project.night(13, None, result={"label": TOKEN}, gpu="h100")
    project.series(around(800, 8), "gone")
    project.series([*around(50, 13), 0], "columns", concurrency=4)
    project.series([5], "zoned", start=13, time="2026-01-18 11:00 UTC+9")
    history = json.loads(FORMATS["data.js"][0].partition("=")[2])
    entry = history["entries"]["Benchmark"][0] | {"date": 1768700000000}
    entry["benches"].append({"name": "r1 accuracy (GSM8K)", "value": 0.95, "unit": "score"})
    project.write("results/data.json", {"entries": {"Benchmark": [entry]}})
    project.write("results/run-info.json", {"gpu": "B200"})


@pytest.fixture(scope="module", params=RELEASES)
def released(tmp_path_factory, request):
    """A team's folder as a release left it, with what that release showed of it."""
    code, folder = tmp_path_factory.mktemp("release"), tmp_path_factory.mktemp("team")
    archive = subprocess.run(
        ["git", "archive", request.param], cwd=Path(__file__).parents[3], capture_output=True
    )
    if archive.returncode:
        pytest.skip("this copy lacks the git history of the releases")
    subprocess.run(["tar", "-x", "-C", code], input=archive.stdout, check=True)
    project = Project(folder)
    write_results(project)
    project.settings('[aliases.cases]\nold-name = "new-name"')
    commands = [
        ["ingest", "results"],
        ["triage", "2", "--as", "expected", "--bug", "https://bugs.example.com/7"],
        ["retire", "--case", "gone"],
        ["sql", DECIDED, "--format", "json"],
        ["sql", RUNS, "--format", "json"],
        ["export", "backup"],
    ]
    printed = subprocess.run(
        [sys.executable, "-P", "-c", DRIVER, json.dumps(commands)],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(code)},
        stdout=subprocess.PIPE,
        check=True,
        text=True,
    ).stdout
    (folder / "perfsanity.toml").unlink()
    return folder, *(json.loads(line) for line in printed.splitlines() if line.startswith("[{"))


def assert_whole(project, decided, runs):
    assert {(row["case_name"], row["triage"]) for row in decided} >= {
        ("new-name", "expected"),
        ("gone", "expected"),
    }
    assert project.sql(DECIDED) == decided
    assert project.sql(RUNS) == runs
    assert project.column("SELECT incident_id FROM stored.told") == [1]


def test_it_is_read_without_being_changed(project, released):
    folder, decided, runs = released
    shutil.copy(folder / "perfsanity.duckdb", project.db)

    assert_whole(project, decided, runs)
    assert "ValueError: refused" in project.run("status").stdout
    assert SECRET not in project.run("status").stdout + project.run("report").stdout
    assert project.column(
        "SELECT concurrency FROM cases WHERE case_name LIKE 'sweep%' ORDER BY 1"
    ) == [8, 64]
    assert project.db.read_bytes() == (folder / "perfsanity.duckdb").read_bytes()


@pytest.mark.parametrize("moved", [False, True])
def test_its_folders_add_no_run_and_its_backup_can_still_be_replaced(project, released, moved):
    folder, decided, runs = released
    shutil.copy(folder / "perfsanity.duckdb", project.db)
    shutil.copytree(folder / "backup", "backup")
    results = shutil.copytree(folder / "results", "results") if moved else folder / "results"

    assert "Stored 0 new runs" in project.run("ingest", results).stdout
    project.run("export", "backup")

    assert_whole(project, decided, runs)
    for path in [project.db, *Path("backup").iterdir()]:
        assert SECRET.encode() not in path.read_bytes(), path
        assert TOKEN.encode() not in path.read_bytes(), path
    # Today's readers keep more, and put the job's time before the client's.
    query = "SELECT DISTINCT hour(run_time) FROM measurements WHERE metric = 'ttft_p75'"
    assert project.column(query) == [2]


@pytest.mark.parametrize(
    "settings", ["", '[aliases.cases]\nold-name = "new-name"\nbroken = "mended"']
)
def test_its_export_restores_also_under_a_new_alias(project, released, settings):
    folder, decided, runs = released
    project.settings(settings)
    names = {"broken": "mended"} if settings else {}
    decided = [
        row | {"case_name": names.get(row["case_name"], row["case_name"])} for row in decided
    ]
    for _ in range(2):
        project.run("ingest", folder / "backup")
    assert_whole(project, decided, runs)
