"""Which errors beside a good result ended another try, and which logs show a run at all."""

import pytest

from data.model.records import FAILED_TRY, Exit
from tests.ingest.logs.reading import DIED, POST, STOP, result, stats, tell, traceback
from tests.samples import READY, block

START = "non-default args: {'port': 8000}"
LOADED = "Loading weights took 4.20 seconds"
ERROR = traceback("KeyError: 'w'")
SERVED = [START, READY, POST, STOP]


@pytest.mark.parametrize(
    ("logs", "kind"),
    [
        ([ERROR], FAILED_TRY),
        ([ERROR, SERVED], FAILED_TRY),
        ([[READY, *ERROR], SERVED], FAILED_TRY),
        ([["error: no model"], SERVED], FAILED_TRY),
        ([[START, *ERROR, *SERVED]], FAILED_TRY),
        ([[START, *ERROR, START, LOADED, *ERROR, *SERVED]], FAILED_TRY),
        ([[START, *ERROR, LOADED, DIED, *SERVED]], FAILED_TRY),
        ([[READY, *ERROR, DIED, READY]], FAILED_TRY),
        ([[*ERROR, *SERVED]], "error"),
        ([[START, *ERROR, READY]], "error"),
        ([[START, *ERROR, LOADED, *SERVED]], "error"),
        ([[START, *ERROR, START, *ERROR, READY]], "error"),
        ([[READY, *ERROR]], "error"),
        ([[READY, *ERROR, stats()], SERVED], "error"),
        ([[READY, *ERROR, STOP], SERVED], "error"),
        ([[*ERROR, *block()], SERVED], "error"),
        ([["error: no telemetry"]], "error"),
    ],
)
def test_an_error_beside_a_good_result_is_harmless_only_if_outlived(tmp_path, logs, kind):
    named = {f"server-{number}.log": log for number, log in enumerate(logs)}
    [logged] = tell(tmp_path, named, [result()]).of_each
    assert (logged.status, [event.kind for event in logged.events]) == (None, [kind])


@pytest.mark.parametrize(
    ("logs", "shows_a_run"),
    [
        ({"server.log": []}, True),
        ({"client_4.log": ["waiting"]}, True),
        ({"slurm-81.out": ["hello"]}, True),
        ({"toy.log": []}, True),
        ({"toy.log": ["loading the model"]}, True),
        ({"toy.log": ["error: no such flag"]}, True),
        ({"summary.log": [READY]}, True),
        ({"plots.log": ERROR}, True),
        ({"plots.log": ["Reading benchmark tables", "ERROR: nothing to draw"]}, False),
        ({"tidy.log": ["removed 3 files"]}, False),
        ({}, False),
    ],
)
def test_only_an_error_a_server_or_a_client_shows_a_run(tmp_path, logs, shows_a_run):
    told = tell(tmp_path, logs)
    assert told.of_each[0].shows_a_run == told.alone.shows_a_run == shows_a_run


def test_a_clean_exit_shows_a_run_and_no_cause(tmp_path):
    [logged] = tell(tmp_path, {}, ending=Exit(0)).of_each
    assert (logged.shows_a_run, logged.status, logged.events) == (True, None, ())
