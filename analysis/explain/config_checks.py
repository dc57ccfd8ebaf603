"""Settings of a TensorRT-LLM perf-sanity config that cannot work.

Sources: `py_executor.py` waits for TLLM_BENCHMARK_REQ_QUEUES_SIZE requests before its first
step, and `_deduce_max_tokens` in the executor cuts a request to `max_seq_len`.
"""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from data.model.clues import OverCapacity
from data.model.enums import Cause
from data.model.findings import Finding
from data.model.records import Config

QUEUE_TARGET = "TLLM_BENCHMARK_REQ_QUEUES_SIZE"
GEN = "worker_config.gen."


@dataclass(frozen=True, slots=True)
class Problem:
    severity: str
    key: str
    message: str


def check(config: Config, mode: str | None = None) -> list[Problem]:
    mode = mode or config.get("benchmark.mode", "e2e")
    return [*_queue_target(config, mode), *_sequence_lengths(config, mode)]


def named_by_failures(config: Config, failures: Iterable[Finding]) -> list[Problem]:
    """Settings that have, here too, the value that the message of an open failure names."""
    named = {
        (key.rpartition(".")[2], text): finding.filing.incident_id
        for finding in failures
        for key, text in finding.explanation.named.items()
    }
    return [
        Problem("warning", key, f"{text} is named by the open failure of incident {incident_id}")
        for key, text in config.items()
        if (incident_id := named.get((key.rpartition(".")[2], text)))
    ]


def over_capacity(config: Config) -> Iterator[OverCapacity]:
    """For a run that hung: the two numbers that say why, if they do."""
    limit, _ = _capacity(config)
    target = _target(config)
    name, wanted = ("queue target", target[1]) if target else ("concurrency", _concurrency(config))
    if limit and wanted and wanted > limit:
        yield OverCapacity(name, wanted, limit, cause=Cause.CONFIG)


def _queue_target(config: Config, mode: str) -> Iterator[Problem]:
    limit, formula = _capacity(config)
    if not limit or not mode.startswith("gen_only"):
        return
    target, concurrency = _target(config), _concurrency(config)
    if target and target[1] > limit:
        message = f"target {target[1]} is above capacity {limit} ({formula}), so the run would hang"
        yield Problem("error", target[0], message)
    elif not target and concurrency and concurrency > limit and mode == "gen_only":
        message = (
            f"concurrency {concurrency} is above capacity {limit} ({formula}); the run hangs "
            f"unless the launcher caps {QUEUE_TARGET}"
        )
        yield Problem("warning", "benchmark.concurrency_list", message)


def _capacity(config: Config) -> tuple[int | None, str]:
    batch = _integer(config, GEN + "max_batch_size")
    ranks = _integer(config, GEN + "tensor_parallel_size") or 1
    if batch and config.get(GEN + "enable_attention_dp") == "true":
        return batch * ranks, f"max_batch_size {batch} x tensor_parallel_size {ranks}"
    return batch, "max_batch_size"


def _target(config: Config) -> tuple[str, int] | None:
    for key in (f"env.gen.{QUEUE_TARGET}", f"env.{QUEUE_TARGET}"):
        if target := _integer(config, key):
            return key, target
    return None


def _concurrency(config: Config) -> int | None:
    # Generation-only mode runs the first of the list.
    return _integer(config, "benchmark.concurrency_list")


def _sequence_lengths(config: Config, mode: str) -> Iterator[Problem]:
    prompt = _integer(config, "benchmark.input_length") or 0
    output = _integer(config, "benchmark.output_length") or 0
    # A context worker has to hold the input only.
    needs = [] if mode == "gen_only_no_context" else [("worker_config.ctx.", prompt, 0)]
    if mode != "ctx_only":
        needs.append((GEN, prompt, output))
    for key in config:
        if client := re.fullmatch(r"(server_configs\.\d+\.)client_configs\.\d+\.isl", key):
            lengths = (_integer(config, key) or 0, _integer(config, key[:-3] + "osl") or 0)
            needs.append((client[1], *lengths))
    for worker, prompt, output in dict.fromkeys(needs):
        # With context parallelism each rank holds its share of the prompt.
        share = math.ceil(prompt / (_integer(config, worker + "context_parallel_size") or 1))
        limit = _integer(config, worker + "max_seq_len")
        if limit and share + output > limit:
            parts = f"input {share} + output {output}" if output else "input"
            message = f"a request of {share + output} tokens ({parts}) is longer than {limit}"
            yield Problem("error", worker + "max_seq_len", message)


def _integer(config: Config, key: str) -> int | None:
    found = re.match(r"\[?\s*(\d{1,18})", config.get(key, ""))
    return int(found[1]) if found else None
