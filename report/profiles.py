"""A kernel diff as a table, and how to get one."""

import re
import shlex
from collections.abc import Iterable

from data.model.findings import Finding
from data.model.history import RunDetails
from data.model.profiles import KernelChange, KernelDiff, KernelShift
from data.text import number, short, signed

_VLLM_PROFILER = '{"profiler": "torch", "torch_profiler_dir": "DIR"}'
# Words that give an engine away, and how to make it save a PyTorch profiler trace in DIR.
_ENGINES = {
    "vllm": (
        f"start vLLM with `--profiler-config '{_VLLM_PROFILER}'` (before 0.13, with "
        "`VLLM_TORCH_PROFILER_DIR=DIR`), and add `--profile` to `vllm bench serve`"
    ),
    "sglang": (
        "start SGLang with `SGLANG_TORCH_PROFILER_DIR=DIR`, and add `--profile` to "
        "`python -m sglang.benchmark.server_traffic`"
    ),
    "trt-?llm|tensorrt|tllm_|worker_config": (
        "start TensorRT-LLM with `TLLM_PROFILE_START_STOP=100-120` (the iterations) and "
        "`TLLM_TORCH_PROFILE_TRACE=DIR/trace.json`"
    ),
}
_ANY_ENGINE = (
    "save a PyTorch profiler trace in DIR, with `--profiler-config` for vLLM, "
    "`SGLANG_TORCH_PROFILER_DIR` for SGLang or `TLLM_TORCH_PROFILE_TRACE` for TensorRT-LLM"
)


def kernel_rows(diff: KernelDiff, most: int = 6) -> list[dict[str, str]]:
    """The kernels that moved most. Times are for the work that the good profile holds."""
    return [
        {
            "Kernel": change.label,
            "Category": change.category,
            "Change": _change(change),
            "Calls": _calls(change),
            "Good µs": number(change.us_before),
            "Bad µs": number(change.us_after),
            "Of added time": f"{100 * change.share:.0f} %" if change.share >= 0.005 else "",
        }
        for change in diff.changes[:most]
    ]


def kernel_caption(diff: KernelDiff) -> str:
    caption = (
        f"GPU time by kernel at {short(diff.good_commit)} and {short(diff.bad_commit)}, "
        f"for the same work: {signed(diff.growth_pct)} in all."
    )
    if diff.idle_pct_before is None or diff.idle_pct_after is None:
        return caption
    idle = f"{diff.idle_pct_before:.0f} % of the time, then {diff.idle_pct_after:.0f} %"
    return f"{caption} Between kernels the GPU was idle {idle}."


def _change(change: KernelChange) -> str:
    if change.shift == KernelShift.UNSTEADY:
        return "varies from run to run"
    if change.shift == KernelShift.REPLACED:
        return f"replaced {change.replaces}"
    if change.shift in (KernelShift.SLOWER, KernelShift.FASTER) and change.time_ratio:
        return f"{change.shift}, {signed(100 * change.time_ratio - 100)} a call"
    return change.shift


def _calls(change: KernelChange) -> str:
    before, after = (f"{calls:,.0f}" for calls in (change.calls_before, change.calls_after))
    return before if before == after else f"{before} to {after}"


def profile_hint(finding: Finding, run: RunDetails) -> str | None:
    """Which two runs to profile, and how. `run` is one of the finding's, and tells the engine."""
    if not finding.good_commit or finding.bad_commit in (None, finding.good_commit):
        return None
    stated = [run.config.get(key, "") for key in ("chosen.engine", "result.backend")]
    how = _how([*stated, run.case_name, " ".join(run.config), run.source])
    place = f"--case {shlex.quote(finding.case_name)} --gpu {shlex.quote(finding.gpu)}"
    if finding.branch != "main":
        place += f" --branch {shlex.quote(finding.branch)}"
    return (
        f"To find the kernel, profile {finding.lane} at {short(finding.good_commit)} and at "
        f"{short(finding.bad_commit)}: {how}. Then, for each, run "
        f"`perfsanity ingest --profile DIR --commit COMMIT {place}`."
    )


def _how(signs: Iterable[str]) -> str:
    """The first text that names one engine decides: they name one another's backends too."""
    for text in signs:
        named = [how for words, how in _ENGINES.items() if re.search(words, text, re.IGNORECASE)]
        if len(named) == 1:
            return named[0]
    return _ANY_ENGINE
