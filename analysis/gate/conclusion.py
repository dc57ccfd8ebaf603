"""What all that was found comes to: an exit code and one sentence."""

from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from data.model.comparison import (
    CANNOT_TELL,
    FAIL,
    PASS,
    BrokenLimit,
    CaseFailure,
    Comparison,
    Outcome,
    Relation,
    Unverified,
    Verdict,
    name_of,
)
from data.model.metrics import metric_named
from data.model.sides import Sides
from data.text import count, short, signed


class Ground(Enum):
    """Something that can be said of a case: the exit code that it calls for, and its words."""

    REGRESSED = FAIL, "regressed"
    FAILED = FAIL, "failed in a way that the base does not"
    FAILING_WORSE = FAIL, "failing worse than on the base"
    BEYOND_LIMIT = FAIL, "beyond a limit"
    NOT_FIXED = FAIL, "not fixed"
    UNSETTLED = CANNOT_TELL, "with a large drop that needs more runs"
    UNLIKE = CANNOT_TELL, "not like for like"
    INFRA = CANNOT_TELL, "stopped by the infrastructure (run it again)"
    UNMEASURED = CANNOT_TELL, "without a metric that has a limit"
    UNVERIFIED = CANNOT_TELL, "in which a 30 % loss would not show"
    SKIPPED = CANNOT_TELL, "skipped"
    JUDGED = PASS, "judged"
    IMPROVED = PASS, "improved"
    FIXED = PASS, "fixed"
    FAILING_TOO = PASS, "failing as on the base"
    RETRIED = PASS, "that needed a second try"
    SLOW_HOST = PASS, "with a drop that its host is known for"
    BLIP = PASS, "with a lone jump like past blips"
    ADVISORY = PASS, "worse, but only advisory"
    UNJUDGED = PASS, "with a metric too noisy or too new to judge"

    def __init__(self, exit_code: int, words: str) -> None:
        self.exit_code, self.words = exit_code, words


class Remark(NamedTuple):
    # A case's name with its GPU type.
    case: str
    ground: Ground


_OF_OUTCOME = {
    Outcome.REGRESSION: [Ground.REGRESSED],
    Outcome.UNSETTLED: [Ground.UNSETTLED],
    Outcome.UNLIKE: [Ground.UNLIKE],
    Outcome.SLOW_HOST: [Ground.JUDGED, Ground.SLOW_HOST],
    Outcome.BLIP: [Ground.JUDGED, Ground.BLIP],
    Outcome.IMPROVEMENT: [Ground.JUDGED, Ground.IMPROVED],
    Outcome.TOO_NOISY: [Ground.UNJUDGED],
    Outcome.NO_HISTORY: [Ground.UNJUDGED],
    Outcome.UNCHANGED: [Ground.JUDGED],
}
_OF_RELATION = {
    Relation.SAME: Ground.FAILING_TOO,
    Relation.DIFFERENT: Ground.FAILED,
    Relation.ONLY_BASE: Ground.FIXED,
    Relation.ONLY_HEAD: Ground.FAILED,
    Relation.WORSE: Ground.FAILING_WORSE,
    Relation.RETRIED: Ground.RETRIED,
    Relation.INFRA: Ground.INFRA,
}


def remarks(result: Comparison) -> Iterator[Remark]:
    found: list[tuple[Verdict | CaseFailure | BrokenLimit | Unverified, Ground]] = [
        *((case, Ground.UNVERIFIED) for case in result.unverified),
        *(
            (verdict, ground)
            for verdict in result.verdicts
            for ground in _OF_OUTCOME[verdict.verdict]
        ),
        *((failure, _OF_RELATION[failure.relation]) for failure in result.failures),
        *(
            (limit, Ground.UNMEASURED if limit.head is None else Ground.BEYOND_LIMIT)
            for limit in result.limits
        ),
    ]
    for one, ground in found:
        is_excused = one.advisory and ground.exit_code != PASS
        yield Remark(name_of(one.place), Ground.ADVISORY if is_excused else ground)
    yield from (Remark(name, Ground.NOT_FIXED) for name in result.not_fixed)
    yield from (Remark(name, Ground.SKIPPED) for name in result.skipped)


def conclude(result: Comparison, sides: Sides) -> tuple[int, str]:
    no_runs = "none of these cases ran at" if sides.is_narrowed else "there are no runs of"
    if not sides.head_runs:
        return CANNOT_TELL, f"Cannot tell: {no_runs} {short(sides.head)}."
    cases: dict[Ground, set[str]] = {}
    for case, ground in remarks(result):
        cases.setdefault(ground, set()).add(case)
    if result.of_gpus:
        return _of_gpus(result, cases)

    def listed(*exit_codes: int) -> str:
        return "; ".join(
            f"{count(len(cases[ground]), 'case')} {ground.words}{_worst(result, ground)}"
            for ground in Ground
            if ground in cases and ground.exit_code in exit_codes
        )

    if listed(FAIL):
        return FAIL, f"Fail: {listed(FAIL, CANNOT_TELL)}."
    if listed(CANNOT_TELL):
        return CANNOT_TELL, f"Cannot tell: {listed(CANNOT_TELL)}."
    if cases.keys() - {Ground.UNJUDGED}:
        return PASS, f"Pass: {listed(PASS)}."
    if not (sides.on_base or sides.base_runs):
        return CANNOT_TELL, f"Cannot tell: {no_runs} {short(sides.base)}, which is the base."
    return CANNOT_TELL, "Cannot tell: no case has enough quiet history or repeats to be judged."


def _worst(result: Comparison, ground: Ground) -> str:
    """The reason for a ground, or the largest of its drops. Verdicts come sorted by size."""

    def stands_for(verdict: Verdict) -> bool:
        return ground in _OF_OUTCOME[verdict.verdict] and not verdict.advisory

    if ground == Ground.UNVERIFIED:
        reasons = [case.reason for case in result.unverified if not case.advisory]
        return f" ({'for one, ' * (len(set(reasons)) > 1)}{reasons[0]})"
    worst = next(filter(stands_for, result.verdicts), None)
    if ground.exit_code == PASS or worst is None or worst.change_pct is None:
        return ""
    if ground == Ground.UNLIKE:
        return f" ({worst.note})"
    return f" (worst: {metric_named(worst.metric).label} {signed(worst.change_pct)})"


def _of_gpus(result: Comparison, cases: dict[Ground, set[str]]) -> tuple[int, str]:
    if not (both := sum(row.cases for row in result.rollup)):
        return CANNOT_TELL, f"No case ran well on both {result.base} and {result.head}."
    better, worse = (len(cases.get(ground, ())) for ground in (Ground.IMPROVED, Ground.REGRESSED))
    return PASS, (
        f"{result.head} against {result.base}, in {count(both, 'case')}: "
        f"clearly better in {better:,}, clearly worse in {worse:,}."
    )
