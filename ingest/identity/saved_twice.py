"""One result that a tool saved twice, as JSON and as text or CSV, is one run."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from data.model.metrics import TELLING
from data.model.records import Result, Role, Run
from ingest.identity.results import PRINTED, agree


def find_twins(results: Sequence[Result]) -> dict[int, int]:
    """The place of each copy whose figures another kind of file has, with the place of that one."""
    tools = {result.tool for result in results}
    twins: dict[int, int] = {}
    kept: dict[tuple[str, str, int], list[int]] = defaultdict(list)
    by_fullness = sorted(enumerate(results), key=lambda pair: pair[1].is_copy)
    for index, result in by_fullness if len(tools) > 1 else ():
        values = result.values
        keys = [(name, round(100 * values[name])) for name in TELLING if name in values]
        near = (
            other
            for tool, (name, figure), step in product(tools - {result.tool}, keys, (0, -1, 1))
            for other in kept.get((tool, name, figure + step), ())
        )
        same = (other for other in near if result.is_copy and _is_twin(result, results[other]))
        if (twin := next(same, None)) is not None:
            twins[index] = twin
        else:
            for key in keys:
                kept[result.tool, *key].append(index)
    return twins


def merge_copies(results: Sequence[Result]) -> list[Result | None]:
    """Merge the results that were saved twice.

    None in place of each copy, whose twin gains what only the copy says.
    """
    merged: list[Result | None] = list(results)
    for copy, twin in find_twins(results).items():
        merged[copy], merged[twin] = (
            None,
            _with_extras(merged[twin] or results[twin], results[copy]),
        )
    return merged


def without_second_copies(runs: Sequence[Run]) -> list[Run]:
    """The runs with each copy marked as one, however far from its twin it lay at that commit."""
    by_commit = defaultdict(list)
    for index, run in enumerate(runs):
        if run.role == Role.RUN and run.result.values:
            by_commit[replace(run.facts, case=None, exit=None)].append(index)
    kept = list(runs)
    for places in by_commit.values():
        if any(runs[index].result.is_copy for index in places):
            named = [replace(runs[index].result, facts=runs[index].facts) for index in places]
            for index, merged in zip(places, merge_copies(named), strict=True):
                run = runs[index]
                result = replace(merged, facts=run.result.facts) if merged else run.result
                kept[index] = replace(run, result=result, role=run.role if merged else Role.COPY)
    return kept


def _is_twin(copy: Result, other: Result) -> bool:
    return copy.facts.case in (None, other.facts.case) and agree(copy.values, other.values, PRINTED)


def _with_extras(result: Result, copy: Result) -> Result:
    return replace(
        result,
        values={**copy.values, **result.values},
        borrowed=result.borrowed | (copy.values.keys() - result.values.keys()),
        extras={**copy.extras, **result.extras},
        config={**copy.config, **result.config},
        model=result.model or copy.model,
        counts=replace(result.counts, asked=result.counts.asked or copy.counts.asked),
    )
