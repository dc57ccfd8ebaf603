"""Accuracy beside speed: how scores are read, which run they go with, and what a fall does."""

import json

import pytest

from tests.project import around, at, sha
from tests.samples import READY, crash, serving


def lm_eval(score, error=0.011):
    gsm8k = {"alias": "gsm8k", "exact_match,none": score, "exact_match_stderr,none": error}
    return {"results": {"gsm8k": gsm8k}, "n-shot": {"gsm8k": 5}}


def printed(*scores):
    return [line for score in scores for line in (f"Accuracy: {score:.3f}", "Invalid: 0.000")]


def scores(project):
    query = """SELECT case_name, metric, value FROM measurements
        WHERE unit = '' AND metric NOT LIKE '%stderr' AND metric NOT LIKE 'conc%' ORDER BY ALL"""
    return [tuple(row.values()) for row in project.sql(query)]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("eval/model/results_1.json", lm_eval(0.78, "N/A"), ("gsm8k_exact_match", 0.78)),
        (
            "results.json",
            {
                "results": {"mmlu": {"acc,none": 0.7}, "mmlu_law": {"acc,none": 0.4}},
                "group_subtasks": {"mmlu": ["mmlu_law"]},
                "higher_is_better": {"mmlu": {"acc": True}},
            },
            ("mmlu_acc", 0.7),
        ),
        ("gsm8k.log", printed(0.93, 0, 0.94), ("gsm8k_accuracy", 0.93)),
        ("eval.log", ["Total latency: 9.1 s", "Score: 0.650"], ("accuracy", 0.65)),
        (
            "eval.log",
            ["Total latency: 9.1 s", "Score: 0.650", "[METRIC] mmlu_score=0.65"],
            ("mmlu_accuracy", 0.65),
        ),
    ],
)
@pytest.mark.parametrize("throughput", [1000, None])
def test_a_score_goes_with_its_jobs_run_or_is_one(project, name, content, expected, throughput):
    project.write(project.night(0, throughput=throughput, log=[READY]) / name, content)
    project.ingest()

    assert scores(project) == [("r1", *expected)]
    assert project.sql("SELECT status, output_token_throughput AS rate FROM runs") == [
        {"status": "ok", "rate": throughput}
    ]


def test_the_score_of_a_sweep_is_a_run_under_the_jobs_name(project):
    folder = project.night(0, throughput=None, log=[READY])
    for load in (4, 8):
        project.write(folder / f"{load}.json", serving(100 * load, max_concurrency=load))
    project.write(folder / "gsm8k.log", printed(0.9))
    project.ingest()

    assert scores(project) == [("r1", "gsm8k_accuracy", 0.9)]
    assert len(project.sql("FROM cases")) == 3


@pytest.mark.parametrize(
    "logs",
    [
        {"server.log": [READY, *crash("KeyError: rope")]},
        {"client.log": ["Sending prompts"]},
        {"job.log": ["Starting main benchmark run"]},
    ],
)
def test_a_score_hides_no_benchmark_that_failed_after_it(project, logs):
    folder = project.night(0, throughput=None, log=[READY])
    for name, lines in (logs | {"gsm8k.log": printed(0.9)}).items():
        project.write(folder / name, lines)
    project.ingest()

    assert project.column("SELECT status FROM runs") == ["failed"]


@pytest.mark.parametrize(
    ("score", "error", "is_a_fall"), [(0.06, 0.011, True), (0.7, 0.005, True), (0.7, 0.045, False)]
)
def test_a_fall_counts_beyond_the_sampling_error(project, score, error, is_a_fall):
    for night, value in enumerate(around(1000, 10) + around(1120, 2)):
        folder = project.night(night, throughput=value)
        project.write(folder / "eval.json", lm_eval(0.78 if night < 10 else score, error))
    project.ingest()

    assert len(project.incidents("is_open")) == is_a_fall
    project.run("compare", sha(9), sha(10), code=int(is_a_fall))


def test_one_bugs_accuracy_acceptance_and_throughput_are_one_incident(project):
    for night, value in enumerate(around(1000, 10) + around(400, 2)):
        is_good = night < 10
        log = [READY, *["Preemptions: 9"] * (not is_good)]
        folder = project.night(
            night, throughput=value, log=log, result={"accept_length": 3 if is_good else 1}
        )
        project.write(folder / "eval.json", lm_eval(0.78 if is_good else 0.6))
    project.ingest()

    [incident] = project.incidents()
    assert "gsm8k_exact_match fell too, from 0.78 to 0.6" in incident["summary"]
    assert "acceptance length fell from 3 to 1" in incident["summary"]


def test_a_slow_start_and_a_smaller_cache_open_incidents_and_fail_no_gate(project):
    for night, value in enumerate(around(1000, 14)):
        seconds, tokens = (40, "100,000") if night < 10 else (160, "85,000")
        start = f"init engine (profile, create kv cache, warmup model) took {seconds}.00 s"
        project.night(
            night, throughput=value, log=[f"GPU KV cache size: {tokens} tokens", start, READY]
        )
    project.ingest()

    told = json.loads(project.run("compare", sha(9), sha(10), "--format", "json").stdout)

    worse = {row["metric"] for row in told["verdicts"] if row["verdict"] == "regression"}
    opening = project.column("SELECT metric FROM changes WHERE incident_id IS NOT NULL")
    assert worse == set(opening) == {"startup_time", "kv_cache_size"}


def accuracy_job(project, night, score, hours=1, **facts):
    folder = project.night(night, throughput=None, time=at(night, hours), **facts)
    project.write(folder / "eval.json", lm_eval(score))


@pytest.fixture
def two_jobs(project):
    """Twelve nights of a benchmark, and of an accuracy job under the same name."""
    for night, value in enumerate(around(1000, 12)):
        project.night(night, throughput=value)
        accuracy_job(project, night, 0.78 + night % 3 / 1000)


@pytest.mark.parametrize(("throughput", "score"), [(500, 0.78), (1000, 0.1)])
@pytest.mark.parametrize("newest", ["benchmark", "accuracy"])
def test_the_gate_judges_a_metric_that_the_bases_newest_commit_lacks(
    project, two_jobs, newest, throughput, score
):
    project.night(12, throughput=1001) if newest == "benchmark" else accuracy_job(project, 12, 0.78)
    project.night(13, throughput=throughput, pr=7)
    accuracy_job(project, 13, score, pr=7)
    project.ingest()

    project.run("compare", "main", sha(13), code=1)


def test_a_score_alone_does_not_pass_the_gate(project, two_jobs):
    accuracy_job(project, 12, 0.779, pr=7)
    project.ingest()

    project.run("compare", "main", sha(12), code=3)


def test_an_accuracy_job_is_neither_the_retry_nor_the_end_of_a_crash(project, two_jobs):
    project.night(12, throughput=None, log=crash("ValueError: no"))
    for night in (12, 13, 14):
        accuracy_job(project, night, 0.779)
    project.ingest()
    project.run("compare", sha(11), sha(12), code=1)
    assert [own["state"] for own in project.incidents()] == ["confirmed"]

    project.night(15, throughput=1001)
    project.ingest()
    assert [own["state"] for own in project.incidents()] == ["recovered"]
