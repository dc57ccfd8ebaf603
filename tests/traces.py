"""Synthetic profiles and per-request data, in the formats of the real tools."""

import gzip
import json
import random

# Calls in a step, and microseconds for each.
STEP = {
    "void vllm::paged_attention<half, 128>(half*, float const*)": (8, 40.0),
    "nvjet_tst_128x64_64x8_1x2_h_bz_TNT": (16, 30.0),
    "fused_moe_kernel": (8, 25.0),
    "void vllm::rms_norm_kernel<half>(half*)": (16, 4.0),
    "void vllm::rotary_embedding_kernel<half, true>(long const*)": (8, 3.0),
    "void vllm::act_and_mul_kernel<half>(half*)": (8, 5.0),
    "ncclDevKernel_AllReduce_Sum_bf16_RING_LL(ncclDevKernelArgsStorage<4096ul>)": (16, 10.0),
}
ATTENTION, GEMM, MOE, NORM, ROTARY, ACTIVATION, ALL_REDUCE = STEP


def span(name, start, duration, cat="kernel", gpu=0, stream=7):
    place = {"pid": gpu, "tid": stream, "ts": round(start, 3), "dur": round(duration, 3)}
    return {"ph": "X", "cat": cat, "name": name, **place, "args": {"device": gpu, "grid": [1, 1]}}


def events(step=STEP, steps=12, wait=50.0):
    """`wait` is how long the GPU is idle after each step."""
    found, clock = [], 5e9
    for _ in range(steps):
        found.append(span("aten::linear", clock, 9, "cpu_op", gpu=4242))
        for name, (calls, duration) in step.items():
            for _ in range(calls):
                found.append(span(name, clock, duration))
                clock += duration
        clock += wait
    return found


def trace(spans, rank=0, **style):
    about = {"schemaVersion": 1, "deviceProperties": [{"id": 0}, {"id": 1}]}
    about["distributedInfo"] = {"backend": "nccl", "rank": rank}
    return json.dumps(about | {"traceEvents": spans, "traceName": "a.json"}, **style).encode()


def packed(changes=None, rank=0, **options):
    return gzip.compress(trace(events(STEP | (changes or {}), **options), rank), 1)


def kernel_summary(step=STEP, steps=12):
    rows = [
        f'9.1,{round(1000 * steps * calls * us)},{steps * calls},{1000 * us},1.0,1,1,0.0,"{name}"\n'
        for name, (calls, us) in step.items()
    ]
    header = (
        "Time (%),Total Time (ns),Instances,Avg (ns),Med (ns),Min (ns),Max (ns),StdDev (ns),Name"
    )
    return header + "\n" + "".join(rows)


def detailed(streams=4, rounds=8, tokens=50, gap=0.02, ttft=0.1, waits=None, seed=0):
    """What `--save-detailed` adds. `waits` maps a request's number and token to added seconds."""
    draw, clocks = random.Random(seed), [900.0] * streams
    lists = {"start_times": [], "ttfts": [], "itls": []}
    for number in range(streams * rounds):
        first, *gaps = (
            (gap if token else ttft) * draw.gauss(1, 0.02) + (waits or {}).get((number, token), 0)
            for token in range(tokens)
        )
        stream = clocks.index(min(clocks))
        for name, item in zip(lists, (clocks[stream], first, gaps), strict=True):
            lists[name].append(item)
        clocks[stream] += first + sum(gaps)
    count, duration = streams * rounds, max(clocks) - 900
    return lists | {
        "output_lens": [tokens] * count,
        "errors": [""] * count,
        "request_rate": "inf",
        "max_concurrency": streams,
        "num_prompts": count,
        "completed": count,
        "duration": duration,
        "total_output_tokens": count * tokens,
        "output_throughput": count * tokens / duration,
    }


def stall(seconds, round_=3, token=20, streams=4):
    return {(streams * round_ + stream, token): seconds for stream in range(streams)}
