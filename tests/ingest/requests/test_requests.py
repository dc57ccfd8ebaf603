import json
from itertools import product

import pytest

from data.errors import UserError
from data.model.requests import PERCENTILES
from ingest.requests.inline import timings_in
from ingest.requests.side_files import is_side_file, read_side_file
from tests.traces import detailed, stall

MEDIAN = PERCENTILES.index(50)


def without_starts(result, **settings):
    return {key: item for key, item in result.items() if key != "start_times"} | settings


def each_request(result):
    return zip(result["start_times"], result["ttfts"], result["itls"], strict=True)


def pauses(result):
    return [(round(pause.seconds), pause.requests) for pause in timings_in(result).pauses]


VARIANTS = {
    "start times": lambda result: result,
    "sent in turn": without_starts,
    "sent at a rate": lambda result: without_starts(result, request_rate=4.0),
}


def test_the_summary_has_the_distributions_and_the_token_rate():
    result = detailed(waits=stall(20))
    summary = timings_in(result)
    assert summary.count == 32
    assert summary.ttft_ms[MEDIAN] == pytest.approx(100, rel=0.02)
    assert summary.tpot_ms[MEDIAN] == pytest.approx(20, rel=0.02)
    assert summary.e2el_ms[-1] == pytest.approx(21_080, rel=0.01)
    assert sum(summary.token_rate) * summary.slice_seconds == pytest.approx(1600, rel=0.001)
    assert summary.token_rate.count(0) * summary.slice_seconds == pytest.approx(20, abs=0.6)
    assert summary.pauses[0].start_seconds == pytest.approx(3.72, abs=0.05)
    assert (summary.pause_count, summary.paused_seconds) == (1, pytest.approx(20, abs=0.05))
    worked_out = timings_in(without_starts(result))
    assert worked_out.pauses == summary.pauses and len(worked_out.token_rate) == 100


@pytest.mark.parametrize("variant", VARIANTS.values(), ids=VARIANTS)
def test_a_pause_of_all_requests_counts_once(variant):
    assert pauses(variant(detailed(waits=stall(20)))) == [(20, 4)]
    assert sorted(pauses(variant(detailed(waits=stall(5) | stall(9, 6))))) == [(5, 4), (9, 4)]
    assert pauses(variant(detailed(waits=stall(5) | stall(5, token=30)))) == [(5, 4)] * 2


@pytest.mark.parametrize("variant", VARIANTS.values(), ids=VARIANTS)
@pytest.mark.parametrize(
    "result",
    [
        detailed(),
        detailed(gap=1.5),
        detailed(waits=stall(0.7)),
        detailed(waits={(5, 20): 3}),
        detailed(streams=16, waits={(20, 20): 3, (21, 20): 3}),
        detailed(streams=1, ttft=8),
        detailed(streams=4, ttft=8),
    ],
    ids=["calm", "slow", "brief", "one waits", "two preempted", "prefill", "prefill in waves"],
)
def test_what_is_no_pause(variant, result):
    assert pauses(variant(result)) == []


def test_the_event_is_what_the_log_does_not_tell_of():
    timings = timings_in(detailed(waits=stall(20)))
    event = timings.event("result.json", 0)
    assert event.text == "No token for 20.0 s with 4 requests in flight, 3.7 s into the run"
    assert round(timings.event("result.json", 5).seconds) == 15
    assert timings.event("result.json", 18.5) is timings.event("result.json", 60) is None
    assert timings.confirms(18.5) and not timings.confirms(60)
    assert timings_in(detailed()).event("result.json", 0) is None


def test_an_idle_server_has_not_paused():
    result = detailed(streams=1)
    result["start_times"] = [start + 30 * n for n, start in enumerate(result["start_times"])]
    assert pauses(result) == []


def test_a_pause_before_the_first_token_is_found_beyond_the_usual_wait():
    assert pauses(detailed(ttft=2, waits=stall(20, token=0))) == [(20, 4)]


def test_prefill_that_holds_up_the_other_requests_is_no_pause():
    # Each request's 2 s of prefill stops the one before it, halfway through.
    gaps = [0.02] * 10 + [2.0] + [0.02] * 9
    starts = [2.2 * number for number in range(12)]
    assert pauses({"start_times": starts, "ttfts": [2.0] * 12, "itls": [gaps] * 12}) == []


def test_a_wait_that_sglang_divided_among_a_chunks_tokens_is_one_pause():
    result = without_starts(detailed())
    for number, tokens in zip(range(12, 16), (2, 3, 4, 5), strict=True):
        result["itls"][number][20 : 20 + tokens] = [20 / tokens] * tokens
    assert pauses(result | {"duration": result["duration"] + 20}) == [(20, 4)]


def test_start_times_are_not_made_up_when_they_do_not_fit_the_duration():
    assert timings_in(without_starts(detailed(), duration=100)).token_rate == ()


def test_failed_requests_are_left_out():
    result = detailed()
    result["errors"][0], result["ttfts"][0], result["ttfts"][1] = "timed out", 600, 0
    summary = timings_in(result)
    assert summary.count == 30 and summary.ttft_ms[-1] < 200


def test_many_pauses_are_counted_and_few_kept():
    waits = {key: 3 for token in range(1, 31) for key in stall(3, token=token)}
    summary = timings_in(detailed(waits=waits))
    assert (len(summary.pauses), summary.pause_count) == (20, 30)


def test_lists_of_another_shape_cost_the_result_nothing():
    odd = [None, "x", -1, [], [[1]], {}, float("nan"), float("inf"), 10**400, True]
    for key in ("ttfts", "itls", "start_times", "output_lens", "duration", "max_concurrency"):
        for item, variant in product(odd, VARIANTS.values()):
            result = variant(detailed(rounds=1))
            whole = result | {key: item}
            if isinstance(result.get(key), list):
                result[key][0] = item
            for summary in map(timings_in, (whole, result)):
                assert summary is None or 0 < min(summary.ttft_ms) <= max(summary.e2el_ms) < 1e10


def test_tools_without_token_times_give_distributions():
    one = {"time_to_first_token_ms": 100, "request_latency": 1.1, "output_tokens": 51}
    successful = [one | {"request_start_time": 1e9 + 1.1 * number} for number in range(5)]
    guidellm = timings_in({"requests": {"successful": successful}})
    assert sum(guidellm.token_rate) * guidellm.slice_seconds == pytest.approx(255, rel=0.001)
    sampled = {"metrics": {"request_totals": {"successful": 90}}}
    assert timings_in({"requests": {"successful": successful}} | sampled).token_rate == ()
    one = {"ttft": 100, "e2e_latency": 1100, "num_output_tokens": 51, "error_code": None}
    metrics = [one, one | {"error_code": 500}]
    genai = timings_in({"individual_request_metrics": metrics, "_time_unit": "ms"})
    assert genai.count == 1 and genai.token_rate == ()
    for summary in (guidellm, genai):
        assert (summary.ttft_ms[0], summary.tpot_ms[0], summary.e2el_ms[0]) == (100, 20, 1100)


def test_aiperf_export(tmp_path):
    def record(start, ttft, gaps, phase="profiling"):
        times = {
            "time_to_first_token": 1000 * ttft,
            "request_latency": 1000 * (ttft + sum(gaps)),
            "inter_chunk_latency": [1000 * gap for gap in gaps],
        }
        about = {"request_start_ns": round(1e9 * start), "benchmark_phase": phase}
        metrics = {name: {"value": value, "unit": "ms"} for name, value in times.items()}
        return json.dumps({"metadata": about, "metrics": metrics}) + "\n"

    lines = [record(*one) for one in each_request(detailed(waits=stall(20)))]
    path, result = tmp_path / "profile_export.jsonl", tmp_path / "profile_export_aiperf.json"
    path.write_text(record(800, 60, [0.02], "warmup") + "".join(lines))
    summary = read_side_file(path, {result: 32})[result]
    assert (summary.count, summary.pause_count, round(summary.paused_seconds)) == (32, 1, 20)
    path.write_text("".join(lines)[:-50])
    with pytest.raises(UserError, match=r"profile_export\.jsonl: .* cut off"):
        read_side_file(path, {result: 32})


def test_inference_perf_requests_go_to_their_stages(tmp_path):
    records = []
    for start, ttft, gaps in each_request(detailed(waits=stall(20, round_=6))):
        times = [start + ttft + sum(gaps[:token]) for token in range(50)]
        info = {"output_token_times": times, "output_tokens": 50}
        records.append({"start_time": start, "info": {"response_metrics": info}, "error": None})
    path = tmp_path / "per_request_lifecycle_metrics.json"
    path.write_text(json.dumps(records[::-1]))
    first, second = (tmp_path / f"stage_{number}_lifecycle_metrics.json" for number in (2, 10))
    found = read_side_file(path, {second: 20, first: 12})
    assert [(found[one].count, found[one].pause_count) for one in (first, second)] == [
        *[(12, 0), (20, 1)]
    ]
    assert read_side_file(path, {second: 20}) == {}


def test_llmperf_responses_go_to_the_summary_of_the_same_name(tmp_path):
    path = tmp_path / "llama_550_150_individual_responses.json"
    one = {"ttft_s": 0.1, "end_to_end_latency_s": 2, "number_output_tokens": 9, "error_code": None}
    path.write_text(json.dumps([one, one | {"error_code": 429}]))
    ours, other = (tmp_path / f"llama_550_{length}_summary.json" for length in (150, 1500))
    assert is_side_file(path) and not is_side_file(ours)
    found = read_side_file(path, {ours: 1, other: 1})
    assert list(found) == [ours] and found[ours].e2el_ms[0] == 2000


def test_real_files(shared):
    samples = shared / "samples"
    vllm = timings_in(json.loads((samples / "vllm/serve_2024_detailed.json").read_text()))
    assert (vllm.count, vllm.pause_count) == (13, 0)
    genai = timings_in(json.loads((samples / "genai-bench/61_of_69_completed.json").read_text()))
    assert genai.count == 61
    result = samples / "aiperf/ok/profile_export_aiperf.json"
    aiperf = read_side_file(result.with_name("profile_export.jsonl"), {result: None})[result]
    assert aiperf.count == 3 and aiperf.tpot_ms[MEDIAN] == pytest.approx(5.2, abs=0.2)
