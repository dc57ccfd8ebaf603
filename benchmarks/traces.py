"""Large profiler traces, and the room that a profile takes: python -m benchmarks.traces"""

import gzip
import json
import random
import string
import tempfile
from pathlib import Path

from benchmarks.common import PERFSANITY, run

_HOST = """
  {{
    "ph": "X", "cat": "python_function", "name": "vllm/model_executor/{}.py({}): forward",
    "pid": 851, "tid": 851, "ts": {:.3f}, "dur": {:.3f},
    "args": {{
      "Python parent id": {}, "Python id": {}, "Ev Idx": {}
    }}
  }},"""
_KERNEL = """
  {{
    "ph": "X", "cat": "kernel", "name": "{}", "pid": 0, "tid": 7,
    "ts": {:.3f}, "dur": {:.3f},
    "args": {{
      "External id": {}, "device": 0, "stream": 7, "correlation": {}, "grid": [64, 1, 1]
    }}
  }},"""
_FACTS = ("--case", "r1", "--gpu", "B200")


def _names(draw: random.Random, count: int, words: int) -> list[str]:
    vocabulary = ["".join(draw.choices(string.ascii_lowercase, k=9)) for _ in range(150)]
    return [f"void k{n}<{', '.join(draw.choices(vocabulary, k=words))}>()" for n in range(count)]


def write_trace(path: Path, size: int, names: list[str], host_events: int, seed: int = 0) -> None:
    """A synthetic trace of `size` bytes unpacked, with so many host events for each kernel."""
    draw, clock, number = random.Random(seed), 6.5e12, 0
    with gzip.open(path, "wb", compresslevel=6) as file:
        file.write(b'{"schemaVersion": 1, "deviceProperties": [], "traceEvents": [')
        while file.tell() < size:
            events = []
            for name in names:
                for _ in range(host_events):
                    number += 1
                    figures = clock, draw.random(), number - 1, number, number
                    events.append(_HOST.format(number % 53, number % 701, *figures))
                events.append(_KERNEL.format(name, clock, draw.uniform(2, 40), number, number))
                clock += 41
            file.write("".join(events).encode())
        file.write(b'{"name": "Record Window End", "ph": "i"}], "traceName": "synthetic"}')


def large_traces(folder: Path) -> None:
    trace, names = folder / "rank0.json.gz", _names(random.Random(0), 200, 12)
    for host_events, mix in ((10, "mostly host events"), (0, "kernels only")):
        write_trace(trace, 10**9, names, host_events)
        floor = run("gzip", "-dc", trace).seconds
        options = ("--commit", f"v{host_events}", *_FACTS)
        cost = run(PERFSANITY, "ingest", "--profile", trace, *options, cwd=folder)
        print(f"1 GB trace, {mix}: {cost}, {cost.seconds / floor:.1f} times gzip -dc")


def room(folder: Path, nights: int = 40, models: int = 3, ranks: int = 4) -> None:
    """The database grows in blocks of 256 KB, so this is the mean over many profiles."""
    kernels = [_names(random.Random(model), 300, 45) for model in range(models)]
    sizes = []
    for is_traced in (False, True):
        for night in range(nights):
            for model, names in enumerate(kernels):
                (tonight := folder / f"{night}/{model}").mkdir(parents=True, exist_ok=True)
                facts = {"case": f"m{model}", "gpu": "B200", "commit": f"v{night}"}
                (tonight / "run-info.json").write_text(json.dumps(facts))
                result = {"completed": 9, "request_throughput": 1 + night / 1e4}
                (tonight / "result.json").write_text(json.dumps(result))
                for rank in range(ranks if is_traced else 0):
                    write_trace(tonight / f"{rank}.json.gz", 10**5, names, 0, night * ranks + rank)
        db = folder / f".{is_traced}.duckdb"
        run(PERFSANITY, "ingest", folder, "--db", db)
        sizes.append(db.stat().st_size)
    each = (sizes[1] - sizes[0]) / (nights * models) / 1000
    print(f"A profile of {ranks} ranks and 300 kernels with names of 500 characters: {each:.0f} KB")


if __name__ == "__main__":
    for benchmark in (large_traces, room):
        with tempfile.TemporaryDirectory() as folder:
            benchmark(Path(folder))
