"""The reference's commands, queries, settings and example all work."""

import re
import shlex
import shutil
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from data.store.lookups import example_queries
from perfsanity.cli import main
from tests.project import around
from tests.samples import READY, disaggregated, jit_miss, serving
from tests.traces import packed

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
TEXT = "\n".join(path.read_text() for path in PAGES.values())


def blocks(language, text=TEXT):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


def commands(text):
    lines = re.findall(r"^ *perfsanity (.*)", "".join(blocks("(?:sh|yaml)", text)), re.M)
    return [shlex.split(line.partition(" > ")[0], comments=True) for line in lines]


@pytest.fixture
def team(project, monkeypatch):
    """A folder with everything that the manual names."""
    history = project.repository(30, every=2)
    for night, value in enumerate(around(992, 10) + around(615, 2)):
        project.night(night, "r1_8k1k_con1", value, [READY, *[jit_miss()] * (night > 9)])
    project.ingest()
    project.night(12, "r1_8k1k_con1", 990, commit="6dee167", pr=1)
    project.run("ingest", "results")
    shutil.rmtree("results")
    for folder in (".", "out", "results/r1", "archive/1234abc/B200/r1"):
        project.write(f"{folder}/result.json", serving())
    project.write("results/run-info.json", {"commit": "6dee167", "gpu": "B200"})
    project.write("server.log", [READY])
    project.write("traces/rank0.pt.trace.json.gz", packed())
    project.write("case.yaml", disaggregated())
    project.write("run-benchmark.sh", '#!/bin/sh\ncp result.json "$PERFSANITY_OUT"').chmod(0o755)
    return {"$HEAD_SHA": history[-1], "$PR": "2", "$CASE": "r1_8k1k_con1"}


@pytest.mark.parametrize(
    "page", [name for name, path in PAGES.items() if commands(path.read_text())]
)
def test_every_command_runs(project, team, page):
    for words in commands(PAGES[page].read_text()):
        name, *arguments = (team.get(word, word) for word in words)
        if name in ("demo", "serve") or "--send" in arguments:
            # These need servers, and have tests of their own.
            main.commands[name].make_context(name, arguments)
            continue
        result = CliRunner().invoke(main, [name, *arguments], catch_exceptions=False)
        assert result.exit_code in ((0, 1, 3) if name == "compare" else (0,)), (
            words,
            result.output,
        )


def test_the_cookbook_runs(project, team):
    queries = example_queries().values()

    assert len(queries) >= 10
    assert sum(bool(project.sql(query)) for query in queries) >= 5


def test_the_example_files_load(project):
    pages = ("settings.md", "logs.md", "formats.md")
    project.settings("\n".join(blocks("toml", "".join(PAGES[name].read_text() for name in pages))))
    project.write("results/run/run-info.json", blocks("json")[0])
    project.write("results/run/server.log", ["license server unreachable"])
    project.write("results/table.csv", blocks("csv")[0].replace("con1", "con2"))
    project.ingest()

    assert project.column("SELECT status FROM runs ORDER BY 1") == ["infra", "ok"]


def test_the_example_reader_reads():
    module = {}
    exec(blocks("python", PAGES["architecture.md"].read_text())[0], module)

    [result] = module["read_json"]([{"mybench_version": 1, "first_token": {"p99": 0.4}}, {}], None)
    assert result.values == {"ttft_p99": 400}


@pytest.mark.parametrize("name", main.commands)
def test_every_command_has_an_example_and_a_place_in_the_manual(name):
    command = main.commands[name]

    assert f"Example: perfsanity {name}" in command.help
    assert f"perfsanity {name}" in TEXT
    assert all(option.help for option in command.params if isinstance(option, click.Option))


def test_every_link_leads_somewhere():
    def anchors(path):
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", path.read_text()):
            target = path.parent / name if name else path
            assert target.exists() and (not anchor or anchor in anchors(target)), (
                path,
                name,
                anchor,
            )


def test_the_files_that_the_architecture_names_exist():
    files = [str(path) for path in ROOT.glob("[a-z]*/**/*")]
    named = re.findall(r"`([\w/-]+\.(?:py|toml|duckdb\.gz))`", PAGES["architecture.md"].read_text())

    assert len(named) > 20
    assert [name for name in named if not any(file.endswith(f"/{name}") for file in files)] == []


def test_the_manual_needs_only_this_repository():
    assert [name for name, path in PAGES.items() if "../shared" in path.read_text()] == []
