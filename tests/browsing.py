"""Steps that the browser tests share."""

import os
import socket
import subprocess
import time
from contextlib import contextmanager

from playwright.sync_api import expect

# In milliseconds. Only a test that fails waits this long, however busy the machine is.
PATIENCE = int(os.environ.get("PERFSANITY_TEST_PATIENCE", 180)) * 1000
expect.set_options(timeout=PATIENCE)

# Each page, and something that shows only once it is drawn.
PAGES = {
    "": "Cases by night",
    "incident": "Bug report to copy",
    "trends": "Select a point",
    "curves": "Throughput against latency",
    "compare": "Markdown to copy",
    "sql": "Download CSV",
}


@contextmanager
def listening(command, port, folder=None):
    """Run a server for as long as the block lasts."""
    process = subprocess.Popen(list(map(str, command)), cwd=folder, stdout=subprocess.DEVNULL)
    try:
        deadline = time.monotonic() + PATIENCE / 1000
        while True:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            assert process.poll() is None and time.monotonic() < deadline, "it did not start"
            time.sleep(0.1)
        yield
    finally:
        process.kill()
        process.wait()


def settle(page):
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
    expect(page.get_by_test_id("stSkeleton")).to_have_count(0)
    expect(page.get_by_test_id("stException")).to_have_count(0)


def visit(page, address, name):
    page.goto(f"{address}/{name}")
    expect(page.get_by_text(PAGES[name.partition("?")[0]]).first).to_be_visible()
    settle(page)
