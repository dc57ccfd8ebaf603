"""The installed command works away from the checkout, among a user's own modules."""

import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from tests.browsing import PAGES, visit
from tests.project import around, serving_dashboard

ROOT = Path(__file__).parents[1]


def install(folder, source):
    """Into a new environment that borrows this one's libraries, but not its copy of the project."""
    venv.create(folder, symlinks=True)
    python = folder / "bin/python"
    [packages] = folder.glob("lib/python*/site-packages")
    subprocess.run(
        [
            sys.executable,
            "-m",
            "pip",
            "--python",
            python,
            "install",
            "--quiet",
            "--no-deps",
            source,
        ],
        check=True,
    )
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return folder / "bin/perfsanity"


def wheel(folder):
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", folder, ROOT],
        check=True,
    )
    return next(folder.glob("*.whl"))


def test_the_demo_and_every_page_work_from_the_wheel(project, page):
    command = install(project.folder / "env", wheel(project.folder / "dist"))
    for name in ("data.py", "analysis.py", "ingest.py", "report/__init__.py", "dashboard.py"):
        project.write(name, "raise SystemExit('this is the user\\'s own module')")

    with serving_dashboard(project.folder, "demo", command=command) as address:
        for name in PAGES:
            visit(page, address, name)
    report = subprocess.run(
        [command, "report", "--db", "perfsanity-demo/demo.duckdb"], capture_output=True, text=True
    )

    assert "synthetic demo" in report.stdout
    where = [command.with_name("python"), "-P", "-c", "import data; print(data.__file__)"]
    assert subprocess.check_output(where, text=True).startswith(str(project.folder / "env"))


def test_the_demo_tells_its_stories_and_leaves_real_data_alone(project, monkeypatch):
    project.series(around(1000, 3))
    project.ingest()
    real = project.db.read_bytes()
    monkeypatch.setenv("PERFSANITY_DB", str(project.db))

    assert "real data" in project.run("demo", "--no-serve", "--db", project.db, code=2).stderr
    printed = project.run("demo", "--no-serve").stdout

    assert project.db.read_bytes() == real
    assert "synthetic" in printed
    assert "992 to 615 tokens/s" in printed
    monkeypatch.setenv("PERFSANITY_DB", "perfsanity-demo/demo.duckdb")
    story = (
        "FROM changes WHERE case_name LIKE '%8k1k_con4' AND metric LIKE 'out%' ORDER BY run_time"
    )
    assert [(one["before_value"], one["after_value"]) for one in project.sql(story)] == [
        (992, 615.3),
        (615.3, 990.2),
    ]
    assert [(one["kind"], one["cause"], one["is_open"]) for one in project.incidents("true")] == [
        ("failure", "code", False),
        ("improvement", "unknown", False),
        ("failure", "infrastructure", False),
        ("regression", "config", True),
        ("regression", "code", False),
        ("missing", "unknown", True),
        ("regression", "code", True),
        ("failure", "config", True),
        ("failure", "config", True),
    ]
