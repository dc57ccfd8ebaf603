"""What slowed a run that finished."""

import pytest

from tests.ingest.logs.reading import POST, STOP, read, read_sweep, result, stats
from tests.samples import READY, crash, iteration, jit_miss

FIRED_UP = "[2026-06-08 02:00:00] The server is fired up and ready to roll!"


def built(name="[module_moe]", seconds=41.2, prefix="[aiter]"):
    return f"{prefix} \x1b[32mfinish build {name}, cost {seconds}s \x1b[0m"


def compiled(seconds, rank=0, time="02:00:10"):
    return (
        f"[2026-06-08 {time} TP{rank}] Triton kernel '_fwd' took {seconds} s to compile after "
        "serving started."
    )


@pytest.mark.parametrize(
    ("log", "events"),
    [
        ([jit_miss(), READY], []),
        (
            [READY, "JIT Warmup: Warmup for 8 tokens", "[Autotuner] tactic 3: CUDA out of memory"],
            [],
        ),
        ([READY, "INFO:     Shutting down", *crash("ValueError: late")], []),
        ([READY, *crash("ValueError: caught")], [["error", 1, None]]),
        ([READY, jit_miss(20000), jit_miss(21000), jit_miss(19000)], [["jit_stall", 1, 21]]),
        (
            [
                READY,
                iteration(1),
                jit_miss(9000),
                iteration(2, step_ms=9012),
                iteration(80),
                jit_miss(9000),
            ],
            [["jit_stall", 2, 18]],
        ),
        ([jit_miss(9000), "[TRT-LLM] [I] Warmup done.", jit_miss(4000)], [["jit_stall", 1, 4]]),
        ([READY, iteration(1), iteration(2, step_ms=20000)], [["stall", 1, 20]]),
        ([READY, iteration(1, scheduled=0), iteration(2, step_ms=20000)], []),
        (
            [
                READY,
                *(
                    f"iter = {n}, elapsed_time = {s}s, num_scheduled_requests: 10"
                    for n, s in enumerate([0.005, 12.5])
                ),
            ],
            [["stall", 1, 12.5]],
        ),
        (
            [READY, "Triton kernel JIT compilation during inference: _topk. Slow."],
            [["jit_stall", 1, None]],
        ),
        (
            [
                "The server is fired up and ready to roll!",
                "KV cache pool is full. Retract requests. #retracted_reqs: 4",
            ],
            [["preemption", 4, None]],
        ),
    ],
)
def test_a_run_with_a_result_is_ok_and_keeps_what_slowed_it(tmp_path, log, events):
    logged = read(tmp_path, log, result=result())
    assert logged.status is None
    assert [[event.kind, event.occurrences, event.seconds] for event in logged.events] == events


@pytest.mark.parametrize(
    ("log", "stalls"),
    [
        ([READY, built(), FIRED_UP], {}),
        ([FIRED_UP, "[aiter] import [module_moe] under /jit/module_moe.so"], {}),
        ([FIRED_UP, built(), built(prefix="[2026-06-08 02:01:00 TP2]")], {"module_moe": 41.2}),
        (
            [FIRED_UP, built(prefix="INFO core.py:461:"), built("[b]", 2)],
            {"module_moe": 41.2, "b": 2},
        ),
        ([FIRED_UP, built(), *["busy"] * 201, built()], {"module_moe": 82.4}),
        ([FIRED_UP, built("/root/.aiter/build/pa_d3ad", 20.5)], {"pa_d3ad": 20.5}),
        ([FIRED_UP, compiled(1.25), compiled(1.5, 1, "02:00:11")], {"_fwd": 1.5}),
        ([FIRED_UP, compiled(1.25), compiled(1.25, time="02:00:30")], {"_fwd": 2.5}),
        ([FIRED_UP, *(compiled(s, rank) for rank in (0, 1) for s in (1.0, 2.0))], {"_fwd": 3}),
        ([FIRED_UP, *(compiled(s, rank) for s in (1.0, 2.0) for rank in (0, 1))], {"_fwd": 3}),
        (
            [FIRED_UP, "Entering DeepGEMM JIT Pre-Compile session. It may take a long time"],
            {"DeepGEMM pre-compile session": None},
        ),
    ],
)
def test_a_build_counts_once_and_not_in_the_warm_up(tmp_path, log, stalls):
    events = read(tmp_path, log, result=result()).events
    assert {
        event.signature: event.seconds for event in events if event.kind == "jit_stall"
    } == stalls
    assert len(events) == len(stalls)


def test_a_build_that_the_clients_warm_up_caused_does_not_count(tmp_path):
    log = [FIRED_UP, built(), stats("02:01:01"), stats("02:02:00")]
    assert read(tmp_path, log, result=result(ended="02:02:00")).events == ()


COMPILED = "INFO [monitor.py:1] torch.compile took 30.00 s in total"
BUILDING = "INFO - core.py:1 - flashinfer.jit: Building JIT module toy_attn; this can take minutes"


@pytest.mark.parametrize(
    ("log", "stalls"),
    [
        ([COMPILED], []),
        ([COMPILED, BUILDING, built(), jit_miss(), stats()], []),
        ([COMPILED, stats(), BUILDING], ["toy_attn"]),
        ([BUILDING, POST, COMPILED], ["torch.compile"]),
        ([COMPILED, compiled(2.0)], ["_fwd"]),
        ([READY, STOP, "non-default args: {}", COMPILED, stats()], []),
        ([COMPILED, "INFO main: worker for org/toy has been initialized", BUILDING], ["toy_attn"]),
        ([COMPILED, "Model registration succeeded; processing queued", BUILDING], ["toy_attn"]),
    ],
)
def test_compilation_is_a_stall_only_once_the_server_is_up(tmp_path, log, stalls):
    assert [event.signature for event in read(tmp_path, log, result=result()).events] == stalls


def test_sglangs_prefill_batches_give_a_hit_rate_by_tokens(tmp_path):
    warm_up, *batches = (
        f"Prefill batch, #new-seq: 1, #new-token: {new}, #cached-token: {cached}, token usage: 0.1"
        for new, cached in [(5000, 0), (100, 700), (200, 0)]
    )
    [event] = read(tmp_path, [warm_up, FIRED_UP, *batches], result=result()).events
    assert (event.kind, event.percent, event.line) == ("prefix_cache", 70, 4)


@pytest.mark.parametrize(
    ("batches", "runs", "rates"), [(9, 2, [25]), (9000, 1, [25]), (9000, 2, [])]
)
def test_the_end_of_a_long_log_gives_no_hit_rate_to_a_sweep(tmp_path, batches, runs, rates):
    log = [FIRED_UP, *["Prefill batch, #new-token: 30, #cached-token: 10"] * batches]
    told, _ = read_sweep(tmp_path, [log], [result(load) for load in range(runs)])
    assert [event.percent for event in told[0].events] == rates


def test_kv_transfer_time_is_the_mean_of_the_transfers(tmp_path):
    log = [
        f"KV Transfer metrics: Num successful transfers={count}, Avg xfer time (ms)={ms}, P90"
        for count, ms in [(30, 2.0), (0, 0), (10, 6.0)]
    ]
    assert read(tmp_path, [READY, *log], result=result()).values == {"kv_transfer_time": 3}


def accepted(length, drafted, time="02:00:10"):
    return (
        f"INFO 06-08 {time} [metrics.py:1] SpecDecoding metrics: Mean acceptance length: {length}, "
        f"Drafted throughput: 9.00 tokens/s, Accepted: 1 tokens, Drafted: {drafted} tokens, "
    )


def decoded(length, running):
    return f"Decode batch, #running-req: {running}, #token: 9, accept len: {length}, accept rate: 1"


@pytest.mark.parametrize("line", [accepted, decoded])
def test_acceptance_length_is_the_mean_by_load_after_the_warm_up(tmp_path, line):
    logged = read(tmp_path, [line(1.0, 50), READY, line(3.0, 90), line(2.0, 10)], result=result())
    assert logged.values == {"acceptance_length": pytest.approx(2.9)}


def test_each_run_of_a_sweep_has_the_acceptance_length_of_its_own_minute(tmp_path):
    log = [FIRED_UP, accepted(3.0, 9, "02:00:50"), accepted(2.0, 9, "02:02:50")]
    told, _ = read_sweep(tmp_path, [log], [result(1, "02:01:00"), result(4, "02:03:00")])
    assert [one.values["acceptance_length"] for one in told] == [3, 2]
