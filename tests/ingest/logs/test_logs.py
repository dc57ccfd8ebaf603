"""Logs from the command line to the views."""

import pytest

from ingest import files
from tests.ingest.logs.reading import DIED, POST, traceback
from tests.samples import READY, iteration, jit_miss, serving

FACTS = ("--commit", "abc1234", "--gpu", "B200")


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
    assert [event["text"] for event in events("crash-under-load", "crash")] == [
        "RuntimeError: Engine loop has died"
    ]
    assert sorted(incident["case_count"] for incident in project.incidents()) == [1, 2]


def test_two_validation_errors_are_two_faults(project):
    for case, reason in (("a", "no such dtype"), ("b", "heads must divide")):
        log = [
            "(APIServer pid=1) pydantic_core.ValidationError: 1 validation error for VllmConfig",
            f"(APIServer pid=1)   Value error, {reason} [type=value_error, input_value=1]",
        ]
        project.night(0, case, None, log)
    project.ingest()

    assert ["heads must divide”" in incident["summary"] for incident in project.incidents()] == [
        False,
        True,
    ]


@pytest.mark.parametrize(
    "line", ["non-default args: {'tp': 2}", "server_args=ServerArgs(tp=2)", "server_args={'tp': 2}"]
)
def test_the_servers_own_flags_are_config(project, line):
    project.night(0, log=[line, READY])
    project.ingest()

    assert project.column("SELECT value FROM run_config WHERE key = 'server.tp'") == ["2"]


def test_an_engine_that_dies_under_load_is_a_failure_with_its_traceback(project):
    project.night(0, log=[READY, POST])
    project.night(1, log=[READY, POST, *traceback("KeyError: 'block_table'"), DIED])
    project.ingest()

    good, bad = project.sql("SELECT status, last_lines FROM runs ORDER BY run_time")
    assert (good["status"], bad["status"]) == ("ok", "failed")
    [incident] = project.incidents()
    assert "block_table" in incident["summary"]
    assert '"/src/engine/core.py", line 88' in project.run("show", incident["incident_id"]).stdout


def test_versions_choices_and_acceptance_reach_the_views(project):
    log = ["Using FLASHINFER backend.", READY, "Decode batch. #running-req: 4, accept len: 2.50, "]
    folder = project.night(0, log=log)
    (folder / "pip-freeze.txt").write_text("tiktoken==0.7.0\ntorch==2.9.0+cu129\n")
    project.ingest()

    config = {row["key"]: row["value"] for row in project.sql("FROM run_config")}
    assert config["chosen.attention_backend"] == "FLASHINFER"
    assert (config["versions.torch"], config["versions.tiktoken"]) == ("2.9.0+cu129", "0.7.0")
    assert project.sql("FROM measurements WHERE metric = 'acceptance_length'")[0]["value"] == 2.5


def test_a_log_that_comes_late_fails_the_run_that_was_stored(project):
    folder = project.night(0)
    project.ingest()
    project.write(folder / "server.log", [READY, POST, *traceback("KeyError: 'w'"), DIED])
    project.ingest()

    assert project.column("SELECT status FROM runs") == ["failed"]
