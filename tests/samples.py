"""Synthetic results and log lines in the formats of the real tools."""

import json

READY = "INFO:     Application startup complete."
TIME_LIMIT = (
    "slurmstepd: error: *** JOB 77 ON n3 CANCELLED AT 2026-06-08T04:00:00 DUE TO TIME LIMIT ***"
)
CLONE_FAILED = [
    "fatal: could not read Username for 'https://github.life-white.uk': No such device or address"
]


def serving(throughput=992.0, **fields):
    """32 requests of 1,024 output tokens each."""
    return {
        "model_id": "org/model",
        "num_prompts": 32,
        "completed": 32,
        "max_concurrency": 4,
        "duration": 32768 / throughput,
        "total_input_tokens": 262144,
        "total_output_tokens": 32768,
        "output_throughput": throughput,
        "mean_ttft_ms": 210.0,
        "median_ttft_ms": 200.0,
        "p99_ttft_ms": 400.0,
        "median_tpot_ms": 4.0,
    } | fields


def block(throughput=992.0, requests=32, input_tokens=262144, extra=()):
    rows = {
        "Successful requests:": requests,
        **dict(extra),
        "Benchmark duration (s):": f"{requests * 1024 / throughput:.2f}",
        "Total input tokens:": input_tokens,
        "Total generated tokens:": requests * 1024,
        "Request throughput (req/s):": f"{throughput / 1024:.2f}",
        "Output token throughput (tok/s):": f"{throughput:.2f}",
        "Peak output token throughput (tok/s):": "5000.00",
        "Input token throughput (tok/s):": "7000.00",
        "User throughput (tok/s):": "248.00",
        "Median TTFT (ms):": "200.00",
        "P99 TTFT (ms):": "400.00",
    }
    title = "{s:{c}^{n}}".format(s=" Serving Benchmark Result ", n=50, c="=")
    return [title, *(f"{label:<40} {value:<10}" for label, value in rows.items()), "=" * 50]


def jit_miss(ms=20113.402, kernel="fmhaSm100Kernel_HQk576"):
    return (
        f"[TensorRT-LLM][WARNING] Possible JIT Cache Missing: TRTLLM-Gen FMHA "
        f"generateAndCompileKernel took {ms} ms, kernelName={kernel}, batchSize=1, maxSeqLenQ=4, "
        "maxSeqLenKv=8200. This could affect performance measurement."
    )


def iteration(number, scheduled=16, step_ms=11.9, time="02:14:07", taken=256):
    return (
        f"[06/08/2026-{time}] [TRT-LLM] [I] iter = {number}, global_rank = 0, rank = 0, "
        f"num_scheduled_requests = {scheduled}, currank_total_requests = 16/{taken}, "
        f"host_step_time = {step_ms}ms, prev_device_step_time = 11.6ms"
    )


def livelock():
    return [READY, *[iteration(0, 0, 110.3)] * 20, TIME_LIMIT, "srun: error: n3: task 0: Killed"]


def crash(message, rank=0):
    return [
        f"[RANK {rank}] Traceback (most recent call last):",
        f'[RANK {rank}]   File "/build/{rank}/engine.py", line 12, in load',
        f"[RANK {rank}]     raise ValueError(message)",
        f"[RANK {rank}] {message}",
        "RuntimeError: Engine core initialization failed. See root cause above.",
    ]


def disaggregated(mode="e2e", concurrency=64, batch=16, ranks=8, variables="", seq_len=9236):
    return f"""\
metadata:
  model_name: big-model
slurm:
  job_time: 02:00:00
benchmark:
  mode: {mode}
  concurrency_list: '{concurrency}'
  input_length: 8192
  output_length: 1024
environment:
  worker_env_var: TLLM_LOG_LEVEL=INFO "PYTHONWARNINGS=ignore a b" {variables}
  ctx_worker_env_var: TLLM_LOG_LEVEL=DEBUG
worker_config:
  gen:
    max_batch_size: {batch}
    max_num_tokens: 128
    max_seq_len: {seq_len}
    tensor_parallel_size: {ranks}
    enable_attention_dp: {ranks > 1}
    speculative_config: &shared
      max_draft_len: 3
  ctx:
    max_seq_len: 8212
    speculative_config:
      <<: *shared
"""


def _spread(**figures):
    return {"successful": figures | {"percentiles": {"p99": figures.get("p99", 1)}}}


TRTLLM_TEXT = """\
= WORLD + RUNTIME INFORMATION
TP Size:\t\t4
Number of requests:             32
Average Input Length (tokens):  8192.0000
Average Output Length (tokens): 1024.0000
= PERFORMANCE OVERVIEW
Request Throughput (req/sec):                     0.9688
Total Output Throughput (tokens/sec):             992.0000
Per User Output Throughput (tokens/sec/user):     248.0000
Per GPU Output Throughput (tokens/sec/gpu):       248.0000
Total Token Throughput (tokens/sec):              8928.0000
Total Latency (ms):                               33032.2581
[TTFT] P99    : 400.0000
[Latency] P99    : 4400.0000
"""
_AIPERF = {
    "request_throughput": {"unit": "requests/sec", "avg": 0.97},
    "output_token_throughput": {"unit": "tokens/sec", "avg": 992.0},
    "output_token_throughput_per_user": {"unit": "tokens/sec/user", "avg": 248.0},
    "time_to_first_token": {"unit": "sec", "avg": 0.21, "p99": 0.4},
    "inter_token_latency": {"unit": "ms", "p50": 4.0},
    "request_count": {"unit": "requests", "avg": 32},
}
_RECORD_EXTRA = {key: item for key, item in serving().items() if not key.endswith("_ms")}
_BOTH = {"output_token_throughput": 992.0, "ttft_p99": 400.0}

# For each file, its text and some of the values that it holds.
FORMATS = {
    "serve.json": (json.dumps(serving(), indent=1), _BOTH),
    "serve.log": ("\n".join(block()) + "\n", _BOTH),
    "sglang.jsonl": (
        '{"backend": "sglang", "request_rate": Infinity, "completed": 32,'
        ' "output_throughput": 992.0, "total_output_tokens": 32768, "total_throughput": 8928.0,'
        ' "median_e2e_latency_ms": 4100.0}\n',
        {"output_token_throughput": 992.0, "total_token_throughput": 8928.0, "e2el_median": 4100.0},
    ),
    "fork.json": (
        '{"completed": 32, "output_throughput": 992.0, "p99_ttft": 0.4, "total_output_tokens": 9}',
        _BOTH,
    ),
    "trtllm.txt": (TRTLLM_TEXT, _BOTH | {"total_token_throughput": 8928.0, "e2el_p99": 4400.0}),
    "trtllm-latency.txt": (
        "= THROUGHPUT OVERVIEW\nRequest Throughput (req/sec): 0.9688\n"
        "Total Token Throughput (tokens/sec):\t992.0000\n= LATENCY OVERVIEW\n"
        "Total Latency (ms): 33032.2581\nAverage time-to-first-token (ms): 210.0000\n",
        {"output_token_throughput": 992.0, "ttft_mean": 210.0},
    ),
    "aiperf-0.1.json": (json.dumps({"records": _AIPERF}), _BOTH),
    "trtllm.json": (
        json.dumps(
            {
                "engine": {"model": "org/model", "version": "1.2.0"},
                "world_info": {"tp_size": 4},
                "performance": {
                    "system_output_throughput_tok_s": 992.0,
                    "output_throughput_per_gpu_tok_s": 248.0,
                    "request_latency_percentiles_ms": {"p99": 4400.0},
                },
                "streaming_metrics": {"ttft_percentiles": {"p99": 400.0}},
            }
        ),
        _BOTH | {"e2el_p99": 4400.0},
    ),
    "throughput.json": (
        '{"elapsed_time": 33.0, "num_requests": 32, "total_num_tokens": 294912,'
        ' "requests_per_second": 0.97, "tokens_per_second": 8928.0}',
        {"total_token_throughput": 8928.0, "request_throughput": 0.97},
    ),
    "throughput.log": (
        "Throughput: 0.97 requests/s, 8928.00 total tokens/s, 992.00 output tokens/s\n",
        {"output_token_throughput": 992.0, "total_token_throughput": 8928.0},
    ),
    "latency.json": (
        '{"avg_latency": 4.1, "latencies": [4.0, 4.2], "percentiles": {"50": 4.0, "99": 4.4}}',
        {"batch_latency_mean": 4100.0, "batch_latency_p99": 4400.0},
    ),
    "serve.pytorch.json": (
        json.dumps(
            [
                {
                    "benchmark": {"name": "vLLM benchmark", "extra_info": {"args": {"seed": 0}}},
                    "model": {"name": "org/model"},
                    "metric": {
                        "name": name,
                        "benchmark_values": [value],
                        "extra_info": _RECORD_EXTRA,
                    },
                }
                for name, value in (("p99_ttft_ms", 400.0), ("median_tpot_ms", 4.0))
            ]
        ),
        _BOTH | {"tpot_median": 4.0},
    ),
    "profile_export_aiperf.json": (json.dumps(_AIPERF), _BOTH | {"tpot_median": 4.0}),
    "profile_export_genai_perf.csv": (
        "Metric,avg,p99\nTime To First Token (ms),210.00,400.00\n"
        'Request Latency (ms),"4,100.00","4,400.00"\n\n'
        "Metric,Value\nOutput Token Throughput (per sec),992.00\n"
        "Request Throughput (per sec),0.97\n",
        _BOTH | {"e2el_p99": 4400.0},
    ),
    "guidellm.json": (
        json.dumps(
            {
                "benchmarks": [
                    {
                        "config": {"strategy": {"type_": "constant", "rate": 2.0}},
                        "metrics": {
                            "request_totals": {"successful": 32, "errored": 0, "incomplete": 9},
                            "requests_per_second": _spread(mean=0.97),
                            "output_tokens_per_second": _spread(mean=992.0),
                            "time_to_first_token_ms": _spread(p99=400.0),
                            "time_per_output_token_ms": _spread(median=4.2),
                            "inter_token_latency_ms": _spread(median=4.0),
                            "request_latency": _spread(p99=4.4),
                        },
                    }
                ]
            }
        ),
        _BOTH | {"tpot_median": 4.0, "e2el_p99": 4400.0},
    ),
    "agg_single.json": (
        '{"hw": "b200-nv", "conc": 4, "model": "m", "tp": 8, "ep": 1, "tput_per_gpu": 1116.0,'
        ' "output_tput_per_gpu": 124.0, "p99_ttft": 0.4, "median_intvty": 250.0}',
        _BOTH | {"total_token_throughput": 8928.0},
    ),
    "agg_disagg.json": (
        '{"hw": "b200", "conc": 4, "num_prefill_gpu": 4, "num_decode_gpu": 8,'
        ' "tput_per_gpu": 744.0, "output_tput_per_gpu": 124.0, "p99_ttft": 0.4}',
        _BOTH | {"total_token_throughput": 8928.0},
    ),
    "data.js": (
        "window.BENCHMARK_DATA = "
        + json.dumps(
            {
                "entries": {
                    "Benchmark": [
                        {
                            "commit": {"id": "abc1234"},
                            "date": 1773484446473,
                            "tool": "customBiggerIsBetter",
                            "benches": [
                                {
                                    "name": "r1 c=4 throughput (tok/s)",
                                    "value": 992.0,
                                    "unit": "tok/s",
                                },
                                {"name": "r1 c=4 P99 TTFT", "value": 0.4, "unit": "s"},
                                {"name": "r1 c=4 _tp", "value": 8, "unit": ""},
                            ],
                        }
                    ]
                }
            }
        ),
        _BOTH,
    ),
    "perf_data.yaml": (
        "- new_data:\n    s_test_case_name: r1\n    b_is_valid: true\n"
        "    d_token_throughput: 992.0\n"
        "    d_p99_ttft: 400.0\n    d_baseline_token_throughput: 5.0\n    d_al: 2.5\n    l_osl: 8\n"
        "- {s_test_case_name: r1, b_is_baseline: true, d_token_throughput: 992.0}\n",
        _BOTH | {"acceptance_length": 2.5},
    ),
    "benchmark_results.json": (
        '[{"Test name": "r1", "GPU": "8xB200", "Output Tput (tok/s)": 992.0,'
        ' "P99 TTFT (ms)": 400.0, "Median": 4.0}]',
        _BOTH | {"tpot_median": 4.0},
    ),
    "summary.csv": (
        ",completed,total_output_tokens,output_throughput,p99_ttft_ms,request_goodput,run_number\n"
        "0,32,9,992.0,400.0,0.5,0\n",
        _BOTH | {"request_goodput": 0.5},
    ),
    "one_batch.jsonl": (
        '{"batch_size": 4, "input_len": 8, "output_len": 8, "overall_throughput": 8928.0,'
        ' "median_decode_throughput": 992.0, "median_decode_latency": 0.004}\n',
        {"output_token_throughput": 992.0, "total_token_throughput": 8928.0, "tpot_median": 4.0},
    ),
    "stage_0_lifecycle_metrics.json": (
        '{"load_summary": {"send_duration": 60}, "failures": {"count": 0},'
        ' "successes": {"count": 9, "throughput": {"output_tokens_per_sec": 992.0},'
        ' "latency": {"time_to_first_token": {"p99": 0.4, "p99.9": 0.5}}}}',
        _BOTH | {"ttft_p99.9": 500.0},
    ),
    "genai-bench.json": (
        '{"aggregated_metrics": {"num_completed_requests": 9, "requests_per_minute": 30,'
        ' "mean_output_throughput_tokens_per_s": 992.0, "stats": {"ttft": {"p99": 0.4}}}}',
        _BOTH | {"request_throughput": 0.5},
    ),
    "llmperf.json": (
        '{"model": "m", "results_num_requests_started": 9, "results_ttft_s_quantiles_p99": 0.4,'
        ' "results_mean_output_throughput_token_per_s": 992.0}',
        _BOTH,
    ),
    "aiperf-console.txt": (
        " NVIDIA AIPerf | LLM Metrics \n┃ Metric ┃ avg ┃ p99 ┃\n"
        "│ Time to First Token │ 210.00 │ 400.00 │\n│ (ms) │ │ │\n"
        "│ Output Token Throughput (tokens/sec) │ 992.00 │ N/A │\n"
        "│ Request Throughput (requests/sec) │ 0.97 │ N/A │\n└─┴─┴─┘\n",
        _BOTH,
    ),
    "wide.csv": (
        "case,commit,output_token_throughput,ttft_p99,note\nr1,abc1234,992.0,400.0,end\n",
        _BOTH,
    ),
    "long.tsv": (
        "case\tcommit\tvalue\tmetric\tunit\nr1\tabc1234\t992\toutput_token_throughput\ttok/s\n"
        "r1\tabc1234\t400\tttft_p99\tms\n",
        _BOTH,
    ),
}
