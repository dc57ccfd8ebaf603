import pytest

from data.model.judged import judged, keeps_up
from data.model.metrics import Metric, metric_named
from data.model.settings import Detection, MetricSetting, Settings

RATE = "output_token_throughput"
MAIN = [RATE, "ttft_p99", "tpot_median"]
OWN = [Metric(name, name, higher_is_better=True) for name in ("gsm8k", "joy", "cost")]
JOY = {"joy": MetricSetting("higher")}


def among(*names, settings=None, **options):
    return judged(settings or Settings(), [*map(metric_named, names), *OWN], **options)


def test_what_users_feel_is_judged_after_the_main_metrics_at_wide_margins():
    others = "startup_time", "itl_p99", "ttft_median", "kv_cache_size", "gpu_clock", "e2el_p99"
    assert list(among(*others, *MAIN, settings=Settings(metrics=JOY)).items()) == [
        *((name, 0) for name in (*MAIN, "gsm8k")),
        ("itl_p99", 50),
        ("joy", 0),
        ("ttft_median", 30),
        ("kv_cache_size", 10),
        ("startup_time", 50),
    ]


def test_a_stated_list_is_all_that_is_judged():
    settings = Settings(detection=Detection(metrics=(RATE, "itl_p99")), metrics=JOY)
    assert among(*MAIN, "itl_p99", "startup_time", settings=settings) == {RATE: 0, "itl_p99": 0}


def test_a_generation_only_case_is_judged_on_its_step_time():
    found = among(*MAIN, "ttft_median", "device_step_time_mean")
    assert list(found) == ["device_step_time_mean", "gsm8k"]


def test_below_saturation_latency_leads_and_throughput_must_collapse():
    assert list(among(*MAIN, is_unsaturated=True).items())[:3] == [
        ("tpot_median", 0),
        ("ttft_p99", 0),
        (RATE, 25),
    ]
    assert among(RATE, is_unsaturated=True)[RATE] == 0


@pytest.mark.parametrize(
    ("asked", "reached", "expected"),
    [(1, [0.9, 0.3, 0.92], True), (8, [5.3], False), (None, [5], False), (1, [], False)],
)
def test_a_server_keeps_up_if_it_usually_reaches_the_set_rate(asked, reached, expected):
    assert keeps_up(asked, reached) == expected
