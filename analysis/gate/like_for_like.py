"""Before the gate blames or credits a head: was it the same test, on as fast a machine?"""

import math
from collections.abc import Mapping, Sequence
from statistics import median

from msgspec.structs import replace

from analysis.explain.contrast import Runs
from analysis.explain.hosts import MIN_RUNS_EACH, host_key
from analysis.explain.readings import cause_by, moved_readings
from analysis.explain.sentences import moves
from analysis.findings.changes import POINTS_BEFORE
from analysis.gate.compare import TOO_NOISY
from analysis.gate.conclusion import conclude
from analysis.gate.measure import LARGE
from analysis.gate.verdicts import worst_first
from analysis.model.scale import distance
from data.model.clues import ReadingMoved
from data.model.comparison import Comparison, Outcome, Verdict
from data.model.enums import Cause, Status, Subject
from data.model.metrics import is_speed
from data.model.readings import Reading
from data.model.sides import Place, Sides
from data.text import percent

_DROPS = (Outcome.REGRESSION, Outcome.UNSETTLED, Outcome.BLIP)
# A host accounts for a drop if it has lost this share of it before.
HOSTS_SHARE = 3 / 4


def places_in_doubt(
    result: Comparison, sides: Sides, readings: Mapping[str, Reading]
) -> set[Place]:
    """The places whose earlier runs `like_for_like` needs."""
    moved = {
        own.place for own in result.verdicts if _has_moved(own) or _may_be_its_host(own, sides)
    }
    work = _of_work(readings)
    return moved | {
        place
        for place, runs in sides.base_runs.items()
        if _large(_moved_work(runs[-1:], sides.head_runs[place], work))
    }


def like_for_like(
    result: Comparison, sides: Sides, past: Mapping[Place, Runs], readings: Mapping[str, Reading]
) -> Comparison:
    """The comparison, less the verdicts that another workload or a slow host accounts for."""
    work = _of_work(readings)
    moved = {
        place: _moved_work(runs[-POINTS_BEFORE:], sides.head_runs[place], work)
        for place, runs in past.items()
    }

    def checked(verdict: Verdict) -> Verdict:
        if verdict.place not in past or not (verdict.base and is_speed(verdict.metric)):
            return verdict
        is_higher = sides.metrics[verdict.metric].higher_is_better
        size = distance(verdict.base, verdict.head)
        loss = size if (verdict.head < verdict.base) == is_higher else -size
        clues = moved[verdict.place]
        accounting = [
            clue
            for clue in clues
            if cause_by(clue, work[clue.metric], verdict.metric, loss) == Cause.WORKLOAD
        ]
        if not _has_moved(verdict):
            # Much less work at the same speed would hide a loss.
            accounting = _large(clues)
        if accounting:
            return _instead(verdict, Outcome.UNLIKE, moves(accounting))
        if loss > 0 and _may_be_its_host(verdict, sides):
            return _on_its_host(verdict, past[verdict.place], sides.head_runs[verdict.place])
        return verdict

    result.verdicts = worst_first(map(checked, result.verdicts))
    # What looked like noise was the hosts.
    explained = {own.place for own in result.verdicts if own.verdict == Outcome.SLOW_HOST}
    result.unverified = [
        case
        for case in result.unverified
        if not (case.place in explained and TOO_NOISY in case.reason)
    ]
    result.exit_code, result.summary = conclude(result, sides)
    return result


def _has_moved(verdict: Verdict) -> bool:
    return verdict.verdict in (*_DROPS, Outcome.IMPROVEMENT)


def _may_be_its_host(verdict: Verdict, sides: Sides) -> bool:
    is_open = verdict.verdict in (*_DROPS, Outcome.TOO_NOISY)
    return is_open and host_key(sides.head_runs[verdict.place][-1].config) is not None


def _of_work(readings: Mapping[str, Reading]) -> dict[str, Reading]:
    return {name: own for name, own in readings.items() if own.describes == Subject.WORKLOAD}


def _moved_work(base: Runs, head: Runs, work: Mapping[str, Reading]) -> list[ReadingMoved]:
    good = ([run for run in side if run.status == Status.OK] for side in (base, head))
    return list(moved_readings(next(good), next(good), work))


def _large(clues: Sequence[ReadingMoved]) -> list[ReadingMoved]:
    return [clue for clue in clues if distance(clue.before, clue.after) >= LARGE]


def _instead(verdict: Verdict, outcome: Outcome, note: str) -> Verdict:
    return replace(
        verdict, verdict=outcome, note=note, repeats_needed=None, base_repeats_needed=None
    )


def _on_its_host(verdict: Verdict, past: Runs, head: Runs) -> Verdict:
    """The verdict, unless the head's host has lost as much against the other hosts before."""
    key = host_key(head[-1].config) or ""
    hosts = {run.config.get(key) for run in head if run.status == Status.OK}
    runs = [
        (run.config[key] in hosts, run.values[verdict.metric])
        for run in past
        if key in run.config and run.values.get(verdict.metric, 0) > 0
    ]
    others = [place for place, (is_own, _) in enumerate(runs) if not is_own]
    # Only between runs on other hosts is a slow run the host's, and no commit's.
    losses = [
        math.log(value / runs[min(others, key=lambda other: abs(other - place))][1])
        for place, (is_own, value) in enumerate(runs)
        if is_own and others and others[0] < place
    ]
    is_enclosed = others and any(is_own for is_own, _ in runs[others[0] : others[-1]])
    if len(losses) < MIN_RUNS_EACH or not (is_enclosed and verdict.base and verdict.head > 0):
        return verdict
    # A base that ran on that host too has lost as much.
    base_is_on_it = distance(verdict.base, runs[others[-1]][1]) > abs(median(losses)) / 2
    share = median(losses) / math.log(verdict.head / verdict.base)
    if base_is_on_it or share < HOSTS_SHARE:
        return verdict
    known = percent(100 * math.expm1(median(losses)))
    note = f"the head ran on {', '.join(sorted(map(str, hosts)))}, known to be {known} worse"
    return _instead(verdict, Outcome.SLOW_HOST, note)
