"""The best point within limits, and how it moves."""

from datetime import datetime, timedelta

from analysis.fleet.curves import Yardstick, capacities, nearest_metric, newest, sweeps
from data.model.fleet import Point
from data.model.metrics import metric_named
from data.model.workload import Workload

THROUGHPUT = metric_named("output_token_throughput")
NAMES = (THROUGHPUT.name, "ttft_p99")
LOADS = {f"c{load}": Workload(concurrency=load) for load in (1, 16, 128)}
WHOLE = {"c128": (8000, 3000), "c1": (100, 50), "c16": (1200, 400)}


def points(night, results, gpus=8):
    """A result is a throughput and a TTFT p99, or as much of that as the run gave."""
    time = datetime(2026, 3, 1) + timedelta(days=night)
    return [
        Point(case, "B200", f"v{night}", night, time, 0, gpus, dict(zip(NAMES, got, strict=False)))
        for case, got in results.items()
    ]


def within(most, per_gpu=True):
    return Yardstick(THROUGHPUT, per_gpu, {"ttft_p99": most})


def served(history, yardstick):
    found = capacities(sweeps(history, LOADS), yardstick)
    return [(one.best and yardstick.served(one.best), one.is_partial) for one in found]


def test_the_best_point_is_one_that_was_measured_and_is_known_to_meet_the_limits():
    [sweep] = sweeps(points(0, WHOLE), LOADS)
    [unknown] = sweeps(points(0, WHOLE | {"c128": (8000,)}), LOADS)

    assert [point.case_name for point in sweep.points] == list(LOADS)
    assert within(2999).best(sweep).case_name == "c16"
    assert within(3000).best(sweep).case_name == "c128"
    assert within(10).best(sweep) is None
    assert within(9999).best(unknown).case_name == "c16"


def test_capacity_is_for_each_gpu_that_the_run_had():
    history = points(0, WHOLE) + points(1, WHOLE, gpus=4) + points(2, WHOLE, gpus=None)

    assert served(history, within(500)) == [(150, False), (300, False)]
    assert served(history, within(500, per_gpu=False)) == [(1200, False)] * 3


def test_a_load_that_was_not_run_is_no_loss_of_capacity_but_one_over_the_limit_is():
    light = {"c1": (100, 50)}
    history = [
        *points(0, WHOLE),
        *points(1, light),
        *points(2, WHOLE | {"c16": ()}),
        *points(3, WHOLE | {"c16": (1200, 600)}),
        *points(4, WHOLE),
        *points(30, light),
        *points(31, {"c1": (100, 900)}),
    ]

    assert served(history, within(500, per_gpu=False)) == [
        *[(1200, False), (100, True), (100, True), (100, False), (1200, False)],
        *[(100, False), (None, False)],
    ]


def test_a_rerun_of_one_load_is_not_the_newest_curve_until_the_others_have_long_stopped():
    history = points(0, WHOLE) + points(1, {"c1": (100, 50)})

    assert newest(sweeps(history, LOADS)).commit == "v0"
    assert newest(sweeps(history + points(20, {"c1": (100, 50)}), LOADS)).commit == "v20"


def test_the_latency_drawn_is_the_one_that_most_points_have():
    def having(*names):
        return Point("a", "B200", "v", 0, datetime.min, 0, 1, dict.fromkeys(names, 1.0))

    both, mean = having("ttft_p99", "ttft_mean"), having("ttft_mean")

    assert nearest_metric("ttft_p99", [both]).name == "ttft_p99"
    assert nearest_metric("ttft_p99", [both, mean]).name == "ttft_mean"
    assert nearest_metric("tpot_median", [both]) is None
