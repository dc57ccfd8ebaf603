"""How long each page takes to open from a link, at 3,500 series: python -m benchmarks.pages

An empty Streamlit page is opened in turn with each, since most of that time is not ours.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from playwright.sync_api import Page, sync_playwright

from benchmarks.common import PERFSANITY, run, write_fleet
from tests.browsing import PAGES, listening
from tests.project import free_port

TRIES = 5
# The script has ended, `words` are on the page, and every chart has been plotted.
_DRAWN = """words => document.querySelector("[data-test-script-state=notRunning]")
    && document.body.textContent.includes(words)
    && !document.querySelector("[data-testid=stSkeleton], [data-stale=true]")
    && [...document.querySelectorAll("[data-testid=stPlotlyChart]")]
        .every(chart => chart.querySelector(".main-svg"))"""
_EMPTY_OPTIONS = {
    "server.address": "127.0.0.1",
    "server.headless": True,
    "browser.serverAddress": "127.0.0.1",
    "browser.gatherUsageStats": False,
}


def opened(page: Page, address: str, words: str) -> float:
    page.goto("about:blank")
    started = time.perf_counter()
    page.goto(address, wait_until="commit")
    page.wait_for_function(_DRAWN, arg=words, polling=20, timeout=0)
    return time.perf_counter() - started


def measure(page: Page, address: str, empty: str) -> None:
    for name, words in PAGES.items():
        pairs = [
            (opened(page, f"{address}/{name}", words), opened(page, empty, "Nothing here"))
            for _ in range(TRIES)
        ]
        own, bare = map(median, zip(*pairs, strict=True))
        print(
            f"{name or 'overview':<10} {own:.2f} s, an empty page {bare:.2f} s: {own / bare:.1f}x"
        )


def main(folder: Path) -> None:
    write_fleet(folder / "history.csv", range(500), range(1, 1001))
    run(PERFSANITY, "ingest", "history.csv", cwd=folder)
    (folder / "empty.py").write_text("import streamlit as st\nst.text('Nothing here')")
    port, empty_port = free_port(), free_port()
    options = _EMPTY_OPTIONS | {"server.port": empty_port}
    flags = [f"--{name}={setting}" for name, setting in options.items()]
    with (
        listening([PERFSANITY, "serve", "--port", port], port, folder),
        listening(
            [sys.executable, "-m", "streamlit", "run", "empty.py", *flags], empty_port, folder
        ),
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        measure(page, f"http://127.0.0.1:{port}", f"http://127.0.0.1:{empty_port}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
