"""Switch off each tuned rule in turn, and see a test fail: python -m benchmarks.detection_rules

Words as arguments pick the rules. It runs only tests that need no database, and exits 1 if a rule
goes unnoticed, or if a module has a number that is listed here neither as a rule nor as exempt.
"""

import importlib
import math
import sys
from contextlib import ExitStack
from datetime import timedelta
from numbers import Number
from unittest.mock import patch

import numpy as np
import pytest
from _pytest.runner import runtestprotocol

from analysis.detect.outliers import _noises_needed

TESTS = {
    "detect": ["tests/analysis/detect"],
    "findings": [f"tests/analysis/findings/test_{name}.py" for name in ("worth", "fleet")],
    "incidents": [
        f"tests/analysis/incidents/test_{name}.py" for name in ("grouping", "identity", "attention")
    ],
}
NEVER = 10**9


def always(answer: object) -> object:
    return lambda *_: answer


# For each module, its rules and what switches each off.
RULES: dict[str, dict[str, object]] = {
    "detect.changes": {"DRIFT_POINTS": NEVER, "MOST_ROUNDING": 9, "_is_rounding": always(False)},
    "detect.detection": {"NIGHTS_SHARE": 0, "FLIPS_AS_NOISE": 9},
    "detect.drift": {
        **{"MIN_POINTS": 0, "MIN_SIZE": 0, "ABRUPT": math.inf, "MARGIN": 0},
        "_fit_ramp": always((0, 0, 0, 0)),
    },
    "detect.excursions": {"AGREE": 1, "CHANCE_RUNS": math.inf},
    "detect.fit": {
        **{"ROUNDS": 1, "_distrust": always(1), "_is_settling": always(False)},
        **{"past_excursions": lambda *_: [], "ongoing_excursion": lambda *_: []},
    },
    "detect.levels": {
        **{"MIN_HISTORY": 1, "MIN_ERRORS": 1e-9, "MIN_STEP": 0, "WANDER": 1e9, "MIN_STAY": 0},
        **{"WANDER_IN_NOISES": 1e9, "FLIP_DOUBT": 0, "SHORT": 0, "REACH": NEVER, "DOUBT": 0},
        "LATE_BIAS": 1,
    },
    "detect.mean": {
        **{"MIN_SIBLINGS": 1, "MOST_NOISES": 1e9, "LEAST_NOISE": 1e-9, "MEAN_NOISE": 1e-3},
        "NEAR": -1,
    },
    "detect.noise": {
        **{"FLOOR": 1e-9, "LAGS": (1,), "YOUNG": 0, "FENCE": 1e9, "WIDEST_FENCE": 1e9},
        **{"MIN_LEVEL_GAP": 0, "FLIP_IN_STAYS": 0, "MIN_FLIPS": 1, "MIN_FLIP_SHARE": 0},
        **{"ALIKE_FLIPS": 0, "FLIP_SPREAD": 9},
    },
    "detect.outliers": {
        **{"WINDOW": NEVER, "MIN_JUMP": 9, "JUMP_CHANCE": 0.5, "QUIET_JUMP": 0},
        **{"QUIET_NOISES": 0, "LARGE_JUMP": 0, "LARGE_JUMP_CHANCE": 1e-3, "KNOWN_NOISE": 0},
    },
    "detect.partition": {"CAP": 1e9, "PENALTY": 0, "OPEN_SEGMENTS": 2},
    "detect.screen": {"STEP_GAIN": math.inf, "STRETCH_GAIN": math.inf},
    "detect.siblings": {
        **{"MEAN_P_VALUE": 1, "MOST_DOUBT": NEVER, "FALSE_SHARE": 1},
        **{"MIN_SIZE": 0, "LEAST_SHARE": 0, "DOUBT": 0, "_unbiased_size": always(math.inf)},
        **{"_is_borne_out": always(True), "_clear": lambda changes, _: len(changes)},
    },
    "detect.versions": {"CHANCE": 1, "MIN_SIZE": 0},
    "findings.changes": {
        **{"JUMP_P_VALUE": 1, "STEP_P_VALUE": 0, "CLEAR_P_VALUE": 1, "RECENT_NOISES": 0},
        **{"SETTLED": 0, "SETTLED_NOISES": 0, "OBVIOUS": 0, "OBVIOUS_NOISES": 0},
        **{"SURPASSING": 0, "LONG_LOSS": np.timedelta64(9999, "D"), "BACK_ERRORS": 0},
        **{"POINTS_BEFORE": NEVER, "POINTS_AFTER": NEVER, "_undoes": always(False)},
        **{"_telling": lambda series: series.changes, "_is_vouched_for": always(False)},
    },
    "findings.company": {
        **{"MIN_COMPANY": 0, "TIMES_BLIPS": 0, "SPIKE_CHANCE": 1, "SMALL_STEP": 9},
        **{"WANDERING_STEPS": 0, "WANDER_PCT": 99, "MANY": 9, "_moved_too": always(False)},
    },
    "findings.judged": {"NEARBY": 0},
    "findings.points": {"BACK_TO_BACK": np.timedelta64(0, "m"), "FIRST_VERSIONS": NEVER},
    "findings.siblings": {"MIN_GROUP": 0},
    "incidents.attention": {
        **{"SERIES_PER_WEEKLY_CALL": 1, "NIGHTS_PER_CALL": 1e9, "MIN_SIZE": 0},
        **{"SHARED_CALLS": 1, "SEVERAL_METRICS": 1},
    },
    "incidents.grouping": {
        **{"MIN_HOST": 0, "LATEST": timedelta.max, "TIMES_LARGER": 1e9},
        **{"SAME_SILENCE": timedelta(days=999), "_join_last_straws": lambda drifts, _: drifts},
        "_join_latecomers": lambda groups, _: groups,
    },
    "incidents.identity": {"_start": id, "_key": lambda finding: str(id(finding))},
}
# Facts of arithmetic, and what trades only time against memory or precision.
EXEMPT = {"MEDIAN_GAP", "MEDIAN_SIZE", "DAYS", "BLOCK_POINTS", "BATCH", "GRID", "ENOUGH_GAPS"}


def unlisted() -> list[str]:
    listed = EXEMPT.union(*RULES.values())
    return [
        f"{module}.{name}"
        for module in RULES
        for name, item in vars(importlib.import_module(f"analysis.{module}")).items()
        if name.isupper() and isinstance(item, Number | timedelta) and name not in listed
    ]


class Trial:
    """A pytest plugin that collects once, and runs the tests again for each rule."""

    def __init__(self, words: list[str]) -> None:
        self.words = words or [""]
        self.unnoticed: list[str] = []

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        if failed := self._first_failure(session.items):
            pytest.exit(f"{failed} fails with every rule on", returncode=1)
        for module, rules in RULES.items():
            own = tuple(TESTS[module.partition(".")[0]])
            items = sorted(session.items, key=lambda item: not item.nodeid.startswith(own))
            for name, off in rules.items():
                rule = f"{module}.{name}"
                if any(word in rule for word in self.words):
                    with _switched(module, name, off):
                        failed = self._first_failure(items)
                    print(f"{rule:<45}{failed or 'UNNOTICED'}", flush=True)
                    if not failed:
                        self.unnoticed.append(rule)
        return True

    @staticmethod
    def _first_failure(items: list[pytest.Item]) -> str | None:
        _noises_needed.cache_clear()
        for item in items:
            if any(report.failed for report in runtestprotocol(item, log=False)):
                return item.name
        return None


def _switched(module: str, name: str, off: object) -> ExitStack:
    """Also in the modules that import it."""
    original, stack = getattr(sys.modules[f"analysis.{module}"], name), ExitStack()
    for path, other in list(sys.modules.items()):
        if path.startswith("analysis.") and vars(other).get(name) is original:
            stack.enter_context(patch.object(other, name, off))
    return stack


if __name__ == "__main__":
    trial = Trial(sys.argv[1:])
    left_out = unlisted()
    paths = [path for paths in TESTS.values() for path in paths]
    failed = pytest.main(["-qqs", "--tb=no", "--disable-warnings", *paths], plugins=[trial])
    rules = sum(map(len, RULES.values()))
    print(f"{rules} rules; unnoticed: {trial.unnoticed}; unlisted: {left_out}")
    sys.exit(bool(failed or trial.unnoticed or left_out))
