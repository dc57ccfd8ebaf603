"""Each guide's commands print what it shows."""

import json
import re
import shutil

import pytest

from perfsanity.cli import main
from tests.guides import follow
from tests.project import around, sha
from tests.recipes.runners import DOCS, RECIPES, Runner, block
from tests.samples import READY, serving

GUIDES = DOCS / "guides"
ON_THE_DEMO = [path.name for path in sorted(GUIDES.iterdir()) if "demo --no" in path.read_text()]


@pytest.fixture(autouse=True)
def programs(project, monkeypatch):
    for name, value in Runner(project.folder).env.items():
        monkeypatch.setenv(name, value)


def test_every_guide_is_followed():
    assert {path.name for path in GUIDES.iterdir()} == {
        *ON_THE_DEMO,
        *("first-nightly.md", "archive.md"),
    }


@pytest.mark.parametrize("name", ON_THE_DEMO)
def test_on_the_demo(name, monkeypatch):
    assert follow(GUIDES / name, monkeypatch) > 3


def test_a_first_nightly(project, monkeypatch):
    def crash_on_tuesday(command):
        monkeypatch.setenv("ENGINE", "crash" if "tuesday" in command else "1000")

    shutil.copy(RECIPES / "run-case.sh", project.folder)

    assert follow(GUIDES / "first-nightly.md", monkeypatch, crash_on_tuesday) > 3


def test_an_archive(project, monkeypatch):
    for night, chat in enumerate(around(1000, 8) + around(800, 3)):
        folder, host = f"archive/2026-06-{night + 1:02}", "node-1" if night < 8 else "node-2"
        project.write(f"{folder}/build.json", {"engine": {"sha": sha(night)}, "host": host})
        for case, throughput in {"chat": chat, "summarize": 500 + night % 3}.items():
            project.write(f"{folder}/B200/{case}/result.json", serving(throughput + night / 10))
            project.write(f"{folder}/B200/{case}/server.log", [READY])

    assert follow(GUIDES / "archive.md", monkeypatch) > 3


def test_the_agents_guide_names_the_server_and_its_tools():
    name, *arguments = json.loads(block("guides/agents.md", "json"))["mcpServers"]["perfsanity"][
        "args"
    ]
    source = (DOCS.parent / "perfsanity/mcp.py").read_text()

    assert main.commands[name].make_context(name, arguments)
    assert re.findall(r"^\| `(\w+)` \|", (GUIDES / "agents.md").read_text(), re.M) == re.findall(
        r"@tool\n +def (\w+)", source
    )
