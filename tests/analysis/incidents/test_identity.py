"""Keys and ids pass from the findings of one analysis to those of the next."""

from copy import deepcopy

import pytest

from analysis.incidents.identity import give_keys, inherit, number_groups
from data.model.words import Kind, State
from tests.analysis.incidents.made import finding, time_of

WITHDRAWN = {"state": State.WITHDRAWN}


def continues(*findings):
    old, fresh = deepcopy(findings)
    give_keys([old])
    old.incident_id = 7
    left, claims = inherit([fresh], [old], None)
    assert (claims == [(7, fresh)]) == (fresh.keys == old.keys) == (not left)
    return not left


def silence(last, due, **fields):
    return finding("a", due, good=last, until=due + 0.5, kind=Kind.MISSING, **fields)


def crash(signature):
    return finding("a", 10, kind=Kind.FAILURE, metric="", signature=signature)


@pytest.mark.parametrize(
    ("old", "fresh"),
    [
        pytest.param(finding("a", 10, until=12), finding("a", 9, until=13), id="it began earlier"),
        pytest.param(silence(10, 12), silence(10, 11), id="late data changed the rhythm"),
        pytest.param(silence(10, 11), silence(13, 14), id="the last runs came late"),
        pytest.param(crash("failed"), crash("IndexError"), id="the log came late"),
        pytest.param(
            finding("a", 10, metric="ttft_mean"),
            finding("a", 10, metric="ttft_p99"),
            id="a metric took over from its stand-in",
        ),
        pytest.param(
            finding("a", 11, until=14, **WITHDRAWN),
            finding("a", 10, until=14),
            id="exclusions were undone",
        ),
        pytest.param(
            finding("a", 10, state=State.SUSPECTED),
            finding("a", 11, state=State.SUSPECTED),
            id="a second bad night of another size",
        ),
    ],
)
def test_it_is_the_same_finding(old, fresh):
    assert continues(old, fresh)


@pytest.mark.parametrize(
    ("old", "fresh"),
    [
        pytest.param(finding("a", 10, until=12), finding("a", 20), id="a later drop"),
        pytest.param(finding("a", 10), finding("b", 10), id="another case"),
        pytest.param(silence(10, 11, **WITHDRAWN), silence(40, 41), id="a later silence"),
        pytest.param(
            finding("a", 12, **WITHDRAWN), finding("a", 10, until=20), id="a drop around a blip"
        ),
    ],
)
def test_it_is_another_finding(old, fresh):
    assert not continues(old, fresh)


def test_a_finding_that_exclusions_cut_down_to_one_night_comes_back():
    first = finding("a", 10, until=14)
    give_keys([first])
    remnant, again = finding("a", 14, keys=first.keys, **WITHDRAWN), finding("a", 10, until=14)
    inherit([again], [remnant], None)
    assert again.keys == first.keys


def test_a_drift_absorbs_the_steps_that_it_replaces_and_a_step_does_not():
    for drift, keys in ((True, 2), (False, 1)):
        old = [finding("a", 10, until=19), finding("a", 20, until=30)]
        give_keys(old)
        fresh = finding("a", 9, until=31, evidence={"drift": drift})
        inherit([fresh], old, None)
        assert len(fresh.keys) == keys


def test_a_case_that_takes_a_renamed_ones_old_name_gets_a_key_of_its_own():
    renamed, newcomer = finding("a", 10), finding("a", 10)
    give_keys([renamed])
    renamed.case_name = "b"
    give_keys([renamed, newcomer])
    assert newcomer.keys != renamed.keys


def test_what_comes_after_the_first_import_is_noticed_on_arrival_and_stays_so():
    imported, uploaded, again = finding("a", 10), finding("b", 10), finding("b", 10)
    inherit([imported], [], None)
    inherit([uploaded], [], time_of(17))
    give_keys([uploaded])
    inherit([again], [uploaded], time_of(18))
    assert [one.noticed for one in (imported, uploaded, again)] == [*map(time_of, (10, 17, 17))]


def test_in_a_split_the_id_stays_with_most_and_in_a_merge_the_older_stays():
    a, b, c, d = (finding(case, 10) for case in "abcd")
    merged = number_groups([[a], [b, c, d]], [(3, a), (3, b), (3, c), (5, d)], {}, next_id=9)
    assert ([one.incident_id for one in (a, b, c, d)], merged) == ([9, 3, 3, 3], {5: 3})


def test_a_merge_that_comes_apart_leaves_each_side_its_own_id():
    a, b, c = (finding(case, 10) for case in "abc")
    number_groups([[a], [b, c]], [], {}, next_id=1)
    merged = number_groups([[a, b, c]], [(1, a), (2, b), (2, c)], {}, next_id=3)
    assert merged == {2: 1}
    assert number_groups([[b, c], [a]], [(1, a), (1, b), (1, c)], merged, next_id=3) == {}
    assert [one.incident_id for one in (a, b, c)] == [1, 2, 2]
