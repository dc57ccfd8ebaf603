"""From shifts to verdicts. `docs/gate.md` has the rules in words."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from enum import StrEnum

from msgspec import Struct

from analysis.gate.past import SUSPECT
from analysis.gate.shifts import CLEAR, WILD, NoiseSource, Shift
from data.model.settings import Policy
from data.model.sides import Place
from data.text import change_pct, number

# A drop of 15 % is large, and a series in which one could pass is too noisy to judge.
LARGE = -math.log(0.85)
# A collapse never passes: about a halving of a rate, or ten times a latency.
HALVED, TENFOLD = -math.log(0.55), math.log(10)
# A halving or doubling stands out at this score, however many series there are.
HALVED_SCORE = 3.0
MIN_REPEATS, MAX_REPEATS = 3, 30


class Outcome(StrEnum):
    """What became of one series, in the order that a reader should see them."""

    REGRESSION = "regression"
    # A large drop that noise does not explain, and that these runs do not prove.
    UNSETTLED = "unsettled"
    BLIP = "blip"
    IMPROVEMENT = "improvement"
    TOO_NOISY = "too noisy"
    NO_HISTORY = "no history"
    UNCHANGED = "unchanged"


class Verdict(Struct, frozen=True):
    case_name: str
    gpu: str
    metric: str
    base: float | None
    head: float
    change_pct: float | None
    verdict: Outcome
    noise_pct: float | None = None
    # For an open question: how many runs in all would settle it, if any would. The base needs
    # more only where its number is given.
    repeats_needed: int | None = None
    base_repeats_needed: int | None = None
    note: str = ""
    advisory: bool = False

    @property
    def place(self) -> Place:
        return self.case_name, self.gpu


_OPEN = (Outcome.UNSETTLED, Outcome.TOO_NOISY, Outcome.NO_HISTORY)
_BLIP_NOTE = "a lone jump, of a kind that came and went before"
_SOURCES = {
    NoiseSource.BORROWED: "noise borrowed from similar cases",
    NoiseSource.ASSUMED: "noise assumed",
}


def judge(
    shifts: Sequence[Shift],
    policies: Mapping[Place, Policy],
    confirmed: Collection[tuple[Place, str]] = (),
) -> list[Verdict]:
    """The worst come first. `confirmed` are series that fell in a confirmed incident."""
    clear = Counter(shift.place for shift in shifts if _is_clear(shift))

    def witness(shift: Shift) -> str:
        """What else speaks for a drop, so that it is no blip."""
        if shift.is_repeated and _stands_out(shift):
            return "the repeats agree"
        if _is_clear(shift) and clear[shift.place] > 1:
            return "another metric agrees"
        if not (shift.is_steady and shift.score > SUSPECT):
            return ""
        if (shift.place, shift.metric.name) in confirmed:
            return "an incident confirms it"
        return "other cases agree" if shift.with_others else ""

    verdicts = [_verdict(shift, policies[shift.place], witness(shift)) for shift in shifts]
    order = list(Outcome)
    return sorted(verdicts, key=lambda one: (order.index(one.verdict), -abs(one.change_pct or 0)))


def _stands_out(shift: Shift) -> bool:
    needed = min(shift.needed, HALVED_SCORE) if shift.size >= HALVED else shift.needed
    return shift.is_steady and shift.score > needed


def _is_clear(shift: Shift) -> bool:
    return shift.is_steady and shift.size >= CLEAR and shift.score > shift.doubtful


def _verdict(shift: Shift, policy: Policy, witness: str) -> Verdict:
    names = (*shift.place, shift.metric.name)
    if math.isnan(shift.base):
        return Verdict(*names, None, shift.head, None, Outcome.NO_HISTORY, advisory=policy.advisory)
    outcome, reason = _outcome(shift, policy.min_change_pct / 100, witness)
    notes = [reason, _SOURCES.get(shift.source)]
    if not math.isnan(shift.base_blip):
        notes.append(f"the base's own run, {number(shift.base_blip)}, was taken for a blip")
    visible = shift.size if outcome == Outcome.UNSETTLED else LARGE
    return Verdict(
        *names,
        shift.base,
        shift.head,
        change_pct(shift.base, shift.head),
        outcome,
        round(100 * shift.noise, 2),
        *(_runs_needed(shift, visible) if outcome in _OPEN else (None, None)),
        "; ".join(filter(None, notes)),
        policy.advisory,
    )


def _outcome(shift: Shift, margin: float, witness: str) -> tuple[Outcome, str]:
    down, up = -math.log(1 - margin), math.log(1 + margin)
    worse, better = (down, up) if shift.metric.higher_is_better else (up, down)
    if shift.least_size >= worse:
        if witness:
            return Outcome.REGRESSION, witness
        if outcome := _outcome_of_lone_drop(shift):
            return outcome, _BLIP_NOTE if outcome == Outcome.BLIP else ""
    if -shift.size >= better and -shift.score > shift.needed:
        return Outcome.IMPROVEMENT, ""
    if shift.needed * shift.error <= LARGE:
        return Outcome.UNCHANGED, ""
    return Outcome.NO_HISTORY if shift.source == NoiseSource.ASSUMED else Outcome.TOO_NOISY, ""


def _outcome_of_lone_drop(shift: Shift) -> Outcome | None:
    """None for a drop that ordinary noise explains."""
    is_like_a_blip = shift.size <= shift.past.reach_worse
    if _stands_out(shift) and not is_like_a_blip:
        return Outcome.REGRESSION
    if shift.size >= (HALVED if shift.metric.higher_is_better else TENFOLD):
        return Outcome.UNSETTLED
    is_unexplained = shift.score > shift.doubtful or shift.source == NoiseSource.ASSUMED
    if _stands_out(shift) or (shift.size >= LARGE and is_unexplained):
        return Outcome.BLIP if is_like_a_blip else Outcome.UNSETTLED
    return None


def _runs_needed(shift: Shift, size: float) -> tuple[int | None, int | None]:
    """The fewest runs of the head, and of the base if it needs more, to show a shift of a size."""
    # The sum of 1 / runs over both sides must not exceed this.
    room = (size / (shift.needed * shift.noise)) ** 2
    least = max(MIN_REPEATS, shift.head_runs + 1)
    # Repeats on both sides show the noise that a wild history, or none, does not.
    is_unknown = shift.source == NoiseSource.ASSUMED or shift.noise >= WILD
    if is_unknown and min(shift.head_runs, shift.base_runs) < MIN_REPEATS:
        return max(MIN_REPEATS, shift.head_runs), MIN_REPEATS
    both = max(least, math.ceil(2 / room))
    if room > 1 / shift.base_runs:
        alone = max(least, math.ceil(1 / (room - 1 / shift.base_runs)))
        if alone <= min(2 * both, MAX_REPEATS):
            return alone, None
    return (both, both) if both <= MAX_REPEATS else (None, None)
