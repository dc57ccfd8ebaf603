"""Every command on a large fleet, beside DuckDB alone: python -m benchmarks.scale [CASES ...]"""

import hashlib
import sys
import tempfile
from pathlib import Path

from benchmarks.common import METRICS, PERFSANITY, Cost, run, write_fleet

_DUCKDB = "import duckdb, sys; duckdb.connect('alone.duckdb').execute(sys.argv[1]).fetchall()"
_SCAN = f'SELECT "case", {", ".join(f"median({name})" for name in METRICS)} FROM runs'


def measure(folder: Path, cases: int) -> dict[str, tuple[Cost, Cost]]:
    """For each step, its cost and that of DuckDB loading and scanning the same rows."""
    write_fleet(folder / "history.csv", range(cases), range(999))
    write_fleet(folder / "night.csv", range(cases), range(999, 1000))
    write_fleet(folder / "run.csv", range(1), range(1000, 1001))
    head = hashlib.sha1(b"999").hexdigest()
    steps = {
        "First import and analysis": (
            ["ingest", "history.csv"],
            f"CREATE TABLE runs AS FROM 'history.csv'; {_SCAN} GROUP BY 1",
        ),
        "One more night": (
            ["ingest", "night.csv"],
            f"INSERT INTO runs FROM 'night.csv'; {_SCAN} GROUP BY 1",
        ),
        "One more run": (
            ["ingest", "run.csv"],
            f"INSERT INTO runs FROM 'run.csv'; {_SCAN} WHERE \"case\" LIKE 'model0_%1' GROUP BY 1",
        ),
        "status": (["status"], 'SELECT "case", max(time) FROM runs GROUP BY 1'),
        "compare": (
            ["compare", "main", head],
            f"{_SCAN} WHERE time > current_date - 60 GROUP BY 1",
        ),
        "sql": (
            ["sql", "SELECT gpu, avg(output_token_throughput) FROM runs GROUP BY 1"],
            "SELECT gpu, avg(output_token_throughput) FROM runs GROUP BY 1",
        ),
        "--help": (["--help"], "SELECT 1"),
    }
    costs = {}
    for name, (arguments, query) in steps.items():
        # A step that changes nothing can be repeated, which takes out a shared machine's noise.
        tries = range(1 if arguments[0] == "ingest" else 3)
        ours, alone = (
            min((run(*command, cwd=folder) for _ in tries), key=lambda cost: cost.seconds)
            for command in ([PERFSANITY, *arguments], [sys.executable, "-c", _DUCKDB, query])
        )
        costs[name] = ours, alone
    return costs


if __name__ == "__main__":
    for cases in map(int, sys.argv[1:] or (500, 5000)):
        with tempfile.TemporaryDirectory() as folder:
            print(f"{cases * len(METRICS):,} series of 1,000 points")
            for name, (ours, alone) in measure(Path(folder), cases).items():
                print(f"  {name:<26}{ours}   DuckDB alone {alone.seconds:.2f} s", flush=True)
