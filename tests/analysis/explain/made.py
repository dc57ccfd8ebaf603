"""Synthetic runs, lanes and findings for testing rules with no database."""

from datetime import datetime, timedelta

import numpy as np

from analysis.explain import changes
from analysis.explain.contrast import Contrast
from analysis.explain.nearby_runs import PastRun
from data.model.enums import Kind, State, Status, Triage
from data.model.findings import LaneKey, Member
from data.model.history import NEVER, CommitOrder, Lane, RunDetails
from data.model.readings import READINGS
from data.model.records import STATUSES, Event
from tests.analysis.incidents.made import record

RATE = "output_token_throughput"
LANE = LaneKey("r1", "B200", "main")
ORDER = CommitOrder(
    shas=[f"c{night}" for night in range(200)],
    ranks={("main", f"c{night}"): night for night in range(200)},
    parents={},
    superseded=np.full(200, NEVER),
)


def night(number):
    return datetime(2026, 1, 1, 2) + timedelta(days=number)


def run(number=0, config=None, events=(), status=Status.OK, has_logs=True, **values):
    return RunDetails(
        run_id=number,
        case_name=LANE.case_name,
        gpu=LANE.gpu,
        commit_sha=f"c{number}",
        run_time=night(number),
        status=status,
        source="result.json",
        requests_asked=None,
        requests_completed=None,
        duration_seconds=100.0,
        has_logs=has_logs,
        last_lines=None,
        config=config or {},
        events=list(events),
        values=values,
    )


def event(kind, signature="", source="server.log", **fields):
    return Event(kind, signature or kind, source, 7, signature or kind, **fields)


def lane(values, commits=None, nights=None, statuses=None, completed=None):
    """One run for each value, in commit order. Run ids count from 0."""
    places = range(len(values))
    commits = commits or places
    return Lane(
        key=LANE,
        run_ids=np.array(places),
        ranks=np.array(commits),
        times=np.array(list(map(night, nights or commits)), dtype="datetime64[us]"),
        statuses=np.array([STATUSES.index(one) for one in statuses or [Status.OK for _ in places]]),
        knobs=np.zeros(len(values), dtype=int),
        completed=np.array(completed or [np.nan for _ in places], dtype=float),
        values={RATE: np.array(values, dtype=float)},
    )


def member(case="r1", before=1000.0, after=800.0, good=9, bad=10, fields=None, **evidence):
    """A confirmed fall in throughput between two nights."""
    known = {"unit": "tokens/s", "noise": 0.01, "points_before": 10, "points_after": 3}
    known |= {"good_runs": [good], "bad_runs": [bad]}
    stated = LANE._asdict() | {
        "case_name": case,
        "kind": Kind.REGRESSION,
        "state": State.CONFIRMED,
        "metric": RATE,
        "good_commit": f"c{good}",
        "bad_commit": f"c{bad}",
        "good_time": night(good),
        "since": night(bad),
        "until": night(bad + 2),
        "last_run": night(bad + 2),
        "triage": Triage.NEW,
        "keys": (case,),
        "incident_id": 1,
        "before": before,
        "after": after,
    }
    stated |= known | evidence | (fields or {})
    today = {name: stated[name] for name in Member.__struct_fields__ & stated.keys()}
    return Member(record(stated), **today)


def change(*arguments, **options):
    return member(*arguments, **options).finding


def _explained(good, bad, finding=None, noises=None, timed=()):
    contrast = Contrast(finding or change(), good, bad)
    series = lane([1000] * 10 + [800] * 3)
    return changes.explain_change(contrast, series, ORDER, noises or {}, READINGS, timed)


def explained(*arguments, **options):
    """What these runs show of a fall from 1,000 to 800 tokens/s."""
    return _explained(*arguments, **options).explanation


def in_hindsight(values, key, settings, finding=None):
    """The clues of a change at run 10, in a series whose runs have these values of one key."""
    runs = [run(number, {key: setting}) for number, setting in enumerate(settings)]
    good, bad = runs[4:10], runs[10:13]
    past = [PastRun(own.run_id, value, own.config) for own, value in zip(runs, values, strict=True)]
    contrast = Contrast(_explained(good, bad, finding), good, bad)
    return changes.in_hindsight(contrast, past).explanation.clues
