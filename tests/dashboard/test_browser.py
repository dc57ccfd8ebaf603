"""What only a real browser shows: clicks, downloads, links, layout, and text that stays text."""

import re
from urllib.parse import quote

from playwright.sync_api import expect

from data import store
from tests.browsing import PAGES, settle, visit
from tests.project import HOSTILE, around, at, sha
from tests.samples import crash


def follow(page, name):
    """Go to a page by the menu."""
    page.locator("header").get_by_role("link", name=name).click()
    expect(page.get_by_text(PAGES[name.lower()]).first).to_be_visible()
    settle(page)


def turn_to(page, name):
    """Go to another page as our own links do, which is much quicker than loading it afresh."""
    go = "to => { history.pushState({}, '', to); dispatchEvent(new PopStateEvent('popstate')) }"
    page.evaluate(go, f"/{name}")
    expect(page.get_by_text(PAGES[name.partition("?")[0]]).first).to_be_visible()
    settle(page)


def test_from_the_overview_to_an_incident_its_run_and_a_mark(serve, demo, page):
    project, address = serve(demo)
    page.set_viewport_size({"width": 1366, "height": 768})
    visit(page, address, "")
    expect(page).to_have_title("Overview · perfsanity")
    page.locator(".card").filter(has_text="992 to 615 tokens/s").get_by_role("link").click()
    expect(page).to_have_url(re.compile(r"/incident\?id=\d+"))
    expect(page.get_by_text("kernelName=fmhaSm100a").first).to_be_visible()
    expect(page.get_by_text("recovered · cause: code")).to_be_visible()
    expect(page.get_by_text("all requests paused")).to_be_visible()

    settle(page)
    point = page.locator(".scatterlayer .trace:has(.js-line) .point").nth(46)
    for _ in range(2):
        point.click(force=True)
        expect(page.get_by_role("dialog")).to_contain_text("night-79/B200")
        expect(page).to_have_url(re.compile(r"run=\d+"))
        page.get_by_role("button", name="Close").click()
        expect(page).not_to_have_url(re.compile("run="))
        settle(page)

    save = page.get_by_role("button", name="Save")
    page.get_by_role("textbox", name="Bug link").fill("JIRA-123")
    save.click()
    expect(page.get_by_text("must begin with https://")).to_be_in_viewport()
    settle(page)
    page.get_by_role("textbox", name="Bug link").fill("")
    page.get_by_role("textbox", name="Assignee").fill("kernel-team")
    with store.writing(project.db):
        for _ in range(3):
            save.click()
            expect(page.get_by_text("waits for any ingest")).to_be_in_viewport()
    expect(page.get_by_text("✓ Saved")).to_be_in_viewport()
    expect(page.get_by_text("assigned to kernel-team").first).to_be_visible()
    settle(page)
    assert len(set(project.column("SELECT triage_time FROM triage_history"))) == 1

    page.get_by_text("Bug report to copy").click()
    expect(page.get_by_test_id("stCode")).to_contain_text("992 to 615 tokens/s")


def test_corrections_in_the_browser_reach_the_mail_and_the_command_line(project, serve, page):
    for case, night in (("first", 15), ("second", 15), ("third", 20)):
        project.series(around(1000, night) + around(700, 24 - night), case)
    project.ingest()
    served, address = serve(project.db)

    def correct(incident, field, text, button, answer):
        turn_to(page, f"incident?id={incident}")
        expect(page.get_by_role("heading", name=f"Incident {incident}").first).to_be_visible()
        if not page.get_by_role("button", name=button, exact=True).is_visible():
            page.get_by_text("Correct it").click()
            page.wait_for_function("!document.getAnimations().length")
        page.get_by_label(field).first.click()
        page.keyboard.type(text)
        if button != "Add note":
            page.get_by_role("option", name=text).first.click()
            page.keyboard.press("Tab")
        page.get_by_role("button", name=button, exact=True).click()
        expect(page.get_by_text(answer).first).to_be_visible()
        settle(page)

    visit(page, address, "incident?id=1")
    correct(1, "Split off", "second", "Split", "They are incident 3")
    correct(2, "Merge into", "first", "Merge", "joined incident 1")
    correct(1, "Culprit", sha(15)[:7], "Record", f"culprit is {sha(15)[:7]}")
    correct(1, "Note for the charts", "new driver", "Add note", "“new driver”")

    served.run("report", "--as-of", at(23, 5), "--out", "mail.html")
    for told in (served.run("status").stdout, (served.folder / "mail.html").read_text()):
        told = " ".join(told.split())
        assert f"culprit is {sha(15)[:7]}" in told and "new driver" in told
        assert "#3" in told and not re.search(r"#2\b", told)


def test_the_narrowing_follows_from_page_to_page_and_the_file_is_of_the_typed_query(
    serve, demo, page
):
    _, address = serve(demo)
    visit(page, address, "?gpu=GB300")
    page.locator(".heat .hung").first.click()
    expect(page.get_by_role("heading", name=re.compile(r"Run \d+: hung"))).to_be_visible()
    page.go_back()
    expect(page.get_by_text("Cases by night")).to_be_visible()

    follow(page, "Trends")
    expect(page).to_have_url(re.compile(r"/trends\?gpu=GB300&case="))
    page.go_back()
    expect(page.get_by_text("Cases by night")).to_be_visible()

    follow(page, "SQL")
    expect(page).to_have_url(re.compile(r"/sql\?gpu=GB300"))
    page.get_by_role("textbox", name="Query").fill("SELECT DISTINCT gpu, '=1+1' AS é FROM runs")
    page.get_by_text("chart", exact=True).click()
    expect(page).to_have_url(re.compile("view=chart"))
    settle(page)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    assert download.value.path().read_text() == "gpu,é\nGB300,'=1+1\n"


def test_every_page_of_the_real_history_fits_a_phone(serve, atom, page):
    _, address = serve(atom)
    page.set_viewport_size({"width": 390, "height": 844})
    visit(page, address, "compare?base=main&head=PR+101")
    for name in [*PAGES, "compare?what=Two+GPU+types"]:
        turn_to(page, name)
        expect(page.get_by_text("That did not work")).to_have_count(0)
        assert page.locator(".stMain").evaluate("main => main.scrollWidth - main.clientWidth") == 0


def test_a_hostile_name_is_text_on_every_page_and_new_data_needs_no_restart(project, serve, page):
    facts = {"gpu": "<b>GPU</b>", "model": HOSTILE, "concurrency": 4}
    project.series(around(992, 20) + around(615, 3), HOSTILE, tpot_median=9, **facts)
    project.series(around(992, 23), HOSTILE + "1", metric=HOSTILE, **facts)
    project.night(22, HOSTILE + "2", None, crash(f"ValueError: {HOSTILE}"))
    project.ingest()
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    served, address = serve(project.db)
    served.db.unlink()
    page.goto(address)
    expect(page.get_by_text(f"--gpu B200 --db {served.db}")).to_be_visible()
    serve(project.db)

    for name in [*PAGES, "incident?id=2", f"trends?case={quote(HOSTILE)}&run=1"]:
        turn_to(page, name)
        emphasised = page.locator("strong, b").filter(has_text=re.compile("^(bold|GPU)$"))
        expect(emphasised).to_have_count(0)
        if name not in ("compare", "sql"):
            shown = page.get_by_text('=1+1 <img src=x onerror="alert(1)"> **bold**')
            expect(shown.filter(visible=True).first).to_be_visible()
    expect(page.locator(".legendtext").first).to_have_text("<B>GPU</B>")

    assert [
        url
        for url in requested
        if url.endswith(("/x", "/x.png")) or not url.startswith((address, "blob:", "data:"))
    ] == []
