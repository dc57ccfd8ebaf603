"""The demo's git repository: four commits before each night, one of which may be a story's."""

import subprocess
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from data.errors import UserError
from ingest.git import Repository
from perfsanity.demo import stories

COMMITS_A_NIGHT = 4
RELEASES = {45: "v1.0", 86: "v1.1"}


class DemoCommit(NamedTuple):
    subject: str
    path: str
    line: str


# A commit that lands before each of these nights.
CHANGES = {
    stories.BAD_ARGUMENT.start: DemoCommit(
        "Give prefill a MoE backend of its own",
        "benchmarks/run.py",
        "parser.add_argument('--moe-backend-for-prefill', choices=['CUTLASS', 'DEEPGEMM'])",
    ),
    stories.BAD_ARGUMENT.stop: DemoCommit(
        "Allow TRTLLM for prefill", "benchmarks/run.py", "choices.append('TRTLLM')"
    ),
    stories.FASTER: DemoCommit(
        "Fuse the MoE gather into the GEMM", "csrc/moe/gemm.cu", "fused_gather()"
    ),
    stories.VARIABLE: DemoCommit(
        "Let KV cache transfers overlap again",
        "benchmarks/launch.py",
        "del env['TRTLLM_DISABLE_KV_CACHE_TRANSFER_OVERLAP']",
    ),
    stories.STALL.start: DemoCommit(
        "Replace the fixed attention shape with a warm-up grid",
        "engine/attention/fmha_warmup.py",
        "shapes = warmup_grid()",
    ),
    stories.STALL.stop: DemoCommit(
        "Add the missing kernel variant to the warm-up grid",
        "engine/attention/fmha_warmup.py",
        "shapes = warmup_grid() + [(1, 4, 8200)]",
    ),
    stories.SLOW_KERNEL: DemoCommit(
        "Use one partition size for every batch",
        "csrc/attention/paged_attention.cu",
        "constexpr int kPartitionSize = 256;",
    ),
    stories.PREEMPTION: DemoCommit(
        "Reserve workspace for the new sampler",
        "engine/kv_cache/manager.py",
        "free_blocks -= workspace_blocks",
    ),
    stories.WRONG_ANSWERS: DemoCommit(
        "Skip GLM's second norm", "engine/models/glm.py", "hidden = residual"
    ),
    stories.PIN: DemoCommit(
        "Pin the K3 generation backend",
        "benchmarks/kimi_k3.yaml",
        "worker_env_var: TLLM_K3_MLA_GEN_BACKEND=trtllm-gen",
    ),
    stories.HANG: DemoCommit(
        "Set the queue target from the concurrency",
        "benchmarks/launch.py",
        "env['TLLM_BENCHMARK_REQ_QUEUES_SIZE'] = concurrency",
    ),
}
PULL_REQUESTS = {
    stories.SLOWING_PR: DemoCommit(
        "Keep logits in FP32", "engine/models/llama.py", "logits.float()"
    ),
    stories.HARMLESS_PR: DemoCommit(
        "Add a health check", "engine/server/health.py", "app.get('/up')"
    ),
}
_CHORES = (
    DemoCommit("Tidy the scheduler's tests", "tests/test_scheduler.py", "assert queue.empty()"),
    DemoCommit("Update the docs", "docs/serving.md", "See the reference."),
    DemoCommit("Fix a typo in a log line", "engine/server/logging.py", "log.info('ready')"),
    DemoCommit("Accept a list of stop words", "engine/server/protocol.py", "stop = list(stop)"),
    DemoCommit("Simplify the sampler's set-up", "engine/sampling/sampler.py", "self.setup()"),
    DemoCommit("Load tokenizers lazily", "engine/tokenizer.py", "tokenizer = None"),
    DemoCommit("Pin the linter", ".pre-commit-config.yaml", "rev: stable"),
)


def write_repository(folder: Path, nights: Sequence[datetime]) -> Repository:
    try:
        create = ["git", "init", "--quiet", "--bare", "--initial-branch=main", str(folder)]
        subprocess.run(create, check=True, capture_output=True)
        importer = ["git", f"--git-dir={folder}", "fast-import", "--quiet"]
        subprocess.run(importer, input="".join(_stream(nights)).encode(), check=True)
    except (FileNotFoundError, subprocess.CalledProcessError) as error:
        raise UserError("the demo needs git for its commits; install it") from error
    return Repository(folder)


def _stream(nights: Sequence[datetime]) -> Iterator[str]:
    for night, time in enumerate(nights):
        for place in range(COMMITS_A_NIGHT):
            change = _CHORES[(COMMITS_A_NIGHT * night + place) % len(_CHORES)]
            # Not the last, so that naming the suspect takes more than naming the commit that ran.
            if place == 1:
                change = CHANGES.get(night, change)
            yield _commit("main", change, time - timedelta(hours=3 * (COMMITS_A_NIGHT - place)))
        if night in RELEASES:
            yield f"reset refs/tags/{RELEASES[night]}\nfrom refs/heads/main\n\n"
    for number, change in PULL_REQUESTS.items():
        yield f"reset refs/heads/pr-{number}\nfrom refs/heads/main\n\n"
        yield _commit(f"pr-{number}", change, nights[-1])


def _commit(branch: str, change: DemoCommit, time: datetime) -> str:
    seconds = int(time.replace(tzinfo=UTC).timestamp())
    content = f"{change.line}  # synthetic, {time:%F %R}\n"
    return (
        f"commit refs/heads/{branch}\n"
        f"committer synthetic <demo@example.invalid> {seconds} +0000\n"
        f"data {len(change.subject)}\n{change.subject}\n"
        f"M 644 inline {change.path}\ndata {len(content)}\n{content}\n"
    )
