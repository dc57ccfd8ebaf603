"""Write the demo: a git repository, and a folder of results for each night."""

import gzip
import json
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from ingest.git import Repository
from perfsanity.demo import formats, timelines
from perfsanity.demo.formats import DemoCase
from perfsanity.demo.repository import COMMITS_A_NIGHT, PULL_REQUESTS, RELEASES, write_repository
from perfsanity.demo.stories import CASES, NIGHTS, STALL, DemoNight, pull_request


def write_history(folder: Path, now: datetime) -> Repository:
    """Write the demo's repository and results. The last night is the most recent 02:00 UTC."""
    last = (now - timedelta(hours=2)).replace(hour=2, minute=0, second=0, microsecond=0)
    times = [last - timedelta(days=NIGHTS - 1 - night) for night in range(NIGHTS)]
    repo = write_repository(folder / "engine", times)
    commits = repo.ask("rev-list", "--reverse", "main").split()
    tips = commits[COMMITS_A_NIGHT - 1 :: COMMITS_A_NIGHT]
    nights = [folder / f"results/night-{night:02}" for night in range(NIGHTS)]
    for night, (tonight, time) in enumerate(zip(nights, times, strict=True)):
        _write_facts(tonight, commit=RELEASES.get(night, tips[night]), time=f"{time:%FT%TZ}")
    requests = {number: folder / f"results/pr-{number}" for number in PULL_REQUESTS}
    for number, request in requests.items():
        commit, time = repo.ask("rev-parse", f"pr-{number}").strip(), last + timedelta(hours=1)
        _write_facts(request, commit=commit, time=f"{time:%FT%TZ}", pr=str(number))

    for seed, (case, story) in enumerate(CASES):
        random = np.random.default_rng(seed)
        noise = _noise(random)
        for night, time in enumerate(times):
            if outcome := story(case, night, time):
                _write_run(nights[night] / case.gpu, case, outcome, noise[night], random)
        if outcome := story(case, NIGHTS - 1, last):
            for number, request in requests.items():
                tried, jitter = pull_request(number, case, outcome), random.normal(0, 0.7, 4)
                _write_run(request / case.gpu, case, tried, jitter, random)
    return repo


def _noise(random: np.random.Generator) -> np.ndarray:
    """Draw a case's noise.

    Heavy-tailed, and centred on each stretch so that the levels come out as told.
    """
    noise = random.standard_t(8, (NIGHTS, 4)) * 0.87
    for stretch in np.split(noise, [STALL.start, STALL.stop]):
        stretch -= np.median(stretch, axis=0)
    return noise


def _write_run(
    folder: Path, case: DemoCase, night: DemoNight, noise: np.ndarray, random: np.random.Generator
) -> None:
    result = None
    if night.throughput:
        shared, ttft, tail, tpot = np.exp(case.noise * noise * [1, 1.5, 2.5, 0.4]).tolist()
        throughput = case.throughput * night.throughput * shared
        asked = replace(case, input_len=round(case.input_len * night.prompts))
        result = formats.result(
            asked, throughput, ttft, night.tail * tail, night.tpot * tpot / shared
        )
        if night.paused is not None:
            result |= timelines.requests(result, night.paused, random)
    if night.kernels:
        profile = folder / f"{case.name}-profile"
        _write_facts(profile, case=case.name, gpu=case.gpu)
        for rank in range(case.gpus):
            trace = json.dumps(timelines.trace(night.kernels, rank, random)).encode()
            (profile / f"rank{rank}.pt.trace.json.gz").write_bytes(gzip.compress(trace, 1))
    if result and not (night.log or night.config or night.score):
        _write(folder / "sweep.jsonl", json.dumps(result | {"case": case.name, "gpu": case.gpu}))
        return
    folder /= case.name
    _write_facts(folder, case=case.name, gpu=case.gpu)
    files = {
        "result.json": result and json.dumps(result),
        "server.log": "\n".join(night.log or ()),
        "config.yaml": night.config,
        "lm-eval.json": json.dumps(formats.gsm8k(night.score)) if night.score else None,
    }
    for name, text in files.items():
        if text:
            _write(folder / name, text)


def _write_facts(folder: Path, **facts: str) -> None:
    _write(folder / "run-info.json", json.dumps(facts))


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        file.write(text + "\n")
