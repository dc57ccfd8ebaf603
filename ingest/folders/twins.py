"""One result that a tool saved twice, as JSON and as text or CSV, is one run."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from data.model.records import Run

# Printed figures have two decimals.
PRINTED = 0.0051
# Twins are looked up by these, one of which every result has.
_TELLING = ("output_token_throughput", "total_token_throughput", "batch_latency_mean")


def merge_twins(runs: Sequence[Run]) -> list[Run]:
    """Supersede each copy whose figures another kind of file has, keeping what only it knew."""
    tools = {run.tool for run in runs}
    if len(tools) == 1:
        return list(runs)
    kept: dict[tuple[str, str, int], list[Run]] = defaultdict(list)
    merged = list(runs)
    for run in sorted(runs, key=lambda run: run.is_copy):
        keys = [(name, round(100 * run.values[name])) for name in _TELLING if name in run.values]
        near = (
            other
            for tool, (name, figure), step in product(tools - {run.tool}, keys, (0, -1, 1))
            for other in kept.get((tool, name, figure + step), ())
        )
        twin = next((other for other in near if _agree(run, other)), None) if run.is_copy else None
        if twin:
            run.superseded = True
            if run.values.keys() - twin.values.keys():
                # Its values are part of what a run is known by, and they are about to grow.
                merged.append(replace(twin, superseded=True))
            twin.values, twin.config = run.values | twin.values, run.config | twin.config
            twin.model = twin.model or run.model
            if twin.requests_asked is None and run.requests_asked:
                twin.requests_asked, twin.status = run.requests_asked, run.status
        else:
            for key in keys:
                kept[run.tool, *key].append(run)
    return merged


def _agree(copy: Run, other: Run) -> bool:
    shared = copy.values.keys() & other.values.keys()
    return all(
        math.isclose(copy.values[name], other.values[name], abs_tol=PRINTED) for name in shared
    )
