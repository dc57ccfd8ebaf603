"""What particular clients write beside their figures: more blocks, sweeps, errors and records."""

import csv
import io
import json

import pytest

from data.errors import UserError
from ingest.reading import Guide, read_results
from ingest.requests.errors import MAX_ERRORS, MAX_MESSAGE
from tests.project import at, sha
from tests.samples import FORMATS, block, serving

FACTS = ("--commit", "abc1234", "--gpu", "B200")
STEADY_STATE = [
    " Steady-State Metrics ".center(47, "="),
    "Output token throughput (tok/s):    1100.00",
    "P90 TTFT (ms):                      300.00",
    "=" * 47,
]


def read(project, name, content):
    return read_results(project.write(name, content), Guide())


def wide_block(width, throughput=992):
    return [" Serving Benchmark Result ".center(width, "="), *block(throughput)[1:-1], "=" * width]


@pytest.mark.parametrize("width", [50, 60, 72])
def test_a_block_of_any_width_gives_the_whole_runs_figures(project, width):
    log = [*wide_block(width), *STEADY_STATE, *wide_block(width, 500), *STEADY_STATE]
    results = read(project, "client.log", log)

    assert [result.values["output_token_throughput"] for result in results] == [992, 500]
    assert "ttft_p90" not in results[0].values


def test_a_jobs_banner_does_not_close_a_block_that_was_cut(project):
    with pytest.raises(UserError, match="cut off"):
        read(project, "client.log", [*wide_block(60)[:-2], "=" * 80])


def sweep(*combinations):
    """Two runs of each combination, with figures that no two runs share."""
    return [
        serving(
            900 + count,
            max_model_len=None,
            steady_state={"window": {"start_s": count / 7}, "peak": count} if run else None,
            new_counter=100 + count,
            run_number=run,
            **settings,
        )
        for place, settings in enumerate(combinations)
        for run, count in enumerate((2 * place, 2 * place + 1))
    ]


def as_csv(results):
    text = io.StringIO()
    writer = csv.DictWriter(text, list({key: None for result in results for key in result}))
    writer.writeheader()
    writer.writerows(results)
    return text.getvalue()


@pytest.mark.parametrize(("name", "save"), [("summary.json", json.dumps), ("summary.csv", as_csv)])
@pytest.mark.parametrize(
    ("combinations", "ending"),
    [
        (({"parallel": 1}, {"parallel": 4}), "_parallel"),
        (({"spec": {"tokens": 1}}, {"spec": {"tokens": 4}}), "_spec.tokens"),
    ],
)
def test_a_sweeps_cases_differ_in_what_was_set_and_never_in_what_was_measured(
    project, name, save, combinations, ending
):
    project.run("ingest", project.write(name, save(sweep(*combinations))), *FACTS)

    assert project.column("SELECT case_name FROM runs ORDER BY 1") == [
        f"serve_model_in~8190_out~1020_con4{ending}{setting}" for setting in (1, 1, 4, 4)
    ]


def test_a_sweep_whose_keys_were_sorted_keeps_its_settings(project):
    saved = json.dumps(serving(run_number=0, parallel=4), sort_keys=True)
    [result] = read(project, "run=0.json", saved)
    assert result.traits.minor["parallel"] == "4"


@pytest.mark.parametrize("key", ["prompt_tokens", "prompt_len"])
def test_inference_perf_gives_its_input_length_and_the_model_beside_it(project, key):
    name = "stage_0_lifecycle_metrics.json"
    stage = json.loads(FORMATS[name][0])
    stage["successes"][key] = {"mean": 512.0}
    project.write("config.yaml", "server:\n  model_name: org/model\n")
    [result] = read(project, name, stage)

    assert (result.model, result.traits.defining["in"]) == ("org/model", "~512")


TRACEBACK = (
    'Traceback (most recent call last):\n  File "a.py", line 1\n    read()\nOSError: first\n\n'
    'Traceback (most recent call last):\n  File "b.py", line {}\n    post()\nClientError: reset\n'
)


@pytest.mark.parametrize(
    ("name", "fields", "errors"),
    [
        (
            "serve.json",
            {"errors": ["", "Bad Request", TRACEBACK.format(1), None, TRACEBACK.format(2)]},
            [("ClientError: reset", 2), ("Bad Request", 1)],
        ),
        (
            "serve.json",
            {"failed_requests": [{"index": 3, "error": "cannot send\n  Caused by: closed"}]},
            [("cannot send Caused by: closed", 1)],
        ),
        ("serve.json", {"errors": "none", "failed_requests": 3}, []),
        (
            "profile_export_aiperf.json",
            {"error_summary": [{"error_details": {"code": 503, "message": "busy"}, "count": 7}]},
            [("503: busy", 7)],
        ),
        (
            "genai-bench.json",
            {"individual_request_metrics": [{}, {"error_code": 500, "error_message": "no"}]},
            [("500: no", 1)],
        ),
        (
            "stage_0_lifecycle_metrics.json",
            {
                "failures": {
                    "count": 4,
                    "by_label": {"timeout": {"count": 4, "messages": [{"message": "30 s"}]}},
                }
            },
            [("timeout: 30 s", 4)],
        ),
    ],
)
def test_a_result_gives_the_errors_of_its_requests(project, name, fields, errors):
    [result] = read(project, name, json.loads(FORMATS[name][0]) | fields)
    assert list(result.errors) == errors


def test_guidellm_and_a_sweeps_table_give_their_errors(project):
    report = json.loads(FORMATS["guidellm.json"][0])
    report["benchmarks"][0]["requests"] = {"errored": [{"info": {"error": "it's down"}}]}
    table = as_csv([serving(failed=1, failed_requests=[{"error": "it's down"}], run_number=0)])

    for name, content in (("guidellm.json", report), ("summary.csv", table)):
        assert [result.errors for result in read(project, name, content)] == [(("it's down", 1),)]


def test_errors_are_few_and_short_and_hold_no_credential(project):
    errors = [f"{code} for https://bot:hunter2hunter2@host/ {'x ' * 9000}" for code in range(20)]
    [result] = read(project, "serve.json", serving(errors=errors))

    assert [len(message) for message, _ in result.errors] == [MAX_MESSAGE] * MAX_ERRORS
    assert "hunter2" not in str(result.errors)


def record(case, runtime="aggr_server", **fields):
    facts = {"s_commit": sha(0), "s_gpu_type": "b200", "ts_created": at(0)}
    return {"s_test_case_name": case, "s_runtime": runtime} | facts | fields


def reply(*records):
    return {"hits": {"hits": [{"_source": source} for source in records]}}


def test_a_reply_with_several_suites_gives_each_record_that_has_a_place(project):
    records = reply(
        record("r1", d_token_throughput=990),
        record("r2", d_token_throughput=800),
        record("r2", "host_perf", d_token_throughput=300),
        record("flux", "visual_gen", d_request_throughput=2, d_median_generation=0.8),
        record("scheduler", "module_perf", d_median_us=12),
        record("r1", d_token_throughput=5, s_commit=""),
    )
    path = project.write("reply.json", records)
    project.run("ingest", path)

    query = "SELECT case_name, output_token_throughput FROM runs"
    assert sorted(tuple(row.values()) for row in project.sql(query)) == [
        ("flux", None),
        ("r1", 990),
        ("r2_runtime-aggr_server", 800),
        ("r2_runtime-host_perf", 300),
    ]
    assert not any("median_generation" in result.config for result in read_results(path, Guide()))


def test_records_that_all_lack_a_commit_take_the_one_given(project):
    path = project.write("local.json", reply(record("r1", d_token_throughput=9, s_commit="")))

    assert "nothing names its commit" in " ".join(
        project.run("ingest", path, code=2).stderr.split()
    )
    project.run("ingest", path, *FACTS)
    assert project.column("SELECT commit_sha FROM runs") == ["abc1234"]


def test_records_that_all_lack_figures_are_refused(project):
    with pytest.raises(UserError, match="no record has a throughput"):
        read(project, "reply.json", reply(record("r1")))
