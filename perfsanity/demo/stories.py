"""What happens to the demo's cases, night by night.

The first five stories happened in TensorRT-LLM's performance CI. Only 992, 615.3 and 990.2
tokens/s, the capacities and the error messages are from there; every other figure is made up.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime

from perfsanity.demo import formats
from perfsanity.demo.formats import DemoCase
from perfsanity.demo.timelines import LAYER, PAGED_ATTENTION

NIGHTS = 90
STALL = range(78, 82)
PIN, VARIABLE, PREEMPTION, HANG, FASTER, LAST_RUN = 87, 70, 85, 88, 60, 84
BAD_ARGUMENT, CLONE_FAILURE, SLOW_KERNEL = range(50, 52), 66, 83
WRONG_ANSWERS, FIRST_SCORE, LONGER_PROMPTS = 86, 40, 80
SLOWING_PR, HARMLESS_PR = 101, 102
PROFILED = (SLOW_KERNEL - 8, SLOW_KERNEL - 1, SLOW_KERNEL)


@dataclass(frozen=True, slots=True)
class DemoNight:
    """A run with no `throughput` gave no result. All figures are factors on the usual ones."""

    throughput: float | None = 1.0
    tail: float = 1.0
    tpot: float = 1.0
    log: list[str] | None = None
    config: str | None = None
    # For a run that saves per-request data, the seconds for which its requests paused.
    paused: float | None = None
    # For a night on which the case is profiled too, the time of each kernel.
    kernels: dict[str, float] | None = None
    # For a night on which GSM8K runs too, its score.
    score: float | None = None
    prompts: float = 1.0


Story = Callable[[DemoCase, int, datetime], DemoNight | None]


def calm(case: DemoCase, night: int, time: datetime) -> DemoNight:
    return DemoNight()


def jit_stall(case: DemoCase, night: int, time: datetime) -> DemoNight:
    # Per-request data is large, so one case has it, on the nights around the stall.
    is_real = case.throughput == 992
    is_detailed = is_real and STALL.start - 8 <= night <= STALL.stop
    if night not in STALL:
        kept = 990.2 / 992 if night >= STALL.stop else 1
        return DemoNight(kept, log=formats.server_log(time), paused=0 if is_detailed else None)
    seconds = max(8 * case.concurrency, 32) * 1024 / case.throughput
    kept = 615.3 / 992 if is_real else seconds / (seconds + 20.1)
    misses = [formats.JIT_MISS.format(ms=20113.402 - 7 * rank) for rank in range(4)]
    log = formats.server_log(time, misses)
    tail = 1 + 20_100 / (2.4 * formats.usual_ttft_ms(case))
    return DemoNight(kept, tail=tail, log=log, paused=20.1 if is_detailed else None)


def pinned_backend(case: DemoCase, night: int, time: datetime) -> DemoNight:
    config = formats.config(
        case, "e2e", 32, 16, "TLLM_K3_MLA_GEN_BACKEND=trtllm-gen" * (night >= PIN)
    )
    return (
        DemoNight(None, log=formats.PINNED_BACKEND, config=config)
        if night >= PIN
        else DemoNight(config=config)
    )


def launcher_variable(case: DemoCase, night: int, time: datetime) -> DemoNight:
    before = night < VARIABLE
    config = formats.config(
        case, "gen_only", 64, 8, "TRTLLM_DISABLE_KV_CACHE_TRANSFER_OVERLAP=1" * before
    )
    return DemoNight(config=config) if before else DemoNight(0.93, tpot=1.075, config=config)


def red_build(case: DemoCase, night: int, time: datetime) -> DemoNight:
    if night in BAD_ARGUMENT or night == CLONE_FAILURE:
        return DemoNight(
            None, log=formats.BAD_ARGUMENT if night in BAD_ARGUMENT else formats.CLONE_FAILED
        )
    return DemoNight()


def livelock(case: DemoCase, night: int, time: datetime) -> DemoNight:
    batch, ranks = {8: (1, 1), 180: (16, 8), 666: (32, 16), 4301: (256, 16)}[case.concurrency]
    config = formats.config(case, "gen_only", batch, ranks, "")
    return (
        DemoNight(None, log=formats.livelock_log(time), config=config)
        if night >= HANG
        else DemoNight(config=config)
    )


def slow_kernel(case: DemoCase, night: int, time: datetime) -> DemoNight:
    """A night with a slow attention kernel.

    Attention is a third of a step only in large batches.
    """
    is_slow = night >= SLOW_KERNEL and case.concurrency >= 64
    outcome = DemoNight(0.76, tpot=1 / 0.76) if is_slow else DemoNight()
    if case.concurrency != 64 or night not in PROFILED:
        return outcome
    slower = {PAGED_ATTENTION: 2 * LAYER[PAGED_ATTENTION]} if is_slow else {}
    return replace(outcome, kernels=LAYER | slower)


def preempted(case: DemoCase, night: int, time: datetime) -> DemoNight:
    if night < PREEMPTION:
        return DemoNight(log=[formats.READY])
    return DemoNight(
        0.86, tail=1.9, tpot=1.15, log=[formats.READY, formats.preemptions(time, 37 + night % 5)]
    )


def faster(case: DemoCase, night: int, time: datetime) -> DemoNight:
    return DemoNight(1.11, tpot=0.9) if night >= FASTER else DemoNight()


def faster_but_wrong(case: DemoCase, night: int, time: datetime) -> DemoNight:
    if night >= WRONG_ANSWERS:
        return DemoNight(1.12, tpot=1 / 1.12, score=0.06)
    return DemoNight(score=0.78 + 0.004 * (night % 3 - 1) if night >= FIRST_SCORE else None)


def longer_prompts(case: DemoCase, night: int, time: datetime) -> DemoNight:
    return DemoNight(0.88, tpot=1.12, prompts=1.5) if night >= LONGER_PROMPTS else DemoNight()


def stops(case: DemoCase, night: int, time: datetime) -> DemoNight | None:
    return DemoNight() if night <= LAST_RUN else None


def weekly(case: DemoCase, night: int, time: datetime) -> DemoNight | None:
    return DemoNight() if night % 7 == 1 else None


def two_levels(case: DemoCase, night: int, time: datetime) -> DemoNight:
    return DemoNight(0.92 if (night * night * 7 + night // 3) % 11 < 5 else 1)


def blip(case: DemoCase, night: int, time: datetime) -> DemoNight:
    return DemoNight(0.71 if night == 33 else 1)


def pull_request(number: int, case: DemoCase, last_night: DemoNight) -> DemoNight:
    """Each ran the last night's cases. One is harmless, and one slows a model down."""
    if number == SLOWING_PR and case.name.startswith("llama-70b_1k1k"):
        return DemoNight(0.88, tpot=1 / 0.88)
    return last_night


def _sweep(
    name: str, model: str, gpu: str, gpus: int, speed: float, story: Story = calm
) -> list[tuple[DemoCase, Story]]:
    cases = (
        DemoCase(f"{name}_con{load}", model, gpu, load, speed * load**0.72, noise, gpus, 1024)
        for load, noise in {1: 0.008, 4: 0.013, 16: 0.009, 64: 0.008, 256: 0.013}.items()
    )
    return [(case, story) for case in cases]


def _gen_only(load: int) -> DemoCase:
    name = f"gen_only-deepseek-v4_con{load}"
    return DemoCase(name, "DeepSeek-V4", "GB300", load, 190 * load**0.72, 0.01, 16)


CASES: list[tuple[DemoCase, Story]] = [
    (DemoCase("deepseek-r1-fp4_8k1k_con4", "DeepSeek-R1", "B200", 4, 992, 0.006), jit_stall),
    (DemoCase("deepseek-r1-fp4_8k1k_con16", "DeepSeek-R1", "B200", 16, 2610, 0.008), jit_stall),
    (DemoCase("deepseek-r1-fp4_8k1k_con64", "DeepSeek-R1", "B200", 64, 6240, 0.009), jit_stall),
    (
        DemoCase("kimi-k3-fp4_8k1k_con512_dep16", "Kimi-K3", "GB300", 512, 21400, 0.011, 16),
        pinned_backend,
    ),
    (
        DemoCase("gen_only-deepseek-r1_con256", "DeepSeek-R1", "GB300", 256, 15300, 0.007),
        launcher_variable,
    ),
    (DemoCase("qwen3-235b_prefill_con32", "Qwen3-235B", "B200", 32, 2950, 0.01), red_build),
    *((_gen_only(load), livelock) for load in (8, 180, 666, 4301)),
    (
        DemoCase("llama-70b_16k1k_con64", "Llama-3.3-70B", "H200", 64, 1480, 0.012, 4, 16384),
        preempted,
    ),
    (
        DemoCase("llama-70b_16k1k_con64", "Llama-3.3-70B", "B200", 64, 2710, 0.009, 4, 16384),
        preempted,
    ),
    (
        DemoCase("mixtral-8x22b_1k1k_con128", "Mixtral-8x22B", "H200", 128, 5120, 0.01, 4, 1024),
        faster,
    ),
    (DemoCase("llama-405b_8k1k_con32", "Llama-3.1-405B", "H200", 32, 640, 0.012), stops),
    (DemoCase("llama-405b_128k_con2", "Llama-3.1-405B", "B200", 2, 58, 0.01, 8, 131072), weekly),
    (DemoCase("qwen3-8b_1k1k_con1", "Qwen3-8B", "H200", 1, 212, 0.005, 1, 1024), two_levels),
    (DemoCase("qwen3-8b_sharegpt_con32", "Qwen3-8B", "H200", 32, 3900, 0.05, 1, 220), calm),
    (DemoCase("qwen3-8b_1k1k_con256", "Qwen3-8B", "H200", 256, 14800, 0.012, 1, 1024), blip),
    *_sweep("llama-70b_1k1k", "Llama-3.3-70B", "H200", 4, 74),
    *_sweep("llama-70b_1k1k", "Llama-3.3-70B", "B200", 4, 131),
    *_sweep("gpt-oss-120b_1k1k", "gpt-oss-120b", "B200", 2, 420, faster),
    *_sweep("gpt-oss-120b_1k1k", "gpt-oss-120b", "GB300", 2, 510, faster),
    *_sweep("qwen3-235b_1k1k", "Qwen3-235B", "GB300", 4, 160),
    *_sweep("deepseek-r1-fp8_1k1k", "DeepSeek-R1", "H200", 8, 88),
    *_sweep("qwen3-32b_1k1k", "Qwen3-32B", "H200", 2, 120, slow_kernel),
    (DemoCase("glm-5-fp8_1k1k_con64", "GLM-5", "H200", 64, 2400, 0.008, 8, 1024), faster_but_wrong),
    (
        DemoCase("gemma-27b_chat_con32", "Gemma-27B", "H200", 32, 1900, 0.008, 2, 4000),
        longer_prompts,
    ),
]
