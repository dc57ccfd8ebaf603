"""When silence becomes a verdict."""

from datetime import datetime, timedelta
from types import SimpleNamespace

from report.freshness import freshness

LAST = datetime(2026, 1, 5, 2)


def after(hours, due_in_days=1):
    due = LAST + timedelta(days=due_in_days)
    lane = SimpleNamespace(
        key="r1 on B200", last_run=LAST, due=due, overdue=due + timedelta(days=1)
    )
    return freshness([lane], LAST + timedelta(hours=hours), str)


def test_a_fleet_is_quiet_once_its_next_run_is_later_than_a_queue_explains():
    assert [after(hours).is_quiet for hours in (27, 29)] == [False, True]
    assert not after(6 * 24, due_in_days=7).is_quiet


def test_a_day_long_ago_has_its_year():
    assert after(24 * 30).verdict == "no runs since 5 January"
    assert after(24 * 360).verdict == "no runs since 5 January 2026"
