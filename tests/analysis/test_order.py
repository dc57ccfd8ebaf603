"""The order of commits, from a few facts about each."""

import random
from datetime import datetime, timedelta

import pytest

from analysis.order import Ran, fitted_times, in_order
from data.model.versions import are_versions


def day(number):
    return datetime(2026, 1, 1) + timedelta(days=number)


def copied(*labels):
    """In the order of their files' times."""
    return [Ran(label, day(n), time_doubted=True) for n, label in enumerate(labels, 100)]


def names(ran, tables=()):
    return " ".join(one.commit for one in in_order(ran, tables))


@pytest.mark.parametrize(
    "labels",
    [
        "v0.9 v1.2 1.9 v1.9.1 v1.10 v2",
        "1.2.dev3 1.2a1 1.2b2 1.2rc1.dev1 1.2rc1 1.2rc1.post1 1.2.0rc10 1.2 1.2.post1 1.2.1rc0",
        "v1.2.0-alpha v1.2.0-beta.2 v1.2.0-RC.1 v1.2.0",
        "v1.2 v1.2-5-g6dee167 v1.2-12-g1234567 v1.2.1",
        "0.6.1.dev9+g6dee167 0.6.1.dev10+gabcdef0.d20260608 0.6.1",
        "9 10 812 20260608",
        "build-9 build-10",
        "b999 b1000",
        "nightly-2025-12-31 nightly-2026-01-02 nightly-2026-01-10-6dee167",
        "24.12-py3 25.01-py3",
    ],
)
def test_versions_keep_their_order_whatever_their_files_times(labels):
    shuffled = random.Random(1).sample(labels.split(), len(labels.split()))

    assert are_versions(labels.split())
    assert names(copied(*shuffled)) == names(copied(*labels.split()[::-1])) == labels


@pytest.mark.parametrize(
    "labels",
    [
        "6dee167 7abc123",
        "main-6dee167 main-7abc123",
        "before after",
        "v1.2 v1.2.0",
        "v1.2 build-3",
        "v1.2-cuda v1.3-rocm",
        "01-02-2026 02-01-2026",
    ],
)
def test_labels_that_tell_no_order_are_not_taken_for_versions(labels):
    assert not are_versions(labels.split())


def test_the_times_of_files_that_came_one_by_one_and_stated_times_beat_version_order():
    alone = [Ran("v2", day(1)), Ran("v1", day(2))]
    stated = [Ran("v2", day(1), time_stated=True), Ran("v1.5", day(2), time_stated=True)]

    assert names(alone) == "v2 v1"
    assert names([*stated, *copied("v1.1", "v1.0")]) == "v1.0 v1.1 v2 v1.5"


def test_a_version_that_comes_alone_finds_its_place_in_a_copied_archive():
    assert names([*copied("v3", "v1"), Ran("v2", day(200))]) == "v1 v2 v3"


def test_one_stated_time_for_several_versions_leaves_them_in_version_order():
    assert names([Ran(one, day(1), time_stated=True) for one in ("v10", "v9")]) == "v9 v10"


def test_a_tables_rows_beat_version_order_and_the_times_of_other_tables():
    assert names(copied("v2", "v1"), [["v2", "v1"]]) == "v2 v1"
    assert names(copied("c", "d", "a", "b"), [["c", "d"], ["a", "b", "c", "d"]]) == "a b c d"
    assert names(copied("v3", "v4", "v1", "v2"), [["v3", "v4"], ["v1", "v2"]]) == "v1 v2 v3 v4"


def test_tables_that_contradict_each_other_leave_the_order_to_the_times():
    assert names(copied("b", "a"), [["a", "b"], ["b", "a"]]) == "b a"


def test_a_commit_that_git_lacks_follows_the_latest_that_had_run():
    known = [Ran("a", day(9), 1, day(0)), Ran("b", day(1), 2, day(0)), Ran("c", day(5), 3, day(0))]

    assert names([*known, Ran("x", day(3)), Ran("y", day(0))]) == "y a b x c"


def test_fitted_times_rise_with_the_commits_and_never_pass_the_files():
    ordered = [Ran(name, day(n)) for name, n in zip("abcd", (1, 9, 5, 5), strict=True)]
    a, b, c, d = map(fitted_times(ordered).get, "abcd")

    assert day(1) == a < b < c < d == day(5)
