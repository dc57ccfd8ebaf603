"""A serious fault never gets "all clear" or the gate's 0, and a healthy history gets both.

Set HISTORIES to try more of them than the few that every test run takes.
"""

import json
import os
import random

import pytest

from tests.project import at, sha
from tests.samples import READY, crash, livelock

FAULTS = ("none", "drop", "crash", "hang", "lost requests", "silence", "none", "first try")
LIMIT = 700
# The runs of one night, in order: "+" is a good one, and "x" has the fault.
TRIES = ("x", "x", "xx", "+x", "x+x", "xx+")


class History:
    """Synthetic nights with 1 % noise. Case `a` has the fault, on main and in a pull request."""

    def __init__(self, project, draw, fault):
        self.project, self.draw, self.fault = project, draw, fault
        self.cases = "abcd"[: draw.randint(2, 4)]
        self.good_nights = draw.randint(8, 40)
        self.states_requests_sent = draw.random() < 0.5
        self.tries = {"none": "+", "drop": "x", "silence": "", "first try": "x+"}.get(
            fault, draw.choice(TRIES)
        )

    def measure(self, level):
        return round(level * self.draw.gauss(1, 0.01), 3)

    def write(self):
        for case in self.cases:
            self.project.series([self.measure(1000) for _ in range(self.good_nights - 3)], case)
        for night in range(self.good_nights - 3, self.good_nights):
            self.night(night, "+")
        self.night(self.good_nights, self.tries, commit="abcdef1", pr=5)
        nights = {"silence": self.draw.randint(1, 5), "first try": 1}.get(self.fault)
        for night in range(nights or self.draw.randint(1, 3)):
            self.night(self.good_nights + night, self.tries)

    def night(self, night, tries, **facts):
        for case in self.cases[1:]:
            self.project.series([self.measure(1000)], case, night, **facts)
        for number, outcome in enumerate(tries):
            time = at(night, hours=number * self.draw.choice([0.2, 2]) + number * 2)
            self.run(night, self.fault if outcome == "x" else "none", time=time, **facts)

    def run(self, night, fault, **facts):
        log = {"crash": crash("KeyError: rope"), "hang": livelock()}.get(
            "crash" if fault == "first try" else fault
        )
        throughput = None if log else self.measure(600 if fault == "drop" else 1000)
        completed = 600 if fault == "lost requests" else 1000
        result = {
            "num_prompts": 1000 if self.states_requests_sent else None,
            "completed": completed,
            "total_input_tokens": 1024 * completed,
            "total_output_tokens": 256 * completed,
        }
        self.project.night(night, "a", throughput, log or [READY], result=result, **facts)


@pytest.mark.parametrize("seed", range(int(os.environ.get("HISTORIES", len(FAULTS)))))
def test_only_a_healthy_history_is_all_clear_and_the_night_agrees_with_the_gate(project, seed):
    history = History(project, random.Random(seed), FAULTS[seed % len(FAULTS)])
    history.write()
    project.settings(f'[[cases]]\nmatch = "*"\nlimits = {{ output_token_throughput = {LIMIT} }}')
    project.ingest()
    is_healthy = history.fault in ("none", "first try")

    # A case that misses its turn is late once a queue can no longer explain it.
    [later] = project.column("SELECT max(run_time) + INTERVAL 5 HOUR FROM runs")
    morning = project.run("report", "--as-of", later)
    code = 0 if is_healthy else 3 if history.fault == "silence" else 1
    base = sha(history.good_nights - 1)
    gate = json.loads(project.run("compare", base, "#5", "--format", "json", code=code).stdout)

    assert ("all clear" in morning.stdout.lower()) == is_healthy
    fails_the_gate = any(failure["relation"] == "only on the head" for failure in gate["failures"])
    assert fails_the_gate == bool(project.incidents("kind = 'failure' AND is_open"))
    assert bool(gate["limits"]) == ("beyond a limit" in morning.stdout.lower())
    assert ("second try" in morning.stdout) == (history.fault == "first try")
