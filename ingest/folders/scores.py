"""Give the scores of a job's accuracy tests to its runs."""

from collections.abc import Sequence
from dataclasses import replace

from data.model.records import TABLES, Result
from ingest.traits import stated_traits


def are_one_workload(results: Sequence[Result]) -> bool:
    """Whether these are repeats. A sweep's points share their model, so its score is no one's."""
    stated = {stated_traits(result.traits) for result in results}
    return len(stated) == 1 and not any(result.tool in TABLES for result in results)


def joined(scores: Sequence[Result]) -> Result:
    """The results of a job's tests as one. Of a test that was repeated, the last counts."""
    return replace(
        scores[-1],
        values={name: amount for result in scores for name, amount in result.values.items()},
        own_metrics=tuple(metric for result in scores for metric in result.own_metrics),
    )


def with_scores(result: Result, scores: Result) -> Result:
    return replace(
        result,
        extras={**result.extras, **scores.values},
        own_metrics=(*result.own_metrics, *scores.own_metrics),
    )
