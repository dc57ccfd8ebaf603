"""An engine that dies although its client writes a result."""

import pytest

from tests.ingest.logs.reading import (
    DIED,
    POST,
    SCHEDULER_DIED,
    STOP,
    read,
    read_sweep,
    result,
    stats,
    traceback,
)
from tests.samples import READY, TIME_LIMIT, block

SERVING = [f"INFO 06-08 02:00:00 {READY}", POST]
SIGNAL = "INFO [launcher.py:100] [shutdown] API server: shutdown triggered"


def death(time="02:00:50", error="KeyError: 'w'"):
    prefix = f"ERROR 06-08 {time} [core.py:1] "
    return [prefix + "EngineCore encountered a fatal error.", *traceback(error, prefix)]


@pytest.mark.parametrize(
    ("log", "status"),
    [
        ([*death(), STOP], "failed"),
        ([*death(), SIGNAL], "failed"),
        ([DIED, STOP], "failed"),
        ([SCHEDULER_DIED, "KeyError: 'w'"], "failed"),
        (["Memory access fault by GPU node-3 (Agent handle: 0x55)"], "failed"),
        (["[n3:1722] Caught signal 11 (Segmentation fault)"], "failed"),
        (["Scheduler watchdog timeout (self.watchdog_timeout=300, self.soft=False)"], "hung"),
        (death(error="RuntimeError: CUDA error: uncorrectable NVLink error detected"), "infra"),
        ([*death(), *block()], "failed"),
        ([*traceback("OSError: cannot write the usage statistics"), STOP], None),
        ([STOP, *death()], None),
        ([DIED, SIGNAL], None),
        (["OSError: cannot write the usage statistics", POST, DIED, SIGNAL], None),
        (["mpirun noticed that process rank 0 exited on signal 9 (Killed)."], None),
        (["KeyError: 'w'", POST, SCHEDULER_DIED, "KeyError: 'w'"], "failed"),
        ([SCHEDULER_DIED, "RuntimeError: Connection closed by peer"], None),
        ([stats(running=0), *death()], None),
        ([*block(), *death()], None),
        ([*death(), READY, POST], None),
        ([STOP, "Reason: Evicted"], None),
        ([TIME_LIMIT], None),
    ],
)
def test_with_no_times_the_log_says_whether_it_died_under_load(tmp_path, log, status):
    logged = read(tmp_path, [*SERVING, *log], result=result())
    assert logged.status == status
    assert any(event.fatal for event in logged.events) == bool(status) == bool(logged.last_lines)


@pytest.mark.parametrize(
    ("requests", "length", "status"),
    [(66, 256, "failed"), (130, 256, None), (0, 1000, None), (0, 213.4, "failed")],
)
def test_a_lone_result_may_have_ended_before_the_next_client(tmp_path, requests, length, status):
    told, rest = read_sweep(
        tmp_path, [[READY, *[POST] * requests, *death()]], [result(4, None, length)]
    )
    assert (told[0].status, rest.status) == (status, "failed")


def test_a_crash_in_a_log_that_shows_no_server_fails_no_result(tmp_path):
    assert read(tmp_path, ["a.sh: line 3: Segmentation fault"], result=result()).status is None


def test_the_kernels_log_says_whose_fault_a_death_was(tmp_path):
    kernel = ["NVRM: Xid (PCI:0000:3b:00): 74, pid=1, NVLink: fatal error"]
    assert read(tmp_path, [*SERVING, *death()], kernel, result=result()).status == "infra"


@pytest.mark.parametrize(
    ("error", "status"), [("KeyError: 'w'", None), ("uncorrectable ECC error", "infra")]
)
def test_a_result_that_lost_requests_stays_degraded_unless_the_machine_failed(
    tmp_path, error, status
):
    logged = read(tmp_path, [*SERVING, *death(error=error)], result=result(completed=9))
    assert (logged.status, logged.events[0].text, logged.events[0].fatal) == (status, error, True)


@pytest.mark.parametrize(
    ("log", "statuses", "ends_the_rest"),
    [
        (death("02:02:58"), [None, "failed"], True),
        (death("02:03:01"), [None, "failed"], True),
        (death("02:03:30"), [None, None], True),
        (death("02:50:00"), [None, None], True),
        ([*death("02:00:50"), READY, stats("02:03:00")], ["failed", None], False),
        ([*death("02:01:30"), READY, stats("02:03:00")], [None, None], False),
        # A script that kills its server just after the last result, and a kill during a run.
        ([stats("02:03:00"), DIED, SIGNAL], [None, None], False),
        ([stats("02:02:30"), DIED, SIGNAL], [None, "failed"], False),
        (
            [stats("02:03:00"), "OSError: cannot write the usage statistics", STOP],
            [None, None],
            False,
        ),
        ([stats("02:03:00"), TIME_LIMIT], [None, None], True),
        ([stats("02:03:00"), "KeyError: 'w'", TIME_LIMIT], [None, None], True),
    ],
)
def test_times_say_which_run_of_a_sweep_was_hit(tmp_path, log, statuses, ends_the_rest):
    sweep = [result(1, "02:01:00"), result(4, "02:03:00")]
    told, rest = read_sweep(tmp_path, [[*SERVING, *log]], sweep)
    assert [one.status for one in told] == statuses
    assert (rest is not None) == ends_the_rest
    # Were it an error of theirs, the same crash would pass for harmless on the next night.
    harmless = [event for logged in told for event in logged.events if not event.fatal]
    assert not any("'w'" in event.text and event.kind == "error" for event in harmless)


@pytest.mark.parametrize(
    ("sweep", "statuses"),
    [
        ([result(1), result(16, length=90), result(4)], [None, "failed", None]),
        ([result(1), result(4, length=250)], [None, None]),
        ([result(4), result(4, length=90)], [None, None]),
        ([result(1), None], [None, "failed"]),
        # The client's clock is eight hours ahead.
        ([result(1, "10:00:00"), result(4, "10:00:50", length=90)], [None, "failed"]),
    ],
)
def test_with_no_times_only_a_run_whose_answers_were_cut_off_was_hit(tmp_path, sweep, statuses):
    told, _ = read_sweep(tmp_path, [[*SERVING, *death()]], sweep)
    assert [one.status for one in told] == statuses


def test_a_death_is_placed_though_the_log_gives_no_other_time(tmp_path):
    sweep = [result(1, "02:01:00"), result(4, "02:03:00")]
    told, _ = read_sweep(tmp_path, [[READY, *death("02:02:58")]], sweep)
    assert [one.status for one in told] == [None, "failed"]


def test_a_last_error_may_be_harmless_or_what_ended_the_sweep(tmp_path):
    [told], rest = read_sweep(tmp_path, [[*SERVING, "KeyError: 'w'"]], [result()])
    assert (told.status, [event.kind for event in told.events]) == (None, ["error"])
    assert rest.events[0].text == "KeyError: 'w'"


def test_results_printed_before_a_death_stay_ok(project):
    first, second = (block(900 + size, input_tokens=size * 32768) for size in (1, 2))
    project.night(0, throughput=None, log=[READY, *first, *death(), *second])
    project.ingest()

    assert project.column("SELECT status FROM runs ORDER BY case_name") == ["ok", "failed"]
