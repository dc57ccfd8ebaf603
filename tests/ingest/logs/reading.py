"""Synthetic logs, read with no database."""

from datetime import datetime

from data.model.records import Counts, Result
from data.model.workload import Traits
from ingest.logs.events import read_logs
from ingest.logs.rules import load_rules
from ingest.logs.shared_server import Attempt

POST = 'INFO:     127.0.0.1:40112 - "POST /v1/completions HTTP/1.1" 200 OK'
HEALTH = 'INFO:     127.0.0.1:40113 - "GET /health HTTP/1.1" 200 OK'
STOP = "INFO:     Shutting down"
DIED = "ERROR [executor.py:230] Worker proc VllmWorker-1 died unexpectedly, shutting down executor."
SCHEDULER_DIED = "[TP0] Scheduler hit an exception: Traceback (most recent call last):"


def stats(time="02:00:10", running=8, rate=900.0):
    return (
        f"INFO 06-08 {time} [loggers.py:282] Avg generation throughput: {rate} tokens/s, "
        f"Running: {running} reqs, Waiting: 0 reqs"
    )


def traceback(error, prefix=""):
    frame = ['  File "/src/engine/core.py", line 88, in run', "    self.step()", "    ^^^^^^^^^^^"]
    return [prefix + line for line in ["Traceback (most recent call last):", *frame, error]]


def result(load=4, ended=None, length=256, completed=64):
    """A minute of requests."""
    end = ended and datetime.fromisoformat(f"2026-06-08T{ended}")
    return Result(
        "test",
        {"output_token_throughput": length * completed / 60},
        Traits("", {"con": str(load)}),
        counts=Counts(64, completed, 60.0, end),
    )


def tell(folder, logs, results=(None,), ending=None, rules=()):
    """What a folder says. `logs` has the lines of each file, by name."""
    paths = [folder / name for name in logs]
    for path, lines in zip(paths, logs.values(), strict=True):
        path.write_text("".join(f"{line}\n" for line in lines))
    attempts = [
        Attempt(found, folder / f"{at}.json", paths, ending) for at, found in enumerate(results)
    ]
    return read_logs(attempts, load_rules(rules), [], in_order=False)


def read_sweep(folder, logs, results):
    """What the logs say of each result, and of any workload that was still to come."""
    told = tell(folder, {f"{number}.log": lines for number, lines in enumerate(logs)}, results)
    return told.of_each, told.alone if told.has_died else None


def read(folder, *logs, result=None):
    return read_sweep(folder, logs, [result])[0][0]
