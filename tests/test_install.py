"""The installed command works away from the checkout, among a user's own modules."""

import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.browsing import PAGES, visit
from tests.project import PERFSANITY, serving_dashboard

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


@pytest.mark.parametrize("start", [[PERFSANITY], [sys.executable, "-m", "perfsanity"]])
def test_a_users_modules_cannot_shadow_ours_and_a_failure_to_start_is_no_verdict(project, start):
    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": "."}
        return subprocess.run([*start, *arguments], env=environment, capture_output=True, text=True)

    project.series([1000])
    project.ingest()
    for name in ("data/__init__.py", "report.py", "analysis.py"):
        project.write(name, "raise SystemExit('this is the user\\'s own module')")
    assert "No open incidents" in run("status").stdout
    project.write("click.py", "raise ImportError('a broken library')")
    assert run("status").returncode == 2
