"""Synthetic results, logs and configs, in the formats of the real tools."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from data.store.lookups import SYNTHETIC

JIT_MISS = (
    "[TensorRT-LLM][WARNING] Possible JIT Cache Missing: TRTLLM-Gen FMHA generateAndCompileKernel "
    "took {ms:.3f} ms, kernelName=fmhaSm100aKernel_QkvE4m3OBfloat16HQk576HV512PagedKvDense, "
    "batchSize=1, maxSeqLenQ=4, maxSeqLenKv=8200. This could affect performance measurement."
)
PINNED_BACKEND = [
    "[RANK 3] Traceback (most recent call last):",
    '[RANK 3]   File "/opt/engine/models/kimi_k3.py", line 412, in select_backend',
    "[RANK 3] ValueError: Kimi K3 MLA: the trtllm-gen generation backend cannot run with 96 query "
    "heads per rank (attention DP is on).",
    "RuntimeError: Executor worker returned error",
]
BAD_ARGUMENT = [
    "run.py: error: argument --moe-backend-for-prefill: invalid choice: 'TRTLLM' "
    "(choose from 'CUTLASS', 'DEEPGEMM')"
]
CLONE_FAILED = [
    "Cloning into 'engine'...",
    "fatal: could not read Username for 'https://github.life-white.uk'",
]
READY = "INFO:     Application startup complete."


@dataclass(frozen=True, slots=True)
class DemoCase:
    name: str
    model: str
    gpu: str
    concurrency: int
    throughput: float
    noise: float
    gpus: int = 8
    input_len: int = 8192


def usual_ttft_ms(case: DemoCase) -> float:
    """A case's usual TTFT.

    Prefill takes longer with a longer input, a slower GPU and more requests in the queue.
    """
    step_ms: float = 1000 * case.concurrency**0.72 / case.throughput
    return (12 + case.input_len / 190 + 0.7 * case.concurrency) * step_ms


def result(
    case: DemoCase, throughput: float, ttft: float, tail: float, tpot: float
) -> dict[str, Any]:
    """A serving benchmark's JSON. The latencies are given as factors on the case's usual ones."""
    requests = max(8 * case.concurrency, 32)
    duration = requests * 1024 / throughput
    ttft_ms = ttft * usual_ttft_ms(case)
    tpot_ms = tpot * 960 * case.concurrency / case.throughput
    return {
        "model_id": case.model + SYNTHETIC,
        "num_prompts": requests,
        "max_concurrency": case.concurrency,
        "num_gpus": case.gpus,
        "duration": round(duration, 3),
        "completed": requests,
        "total_input_tokens": requests * case.input_len,
        "total_output_tokens": requests * 1024,
        "output_throughput": round(throughput, 1),
        "mean_ttft_ms": round(ttft_ms * (0.9 + 0.15 * tail), 2),
        "median_ttft_ms": round(ttft_ms, 2),
        "p99_ttft_ms": round(ttft_ms * 2.4 * tail, 2),
        "median_tpot_ms": round(tpot_ms, 3),
    }


def gsm8k(score: float) -> dict[str, Any]:
    """What lm-eval saves of its 1,319 questions."""
    error = (score * (1 - score) / 1319) ** 0.5
    scores = {"exact_match,none": round(score, 4), "exact_match_stderr,none": round(error, 4)}
    return {"results": {"gsm8k": scores}, "higher_is_better": {"gsm8k": {"exact_match": True}}}


def iteration(time: datetime, number: int, scheduled: int, step_ms: float) -> str:
    return (
        f"[{time:%m/%d/%Y-%H:%M:%S}] [TRT-LLM] [I] iter = {number}, global_rank = 0, rank = 0, "
        f"num_scheduled_requests = {scheduled}, kv_cache_util = 0.412, "
        f"host_step_time = {step_ms:.1f}ms, prev_device_step_time = 11.6ms"
    )


def server_log(time: datetime, during: Iterable[str] = ()) -> list[str]:
    """Write a server's log. A healthy server compiles while it warms up, which is no stall."""
    steps = [iteration(time + timedelta(seconds=30 * n), 100 * n, 4, 11.9) for n in range(1, 4)]
    return [JIT_MISS.format(ms=18250.0), READY, *steps[:2], *during, steps[2]]


def livelock_log(time: datetime) -> list[str]:
    steps = [iteration(time + timedelta(seconds=second), 0, 0, 110.2) for second in range(40)]
    end = time + timedelta(hours=2)
    limit = f"slurmstepd: error: *** JOB 4107 CANCELLED AT {end:%FT%T} DUE TO TIME LIMIT ***"
    return [READY, *steps, limit]


def preemptions(time: datetime, count: int) -> str:
    return (
        f"INFO {time:%m-%d %H:%M:%S} Engine 000: Running: 61 reqs, Waiting: 0 reqs, "
        f"Preemptions: {count}, GPU KV cache usage: 99.2%, Prefix cache hit rate: 0.0%"
    )


def config(case: DemoCase, mode: str, batch: int, ranks: int, variables: str) -> str:
    return f"""\
benchmark:
  mode: {mode}
  concurrency_list: '{case.concurrency}'
  input_length: 8192
  output_length: 1024
environment:
  worker_env_var: TLLM_LOG_LEVEL=INFO {variables}
worker_config:
  gen:
    max_batch_size: {batch}
    max_seq_len: 9236
    tensor_parallel_size: {ranks}
    enable_attention_dp: {str(ranks > 1).lower()}
"""
