"""Each reader hears of each incident once, and of its end once."""

import gzip
import re
from pathlib import Path

from tests.project import around, at
from tests.samples import livelock

TEAMS = """
[teams.moe]
to = ["moe@example.com"]
slack_webhook_env = "MOE_WEBHOOK"
[teams.dense]
to = ["dense@example.com"]
[[cases]]
match = "r1_*"
team = "moe"
[[cases]]
match = "llama_*"
team = "dense"
"""


def send(project, night, *options, code=0):
    return project.run("report", "--send", "--as-of", at(night, 5), *options, code=code)


def listed(text, title):
    """The ids under a title, in the plain text or in Slack's."""
    parts = re.split(r"^\*?([A-Za-z ]+) \(\d+\)\*?\r?$", text, flags=re.M)
    found = dict(zip(map(str.lower, parts[1::2]), parts[2::2], strict=True)).get(title, "")
    return [int(number) for number in re.findall(r"^(?:• <.*\|)?#(\d+)", found, re.M)]


def nights_told(texts, title):
    return [
        (night, incident) for night, text in enumerate(texts) for incident in listed(text, title)
    ]


def test_a_week_with_two_teams_tells_each_reader_of_each_incident_and_recovery_once(
    project, mailbox, slack
):
    mailbox.settings(["all@example.com"], TEAMS)
    slack.hook("fleet")
    slack.hook("moe", "MOE_WEBHOOK")
    # Each night's share of the usual throughput; None is a hang.
    week = {
        "r1_own": [0.6, 0.6, 1, 1, 1, 1, 1],
        "r1_both": [1, 1, 0.7, 0.7, 1, 1, 1],
        "llama_both": [1, 1, 0.7, 0.7, 0.7, 0.7, 1],
        "llama_hangs": [1, None, None, None, 1, 1, 1],
        "nobodys": [1, 1, 1, 1, 1, 0.5, 0.5],
    }
    for case in week:
        project.series(around(1000, 20), case)
    for night in range(7):
        for case, shares in week.items():
            if shares[night]:
                project.series([1000 * shares[night]], case, start=20 + night)
            else:
                project.night(20 + night, case, None, livelock())
        project.ingest()
        # On two of the nights, one reader cannot be reached.
        mailbox.unknown = {"dense"} if night == 1 else set()
        slack.replies = [(302, {"Location": "/elsewhere"}, "")] if night == 2 else []
        send(project, 20 + night, code=2 if night in (1, 2) else 0)

    ids = {row["case_name"]: row["incident_id"] for row in project.sql("FROM incident_cases")}
    own, both, hang, orphan = (
        ids[case] for case in ("r1_own", "r1_both", "llama_hangs", "nobodys")
    )
    assert ids["llama_both"] == both
    assert len({own, both, hang, orphan}) == len(project.incidents("true")) == 4
    everything, moe, dense = (mailbox.texts(who) for who in ("all", "moe", "dense"))
    dense.insert(1, "")
    slack.channels["fleet"].insert(2, "")

    assert nights_told(everything, "new") == [(0, own), (1, hang), (2, both), (5, orphan)]
    assert nights_told(everything, "recovered") == [(2, own), (4, hang), (6, both)]
    assert nights_told(slack.channels["fleet"], "new") == [
        (0, own),
        (1, hang),
        (3, both),
        (5, orphan),
    ]
    assert nights_told(slack.channels["fleet"], "recovered") == [(3, own), (4, hang), (6, both)]
    for texts in (moe, slack.channels["moe"]):
        assert nights_told(texts, "new") == [(0, own), (2, both)]
        assert nights_told(texts, "recovered") == [(2, own), (4, both)]
        assert not re.search("llama|nobodys", "".join(texts))
    assert sorted(nights_told(dense, "new")) == sorted([(2, hang), (2, both)])
    assert nights_told(dense, "recovered") == [(4, hang), (6, both)]
    assert not re.search("r1_|nobodys", "".join(dense))
    assert mailbox.inboxes["moe"][0]["Subject"] == "[perfsanity, moe] 1 new regression, worst -40 %"


def test_a_team_that_sends_its_own_report_gets_its_own_news(project, mailbox, slack):
    project.series([*around(992, 20), 615.3], "r1_con4")
    project.series([*around(500, 18), 400, 400, 400], "llama_con4")
    project.ingest()
    for who in ("first", "second"):
        mailbox.settings([f"{who}@example.com"])
        slack.hook(who)
        send(project, 20)
    mailbox.settings(["first@example.com"], TEAMS)
    printed = project.run("report", "--team", "dense", "--as-of", at(20, 5)).stdout
    send(project, 20, "--team", "dense")

    for who in ("first", "second"):
        assert mailbox.subjects(who) == ["2 new regressions, worst -38 %"]
        assert [len(listed(text, "new")) for text in slack.channels[who]] == [2]
    assert mailbox.subjects("dense") == ["1 new regression, worst -20 %"]
    assert mailbox.texts("dense")[0].splitlines() == printed.splitlines()
    assert not mailbox.inboxes["moe"]
    html = mailbox.inboxes["dense"][0].get_body(["html"]).get_content()
    assert 'href="https://perf.example.com?team=dense"' in html
    assert "no team 'vision'" in send(project, 20, "--team", "vision", code=2).stderr


def test_only_the_first_import_is_old_news(project, mailbox):
    project.series(around(1000, 50) + around(800, 10), "imported")
    project.ingest()
    send(project, 59)
    project.series(around(1000, 52) + around(700, 8), "late")
    project.series(around(1000, 44) + around(500, 4) + around(1000, 12), "late-and-over")
    project.series(around(1000, 12) + around(500, 4) + around(1000, 44), "long-over")
    project.ingest()
    send(project, 59)
    project.series([800] * 9, "imported", start=60)
    project.series([700] * 9, "late", start=60)
    for case in ("late-and-over", "long-over"):
        project.series([1000] * 9, case, start=60)
    project.ingest()
    mailbox.settings(["team@example.com", "newcomer@example.com"])
    send(project, 68)

    assert mailbox.subjects("team") == [
        "nothing new; 1 still open",
        "1 new regression, worst -30 %; 1 still open; 1 recovered",
        "nothing new; 2 still open",
    ]
    assert mailbox.subjects("newcomer") == ["1 new regression, worst -30 %; 1 still open"]


def test_what_was_told_survives_a_move_to_a_team_and_a_restore(project, dropped, mailbox):
    mailbox.settings(["dense@example.com"])
    send(project, 20)
    project.run("export", "backup")
    project.db.unlink()
    mailbox.settings(["team@example.com"], TEAMS.replace("llama_*", "*").replace("r1_*", "none"))
    project.run("ingest", "backup")
    send(project, 20, "--team", "dense")

    assert mailbox.subjects("dense") == [
        "1 new regression, worst -38 %",
        "nothing new; 1 still open",
    ]


def test_what_format_1_told_by_e_mail_is_not_news_to_those_who_got_everything(project, mailbox):
    """Its file has two open incidents, both told."""
    packed = Path(__file__).parents[1] / "data/store/format-1.duckdb.gz"
    project.db.write_bytes(gzip.decompress(packed.read_bytes()))
    rule = '[teams.moe]\nto = "moe@example.com"\n[[cases]]\nmatch = "*"\nteam = "moe"\n'
    mailbox.settings(["team@example.com"], rule)
    send(project, 9)
    project.run("analyze")
    mailbox.settings(["moe@example.com"], rule.replace("moe@", "team@"))
    send(project, 9)

    assert mailbox.subjects("team") == ["nothing new; 2 still open"] * 2
    assert [len(listed(text, "new")) for text in mailbox.texts("moe")] == [2, 0]
