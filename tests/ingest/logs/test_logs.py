"""Events and run status from logs."""

import pytest

from ingest import files
from ingest.logs.lines import varying_removed
from tests.samples import (
    CLONE_FAILED,
    READY,
    TIME_LIMIT,
    crash,
    iteration,
    jit_miss,
    livelock,
    serving,
)

FACTS = ("--commit", "abc1234", "--gpu", "B200")
NODE_FAILURE = TIME_LIMIT.replace("TIME LIMIT", "NODE FAILURE")


@pytest.mark.parametrize(
    ("log", "status", "kind", "text"),
    [
        (crash("ValueError: bad shape"), "failed", "crash", "ValueError: bad shape"),
        (crash("torch._dynamo.exc.Unsupported: no"), "failed", "crash", "Unsupported: no"),
        (["[rank1]: AssertionError"], "failed", "crash", "AssertionError"),
        (
            ["KeyError: 'a'", "During handling of the above exception, another", "OSError: gone"],
            "failed",
            "crash",
            "OSError: gone",
        ),
        (
            ["ImportError: no triton", READY, "TypeError: real"],
            "failed",
            "crash",
            "TypeError: real",
        ),
        (
            ["3: [TensorRT-LLM][ERROR] CUDA runtime error in launch: illegal"],
            "failed",
            "crash",
            "CUDA",
        ),
        (["NCCL error in: all_reduce, unhandled system error"], "failed", "crash", "NCCL error"),
        (
            ["run.sh: line 3: 41 Segmentation fault (core dumped)"],
            "failed",
            "crash",
            "Segmentation",
        ),
        (
            crash("torch.OutOfMemoryError: CUDA out of memory. Tried 2 GiB"),
            "failed",
            "oom",
            "2 GiB",
        ),
        (["slurmstepd: error: Detected 1 oom_kill event"], "failed", "oom", "oom_kill"),
        (["Error: No such option: --tp"], "failed", "bad_arguments", "--tp"),
        ([*crash("ValueError: first"), TIME_LIMIT], "failed", "crash", "ValueError: first"),
        (livelock(), "hung", "hang", "iter = 0"),
        (["OSError: caught early", *livelock()[1:]], "hung", "hang", "iter = 0"),
        ([READY, "TimeoutError: waited", TIME_LIMIT], "hung", "hang", "TIME LIMIT"),
        (
            [
                "Pyspy failed to dump PID 7. Error: not found",
                "[TP0] Scheduler watchdog timeout (self.watchdog_timeout=300)",
            ],
            "hung",
            "hang",
            "watchdog",
        ),
        (["[Rank 1] Watchdog caught collective operation timeout: x"], "hung", "hang", "Watchdog"),
        (CLONE_FAILED, "infra", "infra", "could not read Username"),
        (crash("OSError: [Errno 28] No space left on device"), "infra", "infra", "No space"),
        (
            [READY, "RuntimeError: NCCL error: peer gone", NODE_FAILURE],
            "infra",
            "infra",
            "NODE FAILURE",
        ),
    ],
)
def test_the_log_says_why_a_run_has_no_result(project, log, status, kind, text):
    project.night(0, throughput=None, log=log)
    project.ingest()

    [run] = project.sql("SELECT status, last_lines FROM runs")
    [event] = project.sql("FROM events WHERE kind <> 'error'")
    assert (run["status"], event["kind"]) == (status, kind)
    assert text in event["text"]
    assert text in log[event["line"] - 1]
    assert run["last_lines"].endswith(log[-1])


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
def test_a_run_with_a_result_is_ok_and_keeps_what_slowed_it(project, log, events):
    project.night(0, log=log)
    project.ingest()

    assert project.column("SELECT status FROM runs") == ["ok"]
    assert [
        list(row.values()) for row in project.sql("SELECT kind, occurrences, seconds FROM events")
    ] == events


def test_a_stall_belongs_to_the_client_that_was_measured_at_the_time(project):
    steps = [
        iteration(100 * n, time=time)
        for n, time in enumerate(["02:00:00", "02:00:40", "02:02:10", "02:02:40", "02:04:00"])
    ]
    log = [
        READY,
        steps[0],
        jit_miss(30000, "warm"),
        steps[1],
        steps[2],
        jit_miss(20000),
        *steps[3:],
    ]
    project.write("results/server.log", log)
    for load, ended in ((1, "020200"), (4, "020300")):
        project.write(
            f"results/{load}.json",
            serving(600 + load, max_concurrency=load, date=f"20260608-{ended}"),
        )
    project.ingest("--case", "r1", *FACTS)

    assert project.column("SELECT case_name[-4:] || ' ' || seconds FROM events") == ["con4 20.0"]


def test_rules_in_the_settings_add_events_and_silence_lines(project):
    project.settings("""
        [[log_rules]]
        kind = "gc_pause"
        pattern = 'GC took (?P<seconds>[\\d.]+) s'
        [[log_rules]]
        kind = "harmless"
        pattern = 'ValueError: known'""")
    project.night(0, log=[READY, "GC took 2.5 s", "ValueError: known"])
    project.ingest()
    assert project.sql("SELECT kind, seconds FROM events") == [{"kind": "gc_pause", "seconds": 2.5}]

    project.settings('[[log_rules]]\nkind = "x"\npattern = "(unclosed"')
    assert "not valid RE2" in project.ingest(code=2).stderr


def test_line_numbers_hold_across_blocks_and_a_very_long_line(project):
    filler = [iteration(1)] * (2 * files.BLOCK // len(iteration(1)))
    log = [READY, *filler, "x" * (3 * files.BLOCK), jit_miss()]
    project.night(0, log=log)
    project.ingest()

    assert project.column("SELECT line FROM events") == [len(log)]


def test_the_real_logs_give_their_events(project, shared):
    for folder in (shared / "samples/logs").glob("*/"):
        if folder.is_dir():
            project.run("ingest", folder, "--case", folder.name, *FACTS)

    def events(case, kind):
        return project.sql(f"FROM events WHERE case_name = '{case}' AND kind = '{kind}'")

    runs = project.sql("SELECT case_name, status FROM runs")
    assert len(runs) == 6
    assert all(
        run["status"] == ("ok" if "healthy" in run["case_name"] else "failed") for run in runs
    )
    assert events("healthy-kv-cache-full", "kv_cache_full")[0]["percent"] > 99
    assert events("healthy-warm-prefix-cache", "prefix_cache")[0]["percent"] == 47.2
    assert events("healthy-tracebacks", "crash") == []
    [first], [second] = events("crash-at-start-1", "crash"), events("crash-at-start-2", "crash")
    assert first["text"].startswith("RuntimeError: shape '[332, -1]' is invalid")
    assert first["signature"] == second["signature"]
    assert [one["text"] for one in events("crash-under-load", "crash")] == [
        "RuntimeError: Engine loop has died"
    ]
    assert sorted(one["case_count"] for one in project.incidents()) == [1, 2]


@pytest.mark.parametrize(
    ("message", "varying"),
    [
        ("FileNotFoundError: No such file: '/psm_{}'", ["b6589fc6", "abcdefab"]),
        ("RuntimeError: lost the peer on host {}", ["lyris0142", "gpu-a7x", "nvl72d031-T05"]),
        ("OSError: cannot load {}.so", ["tmpx_kqzabc", "tmp81jd_0aa"]),
        ("ValueError: request {} is too long", ["chatcmpl-9f3a77e1", "chatcmpl-00b1c2d3"]),
    ],
)
def test_one_fault_has_one_signature(message, varying):
    assert len({varying_removed(message.format(one)) for one in varying}) == 1


def test_two_validation_errors_are_two_faults(project):
    for case, reason in (("a", "no such dtype"), ("b", "heads must divide")):
        log = [
            "(APIServer pid=1) pydantic_core.ValidationError: 1 validation error for VllmConfig",
            f"(APIServer pid=1)   Value error, {reason} [type=value_error, input_value=1]",
        ]
        project.night(0, case, None, log)
    project.ingest()

    assert ["heads must divide”" in one["summary"] for one in project.incidents()] == [False, True]


@pytest.mark.parametrize(
    "line", ["non-default args: {'tp': 2}", "server_args=ServerArgs(tp=2)", "server_args={'tp': 2}"]
)
def test_the_servers_own_flags_are_config(project, line):
    project.night(0, log=[line, READY])
    project.ingest()

    assert project.column("SELECT value FROM run_config WHERE key = 'server.tp'") == ["2"]
