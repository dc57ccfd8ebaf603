"""`check`."""

import pytest

from tests.samples import disaggregated


@pytest.mark.parametrize(
    ("config", "options", "code", "words"),
    [
        (disaggregated("gen_only", 128), [], 0, "ok"),
        (
            disaggregated("gen_only", 180),
            [],
            0,
            "warning: benchmark.concurrency_list: concurrency 180 is above capacity 128",
        ),
        (disaggregated("e2e", 180), ["--mode", "gen_only"], 0, "warning"),
        (disaggregated("gen_only", 180), ["--mode", "ctx_only"], 0, "ok"),
        (
            disaggregated("gen_only", 180, variables="TLLM_BENCHMARK_REQ_QUEUES_SIZE=128"),
            [],
            0,
            "ok",
        ),
        (disaggregated("e2e", 180, variables="TLLM_BENCHMARK_REQ_QUEUES_SIZE=180"), [], 0, "ok"),
        (
            disaggregated("gen_only", 180, variables="TLLM_BENCHMARK_REQ_QUEUES_SIZE=180"),
            [],
            1,
            "QUEUES_SIZE: target 180 is above capacity 128",
        ),
        (disaggregated("gen_only", 8, 4, 8).replace("True", "false"), [], 0, "above capacity 4"),
        (
            disaggregated(seq_len=9000),
            [],
            1,
            "worker_config.gen.max_seq_len: a request of 9216 tokens",
        ),
        (disaggregated(seq_len=9000), ["--mode", "ctx_only"], 0, "ok"),
        (
            "server_configs: [{max_seq_len: 2000, client_configs: [{isl: 1024, osl: 1024}]}]",
            [],
            1,
            "2048",
        ),
        ("a: [", [], 2, "not valid YAML"),
    ],
)
def test_check(project, config, options, code, words):
    assert (
        words in project.run("check", project.write("c.yaml", config), *options, code=code).output
    )


def test_the_real_configs_give_no_false_finding(project, shared):
    configs = sorted((shared / "samples/tensorrt-llm").glob("*.y*ml"))
    lines = project.run("check", *configs).stdout.splitlines()

    assert len(lines) == len(configs) > 0
    assert all(line.endswith((": ok", "nothing to check")) for line in lines)
    assert (
        "666 is above capacity 512" in project.run("check", *configs, "--mode", "gen_only").stdout
    )
