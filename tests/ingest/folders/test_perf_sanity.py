"""TensorRT-LLM's perf-sanity run folders."""

from tests.samples import READY, block, crash, disaggregated, iteration, jit_miss, livelock

FACTS = ("--commit", "abc1234", "--gpu", "B200")
AGGREGATED = """\
metadata: {model_name: r1}
server_configs:
  - {name: tp4, max_batch_size: 4, client_configs: [{name: con9, concurrency: 9}]}
  - name: tp8
    max_batch_size: 8
    server_env_var: A=1
    client_configs: [{name: con1, concurrency: 1}, {name: con4, concurrency: 4}]
"""


def aggregated(project, server_log, clients):
    folder = "results/aggr_upload-r1_blackwell-tp8"
    project.write(f"{folder}/r1_blackwell.yaml", AGGREGATED)
    project.write(f"{folder}/trtllm-serve.0.log", server_log)
    project.write(f"{folder}/benchmark_status.0.txt", "Done")
    for index, log in enumerate(clients):
        project.write(f"{folder}/trtllm-benchmark.0.{index}.log", log)
    project.ingest(*FACTS)


def test_each_server_and_client_pair_is_a_case_with_its_own_config(project):
    aggregated(project, [READY], [block(300), block(992)])

    runs = project.sql("SELECT case_name, output_token_throughput, model FROM runs ORDER BY 1")
    assert [list(run.values()) for run in runs] == [
        ["tp8-con1", 300, "r1"],
        ["tp8-con4", 992, "r1"],
    ]
    query = (
        "SELECT value FROM run_config JOIN runs USING (run_id) WHERE key = '{}' ORDER BY case_name"
    )
    assert project.column(query.format("client_config.concurrency")) == ["1", "4"]
    assert project.column(query.format("env.server.A")) == ["1", "1"]


def test_a_client_that_never_reported_failed_though_the_marker_says_done(project):
    aggregated(project, [READY, *crash("RuntimeError: CUDA error: illegal access")], [block(300)])

    assert project.column("SELECT status FROM runs ORDER BY case_name") == ["ok", "failed"]
    assert project.column("SELECT case_name || ' ' || kind FROM events") == ["tp8-con4 crash"]


def test_a_stall_goes_to_the_client_whose_requests_the_server_was_taking(project):
    log = [
        READY,
        iteration(1, taken=33),
        iteration(90, taken=40),
        jit_miss(),
        iteration(91, taken=40),
        iteration(99, taken=66),
    ]
    aggregated(project, log, [block(300), block(992)])

    assert project.column("SELECT case_name FROM events") == ["tp8-con4"]


def test_each_mode_is_a_case_and_the_test_id_overrides_the_yaml(project):
    for mode, log in (("e2e", [READY]), ("gen_only", livelock())):
        folder = f"results/disagg_upload-{mode}-big_con180"
        project.write(f"{folder}/big_con180.yaml", disaggregated("e2e", 180))
        project.write(f"{folder}/gen_server_0.log", log)
        project.write(f"{folder}/ctx_server_0.log", [READY])
    project.write("results/disagg_upload-e2e-big_con180/trtllm-benchmark.0.0.log", block())
    project.ingest(*FACTS)

    assert project.column(
        "SELECT concat_ws(' ', case_name, status, value) FROM runs JOIN run_config USING (run_id) "
        "WHERE key = 'benchmark.mode' ORDER BY 1"
    ) == ["e2e-big_con180 ok e2e", "gen_only-big_con180 hung gen_only"]
