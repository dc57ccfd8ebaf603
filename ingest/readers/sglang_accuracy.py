"""The scores that SGLang's `few_shot_gsm8k`, `benchmark/gsm8k` and `run_eval` print."""

import math
import re
from statistics import median

from data.model.metrics import STDERR, Metric
from data.model.records import SGLANG_EVAL, Result
from ingest.files import Line
from ingest.traits import describe

LINES = (
    r"(Accuracy|Invalid|Score): [01]\.\d{3}\s*$|Total latency: [\d.]+ s|Repeat: \d+, mean: "
    r"|\[METRIC\] \w+_score=|100%\|[^|]*\| \d+/\d+ "
)
# A score counts only beside the line that its script prints next to it, as other tools have
# an "Accuracy" too. `run_eval` names its task in the line after.
_PRINTED = re.compile(
    r"Accuracy: (?P<gsm8k>[01]\.\d{3})\s*\n.*Invalid: "
    r"|(?:Total latency: .*\n.*Score|Repeat: \d+, mean): (?P<score>[01]\.\d{3})\s*"
    r"(?:.*\[METRIC\] (?P<task>\w+?)(?:_mean)?_score=)?"
)
_PROGRESS = re.compile(r"100%\|[^|\n]*\| ([1-9]\d{0,8})/\1 ")
# How many questions the GSM8K script asks by default. A progress bar in the log says it better.
QUESTIONS = 200


def read_lines(lines: list[Line]) -> list[Result]:
    """One result, with the median of a test that was repeated."""
    text = "\n".join(line.text for line in lines)
    repeats: dict[str, list[tuple[float, int]]] = {}
    start = 0
    for found in _PRINTED.finditer(text):
        task = "gsm8k" if found["gsm8k"] else found["task"]
        *_, questions = QUESTIONS, *_PROGRESS.findall(text, start, found.start())
        score = min(float(found["gsm8k"] or found["score"]), 1)
        name = f"{task}_accuracy" if task else "accuracy"
        repeats.setdefault(name, []).append((score, int(questions)))
        start = found.end()
    values: dict[str, float] = {}
    metrics = []
    for name, tries in repeats.items():
        score, questions = map(median, zip(*tries, strict=True))
        values |= {name: score, name + STDERR: math.sqrt(score * (1 - score) / questions)}
        metrics.append(Metric(name, name, higher_is_better=True))
    traits = describe("sglang-accuracy")
    return [Result(SGLANG_EVAL, values, traits, own_metrics=tuple(metrics))] if values else []
