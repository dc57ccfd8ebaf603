"""The results file of lm-evaluation-harness, by `lm_eval/result_schema.py` in 0.4.13."""

import math
import re
from collections.abc import Iterator
from typing import Any

from data.model.metrics import STDERR, Metric, is_score
from data.model.records import LM_EVAL, Result
from ingest.source import Source, dig, text_at
from ingest.traits import describe


def read_json(objects: list[dict[str, Any]], _source: Source) -> list[Result]:
    theirs = (saved for saved in objects if saved.keys() & {"n-shot", "higher_is_better"})
    return [result for saved in theirs if (result := _result(saved)).values]


def _result(saved: dict[str, Any]) -> Result:
    scores = dict(_scores(saved))
    model = text_at(saved, "model_name")
    return Result(
        LM_EVAL,
        {metric.name: amount for metric, amount in scores.items()},
        describe("lm-eval", model=model),
        model=model,
        own_metrics=tuple(scores),
    )


def _scores(saved: dict[str, Any]) -> Iterator[tuple[Metric, float]]:
    for task, figures in _tasks(saved).items():
        for key, amount in figures.items():
            label, comma, answer_filter = key.partition(",")
            if not (comma and type(amount) in (int, float) and math.isfinite(amount)):
                continue
            kind = label.removesuffix(STDERR)
            words = task, kind, "" if answer_filter == "none" else answer_filter
            name = re.sub(r"\W+", "_", " ".join(words).strip())
            name = name if is_score(name) else f"{name}_eval_score"
            if label.endswith(STDERR):
                yield Metric(name + STDERR, name + STDERR), amount
            else:
                is_higher = dig(saved, "higher_is_better", task, kind) is not False
                yield Metric(name, name, higher_is_better=is_higher), amount


def _tasks(saved: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The tasks and groups, but for the parts of a group that has scores itself, as MMLU has."""
    results = saved["results"] if isinstance(saved.get("results"), dict) else {}
    scored = {
        task: figures
        for task, figures in results.items()
        if isinstance(figures, dict) and any("," in key for key in figures)
    }
    groups = (dig(saved, "group_subtasks", task) for task in scored)
    parts = [part for group in groups if isinstance(group, list) for part in group]
    return {task: figures for task, figures in scored.items() if task not in parts}
