"""Many result files, and large logs: python -m benchmarks.files"""

import json
import random
import re
import sys
import tempfile
from datetime import datetime
from pathlib import Path

import msgspec

from benchmarks.common import PERFSANITY, run
from ingest.logs import rules as log_rules
from perfsanity.demo import formats
from perfsanity.demo.formats import DemoCase

_LOADS = (
    "import duckdb, json, pandas, pathlib\n"
    "for path in pathlib.Path('results').rglob('*.json'): json.loads(path.read_bytes())"
)
_ITERATION = (
    "[06/08/2026-02:14:07] [TRT-LLM] [I] iter = {}, global_rank = 0, rank = 0, "
    "num_scheduled_requests = 16, kv_cache_util = 0.412, currank_total_requests = 16/256, "
    "host_step_time = 11.9ms, prev_device_step_time = 11.6ms, timestamp = 2026-06-08 02:14:07\n"
)
_FACTS = ("--case", "r1", "--gpu", "B200")


def many_results(folder: Path) -> None:
    draw = random.Random(0)
    for night in range(100):
        (tonight := folder / f"results/{night}").mkdir(parents=True)
        (tonight / "run-info.json").write_text(json.dumps({"commit": f"v{night}", "gpu": "B200"}))
        for load in range(1, 101):
            case = DemoCase("", "model", "", load, 1000, 0)
            result = formats.result(case, draw.gauss(1000, 10), 1, 1, 1)
            (tonight / f"{load}.json").write_text(json.dumps(result))
    floor = run(sys.executable, "-c", _LOADS, cwd=folder).seconds
    first, again = (run(PERFSANITY, "ingest", "results", cwd=folder).seconds for _ in range(2))
    print(f"10,000 files: {first:.1f} s, {first / floor:.1f} times json.loads; again {again:.1f} s")


def large_logs(folder: Path) -> None:
    rules = msgspec.toml.decode(Path(log_rules.__file__).with_suffix(".toml").read_bytes())["rules"]
    patterns = (re.sub(r"\?P<\w+>", "", rule["pattern"]) for rule in rules)
    extended = "\n".join(patterns).replace(r"[\d", "[0-9").replace(r"\d", "[0-9]")
    (folder / "patterns").write_text(extended)
    log = folder / "server.log"
    with log.open("w") as file:
        print(formats.READY, file=file)
        while file.tell() < 10**9:
            file.writelines(_ITERATION.format(number) for number in range(50_000))
            print(formats.JIT_MISS.format(ms=20000), file=file)
    cost = run(PERFSANITY, "ingest", log, "--commit", "v1", *_FACTS, cwd=folder)
    grep = run("env", "LC_ALL=C", "sh", "-c", "grep -cEf patterns server.log | cat", cwd=folder)
    speed = log.stat().st_size / 1e6 / cost.seconds
    print(f"1 GB log: {cost}, {speed:.0f} MB/s, {cost.seconds / grep.seconds:.1f} times grep -E")
    with log.open("w") as file:
        file.writelines(formats.preemptions(datetime.min, 3) + "\n" for _ in range(200_000))
    cost = run(PERFSANITY, "ingest", log, "--commit", "v3", *_FACTS, cwd=folder)
    print(f"200,000 lines that are all events: {cost}")
    with log.open("w") as file:
        file.writelines("Error" * 1000 for _ in range(20_000))
    print(
        "One line of 100 MB:", run(PERFSANITY, "ingest", log, "--commit", "v2", *_FACTS, cwd=folder)
    )


if __name__ == "__main__":
    for benchmark in (many_results, large_logs):
        with tempfile.TemporaryDirectory() as folder:
            benchmark(Path(folder))
