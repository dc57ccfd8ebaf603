"""From what was measured to a verdict on each series."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence

from analysis.gate.measure import LARGE, Measured, NoiseSource
from data.model.comparison import Outcome, Verdict
from data.model.metrics import MARGINS
from data.model.settings import Policy
from data.model.sides import Place
from data.text import change_pct, number

# A collapse never passes as a blip: about a halving of a rate, or ten times a latency.
COLLAPSE = {True: -math.log(0.55), False: math.log(10)}
# A drop that other evidence speaks for needs only this little certainty of its own.
SUSPECT = 0.1
MIN_REPEATS, MAX_REPEATS = 3, 30

_NOTES = {
    Outcome.BLIP: "a lone jump, of a kind that came and went before",
    NoiseSource.BORROWED: "noise borrowed from similar cases",
    NoiseSource.ASSUMED: "noise assumed",
}


def judge(
    measured: Sequence[tuple[Measured, bool]],
    policy_of: Callable[[Measured], Policy],
    confirmed: Collection[tuple[Place, str]] = (),
) -> list[Verdict]:
    """The verdicts, worst first. `confirmed` are series that fell in a confirmed incident."""
    large = Counter(
        series.place
        for series, _ in measured
        if series.metric.name not in MARGINS and _is_about_large(series)
    )

    def support(series: Measured, with_others: bool) -> str:
        """What else speaks for a drop, so that it is no blip."""
        if series.is_repeated and _stands_out(series):
            return "the repeats agree"
        if _is_about_large(series) and large[series.place] > (series.metric.name not in MARGINS):
            return "another metric agrees"
        if not (series.is_steady and series.shift.has_moved(SUSPECT)):
            return ""
        if (series.place, series.metric.name) in confirmed:
            return "an incident confirms it"
        return "other cases agree" if with_others else ""

    verdicts = [_verdict(pair[0], policy_of(pair[0]), support(*pair)) for pair in measured]
    return worst_first(verdicts)


def worst_first(verdicts: Iterable[Verdict]) -> list[Verdict]:
    order = list(Outcome)
    return sorted(verdicts, key=lambda own: (order.index(own.verdict), -abs(own.change_pct or 0)))


def _stands_out(series: Measured) -> bool:
    return series.is_steady and series.shift.size > series.needed


def _is_about_large(series: Measured) -> bool:
    """Whether a drop could be a large one that noise has made to look a little smaller."""
    step = series.shift
    return step.size >= 3 / 4 * LARGE and series.is_steady and step.has_moved(SUSPECT)


def _verdict(series: Measured, policy: Policy, support: str) -> Verdict:
    names = (*series.place, series.metric.name)
    if math.isnan(series.base):
        return Verdict(
            *names, None, series.head, None, Outcome.NO_HISTORY, advisory=policy.advisory
        )
    outcome = _outcome(series, policy.min_change_pct / 100, is_supported=bool(support))
    notes = [
        support if outcome == Outcome.REGRESSION else _NOTES.get(outcome),
        _NOTES.get(series.source),
    ]
    if series.base_blip is not None:
        notes.append(f"the base's own run, {number(series.base_blip)}, was taken for a blip")
    is_open = outcome in (Outcome.UNSETTLED, Outcome.TOO_NOISY, Outcome.NO_HISTORY)
    visible = series.shift.size if outcome == Outcome.UNSETTLED else LARGE
    return Verdict(
        *names,
        series.base,
        series.head,
        change_pct(series.base, series.head),
        outcome,
        round(100 * series.run_sd, 2),
        *(_runs_needed(series, visible) if is_open else (None, None)),
        "; ".join(filter(None, notes)),
        policy.advisory,
    )


def _outcome(series: Measured, margin: float, *, is_supported: bool) -> Outcome:
    size, higher = series.shift.size, bool(series.metric.higher_is_better)
    down, up = -math.log(1 - margin), math.log(1 + margin)
    if series.least_size >= (down if higher else up):
        is_like_a_blip = size <= series.history.reach[not higher]
        if is_supported or (_stands_out(series) and not is_like_a_blip):
            return Outcome.REGRESSION
        if size >= COLLAPSE[higher]:
            return Outcome.UNSETTLED
        is_doubtful = size > series.doubtful or series.source == NoiseSource.ASSUMED
        if _stands_out(series) or (size >= LARGE and is_doubtful):
            return Outcome.BLIP if is_like_a_blip else Outcome.UNSETTLED
    if -size >= max(up if higher else down, series.needed):
        return Outcome.IMPROVEMENT
    if series.needed <= max(LARGE, down if higher else up):
        return Outcome.UNCHANGED
    return Outcome.NO_HISTORY if series.source == NoiseSource.ASSUMED else Outcome.TOO_NOISY


def _runs_needed(series: Measured, size: float) -> tuple[int | None, int | None]:
    """The fewest runs of the head, and of the base if it needs more, to show a shift of a size."""
    # The sum of 1 / runs over both sides must not exceed this.
    room = (size / series.needed * series.shift.error / series.run_sd) ** 2
    least = max(MIN_REPEATS, series.head_runs + 1)
    both = max(least, math.ceil(2 / room))
    # Repeats on both sides show the noise that a wild history, or none, does not.
    is_unknown = series.source == NoiseSource.ASSUMED or series.run_sd > LARGE
    if is_unknown and min(series.head_runs, series.base_runs) < MIN_REPEATS:
        return max(MIN_REPEATS, series.head_runs), MIN_REPEATS
    if room > 1 / series.base_runs:
        alone = max(least, math.ceil(1 / (room - 1 / series.base_runs)))
        if alone <= min(2 * both, MAX_REPEATS):
            return alone, None
    return (both, both) if both <= MAX_REPEATS else (None, None)
