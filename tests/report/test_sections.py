"""Which section an incident goes in, given what its reader was told, and the verdict."""

from datetime import datetime, timedelta
from types import SimpleNamespace

import pytest

from data import store
from data.model.enums import Kind, State, Status
from data.model.reports import Memory, Told
from data.store import reports
from report.freshness import Freshness
from report.news import Section, Situation, news_for
from report.unverified import UnverifiedCases
from tests.analysis.incidents.made import finding

TODAY = datetime(2026, 6, 1)


def ago(days):
    return TODAY - timedelta(days=days)


def incident(state="confirmed", kind="regression", began=0, ended=None, noticed=None, **facts):
    lead = {"metric": "output_token_throughput", "until": TODAY}
    lead |= {"status": None, "precedence": 0, "points_after": 9}
    rest = {
        "needs_attention": True,
        "worst_change_pct": -10,
        "case_count": 1,
        "stopped_with": None,
        "has_stopped": False,
        "incident_id": 1,
    }
    lead, rest = (
        {key: facts.get(key, usual) for key, usual in part.items()} for part in (lead, rest)
    )
    return SimpleNamespace(
        kind=Kind(kind),
        state=State(state),
        is_open=kind != "improvement" and state in ("confirmed", "suspected"),
        since=ago(began),
        noticed=ago(began if noticed is None else noticed),
        recovered_time=None if ended is None else ago(ended),
        lead=finding("a", 0, kind=Kind(kind), evidence=lead),
        **rest,
    )


def news(incidents, told=None, breaches=()):
    """The first report was made 60 days ago, and this reader's last one yesterday."""
    fresh = Freshness(TODAY, TODAY, False, [], str)
    memory = Memory({1: told} if told else {}, {}, ago(1), ago(60))
    return news_for(
        Situation(
            (),
            fresh,
            TODAY,
            incidents,
            {},
            [],
            list(breaches),
            UnverifiedCases({}, {}, [], str),
            False,
            str,
        ),
        memory,
    )


@pytest.mark.parametrize(
    ("facts", "told", "expected"),
    [
        ({"began": 62}, None, Section.NEW),
        ({"began": 64}, None, Section.OPEN),
        ({"began": 64, "noticed": 0}, None, Section.NEW),
        ({"began": 64}, Told.WAITING, Section.NEW),
        ({"began": 64}, Told.RECOVERED, Section.NEW),
        ({}, Told.OPEN, Section.OPEN),
        ({"needs_attention": False}, None, Section.WAITING),
        # Else it would be news again on the night that it is confirmed.
        ({"needs_attention": False}, Told.OPEN, Section.OPEN),
        ({"has_stopped": True}, None, Section.NEW),
        ({"has_stopped": True}, Told.OPEN, Section.STOPPED),
        ({"has_stopped": True, "needs_attention": False}, Told.WAITING, Section.STOPPED),
        ({"state": "withdrawn"}, Told.OPEN, Section.WITHDRAWN),
        ({"state": "withdrawn"}, Told.WAITING, None),
        ({"state": "recovered", "began": 90, "ended": 80}, Told.OPEN, Section.RECOVERED),
        ({"state": "recovered", "began": 9, "ended": 0}, Told.RECOVERED, None),
        ({"state": "recovered", "began": 9, "ended": 2}, None, Section.RECOVERED),
        ({"state": "recovered", "began": 9, "ended": 6}, None, None),
        ({"state": "recovered", "began": 30, "ended": 25, "noticed": 0}, None, Section.RECOVERED),
        ({"state": "recovered", "began": 50, "ended": 40, "noticed": 0}, None, None),
        ({"kind": "improvement"}, None, Section.IMPROVED),
        ({"kind": "improvement"}, Told.IMPROVED, None),
        ({"kind": "improvement", "state": "suspected"}, None, None),
        ({"kind": "improvement", "began": 7}, None, None),
        ({"kind": "improvement", "began": 7, "points_after": 2}, None, Section.IMPROVED),
    ],
)
def test_the_section_follows_from_what_was_told(facts, told, expected):
    sections = news([incident(**facts)], told).sections

    assert next((name for name, listed in sections.items() if listed), None) == expected


def test_the_verdict_counts_what_the_sections_hold():
    made = news(
        [
            incident(worst_change_pct=-17),
            incident(worst_change_pct=193, metric="ttft_p99", precedence=1),
            incident(kind="failure", status=Status.HUNG, case_count=4),
            incident(kind="failure", status=Status.INFRA),
            *(incident(kind=kind, began=99) for kind in ("regression", "failure", "missing")),
        ]
    )

    assert made.verdict == [
        "2 new regressions, worst -17 % (Throughput)",
        "1 hung (4 cases)",
        "1 could not run",
        "3 still open",
    ]
    assert [len(made.sections[name]) for name in (Section.NEW, Section.OPEN)] == [4, 3]


def test_it_is_not_all_clear_while_something_is_unsettled():
    assert news([]).verdict == ["all clear"]
    assert news([], breaches=[SimpleNamespace(lane="one")] * 2).verdict == ["1 beyond a limit"]
    assert news([incident(needs_attention=False)]).verdict == ["nothing new", "1 to be confirmed"]
    assert news([incident(has_stopped=True)], Told.OPEN).verdict[0] == "nothing new"


def test_incidents_that_merge_stay_told(project):
    with store.writing(project.db) as db:
        db.execute("INSERT INTO stored.incident_id (incident_id) VALUES (1), (2)")
        reports.record(db, "reader", TODAY, {2: Told.OPEN}, {})
        reports.record(db, "reader", TODAY, {1: Told.WAITING, 2: Told.OPEN}, {})
        db.execute("UPDATE stored.incident_id SET merged_into = 1 WHERE incident_id = 2")
        assert reports.recall(db, "reader", None).told == {1: Told.OPEN}

        reports.record(db, "reader", TODAY, {1: Told.RECOVERED}, {})
        assert reports.recall(db, "reader", None).told == {1: Told.RECOVERED}
        assert reports.recall(db, "another", None).told == {}
