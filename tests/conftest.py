from pathlib import Path

import duckdb
import pytest
from hypothesis import HealthCheck, settings
from playwright.sync_api import sync_playwright

from data.store import file
from tests.browsing import PATIENCE
from tests.programs import program
from tests.project import Project

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """The test processes have the cores already. A subprocess still uses them all."""
    connect = duckdb.connect

    def alone(*arguments, config=None, **options):
        return connect(*arguments, config={"threads": 1, **(config or {})}, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(duckdb, "connect", alone)
        yield


@pytest.fixture(scope="session", autouse=True)
def empty_database(tmp_path_factory, one_thread):
    """Copy a new database's empty tables, which is quicker than making them a thousand times."""
    empty, open_copy = tmp_path_factory.mktemp("empty") / "empty.duckdb", file._open_copy
    with file.writing(empty):
        pass

    def from_empty(path, copy):
        if path.exists():
            return open_copy(path, copy)
        return open_copy(empty, copy).execute("UPDATE stored.lineage SET database_id = uuid()")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(file, "_open_copy", from_empty)
        yield


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("PERFSANITY_DB", "PERFSANITY_SLACK_WEBHOOK", "PERFSANITY_SMTP_PASSWORD"):
        monkeypatch.delenv(name, raising=False)
    return Project(tmp_path)


@pytest.fixture(scope="session")
def shared():
    """Real files that are kept beside the checkout, not in it."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "samples").is_dir():
        pytest.skip("no ../shared folder with real files")
    return folder


@pytest.fixture(scope="session")
def browser():
    chromium = program("chromium", "chromium-browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1366, "height": 2200}) as context:
        context.set_default_timeout(PATIENCE)
        yield context.new_page()
