"""Write the demo: a git repository, and a folder of results for each night."""

import json
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from data.errors import UserError
from ingest.git import Repository
from perfsanity.demo import formats
from perfsanity.demo.formats import Case
from perfsanity.demo.stories import CASES, NIGHTS, STALL, SUBJECTS, Night

COMMITS_A_NIGHT = 4
_CHORES = (
    "Tidy the scheduler's tests",
    "Update the docs",
    "Fix a typo in a log line",
    "Bump a dependency",
    "Simplify the sampler's set-up",
)


def write_history(folder: Path, now: datetime) -> Repository:
    """The last night is the most recent 02:00 UTC."""
    last = (now - timedelta(hours=2)).replace(hour=2, minute=0, second=0, microsecond=0)
    times = [last - timedelta(days=NIGHTS - 1 - night) for night in range(NIGHTS)]
    repo = _write_repository(folder / "engine", times)
    tips = [commit.sha for commit in repo.history(["main"])][::-1][
        COMMITS_A_NIGHT - 1 :: COMMITS_A_NIGHT
    ]
    for night, (time, commit) in enumerate(zip(times, tips, strict=True)):
        _write(
            folder / f"results/night-{night:02}/run-info.json",
            json.dumps({"commit": commit, "time": f"{time:%FT%TZ}"}),
        )
    for seed, (case, story) in enumerate(CASES):
        noise = _noise(np.random.default_rng(seed))
        for night, time in enumerate(times):
            if outcome := story(case, night, time):
                _write_run(
                    folder / f"results/night-{night:02}/{case.gpu}", case, outcome, noise[night]
                )
    return repo


def _noise(random: np.random.Generator) -> np.ndarray:
    """Heavy-tailed, and centred on each stretch so that the levels come out as told."""
    noise = random.standard_t(8, (NIGHTS, 4)) * 0.87
    for stretch in np.split(noise, [STALL.start, STALL.stop]):
        stretch -= np.median(stretch, axis=0)
    return noise


def _write_run(folder: Path, case: Case, night: Night, noise: np.ndarray) -> None:
    result = None
    if night.throughput:
        shared, ttft, tail, tpot = np.exp(case.noise * noise * [1, 1.5, 2.5, 0.4]).tolist()
        throughput = case.throughput * night.throughput * shared
        result = formats.result(
            case, throughput, ttft, night.tail * tail, night.tpot * tpot / shared
        )
    if result and not (night.log or night.config):
        _write(folder / "sweep.jsonl", json.dumps(result | {"case": case.name, "gpu": case.gpu}))
        return
    folder /= case.name
    _write(folder / "run-info.json", json.dumps({"case": case.name, "gpu": case.gpu}))
    files = {
        "result.json": result and json.dumps(result),
        "server.log": "\n".join(night.log or ()),
        "config.yaml": night.config,
    }
    for name, text in files.items():
        if text:
            _write(folder / name, text)


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        file.write(text + "\n")


def _write_repository(folder: Path, times: list[datetime]) -> Repository:
    stream = []
    for night, time in enumerate(times):
        for left in range(COMMITS_A_NIGHT, 0, -1):
            subject = (left == 1 and SUBJECTS.get(night)) or _CHORES[(night + left) % len(_CHORES)]
            seconds = int((time - timedelta(hours=3 * left)).replace(tzinfo=UTC).timestamp())
            stream.append(
                f"commit refs/heads/main\n"
                f"committer synthetic <demo@example.invalid> {seconds} +0000\n"
                f"data {len(subject)}\n{subject}\n"
            )
    try:
        subprocess.run(
            ["git", "init", "--quiet", "--bare", str(folder)], check=True, capture_output=True
        )
        importer = ["git", f"--git-dir={folder}", "fast-import", "--quiet"]
        subprocess.run(importer, input="".join(stream).encode(), check=True)
    except (FileNotFoundError, subprocess.CalledProcessError) as error:
        raise UserError("the demo needs git for its commits; install it") from error
    return Repository(folder)
