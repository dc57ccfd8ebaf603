"""One error has one quote and one signature, whatever shares its line."""

import pytest

from tests.ingest.logs.reading import read, traceback

BAR = "Warming kernels (n=3 free=7.5 GB):  40%|████▏     | 2/5 [00:08<00:12,  4.10s/it]"
BEFORE = [
    BAR,
    BAR * 100,
    f"{BAR}\r",
    f"{BAR}duler_DP1_TP3: ",
    "Fetching:  10%|#         | 1/10 [00:01<00:09, 1.0it/s, file=a]",
    "Fetching:  70%|███████   | 7/10 [00:07<",
    "██▍",
    "\x1b[1;31m(Worker_TP2 pid=81)\x1b[0m ERROR 06-08 02:00:10 [core.py:12] ",
    "half a sente[2026-06-08 02:00:10 TP5] ",
    "2026-06-08T02:00:10.1234567Z [rank6]: ",
]
AFTER = [BAR, f"\r{BAR}", "[2026-06-08 02:00:11 TP1] Load begins", "(Worker pid=9) INFO Loaded"]
ERRORS = [
    "ValueError: the tile does not fit",
    "toy.compiler.Unsupported: no such op",
    "CUDA error: misaligned address",
    "Check failed: rows > 0",
    "what():  the queue is closed",
    "Worker proc 3 died unexpectedly",
    "Memory access fault by GPU node-3",
    "/src/tiles.cpp:40: Assertion `rows > 0' failed.",
]


def root(folder, *log):
    event = read(folder, log).events[0]
    return event.text, event.signature


@pytest.mark.parametrize("error", ERRORS)
def test_what_is_glued_to_an_error_is_no_part_of_it(tmp_path, error):
    lines = [*(glue + error for glue in BEFORE), *(error + glue for glue in AFTER)]
    assert {root(tmp_path, line) for line in lines} == {(error, root(tmp_path, error)[1])}


@pytest.mark.parametrize("program", ["python3", "%7 = add <4xi32>, duler_TP1", f"{BAR}toy"])
def test_an_assertion_is_quoted_with_its_place_alone(tmp_path, program):
    line = f"{program}: /src/tiles.cpp:40: void Tiler::cut(Op) const: Assertion `rows > 0' failed."
    assert root(tmp_path, line)[0] == ERRORS[-1]


def test_ranks_and_addresses_inside_an_error_do_not_split_it(tmp_path):
    lines = [f"RuntimeError: TP{rank} lost 10.0.0.{rank}:80 at 0x7f{rank}a" for rank in (1, 2)]
    assert len({root(tmp_path, line)[1] for line in lines}) == 1


def test_an_exception_that_passes_another_on_is_that_error(tmp_path):
    error, passed_on = "RuntimeError: no kernel fits", "Exception: Capture failed: no kernel fits"
    log = [*traceback(error), "During handling of the above exception", *traceback(passed_on)]
    assert root(tmp_path, *log, *log) == root(tmp_path, error)


def test_an_exception_that_is_raised_again_is_still_handled(tmp_path):
    handled = [*traceback("ValueError: no such name"), "During handling of the above exception"]
    assert root(tmp_path, *handled, *handled, "OSError: no config")[0] == "OSError: no config"


def test_an_exception_behind_a_progress_bar_keeps_its_traceback(tmp_path):
    logged = read(tmp_path, traceback(BAR + ERRORS[0]))
    assert logged.last_lines.split("\n")[-2:] == ["    self.step()", ERRORS[0]]


def test_a_rocm_queue_error_is_the_cause_of_the_abort_that_follows(tmp_path):
    error = "HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION: beyond the last address"
    log = [
        f":0:dev.cpp :12: Queue 0x7e aborting with error : {error}",
        "Fatal Python error: Aborted",
    ]
    assert root(tmp_path, *log)[0] == error


def test_a_peers_address_does_not_split_an_error(tmp_path):
    peers = ["10.0.0.4:29500", "[fe80::1c2]:29500", "node-a.cluster.example:29511"]
    errors = [f"RuntimeError: Connection closed by peer {peer}" for peer in peers]
    assert len({root(tmp_path, error)[1] for error in errors[1:]}) == 1
    assert root(tmp_path, errors[0])[1] == root(tmp_path, errors[0].replace(".4:", ".17:"))[1]
