"""One demo, one real history and one server for all the tests of the pages."""

import json
import shutil
from contextlib import chdir
from pathlib import Path

import pytest
from streamlit import config
from streamlit.testing.v1 import AppTest

import dashboard
from tests.browsing import PATIENCE, listening
from tests.project import PERFSANITY, Project, free_port


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("demo"))
    with chdir(project.folder):
        project.run("demo", "--no-serve", "--db", project.db)
    return project.db


@pytest.fixture(scope="session")
def atom(tmp_path_factory, shared):
    """The real history, with a made-up second GPU type and pull request at its end."""
    project = Project(tmp_path_factory.mktemp("atom"))
    with chdir(project.folder):
        history = shared / "samples/github-action-benchmark/atom-2026.js"
        project.run("ingest", history, "--gpu", "MI355X")
        last = project.sql("""
            SELECT case_name AS case, commit_sha AS commit, run_time || 'Z' AS time,
                output_token_throughput AS rate
            FROM runs WHERE rate IS NOT NULL QUALIFY run_time = max(run_time) OVER ()""")
        for facts, factor in (
            ({"gpu": "B200"}, 1.25),
            ({"gpu": "MI355X", "pr": 101, "commit": "a" * 40}, 0.5),
        ):
            rows = [
                {key: row[key] for key in ("case", "commit", "time")}
                | {"output_token_throughput": factor * row["rate"]}
                | facts
                for row in last
            ]
            project.write(f"results/{factor}.jsonl", list(map(json.dumps, rows)))
        project.ingest()
    return project.db


def put(database, place):
    """As an ingest does: the file is replaced whole."""
    shutil.copyfile(database, f"{place}.new")
    Path(f"{place}.new").replace(place)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    project, port = Project(tmp_path_factory.mktemp("served")), free_port()
    with listening([PERFSANITY, "serve", "--db", project.db, "--port", port], port, project.folder):
        yield project, f"http://127.0.0.1:{port}"


@pytest.fixture
def serve(server, monkeypatch):
    """Show a copy of a database. Returns the project that it is in, and the address."""

    def show(database):
        put(database, server[0].db)
        monkeypatch.chdir(server[0].folder)
        return server

    return show


@pytest.fixture
def open_page(project):
    """Run a page with no browser, on the project's database or on a copy of another."""
    config.set_option("server.address", "127.0.0.1")

    def opened(name, database=None, **link):
        if database:
            put(database, project.db)
        app = AppTest.from_file(Path(dashboard.__file__).with_name("app.py"))
        app.default_timeout = PATIENCE / 1000
        app.switch_page(f"page/{name}.py")
        app.query_params.update(link)
        assert not app.run().exception
        return app

    return opened
