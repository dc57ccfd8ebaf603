"""The bugs that `report --send` keeps, on a stand-in for GitHub."""

import re
import subprocess

import pytest

from report import github as client
from tests.project import PERFSANITY, around, at, sha
from tests.report.github import TOKEN, rate_limit, serving
from tests.samples import crash

PARTS = [
    "model",
    "tokenizer",
    "cache",
    "graph",
    "kernel",
    "queue",
    "sampler",
    "router",
    "expert",
    "head",
    "layer",
    "draft",
]


@pytest.fixture
def github(project, mailbox, monkeypatch):
    """Twenty quiet nights of a, b and c are imported."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv(client.TOKEN, TOKEN)
    monkeypatch.setattr(client, "BETWEEN_WRITES", 0)
    with serving() as repository:
        mailbox.settings(more=f'[tracker]\ngithub = "acme/engine"\napi_url = "{repository.url}"')
        for case in "abc":
            project.series(around(1000, 20), case)
        project.ingest()
        yield repository


def night(project, number, **values):
    """Load a night. A case's value is its throughput, or the error that it died of."""
    for case, value in ({"a": 1000, "b": 1000, "c": 1000} | values).items():
        if isinstance(value, str):
            project.night(number, case, None, crash(value))
        else:
            project.series([value + number % 3], case, number)
    project.ingest()


def send(project, number, code=0):
    return project.run("report", "--send", "--as-of", at(number, 5), code=code).output


def said(issue):
    return [comment["body"].splitlines()[1] for comment in issue["said"]]


def test_a_week_of_nights(project, mailbox, github):
    night(project, 20)
    night(project, 21, a=700)
    send(project, 21)
    assert github.issues == []

    # The drop is confirmed, and the send is killed once GitHub has the issue.
    night(project, 22, a=700)
    night(project, 23, a=700)
    job = subprocess.Popen([PERFSANITY, "report", "--send", "--as-of", at(23, 5)])
    github.after_write = lambda: job.kill() or True
    assert job.wait() < 0 and project.incidents()[0]["bug_url"] is None
    github.after_write = lambda: None
    [drop] = github.issues
    for _ in range(6):
        github.add(title="Of other people")
    for _ in range(2):
        send(project, 23)
    assert len(github.issues) == 7 and project.incidents()[0]["bug_url"] == drop["html_url"]
    assert drop["html_url"] in mailbox.texts("team")[-1]

    night(project, 24, a=700, b="ValueError: no")
    github.troubles.append(rate_limit(3600))
    github.requests.clear()
    assert "rate limit" in send(project, 24, code=2)
    assert len(github.requests) == 1 and "ValueError: no" in mailbox.texts("team")[-1]

    night(project, 25, a=700, b="ValueError: no")
    github.troubles.append((429, {"Retry-After": "0"}, {"message": "Slow down"}))
    send(project, 25)
    failure = github.issues[-1]
    assert "ValueError: no" in failure["body"]

    project.run("triage", 1, "--culprit", sha(21))
    night(project, 26, a=700, b="ValueError: no", c="ValueError: no")
    send(project, 26)
    assert said(drop) == [f"The culprit is {sha(21)}."]
    assert said(failure) == ["It has spread to 2 cases."]

    failure["state"] = "closed"
    for number in (27, 28, 29):
        night(project, number)
        send(project, number)
    assert (drop["state"], drop["state_reason"]) == ("closed", "completed")
    assert said(drop)[1:] == ["It has recovered."] and len(said(failure)) == 1
    assert len(github.issues) == 8


def test_a_comment_whose_answer_is_lost_is_not_made_twice(project, github):
    night(project, 20, a="ValueError: no")
    send(project, 20)
    project.run("triage", 1, "--culprit", sha(20))
    github.after_write = lambda: True
    send(project, 20, code=2)
    send(project, 20)

    assert len(github.issues[0]["said"]) == 1


def test_one_send_opens_ten(project, github):
    night(project, 20, **{part: f"ValueError: no {part}" for part in PARTS})

    assert "2 more incidents must wait" in send(project, 20) and len(github.issues) == 10
    send(project, 20)
    assert len(github.issues) == 12


def test_history_the_infrastructure_and_what_has_a_bug_get_none(project, github):
    project.db.unlink()
    night(project, 20, a="ValueError: old")
    night(project, 21, a="ValueError: old", b="KeyError: 1", c="OSError: Address already in use")
    [known] = project.incidents("summary LIKE '%KeyError%'")
    project.run("triage", known["incident_id"], "--bug", "https://bugs.example.com/1")
    send(project, 21)

    assert len(project.incidents("is_open")) == 3 and github.issues == []


def test_logs_mention_nobody(project, github):
    night(project, 20, **{"@team": "ValueError: ask @octocat or @acme/kernels"})
    send(project, 20)

    [issue] = github.issues
    assert "octocat" in issue["body"] and not re.search(r"@\w", issue["title"] + issue["body"])


@pytest.mark.parametrize(
    ("status", "remedy"),
    [(401, "check PERFSANITY_GITHUB_TOKEN"), (404, "[tracker]"), (502, "next")],
)
def test_the_mail_goes_out_when_github_fails(project, mailbox, github, status, remedy):
    night(project, 20, a="ValueError: no")
    github.troubles.append((status, {}, {"message": f"No, {TOKEN}"}))
    told = " ".join(send(project, 20, code=2).split())

    assert remedy in told and TOKEN not in told and len(mailbox.messages) == 1


def test_an_issue_goes_back_to_its_incident_after_a_merge_and_a_split(project, github):
    night(project, 20, a="ValueError: no", b="KeyError: 1")
    send(project, 20)
    project.run("triage", 2, "--merge-into", 1)
    send(project, 20)
    project.run("triage", 1, "--split", "--case", "b")
    night(project, 21, b="KeyError: 1")
    send(project, 21)

    states = {"KeyError" in issue["body"]: issue["state"] for issue in github.issues}
    assert states == {True: "open", False: "closed"}
