"""Was it the same test, on the same machine, with the same build? At night and at the gate."""

import json

import pytest

from tests.project import around, at, sha
from tests.samples import READY, crash

GOOD_NIGHTS = 10


def lengths(prompt=1024, answer=256):
    counts = {"num_prompts": 64, "completed": 64, "max_concurrency": 64}
    return counts | {"total_input_tokens": 64 * prompt, "total_output_tokens": 64 * answer}


def history(project, bad, good=None, throughput=800, nights=2):
    """Ten good nights, and then bad ones. Each side has its arguments of `Project.night`."""
    for night, value in enumerate(around(1000, GOOD_NIGHTS)):
        project.night(night, throughput=value, **{"result": lengths()} | (good or {}))
    for night in range(GOOD_NIGHTS, GOOD_NIGHTS + nights):
        project.night(
            night, throughput=throughput and throughput + night % 2, **{"result": lengths()} | bad
        )


def only_incident(project, *options):
    project.ingest(*options)
    [incident] = project.incidents("is_open")
    return incident


def gate(project, code, **head):
    project.night(40, commit="abcdef1", pr=5, **{"result": lengths()} | head)
    project.ingest()
    return json.loads(project.run("compare", "main", "#5", "--format", "json", code=code).stdout)


@pytest.mark.parametrize(
    ("result", "words", "keeps_suspects"),
    [
        (lengths(prompt=2048), "prompt length rose from 1,024 to 2,048 tokens", False),
        (lengths(answer=64), "answer length fell from 256 to 64 tokens", True),
        (lengths() | {"concurrency": 20.5}, "requests in flight fell from 64 to 20.5", True),
        (lengths() | {"max_concurrency": 32}, "requests in flight fell from 64 to 32", False),
    ],
)
def test_other_work_is_the_cause_of_what_it_accounts_for(project, result, words, keeps_suspects):
    stated = {"dataset_name": "random", "random_input_len": 1024, "random_output_len": 256}
    history(project, {"result": result | stated}, {"result": lengths() | stated})

    incident = only_incident(project)

    assert (incident["cause"], words in incident["summary"]) == ("workload", True)
    assert bool(project.sql("FROM suspects")) == keeps_suspects


def test_a_loss_that_the_work_does_not_account_for_is_an_incident_of_its_own(project):
    history(project, {"result": lengths(answer=64) | {"p99_ttft_ms": 9000}}, nights=4)
    project.ingest()

    causes = {row["summary"].split()[0]: row["cause"] for row in project.incidents()}

    assert causes == {"Throughput": "workload", "TTFT": "unknown"}


@pytest.mark.parametrize(
    ("throughput", "result", "code", "verdict"),
    [
        (800, lengths(prompt=2048), 3, "not like for like"),
        (1000, lengths(prompt=256), 3, "not like for like"),
        (800, lengths(prompt=1050), 1, "regression"),
        (1000, lengths(prompt=1050), 0, "unchanged"),
    ],
)
def test_the_gate_cannot_tell_where_the_work_differs(project, throughput, result, code, verdict):
    history(project, {}, nights=0)

    told = gate(project, code, throughput=throughput, result=result)

    assert told["verdicts"][0]["verdict"] == verdict
    assert ("not like for like (prompt length" in told["summary"]) == (code == 3)


@pytest.mark.parametrize(
    ("slow_nights", "host", "throughput", "code"),
    [
        ((5, 11), "slow", 800, 0),
        ((5, 11), "slow", 600, 1),
        ((5, 11), "fast", 800, 1),
        ((2, 5, 8, 11, 14, 17), "slow", 800, 0),
        ((2, 5, 8, 11, 14, 17), "slow", 600, 3),
    ],
)
def test_the_gate_knows_a_slow_host(project, host, throughput, code, slow_nights):
    for night, value in enumerate(around(1000, 20)):
        is_slow = night in slow_nights
        project.night(
            night, throughput=value * (0.8 if is_slow else 1), host="slow" if is_slow else "fast"
        )
    if code:
        # One run that low could be one more of its blips.
        project.night(
            40, throughput=throughput + 1, commit="abcdef1", pr=5, host=host, time=at(40, 0.5)
        )

    told = gate(project, code, throughput=throughput, host=host, result=None)

    assert ("known to be 20 % worse" in told["verdicts"][0]["note"]) == (code == 0)


@pytest.mark.parametrize("separator", [", ", ";"])
def test_one_throttled_gpu_among_idle_ones_is_the_cause(project, separator):
    header = "index, utilization.gpu [%], clocks.current.sm [MHz], clocks_event_reasons.active"
    history(project, {})
    for folder in range(GOOD_NIGHTS + 2):
        clock, reasons = (1965, "0x0") if folder < GOOD_NIGHTS else (1410, "0x40")
        rows = [header, "0, 0 %, 210 MHz, 0x1", "1, 98 %, 1965 MHz, 0x0", header]
        rows += [f"2, 99 %, {clock} MHz, {reasons}", "3, [N/A], [N/A], [N/A]"]
        project.write(
            f"results/{folder}/gpus/smi.csv", [row.replace(", ", separator) for row in rows]
        )

    incident = only_incident(project)

    assert incident["cause"] == "environment"
    assert "GPU clock fell from 1,965 to 1,410 MHz" in incident["summary"]
    assert "GPU throttling rose from 0 to 100 %" in incident["summary"]


@pytest.mark.parametrize(("describes", "cause"), [("", "unknown"), ("machine", "environment")])
def test_a_log_rule_adds_a_reading(project, describes, cause):
    rule = "[[log_rules]]\nkind = 'link_speed'\npattern = 'link: (?P<value>\\d+)'\n"
    project.settings(rule + f"describes = '{describes}'" * bool(describes))
    history(project, {"log": ["link: 100", READY]}, {"log": ["link: 400", READY]})

    incident = only_incident(project)

    assert (incident["cause"], "link_speed fell from 400 to 100" in incident["summary"]) == (
        cause,
        True,
    )


def test_any_line_of_a_file_can_be_a_fact(project):
    project.settings('[facts]\nrocm = "about-*.txt:ROCM Version"')
    history(project, {})
    for folder in range(GOOD_NIGHTS + 2):
        lines = ["Summary", f"  ROCM Version: {6.3 if folder < GOOD_NIGHTS else 7.0}\r"]
        project.write(f"results/{folder}/about-1.txt", lines)

    assert "rocm went from 6.3 to 7.0" in only_incident(project)["summary"]


def test_a_misspelt_fact_is_refused(project):
    project.night(0)
    assert "did you mean 'commit'" in project.ingest("--path-pattern", "{comit}", code=2).stderr


def options(mode):
    return f"[2026-01-01 02:00:01] server_args=ServerArgs(tp_size=8, dispatch_mode='{mode}')"


@pytest.mark.parametrize(
    ("error", "facts", "cause"),
    [
        ("NameError: name 'rope' is not defined", {}, "unknown"),
        ("ValueError: dispatch_mode needs experts", {}, "config"),
        ("NameError: name 'rope' is not defined", {"commit": sha(GOOD_NIGHTS - 1)}, "config"),
        ("NameError: name 'rope' is not defined", {"env": {"FAST": "1"}}, "config"),
    ],
)
def test_a_printed_option_is_a_failures_cause_only_if_something_ties_it(
    project, error, facts, cause
):
    bad = {"log": [options("b"), *crash(error)]} | facts
    history(project, bad, {"log": [options("a"), READY]}, throughput=None)

    incident = only_incident(project)

    assert (incident["cause"], "dispatch_mode went from a to b" in incident["summary"]) == (
        cause,
        True,
    )


def test_an_error_that_keeps_to_one_host_is_put_down_to_it(project):
    for night, host in enumerate("aaaaazaazz"):
        log, throughput = (crash("OSError: no model"), None) if host == "z" else ([READY], 1000)
        project.night(night, throughput=throughput, log=log, host=f"rack-{host}")

    incident = only_incident(project)

    assert (incident["cause"], "host rack-z" in incident["summary"]) == ("environment", True)


@pytest.mark.parametrize(
    ("log", "words"),
    [
        (
            [options("a"), READY],
            "nothing differs in the server options, benchmark options, workload or log events.",
        ),
        (["up"], "not compared: the server's log is missing, or of an unknown engine."),
    ],
)
def test_nothing_differs_says_what_was_compared(project, log, words):
    history(project, {"log": log}, {"log": log})
    assert words in only_incident(project)["summary"]


def test_a_librarys_commits_are_suspects_also_when_it_moves_every_night(project):
    commits = project.repository(40)
    project.git("tag", "v0.2", commits[33])
    project.commits = None
    project.settings('[components.kernels]\nrepo = "engine"')
    for night, value in enumerate([*around(1000, GOOD_NIGHTS), 800, 801]):
        version = "0.2" if night == GOOD_NIGHTS else f"0.1+g{commits[3 * night][:8]}"
        project.night(night, throughput=value, versions={"kernels": version})
    project.ingest()
    project.settings("")
    project.run("analyze")

    listed = project.sql("SELECT commit_sha, component FROM suspects")
    assert {tuple(row.values()) for row in listed} == {
        (sha(GOOD_NIGHTS), None),
        *((commit, "kernels") for commit in commits[28:34]),
    }
    assert f"kernels {commits[33][:7]} “main change 33”" in project.run("show", 1).stdout


def test_a_clone_that_is_missing_costs_no_run(project):
    project.settings('[components.kernels]\nrepo = "nowhere"')
    history(project, {"kernels": sha("b")}, {"kernels": sha("a")})

    assert "[components.kernels] gives no suspects" in project.ingest().stderr
    assert len(project.incidents()) == 1
