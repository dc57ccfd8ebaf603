"""Keys and ids pass from the findings of one analysis to those of the next."""

import pytest
from msgspec.structs import replace

from analysis.incidents.identity import inherit, number_groups, with_keys
from data.model.enums import Kind, State
from tests.analysis.incidents.made import finding, time_of

WITHDRAWN = {"state": State.WITHDRAWN}


def keyed(*findings):
    return with_keys(findings, [])


def continues(old, fresh):
    [old] = keyed(old.filed(incident_id=7))
    [heir], left, claims = inherit([fresh], [old], None)
    assert (claims == [(7, old.key)]) == (heir.filing.keys == (old.key,)) == (not left)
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
            finding("a", 11, good=9, state=State.SUSPECTED, since=time_of(10)),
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
    [first] = keyed(finding("a", 10, until=14))
    remnant = finding("a", 14, keys=(first.key,), **WITHDRAWN)
    assert inherit([finding("a", 10, until=14)], [remnant], None).heirs[0].key == first.key


@pytest.mark.parametrize(("drift", "keys"), [(True, 2), (False, 1)])
def test_a_drift_absorbs_the_steps_that_it_replaces_and_a_step_does_not(drift, keys):
    old = keyed(finding("a", 10, until=19), finding("a", 20, until=30))
    [heir] = inherit([finding("a", 9, until=31, drift=drift)], old, None).heirs
    assert len(heir.filing.keys) == keys


def test_a_case_that_takes_a_renamed_ones_old_name_gets_a_key_of_its_own():
    renamed = replace(keyed(finding("a", 10))[0], case_name="b")
    assert with_keys([finding("a", 10)], [renamed])[0].key != renamed.key


def test_what_comes_after_the_first_import_is_noticed_on_arrival_and_stays_so():
    [imported] = inherit([finding("a", 10)], [], None).heirs
    [uploaded] = inherit([finding("b", 10)], [], time_of(17)).heirs
    [again] = inherit([finding("b", 10)], keyed(uploaded), time_of(18)).heirs
    noticed = [found.filing.noticed for found in (imported, uploaded, again)]
    assert noticed == [*map(time_of, (10, 17, 17))]


def ids(groups):
    return {found.key: found.filing.incident_id for group in groups for found in group}


def test_in_a_split_the_id_stays_with_most_and_in_a_merge_the_older_stays():
    a, b, c, d = (finding(case, 10, keys=(case,)) for case in "abcd")
    claims = [(3, "a"), (3, "b"), (3, "c"), (5, "d")]
    groups, merged = number_groups([[a], [b, c, d]], claims, {}, 9, {})
    assert (ids(groups), merged) == ({"a": 9, "b": 3, "c": 3, "d": 3}, {5: 3})


def test_a_merge_that_comes_apart_leaves_each_side_its_own_id():
    a, b, c = (finding(case, 10, keys=(case,)) for case in "abc")
    ([a], [b, c]), _ = number_groups([[a], [b, c]], [], {}, 1, {})
    [[a, b, c]], merged = number_groups([[a, b, c]], [(1, "a"), (2, "b"), (2, "c")], {}, 3, {})
    assert merged == {2: 1}
    groups, merged = number_groups([[b, c], [a]], [(1, key) for key in "abc"], merged, 3, {})
    assert (ids(groups), merged) == ({"a": 1, "b": 2, "c": 2}, {})
