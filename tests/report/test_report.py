"""The nightly report, sent through real servers on loopback."""

import email
import email.policy
import re
from itertools import pairwise

import pytest
from markdown_it import MarkdownIt

from report import chart
from tests.project import HOSTILE, around, at
from tests.samples import livelock


def drop(project, case="r1"):
    project.series([*around(992, 20), 615.3], case)
    project.ingest()


def send(project, night, code=0):
    return project.run("report", "--send", "--as-of", at(night, 5), code=code)


@pytest.mark.parametrize("mailbox", ["starttls", "tls"], indirect=True)
def test_the_mail_has_its_verdict_text_html_a_chart_and_a_link(project, mailbox):
    project.night(20, "stuck", None, livelock())
    drop(project)
    send(project, 20)

    [message] = mailbox.messages
    assert message["Subject"] == "[perfsanity] 1 new regression, worst -38 %; 1 hung"
    text, html = (message.get_body([kind]).get_content() for kind in ("plain", "html"))
    for body in (text, html):
        assert all(incident["summary"] in body for incident in project.incidents())
        assert "https://perf.example.com/incident?id=1" in body
    [chart] = [part for part in message.walk() if part.get_content_type() == "image/png"]
    assert f'src="cid:{chart["Content-ID"][1:-1]}"' in html
    assert chart.get_content().startswith(b"\x89PNG")


def test_an_incident_is_news_once_and_so_is_its_recovery(project, dropped, mailbox):
    send(project, 20)
    for night, value in enumerate([616, 990, 991], 21):
        project.series([value], start=night)
        project.ingest()
        send(project, night)
    send(project, 30)

    assert mailbox.subjects() == [
        "1 new regression, worst -38 %",
        "nothing new; 1 still open",
        "all clear; 1 recovered",
        "all clear",
        "no runs since 28 January",
    ]
    assert "open for 29 hours" in mailbox.messages[1].get_body(["plain"]).get_content()


def test_an_imported_year_is_not_announced_as_new(project, mailbox):
    project.series(around(1000, 100) + around(800, 100) + around(1000, 65) + around(1300, 100), "a")
    project.series(around(1000, 150) + around(800, 215), "b")
    project.ingest()
    send(project, 364)

    assert mailbox.subjects() == ["nothing new; 1 still open"]


def test_a_step_that_took_nights_to_see_is_news_when_it_is_seen(project, mailbox):
    values = [
        1000 + 20 * [-1, 0, 1, -0.5, 0.5][night % 5] - 45 * (night >= 40) for night in range(60)
    ]
    project.series(values[:40])
    for night, end in pairwise([40, 42, 44, 48, 52, 56, 60]):
        project.series(values[night:end], start=night)
        project.ingest()
        send(project, end - 1)

    assert "new regression" not in mailbox.subjects()[1]
    assert sum("1 new regression" in subject for subject in mailbox.subjects()) == 1


def test_news_that_could_not_be_sent_is_still_news(project, dropped, mailbox):
    mailbox.refusing = True
    assert "not today" in send(project, 20, code=2).stderr

    mailbox.refusing = False
    project.series([615] * 9, start=21)
    project.ingest()
    send(project, 29)

    assert mailbox.subjects() == ["1 new regression, worst -38 %"]


@pytest.mark.parametrize(
    ("variable", "value", "reason"),
    [
        ("SSL_CERT_FILE", "none.pem", "CERTIFICATE_VERIFY_FAILED"),
        ("PERFSANITY_SMTP_PASSWORD", "wrong", "535"),
    ],
)
def test_nothing_is_sent_with_an_unknown_certificate_or_a_wrong_password(
    project, dropped, mailbox, monkeypatch, variable, value, reason
):
    monkeypatch.setenv(variable, value)

    assert reason in send(project, 20, code=2).stderr
    assert mailbox.messages == []


def test_a_late_case_is_mentioned_on_its_first_night(project):
    project.series([1000] * 10, "on-time")
    project.series([1000] * 9, "tardy")
    project.ingest()

    assert (
        "1 case should have run by now: tardy on B200"
        in project.run("report", "--as-of", at(9, 6)).stdout
    )


def test_slack_gets_the_same_news_with_users_text_as_text(project, slack):
    drop(project, "<!channel> ```")
    slack.hook("fleet")
    send(project, 20)

    [text] = slack.channels["fleet"]
    assert "1 new regression" in text
    assert "&lt;!channel&gt; '''" in text
    slack.replies.append((404, {}, "no_service"))
    assert "hush" not in send(project, 20, code=2).stderr
    assert b"hush" not in project.db.read_bytes()


def test_the_html_stays_under_gmails_limit_and_says_what_it_left_out(project):
    for case in range(120):
        message = f"ValueError: {'é<&>' * 70} in {chr(0x4E00 + case)}"[::-1].replace(
            ":rorrEeulaV", ""
        )
        project.night(0, f"{case}{'&' * 200}", None, [f"ValueError: {message}"])
    project.ingest()
    project.run("report", "--out", "report.eml", "--as-of", at(0))

    message = email.message_from_bytes(
        (project.folder / "report.eml").read_bytes(), policy=email.policy.default
    )
    html = message.get_body(["html"])
    assert len(project.incidents()) == 120
    assert len(html.as_bytes()) < 100_000
    assert "more left out" in html.get_content()


def test_a_hostile_case_name_is_text_in_every_document(project):
    drop(project, HOSTILE)
    for ending in ("html", "md", "eml"):
        project.run("report", "--out", f"report.{ending}", "--as-of", at(20))
    documents = [
        (project.folder / "report.md").read_text(),
        project.run("show", 1, "--markdown").stdout,
        project.run(
            "compare", project.commit(19), project.commit(20), "--format", "markdown", code=1
        ).stdout,
    ]

    pages = [MarkdownIt("commonmark").enable("table").render(text) for text in documents]
    for page in [*pages, (project.folder / "report.html").read_text()]:
        assert "&lt;img src=x" in page
        assert "**bold**" in page
        assert "<img src=x" not in page
        assert 'src="x.png' not in page
    assert email.message_from_bytes((project.folder / "report.eml").read_bytes())["Bcc"] is None
    assert "\x1b[31m" not in project.run("status").stdout
    assert (
        project.run("sql", "SELECT case_name, -1 FROM changes", "--format", "csv").stdout.count(
            "\"'=1+1"
        )
        == 1
    )


def test_a_case_beyond_its_limit_is_in_every_form_each_night(project, mailbox, slack):
    mailbox.settings(more='[[cases]]\nmatch = "r1"\nlimits = { ttft_p99 = 500 }')
    slack.hook("fleet")
    project.series([520] * 6, metric="ttft_p99")
    project.ingest()
    send(project, 5)
    project.run("report", "--send", "--out", "report.md", "--as-of", at(5, 6))

    assert mailbox.subjects() == ["1 beyond a limit"] * 2
    bodies = [mailbox.messages[1].get_body([kind]).get_content() for kind in ("plain", "html")]
    for text in (*bodies, slack.channels["fleet"][1], (project.folder / "report.md").read_text()):
        assert "r1 on B200" in text
        assert "above the limit of 500. That makes at least 6 results in a row." in text


def test_without_a_dashboard_address_it_says_why_there_are_no_links(project, dropped):
    project.run("report", "--out", "report.html")

    assert "set dashboard_url" in project.run("report").stdout
    assert "set <code>dashboard_url" in (project.folder / "report.html").read_text()


def test_it_can_be_read_and_tapped_on_a_phone_in_the_dark(project, page):
    project.settings('dashboard_url = "https://perf.example.com"')
    drop(project, "a_long_name" * 12)
    project.run("report", "--out", "report.html", "--as-of", at(20))
    page.set_viewport_size({"width": 375, "height": 800})
    page.goto((project.folder / "report.html").as_uri())

    def brightness(style):
        colour = page.locator(".card").evaluate(f"card => getComputedStyle(card).{style}")
        return min(map(int, re.findall(r"\d+", colour)))

    assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert [link.bounding_box()["height"] >= 44 for link in page.locator("a").all()] == [True] * 2
    assert chart.FONT_SIZE * page.locator("img").bounding_box()["width"] / chart.WIDTH >= 11
    assert brightness("color") < 60 < 200 < brightness("backgroundColor")
    page.emulate_media(color_scheme="dark")
    assert brightness("backgroundColor") < 60 < 200 < brightness("color")


def test_a_regression_whose_case_stopped_goes_under_the_incident_that_says_so(project):
    project.series(around(1000, 15) + around(700, 5), "gone")
    project.series(around(1000, 30), "going")
    project.ingest()
    ids = {row["kind"]: row["incident_id"] for row in project.incidents()}
    project.run("triage", ids["missing"], "--as", "acknowledged", "--assign", "on-call")
    text = project.run("report", "--as-of", at(29)).stdout

    assert text.startswith("[perfsanity] nothing new; 1 still open; 1 on stopped cases\n")
    assert f"Open when it stopped: #{ids['regression']} regression -30.0 %." in text
    assert "acknowledged, assigned to on-call" in text


def test_it_names_the_top_suspect_and_never_mails_its_author(project, mailbox):
    project.repository(21)
    drop(project)
    send(project, 20)

    [message] = mailbox.messages
    text, html = (message.get_body([kind]).get_content() for kind in ("plain", "html"))
    for body in (text, html):
        assert f"Best guess: {project.commit(20)[:7]} “main change 20” by tester." in body
        assert f"https://git.example.com/team/engine/commit/{project.commit(20)}" in body
    assert list(mailbox.inboxes) == ["team"]
    assert b"t@example.invalid" not in message.as_bytes()
