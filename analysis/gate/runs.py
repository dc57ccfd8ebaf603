"""What the runs of one case show besides a shift: failures, broken limits, config and events."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import median

from analysis.explain.config_diff import config_diff
from analysis.findings import failures
from analysis.gate.results import BrokenLimit, Difference, Failure, Relation, name_of
from data.model.findings import Finding
from data.model.history import RunDetails
from data.model.metrics import Metric
from data.model.settings import Policy
from data.model.sides import Place, Sides
from data.model.words import Status

Runs = Sequence[RunDetails]
_Cases = dict[tuple[str, str | None, str | None], list[str]]


def outcome(runs: Runs) -> RunDetails | None:
    """The latest run that the infrastructure let say something about the commit."""
    return next((run for run in reversed(runs) if run.status != Status.INFRA), None)


def telling(runs: Runs) -> RunDetails | None:
    """As `outcome`, but good repeats hide no failure. Only a first try is forgiven."""
    tried = [run for run in runs if run.status != Status.INFRA]
    return next((run for run in reversed(tried[1:]) if run.status != Status.OK), outcome(tried))


def failure(place: Place, base_runs: Runs, head_runs: Runs, policy: Policy) -> Failure | None:
    good = [run for run in base_runs if run.status == Status.OK]

    def describe(run: RunDetails | None) -> tuple[str | None, str | None]:
        if run is None or run.status == Status.OK:
            return None, None
        root = failures.root_event(run, good)
        cause = root and (root.signature if root.kind == "hang" else root.text)
        return failures.signature(run, good), run.status + (f": {cause}" if cause else "")

    head, base = telling(head_runs) or head_runs[-1], outcome(base_runs)
    on_head, head_text = describe(head)
    if on_head and (passed := sum(run.status == Status.OK for run in head_runs)):
        head_text = f"{head_text} ({len(head_runs) - passed} of {len(head_runs)} runs)"
    if head is not outcome(head_runs):
        # What comes and goes on the head may do so on the base too.
        base = next((run for run in base_runs if on_head and describe(run)[0] == on_head), base)
    on_base, base_text = describe(base)
    if head.status == Status.INFRA:
        relation = Relation.INFRA
    elif on_base and on_head:
        relation = Relation.SAME if on_base == on_head else Relation.DIFFERENT
    elif on_base or on_head:
        relation = Relation.ONLY_BASE if on_base else Relation.ONLY_HEAD
    else:
        return None
    return Failure(*place, relation, base_text, head_text, policy.advisory)


def broken_limits(
    place: Place, base_runs: Runs, head_runs: Runs, policy: Policy, metrics: Mapping[str, Metric]
) -> Iterator[BrokenLimit]:
    for name, limit in policy.limits.items():
        if name not in metrics or (higher := metrics[name].higher_is_better) is None:
            continue
        if (head := _median(head_runs, name)) is not None:
            is_broken = head < limit if higher else head > limit
        else:
            # One entry may set a limit for many cases, not all of which have the metric.
            ran_well = any(run.status == Status.OK for run in head_runs)
            is_broken = ran_well and _median(base_runs, name) is not None
        if is_broken:
            yield BrokenLimit(*place, name, limit, head, policy.advisory)


def still_shows(finding: Finding, head_runs: Runs) -> bool:
    """Whether the head fails too, or is nearer to the finding's bad level than to its good one."""
    if not (head := telling(head_runs)):
        return False
    before, after = finding.evidence.before, finding.evidence.after
    if before is None or after is None or (value := _median(head_runs, finding.metric)) is None:
        return head.status != Status.OK
    return abs(value - after) < abs(value - before)


def differences(sides: Sides) -> tuple[list[Difference], list[Difference]]:
    """The config keys that differ, and the events that only the head has."""
    config: _Cases = defaultdict(list)
    events: _Cases = defaultdict(list)
    for place, head_runs in sorted(sides.head_runs.items()):
        base_runs = sides.base_runs.get(place, [])
        head, base = outcome(head_runs) or head_runs[-1], outcome(base_runs)
        if not base:
            continue
        if base.config != head.config:
            before = [run.config for run in base_runs if run.status == base.status]
            for change in config_diff(before, [head.config]):
                config[change.key, change.before, change.after].append(name_of(place))
        known = {(event.kind, event.signature) for run in base_runs for event in run.events}
        found = {(event.kind, event.signature) for event in head.events if not event.fatal}
        for kind, signature in sorted(found - known):
            events[kind, None, signature].append(name_of(place))
    return (
        [Difference(*what, cases) for what, cases in config.items()],
        [Difference(*what, cases) for what, cases in events.items()],
    )


def _median(runs: Runs, metric: str) -> float | None:
    values = [
        run.values[metric] for run in runs if run.status == Status.OK and metric in run.values
    ]
    return median(values) if values else None
