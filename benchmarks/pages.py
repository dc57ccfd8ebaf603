"""How long each page takes to draw in Chromium, at 3,500 series: python -m benchmarks.pages"""

import shutil
import tempfile
import time
from pathlib import Path
from statistics import median

from playwright.sync_api import Page, sync_playwright

from benchmarks.common import PERFSANITY, run, write_fleet
from tests.browsing import PAGES
from tests.project import serving_dashboard

TRIES = 5
# The script has ended, `words` are on the page, and every chart has been plotted.
_DRAWN = """words => document.querySelector("[data-test-script-state=notRunning]")
    && document.body.textContent.includes(words)
    && !document.querySelector("[data-testid=stSkeleton], [data-stale=true]")
    && [...document.querySelectorAll("[data-testid=stPlotlyChart]")]
        .every(chart => chart.querySelector(".main-svg"))"""


def drawn(page: Page, started: float, words: str) -> float:
    page.wait_for_function(_DRAWN, arg=words, polling=20)
    return time.perf_counter() - started


def measure(page: Page, address: str) -> None:
    for name, words in PAGES.items():
        loads = []
        for _ in range(TRIES):
            started = time.perf_counter()
            page.goto(f"{address}/{name}", wait_until="commit")
            loads.append(drawn(page, started, words))
        clicks = []
        for _ in range(TRIES):
            other = "coverage" if name == "sql" else "sql"
            page.locator(f"header a[href$='/{other}']").click()
            drawn(page, 0, PAGES[other])
            started = time.perf_counter()
            page.locator(f"header a[href$='/{name}']").dispatch_event("click")
            clicks.append(drawn(page, started, words))
        print(
            f"{name or 'overview':<10} from the menu {median(clicks):.2f} s, "
            f"from a link {median(loads):.2f} s"
        )

    page.goto(f"{address}/trends")
    drawn(page, 0, PAGES["trends"])
    changes = []
    for count, search in zip(
        (10, 110) * 3, ("model7_", "model1", "model8_", "model2", "model9_", "model3"), strict=True
    ):
        page.get_by_role("textbox", name="Search").fill(search)
        started = time.perf_counter()
        page.keyboard.press("Enter")
        changes.append(drawn(page, started, f"Case ({count})"))
    print(f"A filter change: {median(changes):.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        write_fleet(Path(name, "history.csv"), range(500), range(1, 1001))
        run(PERFSANITY, "ingest", "history.csv", cwd=Path(name))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        with serving_dashboard(name, "serve") as address:
            measure(browser.new_page(viewport={"width": 1366, "height": 768}), address)
