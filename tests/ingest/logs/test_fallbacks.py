"""What is quoted where no rule knows the error."""

from dataclasses import replace

import pytest

from data.model.records import Exit
from data.model.settings import LogRule
from tests.ingest.logs.reading import STOP, read, result, stats, tell, traceback
from tests.samples import READY, TIME_LIMIT

NO_MODEL = "srv load_model: failed to load model 'toy.gguf'"
REFUSED = "ConnectionRefusedError: [Errno 111] Connection refused"
LATE = Exit(137, timed_out=True)


def quote(logged):
    return next((event.text for event in logged.events if event.fatal), None)


def lossy(*errors, ended=None):
    return replace(result(completed=9, ended=ended), errors=tuple((text, 5) for text in errors))


@pytest.mark.parametrize(
    ("log", "text"),
    [
        (["starting", "error: no such flag: --tiles", ""], "error: no such flag: --tiles"),
        (["error: bad value", "", "usage:", "  --tiles N"], "error: bad value"),
        (
            [
                f"0.00.120.001 E {NO_MODEL}",
                "0.00.120.002 I srv operator(): cleaning up before exit...",
                "0.00.120.003 E main: exiting due to model loading error",
            ],
            NO_MODEL,
        ),
        (["2026-06-08T02:00:00.1Z ERROR shard 2 is gone", TIME_LIMIT], "shard 2 is gone"),
        (["error: no telemetry", "request 7 done"], None),
        (["error: no telemetry", "got SIGTERM, exiting"], None),
        (["error: no telemetry", STOP], None),
        (["WARN failed to pin memory"], None),
        (["error: no reply, retrying"], None),
        (["errors: 0"], None),
        ([READY, "OSError: no telemetry", stats()], None),
        (["OSError: no telemetry", "0.01.000.001 I slot launch_slot_: id 0 | task 1"], None),
    ],
)
def test_the_last_error_is_quoted_unless_the_server_outlived_it(tmp_path, log, text):
    logged = read(tmp_path, log)
    assert (quote(logged), logged.status) == (text, text and "failed")
    if text:
        assert text in log[logged.events[0].line - 1]
        assert text in logged.last_lines


def test_a_rule_can_silence_a_last_error(tmp_path):
    rules = (LogRule("harmless", "no telemetry"),)
    assert not tell(tmp_path, {"server.log": ["error: no telemetry"]}, rules=rules).alone.events


@pytest.mark.parametrize(
    ("server", "client"), [("error: full", "error: no answer"), ("OSError: full", "KeyError: 'a'")]
)
def test_a_servers_error_comes_before_its_clients(tmp_path, server, client):
    assert quote(tell(tmp_path, {"client.log": [client], "server.log": [server]}).alone) == server


@pytest.mark.parametrize(
    ("said", "text"),
    [
        ("not sent\n  Caused by: connection closed", "not sent Caused by: connection closed"),
        ("\n".join(traceback("TimeoutError: no token\n")), "TimeoutError: no token"),
    ],
)
def test_a_result_that_lost_requests_gives_its_own_commonest_error(tmp_path, said, text):
    [logged] = tell(tmp_path, {}, [lossy(said, "rare")]).of_each
    assert (logged.status, quote(logged), logged.events[0].occurrences) == (None, text, 5)


def test_a_results_error_yields_to_the_logs_and_keeps_no_secret(tmp_path):
    flags, failed = "non-default args: {'api_key': 'purple-monkey'}", lossy("bad purple-monkey")
    assert quote(read(tmp_path, ["error: full"], result=failed)) == "error: full"
    assert "monkey" not in repr(read(tmp_path, [flags], result=failed).events)


@pytest.mark.parametrize(
    ("ending", "log", "status", "text"),
    [
        (LATE, None, "hung", "time limit"),
        (LATE, [READY, REFUSED], "hung", "time limit"),
        (LATE, ["KeyError: 'w'"], "failed", "KeyError"),
        (Exit(139), None, "failed", "SIGSEGV (exit code 139)"),
        (Exit(-9), [READY, REFUSED], "failed", "SIGKILL (exit code -9)"),
        (Exit(255), [READY], "failed", "exited with code 255"),
        (Exit(1), ["error: full"], "failed", "error: full"),
        (Exit(143), [TIME_LIMIT.replace(" DUE TO TIME LIMIT", "")], "infra", "CANCELLED"),
    ],
)
def test_the_jobs_end_explains_a_missing_result(tmp_path, ending, log, status, text):
    logs = {"server.log": log} if log else {}
    without = tell(tmp_path, logs, [None], ending).of_each[0]
    for logged in (without, tell(tmp_path, logs, [result()], ending).alone):
        assert (logged.status, logged.shows_a_run) == (status, True)
        assert text in quote(logged)
        assert text in logged.last_lines


@pytest.mark.parametrize(
    ("ending", "has_died"),
    [*((Exit(code), False) for code in (0, 1, 130, 137, -15)), (Exit(-11), True), (LATE, True)],
)
def test_a_complete_result_stays_ok_however_its_server_ended(tmp_path, ending, has_died):
    told = tell(tmp_path, {}, [result()], ending)
    assert (told.of_each[0].status, told.of_each[0].events, told.has_died) == (None, (), has_died)


@pytest.mark.parametrize(
    ("sweep", "text", "has_died"),
    [
        ([lossy()], "SIGKILL", True),
        ([lossy("connection closed")], "SIGKILL", True),
        ([lossy("400: the prompt is too long")], "too long", False),
        ([lossy("connection closed", ended="02:01:00"), result(8, "02:03:00")], "closed", False),
    ],
)
def test_a_kill_explains_lost_requests_unless_more_is_known(tmp_path, sweep, text, has_died):
    told = tell(tmp_path, {}, sweep, Exit(137))
    assert text in quote(told.of_each[0])
    assert (told.of_each[0].status, told.has_died) == (None, has_died)
