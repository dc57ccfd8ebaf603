"""The dashboard, in a real browser."""

import re
from urllib.parse import quote

from playwright.sync_api import expect

from tests.browsing import PAGES, run_query, settle, visit
from tests.project import HOSTILE, around, serving_dashboard
from tests.samples import crash


def test_from_the_overview_to_a_triaged_incident_a_run_and_a_query(project, page):
    with serving_dashboard(project.folder, "demo") as address:
        visit(page, address, "")
        card = page.get_by_test_id("stColumn").filter(has_text="992 to 615 tokens/s")
        card.get_by_role("link").click()
        expect(page).to_have_url(re.compile(r"/incident\?id=\d+"))
        expect(page.get_by_text("kernelName=fmhaSm100a").first).to_be_visible()
        expect(page.get_by_text("JIT cache misses, absent before").first).to_be_visible()
        expect(page.get_by_text("recovered · cause: code")).to_be_visible()

        settle(page)
        page.get_by_role("textbox", name="Note").fill("fixed by the new grid")
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_text("Triage history")).to_be_visible()
        page.reload()
        expect(page.get_by_text("cause: code · acknowledged")).to_be_visible()

        settle(page)
        page.locator(".scatterlayer .trace:has(.js-line) .point").nth(46).click(force=True)
        expect(page.get_by_text("night-79/B200").first).to_be_visible()
        page.reload()
        expect(page.get_by_role("heading", name=re.compile(r"Run \d+: ok"))).to_be_visible()

        page.get_by_role("link", name="SQL").click()
        expect(page.get_by_text("Download CSV")).to_be_visible()
        run_query(page, "SELECT DISTINCT note, '=1+1' AS formula FROM triage_history")
        expect(page.get_by_text("1 row", exact=True)).to_be_visible()
        with page.expect_download() as download:
            page.get_by_role("button", name="Download CSV").click()
        assert download.value.path().read_text() == "note,formula\nfixed by the new grid,'=1+1\n"

        run_query(page, "FROM read_text('perfsanity-demo/SYNTHETIC.md')")
        expect(page.get_by_text("Permission Error")).to_be_visible()


def test_an_empty_database_says_what_to_run_and_new_data_needs_no_restart(project, page):
    with serving_dashboard(project.folder, "serve") as address:
        page.goto(address)
        expect(page.get_by_text("perfsanity ingest results/")).to_be_visible()

        for value, night, words in (
            (992, 0, "Health by case"),
            (615.3, 20, "regression -38.0 % new suspected"),
        ):
            project.series(around(value, 1 if night else 20), start=night)
            project.series([500] * (1 if night else 20), "calm", start=night)
            project.ingest()
            page.reload()
            expect(page.get_by_text(re.compile(words.replace(" new ", ".*")))).to_be_visible()

        visit(page, address, "trends")
        page.get_by_role("textbox", name="Search").fill("calm")
        page.keyboard.press("Enter")
        expect(page).to_have_url(re.compile("search=calm.*case=calm|case=calm.*search=calm"))
        for link, words in (
            ("trends?case=gone", "unknown case: gone"),
            ("incident?id=99", "no incident 99"),
        ):
            page.goto(f"{address}/{link}")
            expect(page.get_by_text(words)).to_be_visible()


def test_a_hostile_name_is_text_on_every_page(project, page):
    project.series(around(992, 20) + around(615, 3), HOSTILE, gpu="<b>GPU</b>", model=HOSTILE)
    project.series(around(992, 23), HOSTILE, metric=HOSTILE, gpu="<b>GPU</b>")
    project.night(22, HOSTILE + "2", None, crash(f"ValueError: {HOSTILE}"))
    project.ingest()
    requested = []
    page.on("request", lambda request: requested.append(request.url))

    with serving_dashboard(project.folder, "serve") as address:
        for name in [*PAGES, "incident?id=1", "incident?id=2"]:
            visit(page, address, name)
            expect(
                page.locator("strong, b").filter(has_text=re.compile("^(bold|GPU)$"))
            ).to_have_count(0)
            if name in ("", "coverage") or "incident" in name:
                expect(
                    page.get_by_text('=1+1 <img src=x onerror="alert(1)"> **bold**').first
                ).to_be_visible()
        visit(page, address, "trends?search=bold&case=" + quote(HOSTILE))
        expect(page.locator(".legendtext").first).to_have_text("<B>GPU</B>")

    assert [
        url
        for url in requested
        if url.endswith(("/x", "/x.png")) or not url.startswith((address, "blob:", "data:"))
    ] == []
