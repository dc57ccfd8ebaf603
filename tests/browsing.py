"""Steps that the browser tests share."""

from playwright.sync_api import expect

# Each page, and something that shows only once it is drawn.
PAGES = {
    "": "Health by case and GPU",
    "incident": "Bug report to copy",
    "trends": "Select a point",
    "compare": "Metrics",
    "coverage": "Noisiest series",
    "sql": "Download CSV",
}


def settle(page):
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
    expect(page.get_by_test_id("stSkeleton")).to_have_count(0)
    expect(page.get_by_test_id("stException")).to_have_count(0)


def visit(page, address, name):
    page.goto(f"{address}/{name}")
    expect(page.get_by_text(PAGES[name.partition("?")[0]]).first).to_be_visible()
    settle(page)


def run_query(page, query):
    settle(page)
    page.get_by_role("textbox", name="Query").fill(query)
    page.get_by_role("button", name="Run", exact=True).click()
