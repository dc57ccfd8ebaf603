"""Which suspicions can wait for a second night."""

import pytest

from analysis.incidents.attention import FleetBlips, needs_attention
from data.model.enums import Kind, State
from tests.analysis.incidents.made import finding

METRIC = "output_token_throughput"
# The blips of 500 series over 100 nights.
CALM = []
# Each night a case in this fleet blips, by 10 to 30 %.
JUMPY = [0.1 + blip / 500 for blip in range(100)]


def suspected(cases, after, **fields):
    return [finding(case, 10, after=after, state=State.SUSPECTED, **fields) for case in cases]


@pytest.mark.parametrize(
    ("ongoing", "blips", "expected"),
    [
        pytest.param([finding("a", 10, after=960)], JUMPY, True, id="confirmed"),
        pytest.param([finding("a", 10, kind=Kind.IMPROVEMENT)], CALM, False, id="a gain"),
        pytest.param(suspected("a", 900), CALM, True, id="large where nothing blips"),
        pytest.param(suspected("a", 925), CALM, False, id="small even there"),
        pytest.param(suspected("a", 800), JUMPY, False, id="no larger than past blips"),
        pytest.param(suspected("a", 748), JUMPY, True, id="larger than nearly all"),
        pytest.param(suspected("abcd", 900), JUMPY, False, id="as many as blips bring"),
        pytest.param(suspected("abcde", 900), JUMPY, True, id="more than that"),
        pytest.param(
            suspected("a", 800) + suspected("a", 1250, metric=METRIC), JUMPY, True, id="two metrics"
        ),
    ],
)
def test_what_calls_for_attention(ongoing, blips, expected):
    assert needs_attention(ongoing, FleetBlips.of([(METRIC, 500, 50_000, blips)])) == expected
