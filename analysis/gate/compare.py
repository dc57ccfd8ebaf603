"""The pull-request gate: is the head to blame for anything, and was enough of it run to say?"""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from msgspec.structs import asdict

from analysis.gate import runs
from analysis.gate.conclusion import conclude
from analysis.gate.results import Comparison, name_of
from analysis.gate.rollup import geomeans, roll_up
from analysis.gate.shifts import measure
from analysis.gate.verdicts import judge
from data.model.findings import Finding
from data.model.settings import Policy, Settings
from data.model.sides import Place, Sides


def compare_sides(
    sides: Sides, settings: Settings, only: Sequence[str] = (), fixes: Sequence[Finding] = ()
) -> Comparison:
    """`only` narrows the cases that the head must have run. `fixes` must be run, and be over."""
    ran = sides.head_runs.keys()
    policies = {place: settings.policy(*place) for place in ran | sides.regular}
    only_base = sides.on_base - ran
    if sides.of_gpus:
        only_base = {(case_name, sides.base) for case_name, _ in only_base}
        # Margins and limits are about changes to one GPU type.
        policies = dict.fromkeys(policies, Policy(settings.detection.min_change_pct))
    shifts = measure(sides)
    paired = [shift for shift in shifts if shift.place in sides.on_base]
    regular = {one for one in sides.regular if _matches(one, only) and not policies[one].advisory}
    result = Comparison(
        base=sides.base,
        head=sides.head,
        of_gpus=sides.of_gpus,
        **asdict(geomeans(paired)),
        rollup=roll_up(paired, sides.models),
        verdicts=judge(shifts, policies, sides.confirmed),
        only_base=_names(only_base),
        only_head=_names(ran - sides.on_base),
        skipped=_names((regular | set(map(_place, fixes))) - ran),
        not_fixed=_names(
            _place(one)
            for one in fixes
            if runs.still_shows(one, sides.head_runs.get(_place(one), ()))
        ),
        incidents=sides.incidents,
    )
    for place, head_runs in sorted(sides.head_runs.items()):
        case = place, sides.base_runs.get(place, ()), head_runs, policies[place]
        if failure := runs.failure(*case):
            result.failures.append(failure)
        result.limits += runs.broken_limits(*case, sides.metrics)
    result.config, result.new_events = runs.differences(sides)
    result.exit_code, result.summary = conclude(result, sides)
    return result


def _place(finding: Finding) -> Place:
    return finding.case_name, finding.gpu


def _names(places: Iterable[Place]) -> list[str]:
    return sorted(set(map(name_of, places)))


def _matches(place: Place, patterns: Sequence[str]) -> bool:
    return not patterns or any(
        name == pattern or fnmatchcase(name, pattern)
        for name in (place[0], name_of(place))
        for pattern in patterns
    )
