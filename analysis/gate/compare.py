"""The pull-request gate: is the head to blame for anything, and was enough of it run to say?"""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from msgspec.structs import asdict

from analysis.explain.head_differences import differences
from analysis.findings.verification import serious_size
from analysis.gate import faults
from analysis.gate.conclusion import conclude
from analysis.gate.history import without_copies
from analysis.gate.measure import Measured, measure
from analysis.gate.rollup import geomeans, roll_up
from analysis.gate.verdicts import judge
from data.errors import UserError
from data.model.comparison import Comparison, Unverified, name_of
from data.model.findings import Finding
from data.model.judged import is_only_shown
from data.model.metrics import metric_named
from data.model.settings import Policy, Settings
from data.model.sides import Place, Sides

TOO_NOISY = "is too noisy or too new; repeat the runs"


def compare_sides(
    sides: Sides, settings: Settings, only: Sequence[str] = (), fixes: Sequence[Finding] = ()
) -> Comparison:
    """Judge the head. `only` narrows the cases that it must have run; `fixes` must be over."""
    for pattern in only:
        if not any(_matches(place, [pattern], settings) for place in sides.models):
            raise UserError(f"--only {pattern!r} matches no case; the `cases` view has their names")
    ran = sides.head_runs.keys()
    policies = {place: settings.policy(*place) for place in ran | sides.regular}
    only_base = sides.on_base - ran
    if sides.of_gpus:
        only_base = {(case_name, sides.base) for case_name, _ in only_base}
        # Margins and limits are about changes to one GPU type.
        policies = dict.fromkeys(policies, Policy(settings.detection.min_change_pct))
    panels, copied = without_copies(sides.panels)
    measured = list(measure(replace(sides, panels=panels)))
    paired = [series for series, _ in measured if series.place in sides.on_base]
    regular = {
        place
        for place in sides.regular
        if _matches(place, only, settings) and not policies[place].advisory
    }

    def policy_of(series: Measured) -> Policy:
        policy, name = policies[series.place], series.metric.name
        least_pct = max(policy.min_change_pct, sides.judged[series.place][name])
        return Policy(least_pct, advisory=policy.advisory or is_only_shown(name, settings))

    result = Comparison(
        base=sides.base,
        head=sides.head,
        of_gpus=sides.of_gpus,
        **asdict(geomeans(paired)),
        rollup=roll_up(paired, sides.models),
        verdicts=judge(measured, policy_of, sides.confirmed),
        only_base=_names(only_base),
        only_head=_names(ran - sides.on_base),
        skipped=_names((regular | set(map(_place, fixes))) - ran),
        not_fixed=_names(
            _place(finding) for finding in fixes if faults.still_shows(finding, sides)
        ),
        unverified=[]
        if sides.of_gpus
        else list(_unverified(sides, paired, copied, settings, policies)),
        incidents=sides.incidents,
    )
    for place in sorted(ran):
        if failure := faults.failure(place, sides, policies[place]):
            result.failures.append(failure)
        result.limits += faults.broken_limits(place, sides, policies[place])
    result.config, result.new_events = differences(sides)
    result.exit_code, result.summary = conclude(result, sides)
    return result


def _unverified(
    sides: Sides,
    measured: Sequence[Measured],
    copied: Collection[Place],
    settings: Settings,
    policies: Mapping[Place, Policy],
) -> Iterator[Unverified]:
    """The cases that both sides ran well, and in which a serious loss could pass unseen."""
    by_series = {(series.place, series.metric.name): series for series in measured}
    for place, judged in sorted(sides.judged.items()):
        failing = (name for name in judged if not is_only_shown(name, settings))
        first = by_series.get((place, next(failing, "")))
        if place in copied and sides.base != sides.head:
            reason = "the head has the very figures of an earlier commit; run it again"
        elif lost := faults.lost_metrics(place, sides, settings):
            reason = f"the head has no {metric_named(lost[0]).label}, which the base has"
        elif first and _could_hide_a_loss(first):
            reason = f"{first.metric.label} {TOO_NOISY}"
        else:
            continue
        yield Unverified(*place, reason, policies[place].advisory)


def _could_hide_a_loss(series: Measured) -> bool:
    """Whether a serious loss would not show, or the head shows a loss that may be one."""
    serious = serious_size(series.metric.higher_is_better)
    if math.isnan(series.base) or series.doubtful <= serious:
        return False
    return series.visible > serious or series.shift.size > series.visible


def _place(finding: Finding) -> Place:
    return finding.case_name, finding.gpu


def _names(places: Iterable[Place]) -> list[str]:
    return sorted(set(map(name_of, places)))


def _matches(place: Place, patterns: Sequence[str], settings: Settings) -> bool:
    return not patterns or any(
        name == pattern or fnmatchcase(name, pattern)
        for name in (place[0], name_of(place), settings.sweeps.get(place[0], place[0]))
        for pattern in patterns
    )
