"""Each rule of the gate, on synthetic numbers and with no database."""

import json
import math
import random
from dataclasses import dataclass
from datetime import datetime

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.gate.compare import compare_sides
from benchmarks.gate import simulate_gate
from data.model.comparison import CANNOT_TELL, FAIL, PASS
from data.model.enums import Status
from data.model.history import RunDetails
from data.model.metrics import metric_named
from data.model.settings import CaseRule, Settings
from data.model.sides import Panel, Sides

RATE, TPOT, TTFT = "output_token_throughput", "tpot_median", "ttft_p99"


@dataclass
class Series:
    """Oldest first. The last entry of `history` is the base: a value, or a list of repeats."""

    case: str
    history: list
    head: float | list
    metric: str = RATE
    family: str | None = None
    repeats: int = 1


def steady(nights=30, noise=0.01, level=1000, seed=0, **jumps):
    """`n7=1.5` makes night 7 half as large again."""
    draw = random.Random(seed)
    values = [level * draw.gauss(1, noise) for _ in range(nights)]
    return [value * jumps.get(f"n{night}", 1) for night, value in enumerate(values)]


def matrix(rows):
    rows = [np.atleast_1d(row).tolist() for row in rows]
    width = max(1, *map(len, rows))
    return np.array([row + [math.nan] * (width - len(row)) for row in rows], dtype=float)


def panel(metric, own):
    history = matrix([[np.median(point) for point in one.history[::-1]] for one in own])
    return Panel(
        metric_named(metric),
        [(one.case, "B200") for one in own],
        np.unique([one.family or one.case for one in own], return_inverse=True)[1],
        matrix([one.head for one in own]),
        matrix([one.history[-1] if one.history else [] for one in own]),
        history,
        np.broadcast_to(np.arange(history.shape[1])[::-1], history.shape),
        np.array([float(one.repeats) for one in own]),
    )


def sides_of(*series, **more):
    metrics = dict.fromkeys(one.metric for one in series)
    families = {own.case: own.family for own in series}
    given = {(own.case, own.metric): own for own in series}
    panels = [
        panel(
            name,
            [
                given.get((case, name), Series(case, [], [], name, family))
                for case, family in families.items()
            ],
        )
        for name in metrics
    ]
    judged = {}
    for one in filter(lambda one: one.head != [], series):
        judged.setdefault((one.case, "B200"), {})[one.metric] = 0
    runs = {place: [ok_run(place)] for place in judged}
    return Sides("b", "h", panels=panels, judged=judged, head_runs=runs, on_base=set(runs), **more)


def gate(*series, rules=(), **more):
    return compare_sides(sides_of(*series, **more), Settings(cases=rules))


def ok_run(place):
    return RunDetails(0, *place, "h", datetime.min, Status.OK, "", None, None, None, False, None)


def of(result, case="x", metric=None):
    [found] = [v for v in result.verdicts if v.case_name == case and metric in (None, v.metric)]
    return found


def fleet(metric=RATE, size=12, noise=0.01, blips=(), family=None, head=1000):
    """Cases that are fine tonight. Each of `blips` hit one of them on a night of its own."""
    jumps = [{f"n{3 + 2 * number}": blip} for number, blip in enumerate(blips)] + [{}] * size
    return [
        Series(f"c{n}", steady(noise=noise, seed=n + 1, **jumps[n]), head, metric, family)
        for n in range(size)
    ]


SPIKES = (1.4, 1.5, 1.55, 1.6, 1.45, 1.5)
DIPS = (0.8, 0.82, 0.78, 0.8, 0.75, 0.8)


@pytest.mark.parametrize(
    ("blips", "head", "verdict"),
    [
        ((), 1500, "regression"),
        (SPIKES, 1500, "blip"),
        (SPIKES, 1630, "blip"),
        (SPIKES, 3000, "regression"),
        (SPIKES[:1], 1300, "regression"),
        # Blips of all sizes make a larger one likely, though not any one.
        ((1.1, 1.2, 1.4, 1.9), 2200, "blip"),
        ((1.1, 1.2, 1.4, 1.9), 8000, "regression"),
        ((1.1, 1.15, 1.2, 1.25, 1.3, 1.4, 1.5, 1.6, 2, 2, 2), 2400, "blip"),
        ((2, 4, 15, 30), 12_000, "unsettled"),
    ],
)
def test_a_lone_jump_passes_only_within_the_reach_of_the_fleets_blips(blips, head, verdict):
    result = gate(*fleet(TTFT, blips=blips), Series("x", steady(), head, TTFT))

    assert of(result).verdict == verdict
    assert result.exit_code == {"blip": PASS, "regression": FAIL}.get(verdict, CANNOT_TELL)
    assert ("lone jump" in result.summary) == (verdict == "blip")


def test_blips_of_one_metric_or_one_night_excuse_nothing_else():
    assert gate(*fleet(TTFT, blips=SPIKES), *fleet(), Series("x", steady(), 850)).exit_code == FAIL
    one_night = [Series(f"s{n}", steady(seed=n, n9=1.5), 1000, TTFT) for n in range(3)]
    assert gate(*one_night, *fleet(TTFT), Series("x", steady(), 1400, TTFT)).exit_code == FAIL


def test_two_blips_are_no_ground_to_excuse_one_of_many_times_their_size():
    others = [*fleet(TTFT, blips=(1.07, 1.3)), *fleet(size=1000)]

    assert of(gate(*others, Series("x", steady(), 2400, TTFT))).verdict == "regression"


@pytest.mark.parametrize(
    ("blips", "head", "exit_code"), [(2, 1150, FAIL), (40, 1150, PASS), (40, 1450, FAIL)]
)
def test_a_pull_request_of_one_case_is_excused_only_by_blips_that_are_common(
    blips, head, exit_code
):
    sizes = [1.5 - 0.01 * n if n < blips else 1 for n in range(60)]
    others = [
        Series(f"c{n}", steady(seed=n, **{f"n{2 + n % 25}": size}), [], TTFT)
        for n, size in enumerate(sizes)
    ]

    assert gate(*others, Series("x", steady(), head, TTFT)).exit_code == exit_code


def test_regressions_that_were_reverted_are_no_blips():
    hit = [Series(f"s{n}", steady(seed=n, n9=0.8, n19=0.8), 1000, family="f") for n in range(4)]

    assert of(gate(*hit, *fleet(size=40), Series("x", steady(), 850))).verdict == "regression"


def test_a_drop_that_an_incident_confirms_is_no_blip():
    series = [*fleet(blips=DIPS), Series("x", steady(), 900)]

    assert gate(*series).exit_code == PASS
    assert gate(*series, confirmed={(("x", "B200"), RATE)}).exit_code == FAIL


def test_a_halved_throughput_is_never_passed_as_a_blip():
    result = gate(*fleet(blips=(0.5, 0.4, 0.45, 0.5, 0.3)), Series("x", steady(), 500))

    assert (result.exit_code, of(result).repeats_needed) == (CANNOT_TELL, 3)


@pytest.mark.parametrize(
    ("rate", "tpot", "exit_code"), [(850, 1000, PASS), (850, 1176, FAIL), (920, 1087, PASS)]
)
def test_a_clear_drop_in_two_metrics_of_a_case_is_no_blip(rate, tpot, exit_code):
    blippy = [*fleet(blips=DIPS), *fleet(TPOT, blips=SPIKES)]
    result = gate(*blippy, Series("x", steady(), rate), Series("x", steady(), tpot, TPOT))

    assert result.exit_code == exit_code


def test_a_small_drop_fails_in_a_whole_family_or_fleet_and_not_in_scattered_cases():
    def hit(family):
        return [Series(f"s{n}", steady(noise=0.02, seed=n), 950, family=family) for n in range(6)]

    assert gate(*hit("f"), *fleet(size=100)).exit_code == FAIL
    within_noise = Series(
        "x", [1000 + 50 * (night % 3 - 1) for night in range(29)], 960, family="f"
    )
    assert of(gate(*hit("f"), within_noise)).verdict != "regression"
    assert gate(*hit(None)).exit_code == FAIL
    assert gate(*hit(None), *fleet(size=100)).exit_code == PASS


@pytest.mark.parametrize(("hit", "exit_code"), [(2, PASS), (3, FAIL)])
def test_jumps_in_three_siblings_are_no_blips(hit, exit_code):
    siblings = [Series(f"s{n}", steady(seed=n), 1400, TTFT, "f") for n in range(hit)]

    assert gate(*fleet(TTFT, blips=SPIKES), *siblings).exit_code == exit_code


def test_a_few_blips_on_one_night_are_no_drop_of_the_whole_fleet():
    jumped = [Series(f"s{n}", steady(seed=n), 1400, TTFT) for n in range(9)]

    assert gate(*fleet(TTFT, 24, blips=SPIKES), *jumped).exit_code == PASS


def test_siblings_that_always_move_together_are_one_witness_and_widen_the_interval():
    def family(seed_of):
        histories = [steady(noise=0.02, seed=seed_of(n)) for n in range(12)]
        return gate(*(Series(f"c{n}", one, 950, family="f") for n, one in enumerate(histories)))

    together, apart = family(lambda n: 0), family(lambda n: n)

    assert (together.exit_code, apart.exit_code) == (PASS, FAIL)
    widths = [np.ptp(one.geomean_interval_pct[RATE]) for one in (together, apart)]
    assert widths[0] > 2 * widths[1]


@pytest.mark.parametrize(
    ("head", "verdict"), [([800, 805], "regression"), ([700, 1000], "blip"), (800, "blip")]
)
def test_repeats_of_the_head_that_agree_are_no_blip(head, verdict):
    assert of(gate(*fleet(blips=DIPS), Series("x", steady(), head))).verdict == verdict


WILD = [400, 950, 520, 1010, 450, 300, 870, 610, 980, 430, 350, 760]


@pytest.mark.parametrize("repeats", [1, 3])
@pytest.mark.parametrize(
    ("head", "exit_code"), [([500, 503, 498], FAIL), ([850, 853, 848], FAIL), ([1012, 1016], PASS)]
)
def test_repeats_on_both_sides_settle_it_after_a_wild_history(head, exit_code, repeats):
    result = gate(Series("x", [*WILD, [1000, 1004, 997]], head, repeats=repeats), *fleet())

    if (exit_code, repeats) == (PASS, 3):
        # Nights of three repeats have differed so wildly that a large drop could hide.
        exit_code = CANNOT_TELL
    assert (result.exit_code, of(result).base) == (exit_code, 1000)


@pytest.mark.parametrize(("usual_repeats", "exit_code"), [(1, FAIL), (3, PASS)])
def test_repeats_do_not_settle_what_nights_of_repeats_are_known_to_differ_by(
    usual_repeats, exit_code
):
    history = [*steady(noise=0.03), [1000, 1002, 999]]

    assert gate(Series("x", history, [950, 951, 948], repeats=usual_repeats)).exit_code == exit_code


def test_two_repeats_borrow_the_scatter_of_other_cases():
    others = [Series(f"c{n}", [[1000, 1010]], [1004, 996]) for n in range(20)]

    assert of(gate(*others, Series("x", [[1000, 1010]], [900, 910]))).verdict == "regression"


@pytest.mark.parametrize(
    ("head", "exit_code"), [(100, CANNOT_TELL), (500, CANNOT_TELL), (900, CANNOT_TELL)]
)
def test_a_collapse_does_not_pass_after_a_wild_history(head, exit_code):
    result = gate(Series("x", [*WILD, 1000], head), *fleet(size=200))

    assert (result.exit_code, of(result).base) == (exit_code, 1000)
    if head == 500:
        assert (of(result).repeats_needed, of(result).base_repeats_needed) == (3, 3)


@pytest.mark.parametrize(
    ("metric", "head", "verdict"),
    [
        (RATE, 500, "regression"),
        (RATE, 845, "unsettled"),
        (RATE, 980, "no history"),
        (RATE, 2000, "improvement"),
        (TTFT, 2000, "regression"),
        (TTFT, 1300, "unsettled"),
        (TPOT, 1300, "regression"),
    ],
)
def test_with_one_run_each_a_stated_noise_is_assumed(metric, head, verdict):
    found = of(gate(*(Series(case, [1000], head, metric) for case in "xy")))

    assert (found.verdict, found.note) == (verdict, "noise assumed")


def test_a_young_series_borrows_the_noise_of_its_family_or_else_of_the_fleet():
    noisy = [Series(f"n{n}", steady(noise=0.08, seed=n), 1000, family="noisy") for n in range(3)]

    def young(family, history=(1000,)):
        return of(gate(*fleet(), *noisy, Series("x", list(history), 880, family=family)))

    assert (young(None).verdict, young("noisy").verdict) == ("regression", "too noisy")
    assert "borrowed" in young(None).note
    # Two runs that agree by luck do not make it quiet, and two levels are not averaged.
    assert young("noisy", (1001, 1000)).verdict == "too noisy"
    assert young("noisy", (1100, 1000)).base == 1000


def test_a_large_drop_that_noise_hardly_explains_is_settled_by_the_runs_that_it_asks_for():
    history = [1000 + 55 * sign for sign in (1, -1, 1, 0, -1, 0) * 5] + [1000]
    asked = gate(*fleet(size=100, noise=0.02), Series("x", history, 840))
    runs = of(asked).repeats_needed

    assert (asked.exit_code, of(asked).base_repeats_needed) == (CANNOT_TELL, None)
    for value, exit_code in ((840, FAIL), (1000, PASS)):
        head = [840] + [value] * (runs - 1)
        assert gate(*fleet(size=100, noise=0.02), Series("x", history, head)).exit_code == exit_code
    assert gate(*fleet(size=100, noise=0.02), Series("x", history, 890)).exit_code == PASS


@pytest.mark.parametrize("nights", [1, 2, 3, 5, 20])
@pytest.mark.parametrize("level", [700, 1300])
def test_the_base_is_the_level_since_the_last_step(nights, level):
    history = steady() + steady(nights, level=level, seed=1)

    assert of(gate(Series("x", history, level))).base == pytest.approx(level, rel=0.02)
    assert gate(Series("x", history, level)).exit_code == PASS
    assert gate(Series("x", history, level * 0.88)).exit_code == FAIL


def test_a_head_is_not_blamed_for_what_the_bases_own_run_shows_too():
    history = [1000 + 10 * sign for sign in (0, 1, -1, 1, 0, -1) * 5]

    assert gate(Series("x", [*history, 1000], 960)).exit_code == FAIL
    assert gate(Series("x", [*history, 975], 960)).exit_code == PASS


def test_a_blip_at_the_base_hides_no_regression():
    def judged(last_nights, head=(850, 852), blips=DIPS):
        history = steady() + last_nights
        return of(gate(*fleet(blips=blips), Series("x", history, list(head))))

    assert judged([600]).verdict == "regression"
    assert "own run, 600, was taken for a blip" in judged([600]).note
    # The drop was real if the head has it, it lasted, or blips are unknown.
    assert judged([600], head=(601, 598)).verdict == "unchanged"
    assert judged([600, 602]).verdict == "improvement"
    assert judged([600], blips=()).verdict == "improvement"


def test_a_base_outside_the_series_is_taken_as_it_ran():
    history = [*steady(), 1015]

    assert of(gate(Series("x", history, 1000))).base != 1015
    assert of(gate(Series("x", history, 1000), base_in_series=False)).base == 1015


def test_the_margin_and_advice_are_each_cases_own():
    rules = (CaseRule("loose", min_change_pct=15), CaseRule("trial", advisory=True))
    cases = [Series("loose", steady(), 900), Series("trial", steady(), 500)]
    result = gate(*cases, Series("x", steady(noise=0.002), 980), rules=rules)

    assert result.summary == "Pass: 2 cases judged; 1 case worse, but only advisory."
    assert (of(result, "trial").verdict, of(result, "trial").advisory) == ("regression", True)
    assert gate(Series("loose", steady(), 830), rules=rules).exit_code == FAIL


def test_a_series_at_zero_is_judged_and_has_no_place_in_a_geometric_mean():
    result = gate(Series("x", [0] * 10, 5, TTFT), Series("y", [0] * 10, 0, TTFT))

    assert [verdict.verdict for verdict in result.verdicts] == ["regression", "unchanged"]
    assert result.geomean_pct == {}


VALUES = st.sampled_from([-3, 0, 1e-9, 0.5, 990, 1000, 1010, 1e15])
RUNS = st.lists(VALUES, min_size=1, max_size=4)


@pytest.mark.filterwarnings("error")
@given(st.lists(st.tuples(st.lists(VALUES, max_size=12), RUNS), min_size=1, max_size=5))
def test_any_numbers_get_a_verdict_and_a_head_that_repeats_its_base_never_fails(cases):
    some = [Series(f"c{n}", history, runs, family="f") for n, (history, runs) in enumerate(cases)]
    same = [Series(one.case, [*one.history, one.head], one.head, family="f") for one in some]

    assert len(json.loads(msgspec.json.encode(gate(*some)))["verdicts"]) == len(cases)
    assert gate(*same).exit_code != FAIL


def test_many_cases_do_not_narrow_the_interval_of_one_run_each_much():
    low, high = gate(*(Series(f"c{n}", [1000], 990) for n in range(50))).geomean_interval_pct[RATE]

    assert high - low > 15


def test_the_interval_holds_the_true_change_about_19_times_in_20():
    draw, held = random.Random(1), 0
    for _ in range(200):
        nights = [draw.gauss(1000, 10) for _ in range(21)]
        runs = [[night * draw.gauss(1, 0.02) for night in nights] for _ in range(10)]
        result = gate(*(Series(f"c{n}", own[:-1], own[-1] * 0.9) for n, own in enumerate(runs)))
        low, high = result.geomean_interval_pct[RATE]
        held += low <= -10 <= high

    assert 180 <= held <= 198


def test_harmless_changes_pass_and_a_drop_in_one_of_50_cases_does_not():
    rates = simulate_gate(trials=300)

    assert rates.false_failures <= 0.02
    assert rates.caught >= 0.9
