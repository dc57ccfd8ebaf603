"""Why a run has no result, and which lines are kept to show it."""

import pytest

from ingest.files import MIB
from ingest.logs.lines import varying_removed
from tests.ingest.logs.reading import (
    DIED,
    HEALTH,
    POST,
    SCHEDULER_DIED,
    STOP,
    read,
    stats,
    traceback,
)
from tests.samples import CLONE_FAILED, READY, TIME_LIMIT, crash, livelock

NODE_FAILURE = TIME_LIMIT.replace("TIME LIMIT", "NODE FAILURE")
CANCELLED = TIME_LIMIT.replace(" DUE TO TIME LIMIT", "")
HUB = "for url: https://hub.example.com/org/model/resolve/main/config.json"
BUSY_HUB = f"HfHubHTTPError: 429 Client Error: Too Many Requests {HUB}. Retry after 30 seconds"
RETRYING = "Retrying in 1s [Retry 1/5]."
LOADED = "INFO 06-08 02:00:01 [loader.py:1] Loading weights took 4.20 seconds"
SEGFAULT = "[n3:1722 :0:1777] Caught signal 11 (Segmentation fault: address not mapped)"
BATON = "[aiter] waiting for baton release at /aiter/jit/build/lock_module_moe"
BROADCAST = "INFO [shm.py:1] No available shared memory broadcast block found in 60 seconds."
UNHEALTHY = "Health check failed. Server couldn't get a response from detokenizer for last 20 s."


def assert_root(logged, log, status, kind, text):
    [event] = [event for event in logged.events if event.kind != "error"]
    assert (logged.status, event.kind, event.fatal) == (status, kind, True)
    assert text in event.text
    assert text in log[event.line - 1]
    assert text in logged.last_lines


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
def test_the_log_says_why_a_run_has_no_result(tmp_path, log, status, kind, text):
    assert_root(read(tmp_path, log), log, status, kind, text)


@pytest.mark.parametrize(
    ("signature", "line"),
    [
        (
            "GPU already in use",
            "ValueError: Free memory on device (9.1/80 GiB) on startup is less than desired",
        ),
        ("GPU already in use", "RuntimeError: The memory capacity is unbalanced. Some GPUs may"),
        ("port in use", "OSError: [Errno 98] Address already in use"),
        (
            "port in use",
            "ERROR:    [Errno 98] error while attempting to bind: address already in use",
        ),
        ("port in use", "ValueError: rpc_port at 30235 is not available in 30 seconds."),
        ("no accelerator", "RuntimeError: No CUDA GPUs are available"),
        ("no accelerator", "RuntimeError: No HIP GPUs are available"),
        ("no accelerator", "RuntimeError: Failed to infer device type, please set"),
        (
            "no accelerator",
            "RuntimeError: No accelerator (CUDA, XPU) or platform plugin is available.",
        ),
        ("faulty node", "RuntimeError: CUDA error: uncorrectable NVLink error detected during the"),
        (
            "faulty node",
            "[88.1] NVRM: Xid (PCI:0000:3b:00): 79, pid=1, GPU has fallen off the bus.",
        ),
        (
            "faulty node",
            "[88.1] NVRM: Xid (PCI:0000:3b:00): 48, pid=1, An uncorrectable double bit",
        ),
        (
            "driver not ready",
            "RuntimeError: Unexpected error. Error 802: system not yet initialized",
        ),
        ("driver not ready", "RuntimeError: Error 804: forward compatibility was attempted"),
        ("model hub unavailable", BUSY_HUB),
        (
            "model hub unavailable",
            f"requests.exceptions.HTTPError: 502 Server Error: Bad Gateway {HUB}",
        ),
        ("pod evicted", "Reason:  Evicted"),
        ("pod evicted", "The node was low on resource: ephemeral-storage."),
        ("job cancelled", CANCELLED),
        ("job preempted", TIME_LIMIT.replace("TIME LIMIT", "PREEMPTION")),
    ],
)
def test_a_fault_of_the_machine_is_infra(tmp_path, signature, line):
    logged = read(tmp_path, [line, "RuntimeError: Engine failed. See root cause above."])
    assert (logged.status, logged.events[0].signature) == ("infra", signature)


@pytest.mark.parametrize(
    ("kind", "line"),
    [
        ("oom", "Aborting with error : HSA_STATUS_ERROR_OUT_OF_RESOURCES: The runtime failed"),
        ("oom", "ValueError: To serve at least one request with the model's max seq len (8)"),
        ("oom", "RuntimeError: Prefill out of memory. Try to lower your batch size."),
        ("oom", "[TP0] Decode out of memory. Try to lower your batch size."),
        ("oom", "RuntimeError: Out of memory. Try to lower your batch size."),
        ("oom", "ValueError: Not enough host memory available. Requesting 900.00 GB"),
        ("oom", "Out of memory: Killed process 41 (python)"),
        ("oom", "      Reason: OOMKilled"),
        ("crash", "Memory access fault by GPU node-3 (Agent handle: 0x55) on address 0x7f."),
        ("crash", "[88.1] NVRM: Xid (PCI:0000:3b:00): 31, pid=1, MMU Fault"),
        ("crash", "[aiter] build [module_moe] under /aiter/jit/build/module_moe failed !!!!!!"),
        ("crash", "HTTPError: 503 Server Error: Unavailable for url: http://localhost:8000/health"),
        ("crash", "OSError: 429 Client Error: Too Many for url: http://n3:8000/v1/completions"),
        ("crash", f"RepositoryNotFoundError: 404 Client Error: Not Found {HUB}"),
        ("hang", "[TP0] Scheduler watchdog timeout (self.watchdog_timeout=300, self.soft=False)"),
        ("hang", "TimeoutError: RPC call to execute_model timed out."),
        ("hang", "[TRT-LLM] [E] Hang detected after 300 seconds."),
        ("hang", BATON),
        ("hang", BROADCAST),
        ("hang", UNHEALTHY),
    ],
)
def test_a_fault_of_the_program_has_its_kind(tmp_path, kind, line):
    logged = read(tmp_path, [line, POST])
    assert (logged.status, logged.events[0].kind) == ("hung" if kind == "hang" else "failed", kind)


@pytest.mark.parametrize(
    "log",
    [
        ["INFO Port 29500 is already in use, trying port 29501"],
        ["Free memory on device (78/80 GiB) on startup. Desired GPU memory utilization is 0.9"],
        ["WARNING The memory capacity is unbalanced. Some GPUs may be occupied"],
        ["The memory capacity is unbalanced. Some GPUs may be occupied", LOADED],
        ["[TP0] Scheduler watchdog timeout (self.watchdog_timeout=300, self.soft=True)"],
        ["Triton kernel 'fwd' device-loaded after serving started (free device mem: 0.1 GiB)."],
        ["Evicted 12 blocks from the cache", '"OOMKilled": false, docker --oom-kill-disable'],
        ["[aiter] waiting for baton release at /tmp/aiter_configs/gemm.csv.lock"],
        [BATON, "[aiter] finish build [module_moe], cost 41.2s"],
        [BROADCAST, BROADCAST, stats()],
        livelock()[:5],
        [UNHEALTHY, "[TP0] Decode batch, #running-req: 4"],
        [*traceback(BUSY_HUB), RETRYING, LOADED],
        [*traceback("ValueError: skipped", "WARNING 06-08 02:00:01 [x.py:1] ")],
    ],
)
def test_what_passed_or_is_harmless_is_no_cause(tmp_path, log):
    logged = read(tmp_path, log)
    assert logged.status is None
    assert not any(event.fatal for event in logged.events)


@pytest.mark.parametrize(
    ("log", "status", "kind", "text"),
    [
        # A hiccup neither excuses nor hides what follows, unless it is the last attempt too.
        ([*traceback(BUSY_HUB), RETRYING, *traceback("KeyError: 'w'")], "failed", "crash", "'w'"),
        ([f"WARNING {BUSY_HUB}", *traceback("KeyError: 'w'")], "failed", "crash", "'w'"),
        ([f"{BUSY_HUB}, retrying", *traceback("KeyError: 'w'")], "failed", "crash", "'w'"),
        ([*traceback(BUSY_HUB), LOADED, TIME_LIMIT], "hung", "hang", "TIME LIMIT"),
        ([BUSY_HUB, RETRYING, *traceback(BUSY_HUB), "OSError: no config"], "infra", "infra", "429"),
        ([f"{BUSY_HUB}, retrying", RETRYING, *traceback(BUSY_HUB)], "infra", "infra", "429"),
        (
            ["WARNING failed to read it", *traceback("OSError: a"), *traceback("KeyError: 'w'")],
            "failed",
            "crash",
            "'w'",
        ),
        (
            ["EngineCore failed to start.", BUSY_HUB, "non-default args: {}", "KeyError: 'w'"],
            "failed",
            "crash",
            "'w'",
        ),
        (["WARNING Traceback (most recent call last):", SEGFAULT], "failed", "crash", "signal 11"),
        # The first cause is the root.
        (
            ["[W] -7 is too low", *traceback("AssertionError: long"), SEGFAULT],
            "failed",
            "crash",
            "long",
        ),
        (
            ["python: a.cc:3: void f(): Assertion `n > 0' failed.", SEGFAULT],
            "failed",
            "crash",
            "n > 0",
        ),
        (
            ["Memory access fault by GPU node-3", "Fatal Python error: Aborted", DIED],
            "failed",
            "crash",
            "node-3",
        ),
        (
            ["KeyError: 'w'", "During handling of the above exception", DIED],
            "failed",
            "crash",
            "'w'",
        ),
        (["RuntimeError: Connection closed by peer", "KeyError: 'w'"], "failed", "crash", "'w'"),
        (["KeyError: 'w'", CANCELLED], "failed", "crash", "'w'"),
        (
            [READY, DIED, STOP, "slurmstepd: error: Detected 1 oom-kill event(s)"],
            "failed",
            "oom",
            "oom-kill",
        ),
        ([READY, DIED, TIME_LIMIT], "failed", "crash", "died unexpectedly"),
        ([READY, BROADCAST, DIED, BROADCAST], "failed", "crash", "died unexpectedly"),
        ([READY, BATON, POST, TIME_LIMIT], "hung", "hang", "baton"),
        # An error that the server outlived is not why it ended, unless other ranks just lagged.
        ([READY, "OSError: a", stats(), TIME_LIMIT], "hung", "hang", "TIME LIMIT"),
        ([READY, "OSError: a", POST, "KeyError: 'w'"], "failed", "crash", "'w'"),
        ([READY, "OSError: a", stats(), "OSError: a", "KeyError: 'w'"], "failed", "crash", "'w'"),
        ([READY, "KeyError: 'w'", stats(rate=0.0), TIME_LIMIT], "failed", "crash", "'w'"),
        ([READY, SCHEDULER_DIED, "KeyError: 'w'", stats(), TIME_LIMIT], "failed", "crash", "'w'"),
        ([READY, "KeyError: 'w'", DIED, "Starting main benchmark run"], "failed", "crash", "'w'"),
    ],
)
def test_the_root_is_the_first_cause(tmp_path, log, status, kind, text):
    assert_root(read(tmp_path, log), log, status, kind, text)


def test_the_root_is_found_behind_many_caught_errors_and_before_many_others(tmp_path):
    words = [f"{first}{second}" for first in "ghijklmnop" for second in "qrstuvwxyz"]
    caught = [line for word in words for line in (f"OSError: {word}", stats())]
    logged = read(tmp_path, [READY, *caught, "KeyError: 'w'", *(f"TypeError: {w}" for w in words)])
    assert logged.events[0].text == "KeyError: 'w'"


def test_a_fault_of_the_machine_in_one_log_explains_a_crash_in_another(tmp_path):
    logged = read(tmp_path, ["RuntimeError: NCCL error"], ["OSError: No space left on device"])
    assert logged.status == "infra"


def test_a_crash_keeps_the_traceback_of_its_own_process(tmp_path):
    own = traceback("KeyError: 'w'", "(Worker_TP0 pid=7) ERROR 06-08 02:00:10 [core.py:1] ")
    other = [line.replace("pid=7", "pid=8").replace('core.py"', 'other.py"') for line in own[:-1]]
    mixed = [line for pair in zip(other, own, strict=False) for line in (*pair, POST)]
    logged = read(tmp_path, [READY, *traceback("OSError: a"), stats(), *mixed, own[-1], DIED, POST])

    assert logged.last_lines.split("\n") == [
        "Traceback (most recent call last):",
        '  File "/src/engine/core.py", line 88, in run',
        "    self.step()",
        "KeyError: 'w'",
    ]


def test_a_signal_keeps_the_stack_that_follows_it(tmp_path):
    logged = read(tmp_path, [READY, POST, SEGFAULT, " 0  /lib/libengine.so(storeBlocks+0x163)"])
    assert logged.last_lines.endswith("libengine.so(storeBlocks+0x163)")


@pytest.mark.parametrize("checks", [100, MIB // len(HEALTH) + 100])
def test_a_time_limit_keeps_the_last_things_that_the_server_did(tmp_path, checks):
    work = [stats(rate=900.0), stats(rate=850.0), stats(rate=0.0), "Compiling the graph"]
    server = [READY, *work, *[HEALTH] * checks, STOP, *traceback("CancelledError")]
    logged = read(tmp_path, [TIME_LIMIT], server)

    assert logged.last_lines.split("\n") == [READY, *work[1:], TIME_LIMIT]


def test_a_secret_in_the_servers_options_is_hidden_in_its_errors(tmp_path):
    log = ["non-default args: {'api_key': 'purple-monkey'}", "KeyError: refused purple-monkey"]
    logged = read(tmp_path, log)
    assert "monkey" not in f"{logged.events} {logged.last_lines}"


@pytest.mark.parametrize(
    ("message", "varying"),
    [
        ("FileNotFoundError: No such file: '/psm_{}'", ["b6589fc6", "abcdefab"]),
        ("RuntimeError: lost the peer on host {}", ["lyris0142", "gpu-a7x", "nvl72d031-T05"]),
        ("OSError: cannot load {}.so", ["tmpx_kqzabc", "tmp81jd_0aa"]),
        ("ValueError: refused {}", ["[secret:3f]", "[secret:ab]"]),
        ("ValueError: request {} is too long", ["chatcmpl-9f3a77e1", "chatcmpl-00b1c2d3"]),
    ],
)
def test_one_fault_has_one_signature(message, varying):
    assert len({varying_removed(message.format(one)) for one in varying}) == 1
