"""The fleet by night: which night a run is of, each model's index, and the heat map."""

from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from analysis.fleet.heat import heat
from analysis.fleet.index import chained, model_indexes
from analysis.fleet.nights import NO_RUN, by_night
from data.model.enums import Kind, State, Status
from data.model.findings import LaneKey, LaneRow
from data.model.metrics import metric_named
from data.model.records import STATUSES
from tests.analysis.incidents.made import record

START = datetime(2026, 3, 1, 2)
LATER = START + timedelta(days=400)
THROUGHPUT, TTFT = metric_named("output_token_throughput"), metric_named("ttft_p99")
GONE = np.nan


def key(case):
    return LaneKey(case, "B200", "main")


def nights_of(series, metrics=None, time=lambda row, night: START + timedelta(days=night)):
    """Each case has a value, a status or None for each night."""
    runs = pd.DataFrame(
        {
            "row": row,
            "run_time": time(row, night),
            "run_id": 1000 * row + night,
            "status": STATUSES.index(entry) if isinstance(entry, Status) else 0,
            "value": GONE if isinstance(entry, Status) else entry,
        }
        for row, entries in enumerate(series.values())
        for night, entry in enumerate(entries)
        if entry is not None
    )
    leading = [(metrics or {}).get(case, THROUGHPUT) for case in series]
    count = max(map(len, series.values()))
    return by_night(list(map(key, series)), leading, runs, runs["run_time"].max(), count)


def heat_of(nights, findings=(), noise=0.0, until=LATER, due=None):
    last = {"last_status": Status.OK, "last_commit": "a", "last_run": START}
    lanes = [LaneRow(**one._asdict(), **last, due=due, overdue=None) for one in nights.keys]
    return heat(nights, lanes, dict.fromkeys(nights.keys, noise), findings, until)


def finding(case, kind, night, **fields):
    since = START + timedelta(days=night)
    fields |= {"kind": kind, "state": State.CONFIRMED, "since": since, "until": since}
    return record(key(case)._asdict() | fields)


@pytest.mark.parametrize("others_at", [0, 2, 12, 22])
def test_a_job_that_ends_around_midnight_fills_every_night(others_at):
    def time(row, night):
        midnight = datetime(2026, 3, 1 + night)
        if row:
            return midnight + timedelta(hours=others_at - 24 * (others_at > 12))
        return midnight + timedelta(minutes=[-10, 10, 5, -5][night % 4])

    nights = nights_of({"late": [100] * 12, "a": [100] * 12, "b": [100] * 12}, time=time)

    assert (nights.statuses[0, 1:-1] != NO_RUN).all()
    assert (nights.statuses[0] != NO_RUN).sum() >= 11


def test_a_night_is_named_for_the_date_on_which_the_fleet_runs():
    assert nights_of({"a": [1, 2]}).days == [date(2026, 3, 1), date(2026, 3, 2)]
    at_midnight = nights_of({"a": [1, 2]}, time=lambda _, night: datetime(2026, 3, 1 + night))
    assert at_midnight.days == [date(2026, 3, 1), date(2026, 3, 2)]


def test_the_index_does_not_jump_when_cases_come_or_go():
    values = np.array([[100.0] * 30, [GONE] * 10 + [9000] * 20, [5] * 4 + [2.5] * 4 + [GONE] * 22])

    index = chained(values)

    assert index[:4] == pytest.approx(1)
    assert index[4:] == pytest.approx(0.5**0.5)


def test_the_one_case_that_ran_does_not_speak_for_its_model():
    values = np.array([[100, 100, 80], *[[100, 100, GONE]] * 3])

    assert chained(values)[-1] == pytest.approx(0.8**0.25)


def test_a_weekly_case_that_dips_and_returns_leaves_the_index_where_it_was():
    weekly = [100, *[GONE] * 9, 50, *[GONE] * 9, 100]

    assert chained(np.array([weekly, [7] * 21]))[-1] == pytest.approx(1)


def test_each_model_has_an_index_of_one_metric_and_the_worst_comes_first():
    flat, fell, rose = [100] * 20, [100] * 15 + [90] * 5, [100] * 15 + [120] * 5
    series = {"a1": fell, "a2": fell, "a3": rose, "b1": rose, "c1": flat, "d1": fell[14:16]}
    nights = nights_of(series, {"a3": TTFT, "b1": TTFT})

    found = model_indexes(nights, {one: one.case_name[0] for one in nights.keys})

    assert [(one.model, one.cases, round(one.change_pct)) for one in found] == [
        ("b", 1, 20),
        ("a", 2, -10),
        ("c", 1, 0),
        ("d", 1, -10),
    ]


def test_an_index_has_moved_only_beyond_its_own_swings():
    series = {"calm": [100] * 19 + [94], "slight": [100] * 19 + [98], "wild": [100, 106] * 9 + [94]}
    nights = nights_of(series)

    found = model_indexes(nights, {one: one.case_name for one in nights.keys})

    assert [one.model for one in found if one.has_moved] == ["calm"]


def test_a_fleet_that_keeps_no_time_goes_by_the_calendar():
    def time(_, night):
        return datetime(2026, 3, 1 + night, [1, 9, 17, 23][night % 4])

    nights = nights_of({"a": [100] * 8}, time=time)

    assert nights.days[-1] == date(2026, 3, 8)
    assert (nights.statuses != NO_RUN).all()


def test_a_shade_says_how_much_worse_or_better_beyond_the_noise():
    moves = [100] * 10 + [98, 96, 90, 70, 110]
    nights = nights_of({"rate": moves, "latency": moves}, {"latency": TTFT})

    assert heat_of(nights).shades[:, -5:].tolist() == [[0, -1, -2, -3, 2], [0, 1, 2, 3, -2]]
    assert heat_of(nights, noise=0.03).shades[0, -5:].tolist() == [0, 0, -2, -3, 2]


def test_an_open_regression_does_not_become_the_level():
    nights = nights_of({"a": [100] * 3 + [80] * 20})
    open_one = finding("a", Kind.REGRESSION, 3, metric=THROUGHPUT.name, before=100, after=80)

    assert heat_of(nights).changes_pct[0, -1] == 0
    assert heat_of(nights, [open_one]).changes_pct[0, -1] == -20


def test_last_nights_failures_and_absences_come_first_and_a_night_off_is_none():
    series = {
        "fine": [100] * 21,
        "gone": [100] * 5,
        "weekly": [100, *[None] * 6] * 3,
        "worse": [100] * 20 + [80],
        "absent": [100] * 20,
        "hung": [100] * 20 + [Status.HUNG],
    }

    found = heat_of(nights_of(series))

    assert [list(series)[row] for row in found.order] == [
        *("hung", "absent", "worse", "fine", "weekly", "gone")
    ]
    assert found.absent.sum(axis=1).tolist() == [0, 16, 0, 0, 1, 0]


def test_a_case_is_absent_once_it_is_due_and_not_before():
    nights = nights_of({"a": [100] * 10, "b": [100] * 9, "rare": [100, None, None, 100]})
    last = START + timedelta(days=9)

    assert not heat_of(nights, until=last - timedelta(hours=1)).absent.any()
    assert heat_of(nights, until=last + timedelta(hours=1)).absent[:, -1].tolist() == [0, 1, 0]
    assert heat_of(nights, due=last).absent[:, -1].tolist() == [0, 1, 1]
    assert heat_of(nights, [finding("rare", Kind.MISSING, 6)]).absent[2].sum() == 4
