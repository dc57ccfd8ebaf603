"""The kernel diff: what the GPU does in a bad run that it did not in a good one."""

from collections.abc import Mapping, Sequence

from analysis.explain.kernel_names import labels
from analysis.explain.kernel_pairs import KernelPair, Pairing, pair_up
from data.model.profiles import (
    ATTENTION,
    COMMUNICATION,
    GEMM,
    MOE,
    Diagnosis,
    KernelChange,
    KernelDiff,
    KernelShift,
    Profile,
    Profiled,
)

# A kernel has moved if its time did by this factor, and by this share of all kernels' time.
MIN_RATIO = 1.08
MIN_SHARE = 0.01
# And by this many times as much as it does between two good profiles.
TIMES_USUAL = 1.5
# How many more profiles of each side, after the nearest, have a say.
WITNESSES = 3
# Waiting has grown if it adds this share to the time that the same work takes.
MIN_WAIT = 0.03
# Profiles hold different work if fewer of their calls than this go to kernels that both have, or
# if a third of those kernels differ by this factor, as they do between prefill and decode.
MIN_SHARED = 0.25
UNLIKE_RATIO = 3
# Fewer kernels than this can move together for one reason, however few the profile has.
MANY = 4
KEPT = 12

_CALLED_MORE = (KernelShift.NEW, KernelShift.MORE_CALLS)


def diff_profiles(good: Sequence[Profiled], bad: Sequence[Profiled]) -> KernelDiff | None:
    """Compare the first of each side. The others tell what differs for no reason."""
    if not (good and bad):
        return None
    base = good[0].profile
    main, *other_bad = (pair_up(base, run.profile) for run in bad[: 1 + WITNESSES])
    other_good = [pair_up(base, run.profile) for run in good[1 : 1 + WITNESSES]]
    shifts = {name: _shift(pair, main, other_good, other_bad) for name, pair in main.pairs.items()}
    reading, blamed = _read(main, shifts)
    if reading == Diagnosis.NOTHING:
        reading = _read_waiting(main, other_good)
    return KernelDiff(
        good_run_id=good[0].run_id,
        good_commit=good[0].commit_sha,
        bad_run_id=bad[0].run_id,
        bad_commit=bad[0].commit_sha,
        reading=reading,
        changes=_changes(main, shifts, blamed),
        growth_pct=round(100 * main.added_us / main.us_before, 1),
        idle_pct_before=_idle_pct(base),
        idle_pct_after=_idle_pct(bad[0].profile),
    )


def _shift(
    pair: KernelPair, main: Pairing, other_good: Sequence[Pairing], other_bad: Sequence[Pairing]
) -> KernelShift:
    least, most = sorted([pair.us_before, pair.us_after])
    if most < MIN_RATIO * least or most - least < MIN_SHARE * main.us_before:
        return KernelShift.SAME
    usual = max((abs(other.added_by(pair.name)) for other in other_good), default=0)
    # A third of it will do in a later profile, which may hold another mix of steps.
    agreeing = [other for other in other_bad if other.added_by(pair.name) / pair.added_us > 1 / 3]
    if most - least <= TIMES_USUAL * usual or len(agreeing) < len(other_bad) / 2:
        return KernelShift.UNSTEADY
    return pair.shift


def _read(main: Pairing, shifts: Mapping[str, KernelShift]) -> tuple[Diagnosis, list[KernelPair]]:
    """What the kernels' own times point at, and the kernels to blame."""
    ratios = [pair.time_ratio for pair in main.pairs.values() if pair.is_shared]
    far_off = sum(not 1 / UNLIKE_RATIO < ratio < UNLIKE_RATIO for ratio in ratios)
    if main.shared_calls < MIN_SHARED or far_off >= max(MANY, len(ratios) / 3):
        return Diagnosis.UNLIKE, []
    steady = [pair for name, pair in main.pairs.items() if shifts[name] != KernelShift.UNSTEADY]
    grown = [pair for pair in steady if pair.added_us > 0 and shifts[pair.name] != KernelShift.SAME]
    if not grown or sum(pair.added_us for pair in steady) < MIN_SHARE * main.us_before:
        return Diagnosis.NOTHING, []
    # One kernel may still stand far out from a GPU that is a little slower all round.
    stands_out = max(pair.added_us for pair in grown) >= 2 / 3 * _added(grown)
    slower = sum(ratio >= MIN_RATIO for ratio in ratios)
    if slower >= max(MANY, 2 / 3 * len(ratios)) and not stands_out:
        return Diagnosis.ALL_SLOWER, []
    # Every kind of step has attention and matrix kernels of its own, so more calls of both are
    # more steps of some kind, such as prefill, that the trace happened to catch.
    called_more = {pair.category for pair in grown if pair.shift in _CALLED_MORE}
    if ATTENTION in called_more and called_more & {GEMM, MOE}:
        rest = [pair for pair in grown if pair.shift not in _CALLED_MORE]
        if _added(rest) < _added(grown) / 2:
            return Diagnosis.UNLIKE, []
        grown = rest
    # A collective lasts until the slowest rank arrives, so any slower kernel lengthens it too.
    computing = [pair for pair in grown if pair.category != COMMUNICATION]
    return Diagnosis.KERNELS, computing if _added(computing) > _added(grown) / 4 else grown


def _read_waiting(main: Pairing, other_good: Sequence[Pairing]) -> Diagnosis:
    def has_grown(added: float, usual: Sequence[float]) -> bool:
        floor = TIMES_USUAL * max(map(abs, usual), default=0)
        return added > max(MIN_WAIT * (main.us_before + main.idle_us_before), floor)

    if main.added_us > MIN_WAIT * main.us_before:
        return Diagnosis.NOTHING
    if has_grown(main.added_idle_us, [other.added_idle_us for other in other_good]):
        return Diagnosis.HOST
    if has_grown(main.added_rank_wait_us, [other.added_rank_wait_us for other in other_good]):
        return Diagnosis.RANKS
    return Diagnosis.NOTHING


def _added(pairs: Sequence[KernelPair]) -> float:
    return sum(pair.added_us for pair in pairs)


def _changes(
    main: Pairing, shifts: Mapping[str, KernelShift], blamed: Sequence[KernelPair]
) -> tuple[KernelChange, ...]:
    def importance(pair: KernelPair) -> tuple[bool, bool, float]:
        has_moved = shifts[pair.name] != KernelShift.SAME
        return pair in blamed, has_moved, abs(pair.added_us) if has_moved else pair.us_after

    kept = sorted(main.pairs.values(), key=importance, reverse=True)[:KEPT]
    label = labels([name for pair in kept for name in (pair.name, pair.replaces) if name])
    gross = sum(max(pair.added_us, 0) for pair in main.pairs.values())
    return tuple(
        KernelChange(
            name=pair.name,
            label=label[pair.name],
            category=pair.category,
            shift=shifts[pair.name],
            calls_before=pair.calls_before,
            calls_after=round(pair.calls_after, 2),
            us_before=round(pair.us_before, 3),
            us_after=round(pair.us_after, 3),
            share=round(pair.added_us / gross, 4) if pair.added_us > 0 else 0.0,
            blamed=pair in blamed,
            replaces=pair.replaces and label[pair.replaces],
        )
        for pair in kept
    )


def _idle_pct(profile: Profile) -> float | None:
    if not profile.wall_ns:
        return None
    return round(100 * (profile.idle_ns - profile.lull_ns) / (profile.wall_ns - profile.lull_ns), 1)
