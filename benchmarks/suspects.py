"""Ranked suspects, and what they save a bisection: python -m benchmarks.suspects

The repository is synthetic, and it and the ranking were written with one vocabulary. So the figures
show what each kind of evidence is worth among commits that look alike, and what a wrong ranking
costs. They do not show how often a real culprit leaves such a trace.
"""

import random
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from analysis.suspects import hints
from analysis.suspects.hints import Hint
from analysis.suspects.ranking import Candidate, Ranked, rank
from analysis.suspects.top_suspect import stands_out
from benchmarks.bisection import NOISE, Machine, Rates, search
from data.model.findings import ConfigChange
from data.model.profiles import KernelChange, KernelShift
from ingest.git import Repository
from ingest.git_diffs import read_diffs
from tests.repositories import add_commits

RANGE = 30
# Folders, each with its share of the commits and the words that its files are named from.
AREAS = {
    "docs": (14, "eagle lora scheduler attention install serving"),
    "tests": (12, "eagle lora scheduler attention moe sampler"),
    ".ci": (6, "nightly release wheels"),
    "engine/entrypoints": (12, "chat tools completion metrics"),
    "engine/models": (14, "llama qwen gemma deepseek mistral phi olmo"),
    "engine/core": (10, "scheduler block_pool request outputs"),
    "engine/worker": (8, "model_runner input_batch sampler"),
    "engine/spec_decode": (4, "eagle proposer metadata"),
    "engine/lora": (3, "layers punica manager"),
    "engine/disagg": (3, "connector nixl proxy"),
    "csrc/attention": (5, "paged_attention merge_states cache_copy"),
    "csrc/moe": (5, "grouped_topk align_block permute_rows"),
    "csrc/ops": (4, "rotary_embedding rms_norm silu_mul"),
}
VERBS = ("get", "update", "build", "free", "check", "prepare", "max", "num", "use", "reset")
NOUNS = ("tokens", "blocks", "batch", "buffer", "layout", "state", "slots", "shape", "queue", "ids")
# For each folder whose code only some cases run, the word in those cases' names.
FEATURES = {"engine/spec_decode": "mtp", "engine/lora": "lora", "engine/disagg": "disagg"}
MODELS = ("llama", "qwen", "deepseek")


@dataclass(frozen=True)
class Change:
    """A commit. Its subject names its file half of the time, and its diff uses other modules."""

    subject: str
    files: dict[str, str]
    main: str
    function: str


def make_change(draw: random.Random) -> Change:
    def path() -> str:
        [area] = draw.choices(list(AREAS), [share for share, _ in AREAS.values()])
        suffix = {"docs": "md", ".ci": "yml", "csrc": "cu"}.get(area.split("/")[0], "py")
        return f"{area}/{draw.choice(AREAS[area][1].split())}.{suffix}"

    def name() -> str:
        return f"{draw.choice(VERBS)}_{draw.choice(NOUNS)}_{draw.choice(NOUNS)}"

    main, function = path(), name()
    others = [path() for _ in range(draw.choice([0, 0, 1, 1, 2, 4, 12]))]
    is_code = main.startswith(("engine", "csrc"))
    files = {
        one: "".join(f"{name()} = {Path(path()).stem}_{draw.choice(NOUNS)}\n" for _ in range(3))
        for one in [main, *(others if is_code else [])]
    }
    files[main] += f"def {function}():\n"
    about = Path(main).stem if draw.random() < 0.5 else draw.choice(NOUNS)
    return Change(f"{draw.choice(VERBS).title()} the {about}", files, main, function)


Evidence = tuple[list[Hint], frozenset[str]]


def cases_hit(_draw: random.Random, change: Change) -> Evidence | None:
    folder, stem = str(Path(change.main).parent), Path(change.main).stem
    word = FEATURES.get(folder) or (stem if stem in MODELS else None)
    if not word:
        return None
    cases = [f"{model}_{kind}" for model in MODELS for kind in ("plain", *FEATURES.values())]
    hit, spared = (
        [case for case in cases if word in case],
        [case for case in cases if word not in case],
    )
    return list(hints.from_cases(hit, spared)), hints.spared_words(hit, spared)


def config_key(_draw: random.Random, change: Change) -> Evidence | None:
    found = hints.from_config(ConfigChange(f"server.{change.function}", "1", "2"))
    return (list(found), frozenset()) if change.main.startswith("engine") else None


def traceback(draw: random.Random, change: Change) -> Evidence | None:
    """The culprit's function is one of four frames, and not always the one that raised."""
    frames = [(one.main, one.function) for one in (_engine_change(draw) for _ in range(3))]
    frames.insert(draw.randrange(4), (change.main, change.function))
    lines = "\n".join(f'File "/opt/{path}", line 1, in {function}' for path, function in frames)
    found = hints.from_traceback(lines)
    return (list(found), frozenset()) if change.main.startswith("engine") else None


def _engine_change(draw: random.Random) -> Change:
    while not (change := make_change(draw)).main.startswith("engine"):
        pass
    return change


def kernel_name(_draw: random.Random, change: Change) -> Evidence | None:
    label = f"{Path(change.main).stem}_v2_kernel"
    slower = KernelChange(label, label, "other", KernelShift.SLOWER, 1, 1, 1, 2, 1, True)
    found = hints.from_kernel(slower)
    return (list(found), frozenset()) if change.main.startswith("csrc") else None


def nothing(_draw: random.Random, change: Change) -> Evidence | None:
    return ([], frozenset()) if change.main.startswith(("engine", "csrc")) else None


# Each gives the evidence that a culprit would leave, or None if it could not leave that kind.
TELLING = {
    "cases hit": cases_hit,
    "config key": config_key,
    "traceback": traceback,
    "kernel name": kernel_name,
}
# The evidence points at another commit, and the culprit may even seem to change only docs.
MISLEADING = "misleading"


@dataclass(frozen=True)
class Puzzle:
    # Oldest first. The culprit's position counts from 1.
    shas: list[str]
    culprit: int
    ranked: list[Ranked]

    @property
    def place(self) -> int:
        return [suspect.sha for suspect in self.ranked].index(self.shas[self.culprit - 1]) + 1

    @property
    def weights(self) -> list[float]:
        weights = {suspect.sha: suspect.weight for suspect in self.ranked}
        return [weights[sha] for sha in self.shas]


def puzzles(each: int, commits: int, seed: int) -> dict[str, list[Puzzle]]:
    draw = random.Random(seed)
    changes = [make_change(draw) for _ in range(commits)]
    with tempfile.TemporaryDirectory() as parent:
        folder = Path(parent) / "engine"
        shas = add_commits(folder, [(change.subject, change.files) for change in changes])
        diffs = read_diffs(Repository(folder), dict(zip(shas[1:], shas, strict=False)))
    candidates = [
        Candidate(sha, one.subject, diffs.get(sha)) for sha, one in zip(shas, changes, strict=True)
    ]
    found: dict[str, list[Puzzle]] = defaultdict(list)
    for kind, leaves in {**TELLING, "none": nothing, MISLEADING: None}.items():
        while len(found[kind]) < each:
            start = draw.randrange(1, commits - RANGE)
            culprit, decoy = draw.sample(range(start, start + RANGE), 2)
            if leaves:
                evidence = leaves(draw, changes[culprit])
            else:
                evidence = draw.choice(list(TELLING.values()))(draw, changes[decoy])
            if evidence:
                window = slice(start, start + RANGE)
                ranked = rank(candidates[window][::-1], *evidence)
                found[kind].append(Puzzle(shas[window], culprit - start + 1, ranked))
    return found


def searches(made: Sequence[Puzzle], drop: float, *, ranked: bool) -> Rates:
    noise = np.random.default_rng(0)
    return Rates.of(
        [
            search(Machine(noise, one.culprit, drop), one.weights if ranked else [1] * RANGE)
            for one in made
        ]
    )


if __name__ == "__main__":
    for name, made in puzzles(each=2000, commits=6000, seed=1).items():
        places = np.array([one.place for one in made])
        named = places[[stands_out(one.ranked) for one in made]]
        print(
            f"{name}: first {np.mean(places == 1):.0%}, top three {np.mean(places <= 3):.0%}, "
            f"named rightly {np.sum(named == 1) / len(made):.0%}, "
            f"named wrongly {np.sum(named > 1) / len(made):.0%}"
        )
        for size in (14 * NOISE, 3 * NOISE):
            print(f"  {size:.0%} drop, ranked:", searches(made, size, ranked=True))
            print(f"  {size:.0%} drop, unranked:", searches(made, size, ranked=False))
