"""One result that a tool saved twice, as JSON and as text or CSV, is one run."""

import math
from collections import defaultdict
from collections.abc import Sequence

from data.records import Run

# Printed figures have two decimals.
PRINTED = 0.0051


def merge_twins(runs: Sequence[Run]) -> list[Run]:
    """Drop each copy whose figures another kind of file has, keeping what only the copy knew."""
    if not any(run.is_copy for run in runs):
        return list(runs)
    kept: dict[tuple[str, int], list[Run]] = defaultdict(list)
    dropped = set()
    for run in sorted(runs, key=lambda run: run.is_copy):
        keys = [(name, round(amount)) for name, amount in run.values.items()]
        near = (
            other
            for name, whole in keys[:3]
            for step in (0, -1, 1)
            for other in kept[name, whole + step]
        )
        twin = next((other for other in near if _agree(run, other)), None) if run.is_copy else None
        if twin:
            dropped.add(id(run))
            twin.values, twin.config = run.values | twin.values, run.config | twin.config
            twin.model = twin.model or run.model
        else:
            for key in keys:
                kept[key].append(run)
    return [run for run in runs if id(run) not in dropped]


def _agree(copy: Run, other: Run) -> bool:
    shared = copy.values.keys() & other.values.keys()
    return copy.tool != other.tool and all(
        math.isclose(copy.values[name], other.values[name], abs_tol=PRINTED) for name in shared
    )
