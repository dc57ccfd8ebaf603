"""What counts as delivered, and what is said when a message is not."""

from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from data.errors import UserError
from data.model.settings import Email, Settings, Team
from report import delivery
from report.recipients import WEBHOOK, Webhook, addresses, audience
from tests.project import at, free_port

NEWS, OLD = "1 new regression, worst -38 %", "nothing new; 1 still open"


@pytest.fixture
def send(project, dropped):
    return lambda code=0: project.run("report", "--send", "--as-of", at(20, 5), code=code)


@pytest.fixture
def waits(monkeypatch):
    asked = []
    monkeypatch.setattr(delivery.time, "sleep", asked.append)
    return asked


def test_a_refused_address_keeps_its_news_and_repeats_it_to_nobody(mailbox, send):
    mailbox.settings(["team@example.com", "Gone <gone@example.com>", "josé@example.com"])
    mailbox.unknown = {"gone"}
    first = send(code=2)
    second = send(code=2)
    mailbox.unknown = set()
    mailbox.settings(["gone@example.com", "TEAM@example.com"])
    send()
    send()

    for result in (first, second):
        assert "gone@example.com (550 no such user)" in result.stderr
        assert "Sent to team@example.com: " in result.stdout
    assert mailbox.subjects("team") == [NEWS, OLD, OLD, OLD]
    assert mailbox.subjects("gone") == [NEWS, OLD]
    assert mailbox.messages[-1]["To"] == "gone@example.com, TEAM@example.com"


@pytest.mark.parametrize(
    ("step", "reply"),
    [
        ("MAIL", "451 busy"),
        ("grey", "450 greylisted"),
        ("grey", "421 closing"),
        ("DATA", "452 full"),
    ],
)
def test_a_temporary_refusal_is_tried_again_and_nobody_gets_two(mailbox, send, waits, step, reply):
    mailbox.settings(["team@example.com", "grey@example.com", "last@example.com"])
    mailbox.replies[step] += [reply] * 2

    assert send().stderr == ""
    assert [mailbox.subjects(who) for who in ("team", "grey", "last")] == [[NEWS]] * 3
    assert waits == [2, 10]


def test_an_address_that_stays_deferred_keeps_its_news_and_is_not_blamed(mailbox, send, waits):
    mailbox.settings(["team@example.com", "grey@example.com", "gone@example.com"])
    mailbox.replies.update(grey=["450 greylisted"] * 4, gone=["550 no such user"])
    said = " ".join(send(code=2).stderr.split())
    send()

    assert "deferred grey@example.com (450 greylisted); the server calls this temporary" in said
    assert "refused gone@example.com (550 no such user); check the address" in said
    assert waits == [2, 10, 30]
    assert mailbox.subjects("team") == [NEWS, OLD]
    assert mailbox.subjects("grey") == mailbox.subjects("gone") == [NEWS]


def test_a_login_that_fails_on_the_second_try_does_not_undo_a_delivery(mailbox, send, monkeypatch):
    mailbox.settings(["team@example.com", "grey@example.com"])
    mailbox.replies["grey"].append("450 greylisted")
    password = "PERFSANITY_SMTP_PASSWORD"
    monkeypatch.setattr(delivery.time, "sleep", lambda _: monkeypatch.setenv(password, "wrong"))
    assert "Sent to team@example.com: " in send(code=2).stdout

    monkeypatch.setenv(password, "open sesame")
    send()
    assert (mailbox.subjects("team"), mailbox.subjects("grey")) == ([NEWS, OLD], [NEWS])


@pytest.mark.parametrize("how", ["with an error", "in silence"])
def test_a_failed_goodbye_is_a_delivery_and_is_reported(mailbox, send, how):
    mailbox.hangs_up = how
    assert "failed to say goodbye" in send().stderr

    mailbox.hangs_up = False
    assert send().stderr == ""
    assert mailbox.subjects() == [NEWS, OLD]


def test_a_wrong_password_is_tried_for_one_message_and_holds_nothing_else_up(
    mailbox, slack, send, monkeypatch
):
    slack.hook("fleet")
    monkeypatch.setenv("PERFSANITY_SMTP_PASSWORD", "wrong")
    send(code=2)
    for_one_message, mailbox.logins = mailbox.logins, 0
    mailbox.settings(
        more='[teams.moe]\nto = "moe@example.com"\n[[cases]]\nmatch = "*"\nteam = "moe"'
    )
    send(code=2)
    assert mailbox.logins == for_one_message

    monkeypatch.setenv("PERFSANITY_SMTP_PASSWORD", "open sesame")
    send()
    assert mailbox.subjects("team") == mailbox.subjects("moe") == [NEWS]
    assert [NEWS in text for text in slack.channels["fleet"]] == [True, False, False]


def test_slack_is_tried_again_when_it_says(slack, waits):
    slack.hook("fleet")
    slack.replies += [(429, {"Retry-After": "7"}, ""), (429, {}, "")]
    delivery.send_slack(Webhook(WEBHOOK), "Hello")

    assert waits == [7, 1]
    assert slack.channels["fleet"] == ["Hello"]


def test_retry_after_may_be_a_date():
    def after(seconds):
        time = datetime.now(UTC) + timedelta(seconds=seconds)
        return delivery.retry_after(format_datetime(time, usegmt=True))

    assert 3000 < after(3600) <= 3600
    assert after(-5) == 0


@pytest.mark.parametrize(
    ("replies", "reason", "waited"),
    [
        ([(302, {"Location": "/elsewhere"}, "")], "HTTP 302, a redirect", []),
        ([(307, {"Location": "/elsewhere"}, "")], "HTTP 307, a redirect", []),
        ([(410, {}, "channel_is_archived")], "HTTP 410, channel_is_archived", []),
        ([(404, {}, "No page /fleet/hush")], "HTTP 404", []),
        ([(429, {"Retry-After": "3600"}, "")], "HTTP 429", []),
        ([(429, {"Retry-After": "2"}, "")] * 4, "HTTP 429", [2, 2, 2]),
    ],
)
def test_what_slack_does_not_accept_is_no_delivery(slack, waits, replies, reason, waited):
    slack.hook("fleet")
    slack.replies += replies

    with pytest.raises(UserError, match=rf"not sent to Slack \({reason}\); check {WEBHOOK}"):
        delivery.send_slack(Webhook(WEBHOOK), "Hello")
    assert waits == waited
    assert not slack.channels


@pytest.mark.parametrize(
    "url", ["127.0.0.1/hush", "http://127.0.0.1:{port}/hush", "http://127.0.0.1:{port}/hu sh"]
)
def test_a_webhook_that_does_not_work_is_never_quoted(slack, monkeypatch, url):
    monkeypatch.setenv(WEBHOOK, url.format(port=free_port()))

    with pytest.raises(UserError, match=WEBHOOK) as caught:
        delivery.send_slack(Webhook(WEBHOOK), "Hello")
    assert "/hu" not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a@example.com, b@example.com,", ["a@example.com", "b@example.com"]),
        (" a@example.com; b@example.com", ["a@example.com", "b@example.com"]),
        ('"Perf, Team" <a@example.com>', ["a@example.com"]),
        ("perf-team", ["perf-team"]),
    ],
)
def test_addresses_are_read_as_people_type_them(text, expected):
    assert [address.addr_spec for address in addresses(text)] == expected


@pytest.mark.parametrize("text", ["", "a@", "a@example.com b@example.com", "a@b.c\nBcc: d@e.f"])
def test_what_is_no_address_is_named(text):
    with pytest.raises(UserError, match="is not an address"):
        addresses(text)


def test_a_reader_who_is_listed_twice_gets_one_report_and_a_slip_stops_nobody(project):
    settings = Settings(
        email=Email("localhost", "perf@example.com", ["boss@example.com"]),
        teams={
            "moe": Team(["Boss@example.com", "both@example.com", "oops@"], "NO_SUCH_VARIABLE"),
            "dense": Team("both@example.com", "https://hooks.example.com/hush"),
        },
    )
    everyone = audience(settings)

    assert {reader.name: reader.scope for reader in everyone.recipients} == {
        "mailto:boss@example.com": (),
        "mailto:both@example.com": ("dense", "moe"),
    }
    assert len(everyone.problems) == 3
    assert "[teams.moe]: NO_SUCH_VARIABLE is not set" in everyone.problems[1]
    assert "hush" not in everyone.problems[2]
    assert audience(settings, "dense").problems == everyone.problems[2:]
