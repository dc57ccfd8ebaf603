"""Timing, and the synthetic fleet that several benchmarks use."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import duckdb

PERFSANITY = str(Path(sys.executable).with_name("perfsanity"))
METRICS = (
    *("output_token_throughput", "total_token_throughput", "request_throughput"),
    *("ttft_p99", "ttft_median", "tpot_median", "e2el_median"),
)


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.gigabytes:.2f} GB"


def run(*command: object, cwd: Path | None = None) -> Cost:
    """Wall time and peak memory of a command, start-up included."""
    started = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), cwd=cwd, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        raise SystemExit(f"{command} failed")
    return Cost(time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9)


def best_of(times: int, work: Callable[[], object]) -> float:
    def once() -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return min(once() for _ in range(times))


def write_fleet(path: Path, cases: range, nights: range) -> None:
    """A CSV with a row for each run and 7 metrics, ending yesterday at night 1,000.

    Noise is 1 to 3 %. Every 10th case drops by 15 % on one of 20 nights, and half of those recover.
    """
    normal = "sqrt(-2 * ln(1 - random())) * cos(2 * pi() * random())"
    columns = ", ".join(
        f"round(1000 * {'level' if 'throughput' in name else '1 / level'} "
        f"* (1 + noise * {normal}), 2) AS {name}"
        for name in METRICS
    )
    with duckdb.connect(config={"threads": 1}) as db:
        db.execute(f"""
            SELECT setseed({nights.start / 2000 + cases.start / 1e5});
            COPY (
                SELECT 'model' || c // 10 || '_1k1k_con' || (1 << c % 10) AS "case",
                    'B200' AS gpu, sha1(n::VARCHAR) AS commit,
                    current_date - (1001 - n)::INT + INTERVAL 2 HOUR AS time, {columns}
                FROM (
                    SELECT *, 0.01 + 0.02 * (c % 11) / 10 AS noise, 40 + c % 200 // 10 * 49 AS drop,
                        if(c % 10 = 0 AND n >= drop AND (c % 20 = 0 OR n < drop + 9), 0.85, 1)
                            AS level
                    FROM range({nights.start}, {nights.stop}) a(n),
                        range({cases.start}, {cases.stop}) b(c)
                )
            ) TO '{path}'""")
