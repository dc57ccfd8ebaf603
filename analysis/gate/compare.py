"""The pull-request gate: is the head to blame for anything, and was enough of it run to say?"""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

import numpy as np
from msgspec import Struct, field

from analysis.explain.config_diff import config_diff
from analysis.findings import failures
from analysis.findings.points import late_reruns, points_of
from analysis.gate.verdicts import Sample, Verdict, judge, split
from data.model.findings import Finding
from data.model.history import RunDetails
from data.model.settings import Detection
from data.model.words import Status
from data.store.sides import Place, Sides
from data.text import count

PASS, FAIL, CANNOT_TELL = 0, 1, 3
SAME, DIFFERENT = "the same on both", "different"
ONLY_BASE, ONLY_HEAD, INFRA = "only on the base", "only on the head", "infrastructure"
_ORDER = ("regression", "too noisy", "no history", "improvement", "unchanged")


class Failure(Struct, frozen=True):
    case_name: str
    gpu: str
    relation: str
    base: str | None
    head: str | None


class Difference(Struct, frozen=True):
    """A config key that differs, or an event that only the head has, and the cases it is in."""

    what: str
    base: str | None
    head: str | None
    cases: list[str]


class Comparison(Struct):
    base: str
    head: str
    exit_code: int = PASS
    summary: str = ""
    verdicts: list[Verdict] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    not_fixed: list[str] = field(default_factory=list)
    config: list[Difference] = field(default_factory=list)
    new_events: list[Difference] = field(default_factory=list)


def compare(
    sides: Sides, settings: Detection, only: Sequence[str] = (), fixes: Sequence[Finding] = ()
) -> Comparison:
    result = Comparison(sides.base, sides.head)
    samples: list[Sample] = []
    config: dict[tuple[str, str | None, str | None], list[str]] = {}
    events: dict[tuple[str, str | None, str | None], list[str]] = {}
    for place, head_runs in sorted(sides.head_runs.items()):
        base_runs = sides.base_runs.get(place, [])
        head, base = _outcome(head_runs) or head_runs[-1], _outcome(base_runs)
        if failure := _failure(place, base, head, base_runs):
            result.failures.append(failure)
        if head.status == Status.OK:
            samples += _samples(sides, place)
        if base:
            before = [run.config for run in base_runs if run.status == base.status]
            for change in config_diff(before, [head.config]):
                config.setdefault((change.key, change.before, change.after), []).append(
                    _name(place)
                )
            for kind, signature in _new_events(base_runs, head):
                events.setdefault((kind, None, signature), []).append(_name(place))
    verdicts = judge(samples, settings.min_change_pct)
    result.verdicts = sorted(
        verdicts, key=lambda one: (_ORDER.index(one.verdict), -abs(one.change_pct or 0))
    )
    result.config = [Difference(*what, cases) for what, cases in config.items()]
    result.new_events = [Difference(*what, cases) for what, cases in events.items()]
    demanded = _subset(sides.regular, only) | {(one.case_name, one.gpu) for one in fixes}
    result.skipped = sorted(map(_name, demanded - sides.head_runs.keys()))
    result.not_fixed = sorted({str(one.lane) for one in fixes if _still_shows(one, sides)})
    result.exit_code, result.summary = _conclusion(result, bool(sides.head_runs))
    return result


def _name(place: Place) -> str:
    return "{} on {}".format(*place)


def _subset(places: set[Place], patterns: Sequence[str]) -> set[Place]:
    def matches(place: Place, pattern: str) -> bool:
        names = (place[0], _name(place))
        return pattern in names or any(fnmatchcase(name, pattern) for name in names)

    return {one for one in places if not patterns or any(matches(one, each) for each in patterns)}


def _outcome(runs: Sequence[RunDetails]) -> RunDetails | None:
    """The latest run that the infrastructure let say something about the commit."""
    return next((run for run in reversed(runs) if run.status != Status.INFRA), None)


def _failure(
    place: Place, base: RunDetails | None, head: RunDetails, base_runs: Sequence[RunDetails]
) -> Failure | None:
    good = [run for run in base_runs if run.status == Status.OK]

    def describe(run: RunDetails | None) -> tuple[str | None, str | None]:
        if run is None or run.status == Status.OK:
            return None, None
        root = failures.root_event(run, good)
        cause = root and (root.signature if root.kind == "hang" else root.text)
        return failures.signature(run, good), run.status + (f": {cause}" if cause else "")

    (on_base, base_text), (on_head, head_text) = describe(base), describe(head)
    if head.status == Status.INFRA:
        relation = INFRA
    elif on_base and on_head:
        relation = SAME if on_base == on_head else DIFFERENT
    elif on_base or on_head:
        relation = ONLY_BASE if on_base else ONLY_HEAD
    else:
        return None
    return Failure(*place, relation, base_text, head_text)


def _values(runs: Sequence[RunDetails], metric: str) -> np.ndarray:
    return np.array(
        [run.values[metric] for run in runs if run.status == Status.OK and metric in run.values]
    )


def _samples(sides: Sides, place: Place) -> Iterator[Sample]:
    runs, lane = sides.head_runs[place], sides.lanes.get(place)
    for name in sides.judged[place]:
        segments = []
        if lane and name in lane.values and (points := points_of(lane, name)):
            points = points[~late_reruns(points.ranks, points.times)]
            segments = split(points.values, points.ranks, sides.cuts.get((*place, name), ()))
            if len(points) < 5:
                # Too young to have been cut into levels, so only its last commit's runs count.
                last = lane.values[name][(lane.ranks == points.ranks[-1]) & lane.is_ok]
                repeats = last[~np.isnan(last)]
                segments = [repeats] if len(repeats) >= len(points) else segments
        if not sides.base_in_series and len(own := _values(sides.base_runs.get(place, ()), name)):
            segments.append(own)
        blips = sides.blips.get((*place, name), ())
        yield Sample(*place, sides.metrics[name], segments, _values(runs, name), blips)


def _new_events(base_runs: Sequence[RunDetails], head: RunDetails) -> set[tuple[str, str]]:
    known = {(event.kind, event.signature) for run in base_runs for event in run.events}
    found = {(event.kind, event.signature) for event in head.events if not event.fatal}
    return found - known


def _still_shows(finding: Finding, sides: Sides) -> bool:
    runs = sides.head_runs.get((finding.case_name, finding.gpu), [])
    if not (head := _outcome(runs)):
        return False
    before, after = finding.evidence.before, finding.evidence.after
    if before is None or after is None or not len(values := _values(runs, finding.metric)):
        return head.status != Status.OK
    return bool((np.median(values) - before) / (after - before) > 0.5)


def _conclusion(result: Comparison, has_runs: bool) -> tuple[int, str]:
    def cases(*verdicts: str) -> int:
        return len({(one.case_name, one.gpu) for one in result.verdicts if one.verdict in verdicts})

    def related(*relations: str) -> int:
        return sum(failure.relation in relations for failure in result.failures)

    def listed(amounts: dict[str, int]) -> str:
        return "; ".join(
            f"{count(amount, 'case')} {what}" for what, amount in amounts.items() if amount
        )

    judged = cases("regression", "improvement", "unchanged")
    blame = {
        "regressed": cases("regression"),
        "failed in a way that the base does not": related(ONLY_HEAD, DIFFERENT),
        "not fixed": len(result.not_fixed),
    }
    doubt = {
        "stopped by the infrastructure (run it again)": related(INFRA),
        "skipped": len(result.skipped),
    }
    if not has_runs:
        return CANNOT_TELL, "Cannot tell: the head has no runs."
    if any(blame.values()):
        return FAIL, f"Fail: {listed(blame | doubt)}."
    if any(doubt.values()):
        return CANNOT_TELL, f"Cannot tell: {listed(doubt)}."
    if not judged and not related(SAME, ONLY_BASE):
        return (
            CANNOT_TELL,
            "Cannot tell: no case has enough quiet history on the base to be judged.",
        )
    notes = {
        "judged": judged,
        "improved": cases("improvement"),
        "fixed": related(ONLY_BASE),
        "failing as on the base": related(SAME),
        "with a metric too noisy or too new to judge": cases("too noisy", "no history"),
    }
    return PASS, f"Pass: {listed(notes)}."
