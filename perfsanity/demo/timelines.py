"""Synthetic per-request data and profiler traces, in the formats of the real tools."""

from collections.abc import Mapping
from typing import Any

import numpy as np

TOKENS_A_CHUNK = 4
PAGED_ATTENTION = "void engine::paged_attention<__nv_bfloat16, 128, 16>(engine::AttentionParams)"
# The kernels of one layer of a decode step, and the microseconds that each takes.
LAYER = {
    "void engine::fused_add_rms_norm<__nv_bfloat16>(engine::NormParams)": 9.0,
    "nvjet_tst_128x64_64x8_2x1_v_bz_TNT": 31.0,
    "void engine::rotary_embedding<__nv_bfloat16, true>(engine::RotaryParams)": 4.0,
    "void engine::reshape_and_cache<__nv_bfloat16>(engine::CacheParams)": 3.5,
    PAGED_ATTENTION: 88.0,
    "nvjet_tst_256x64_64x5_1x2_h_bz_TNT": 76.0,
    "void engine::silu_and_mul<__nv_bfloat16>(engine::ActivationParams)": 6.5,
    "nvjet_tst_192x64_64x6_2x1_v_bz_TNT": 44.0,
    "ncclDevKernel_AllReduce_Sum_bf16_RING_LL(ncclDevKernelArgsStorage<4096ul>)": 21.0,
}
_LAYERS = 16


def requests(
    result: Mapping[str, Any], paused: float, random: np.random.Generator
) -> dict[str, Any]:
    """What `--save-detailed` adds to a result. The fifth round waits `paused` s for its prefill."""
    streams, count = result["max_concurrency"], result["completed"]
    tokens = result["total_output_tokens"] // count
    ttfts = result["median_ttft_ms"] / 1000 * random.lognormal(0, 0.12, (count // streams, streams))
    ttfts[0] *= np.linspace(1, 2.4, streams)
    ttfts[4] += paused
    gaps = random.lognormal(0, 0.08, (*ttfts.shape, tokens // TOKENS_A_CHUNK - 1))
    # Each stream is busy for the whole run.
    gaps *= ((result["duration"] - ttfts.sum(axis=0)) / gaps.sum(axis=(0, 2)))[:, None]
    latencies = ttfts + gaps.sum(axis=2)
    return {
        "start_times": (latencies.cumsum(axis=0) - latencies + 5000).round(5).ravel().tolist(),
        "ttfts": ttfts.round(5).ravel().tolist(),
        "itls": gaps.round(6).reshape(count, -1).tolist(),
        "output_lens": [tokens] * count,
    }


def trace(layer: Mapping[str, float], rank: int, random: np.random.Generator) -> dict[str, Any]:
    """A PyTorch profiler trace of a few decode steps; no two traces have the same number."""
    events, clock = [], 1e9
    today = dict(zip(layer, random.normal(1, 0.02, len(layer)).tolist(), strict=True))
    for _ in range(random.integers(11, 16)):
        for name in list(layer) * _LAYERS:
            duration = round(layer[name] * today[name], 3)
            place = {"pid": rank, "tid": 7, "ts": round(clock, 3), "dur": duration}
            events.append({"ph": "X", "cat": "kernel", "name": name, **place})
            clock += duration + 0.8
        clock += 150
    return {"distributedInfo": {"rank": rank}, "traceName": "synthetic", "traceEvents": events}
