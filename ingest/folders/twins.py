"""One result that a tool saved twice, as JSON and as text or CSV, is one run."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from data.model.records import Result

# Printed figures have two decimals.
PRINTED = 0.0051
# Twins are looked up by these, one of which every result has.
_TELLING = ("output_token_throughput", "total_token_throughput", "batch_latency_mean")


def merge_twins(results: Sequence[Result]) -> list[Result | None]:
    """None in place of each copy whose figures another kind of file has, which gains its extras."""
    merged: list[Result | None] = list(results)
    tools = {result.tool for result in results}
    if len(tools) == 1:
        return merged
    kept: dict[tuple[str, str, int], list[int]] = defaultdict(list)
    for index, result in sorted(enumerate(results), key=lambda pair: pair[1].is_copy):
        values = result.values
        keys = [(name, round(100 * values[name])) for name in _TELLING if name in values]
        near = (
            other
            for tool, (name, figure), step in product(tools - {result.tool}, keys, (0, -1, 1))
            for other in kept.get((tool, name, figure + step), ())
        )
        twins = (other for other in near if result.is_copy and _agree(result, results[other]))
        if (twin := next(twins, None)) is None:
            for key in keys:
                kept[result.tool, *key].append(index)
        else:
            merged[index], merged[twin] = None, _with_extras(merged[twin] or result, result)
    return merged


def _with_extras(result: Result, copy: Result) -> Result:
    return replace(
        result,
        values={**copy.values, **result.values},
        config={**copy.config, **result.config},
        model=result.model or copy.model,
        counts=replace(result.counts, asked=result.counts.asked or copy.counts.asked),
    )


def _agree(copy: Result, other: Result) -> bool:
    shared = copy.values.keys() & other.values.keys()
    return all(
        math.isclose(copy.values[name], other.values[name], abs_tol=PRINTED) for name in shared
    )
