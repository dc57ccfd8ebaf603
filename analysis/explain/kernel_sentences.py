"""A kernel diff as a sentence."""

from data.model.profiles import COMMUNICATION, Diagnosis, KernelChange, KernelDiff, KernelShift
from data.text import count, percent

# A second kernel is named if it has this share of the added time.
SECOND = 0.2


def tell(diff: KernelDiff, *, is_cause: bool = True) -> str:
    """Put a kernel diff into a sentence.

    `is_cause` is false where the change is much larger than what the profiles show.
    """
    if is_cause or diff.reading not in (Diagnosis.KERNELS, Diagnosis.HOST):
        return _reading(diff)
    return f"{_reading(diff)} That is too little to explain the change."


def _reading(diff: KernelDiff) -> str:
    match diff.reading:
        case Diagnosis.KERNELS:
            return _blame(diff.blamed)
        case Diagnosis.HOST:
            return (
                f"The kernels are the same, and the GPU waits longer: it is idle "
                f"{diff.idle_pct_after:.0f} % of the time, up from {diff.idle_pct_before:.0f} %, "
                "which points at the host."
            )
        case Diagnosis.RANKS:
            return (
                "The kernels are the same, and the ranks wait longer for one another, "
                "which points at one slow rank."
            )
        case Diagnosis.ALL_SLOWER:
            return (
                f"Most kernels take longer, by {percent(diff.growth_pct)} in all: no one kernel "
                "is to blame, but the GPU's clock or larger batches may be."
            )
        case Diagnosis.UNLIKE:
            return "The two profiles hold different work, so no kernel can be blamed."
        case Diagnosis.NOTHING:
            return "No kernel stands out in the profiles."


def _blame(blamed: list[KernelChange]) -> str:
    first, *others = blamed
    named = [first, *(change for change in others[:1] if change.share >= SECOND)]
    text = " ".join(
        f"{_what(change)}, which is {100 * change.share:.0f} % of the added GPU time."
        for change in named
    )
    if first.category == COMMUNICATION and first.shift == KernelShift.SLOWER:
        text += " A collective's time can include waiting for a slower rank."
    if unnamed := len(blamed) - len(named):
        text += f" {count(unnamed, 'other kernel')} grew too."
    return text


def _what(change: KernelChange) -> str:
    kernel = f"`{change.label}`"
    if change.shift == KernelShift.NEW:
        return f"The kernel {kernel} is new"
    if change.shift == KernelShift.REPLACED:
        longer = times(change.us_after / max(change.us_before, 0.001))
        return f"{kernel} replaced `{change.replaces}` and takes {longer} as long"
    if change.shift == KernelShift.MORE_CALLS:
        return f"{kernel} is called {times(change.calls_ratio or 0)} as often"
    return f"{kernel} takes {times(change.time_ratio or 0)} as long for each call"


def times(ratio: float) -> str:
    return f"{ratio:,.{0 if ratio >= 9.95 else 1 if ratio >= 1.5 else 2}f} times"
