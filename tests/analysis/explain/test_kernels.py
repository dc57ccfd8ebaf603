import random
from functools import reduce

import pytest

from analysis.explain.kernel_names import labels
from analysis.explain.kernel_sentences import tell
from analysis.explain.kernels import diff_profiles
from data.model.profiles import Diagnosis, KernelShift, Profile, Profiled
from ingest.profiles import kernel_totals
from ingest.profiles.reading import read_profiles
from tests.traces import ACTIVATION, ALL_REDUCE, ATTENTION, GEMM, MOE, NORM, ROTARY, STEP

PREFILL = {"flash_fwd_kernel": (1, 300.0), "nvjet_tst_256x256": (2, 400.0)}


def profile(changes=None, steps=10, wait=50, lull=0, rank=0):
    """A kernel that is changed to None is gone."""
    step = {name: figures for name, figures in (STEP | (changes or {})).items() if figures}
    calls = {name: max(round(steps * count), 1) for name, (count, _) in step.items()}
    total_ns = {name: round(1000 * calls[name] * us) for name, (_, us) in step.items()}
    idle = 1000 * (steps * wait + lull)
    kernels = kernel_totals.kernels(calls, total_ns)
    return Profile(frozenset([rank]), kernels, sum(total_ns.values()) + idle, idle, 1000 * lull)


def ranks(*changes):
    return reduce(Profile.joined, (profile(one, rank=rank) for rank, one in enumerate(changes)))


def diff(good, bad):
    sides = (side if isinstance(side, list) else [side] for side in (good, bad))
    return diff_profiles(*([Profiled(1, "v1", one) for one in side] for side in sides))


def blamed(good, bad):
    return [(change.name, change.shift) for change in diff(good, bad).blamed]


@pytest.mark.parametrize("steps", [3, 10, 47])
@pytest.mark.parametrize(
    ("changes", "sentence"),
    [
        (
            {ATTENTION: (8, 80.0), NORM: (16, 4.8)},
            "`paged_attention` takes 2.0 times as long for each call, "
            "which is 96 % of the added GPU time.",
        ),
        (
            {GEMM: (48, 30.0)},
            "`nvjet_tst_128x64_64x8_1x2_h_bz_TNT` is called 3.0 times as often, "
            "which is 100 % of the added GPU time.",
        ),
        (
            {"upcast": (3, 90.0)},
            "The kernel `upcast` is new, which is 100 % of the added GPU time.",
        ),
        (
            {MOE: None, "fallback": (8, 75.0)},
            "`fallback` replaced `fused_moe_kernel` and takes 3.0 times as long, "
            "which is 100 % of the added GPU time.",
        ),
        (
            {ATTENTION: (8, 70.0), MOE: (8, 40.0), NORM: (16, 6.5)},
            "`paged_attention` takes 1.8 times as long for each call, which is 60 % of the added "
            "GPU time. `fused_moe_kernel` takes 1.6 times as long for each call, which is 30 % of "
            "the added GPU time. 1 other kernel grew too.",
        ),
        ({}, "No kernel stands out in the profiles."),
        ({MOE: None, "fused_moe_kernel_v2": (8, 25.0)}, "No kernel stands out in the profiles."),
        ({GEMM: (16, 31.5)}, "No kernel stands out in the profiles."),
        ({MOE: (8, 50.0), GEMM: (16, 15.0)}, "No kernel stands out in the profiles."),
    ],
)
def test_the_sentence_does_not_depend_on_the_length_of_the_traces(changes, sentence, steps):
    assert tell(diff(profile(), profile(changes, steps))) == sentence


def test_the_table_has_what_shrank_too():
    found = diff(profile(), profile({MOE: None, GEMM: (16, 20.0), NORM: (8, 4.0)}, steps=20))
    assert [(change.name, change.shift, change.added_us) for change in found.changes[:4]] == [
        (MOE, KernelShift.GONE, -2000),
        (GEMM, KernelShift.FASTER, -1600),
        (NORM, KernelShift.FEWER_CALLS, -320),
        (ATTENTION, KernelShift.SAME, 0),
    ]


def test_each_new_kernel_replaces_the_one_most_like_it():
    heirs = {"flash_attn_v2": (8, 90.0), "triton_moe": (8, 40.0), "upcast": (1, 200.0)}
    found = diff(profile(), profile({ATTENTION: None, MOE: None} | heirs))
    assert {change.name: change.replaces for change in found.blamed} == {
        "flash_attn_v2": "paged_attention",
        "triton_moe": "fused_moe_kernel",
        "upcast": None,
    }


def test_a_new_kernel_of_another_kind_and_rhythm_replaces_nothing():
    assert blamed(profile(), profile({NORM: None, "upcast": (2, 200.0)})) == [("upcast", "new")]


def test_two_slower_kernels_are_named_however_few_the_profile_has():
    few = dict.fromkeys([NORM, ROTARY, ACTIVATION, ALL_REDUCE])
    found = blamed(profile(few), profile(few | {ATTENTION: (8, 160.0), MOE: (8, 100.0)}))
    assert found == [(ATTENTION, KernelShift.SLOWER), (MOE, KernelShift.SLOWER)]


def test_kernels_that_ran_once_do_not_set_the_length():
    once = {f"set_up_{number}": (0, 1.0) for number in range(12)}
    assert diff(profile(once), profile(once, steps=30)).growth_pct == pytest.approx(0, abs=0.1)


def test_a_call_more_or_less_at_the_edge_of_a_trace_is_no_change():
    head = {"lm_head": (1, 400.0)}
    assert blamed(profile(head, steps=1), profile(head, steps=0.625)) == []
    assert blamed(profile(head, steps=1), profile({"lm_head": (2, 400.0)}, steps=1)) != []


def test_nothing_is_blamed_that_differs_as_much_between_good_profiles():
    bad = profile({MOE: (8, 50.0), ATTENTION: (8, 60.0)})
    assert blamed(profile(), bad) == [(MOE, KernelShift.SLOWER), (ATTENTION, KernelShift.SLOWER)]
    goods = [profile(), profile({MOE: (8, 45.0)}, steps=25)]
    assert blamed(goods, bad) == [(ATTENTION, KernelShift.SLOWER)]
    tuned = profile({GEMM: None, "nvjet_other_tile": (16, 40.0)})
    assert blamed([profile(), tuned], tuned) == []


def test_nothing_is_blamed_that_the_other_bad_profiles_lack():
    slow = profile({MOE: (8, 50.0)})
    assert blamed(profile(), [slow, profile()]) == []
    assert blamed(profile(), [slow, profile(), slow]) == [(MOE, KernelShift.SLOWER)]


def test_jitter_blames_nothing():
    draw = random.Random(0)

    def jittered():
        step = {name: (calls, us * draw.gauss(1, 0.015)) for name, (calls, us) in STEP.items()}
        return profile(step, draw.randint(5, 50), wait=draw.randint(45, 55))

    assert {diff(jittered(), jittered()).reading for _ in range(100)} == {Diagnosis.NOTHING}


def test_the_same_kernels_and_longer_waits_point_at_the_host():
    slow = profile(steps=30, wait=552)
    assert tell(diff(profile(), slow)) == (
        "The kernels are the same, and the GPU waits longer: it is idle 30 % of the time, "
        "up from 4 %, which points at the host."
    )
    assert diff(profile(), profile(lull=50_000)).reading == Diagnosis.NOTHING
    assert diff([profile(), profile(wait=500)], slow).reading == Diagnosis.NOTHING
    summary = Profile(frozenset([0]), profile().kernels)
    assert diff(summary, slow).reading == Diagnosis.NOTHING


def test_waiting_for_a_slow_rank_is_not_blamed_on_the_collective():
    good, waiting = ranks({}, {}, {}, {}), {ALL_REDUCE: (16, 30.0)}
    assert blamed(good, ranks({ATTENTION: (8, 80.0)}, *[waiting] * 3)) == [(ATTENTION, "slower")]
    assert diff(good, ranks({}, *[waiting] * 3)).reading == Diagnosis.RANKS
    assert blamed(good, ranks(*[waiting] * 4)) == [(ALL_REDUCE, KernelShift.SLOWER)]
    assert "waiting for a slower rank" in tell(diff(profile(), profile(waiting)))
    assert blamed(profile(), profile(waiting | {MOE: (8, 50.0)})) == [(MOE, KernelShift.SLOWER)]


def test_a_gpu_that_is_slower_all_round_blames_no_kernel_unless_one_stands_out():
    slower = {name: (calls, 1.1 * us) for name, (calls, us) in STEP.items()}
    assert tell(diff(profile(), profile(slower))).startswith("Most kernels take longer, by 10 %")
    assert blamed(profile(), profile(slower | {MOE: (8, 100.0)}))[0] == (MOE, KernelShift.SLOWER)


def test_profiles_of_different_work_blame_no_kernel():
    larger = {name: (STEP[name][0], 9 * STEP[name][1]) for name in (NORM, ROTARY, ACTIVATION, MOE)}
    respelled = dict.fromkeys(STEP) | {f"{name} ": figures for name, figures in STEP.items()}
    for other in (PREFILL, larger, respelled):
        assert diff(profile(), profile(other)).reading == Diagnosis.UNLIKE
    assert blamed(profile(), profile(PREFILL | {MOE: (8, 250.0)})) == [(MOE, KernelShift.SLOWER)]


def test_real_prefill_against_real_decode_is_different_work(shared):
    paths = [
        shared / f"samples/traces/vllm_{name}.json.gz" for name in ("decode", "prefill_decode")
    ]
    decode, prefill = read_profiles(paths).read.values()
    assert diff(decode, prefill).reading == diff(prefill, decode).reading == Diagnosis.UNLIKE


def test_labels_are_short_and_differ():
    long = "Cijk_" + "A1_" * 100
    expected = {
        "void (anonymous namespace)::store_kv<2048l, false>(Params)": "store_kv",
        "void cutlass::device_kernel<flash::enable_sm90<flash::FlashFwd<int>>>(P)": "FlashFwd",
        "void cutlass::Kernel2<cutlass_80_gemm_64x64>(Params)": "cutlass_80_gemm_64x64",
        "_ZN5aiter14add_rms_kernelIDF16bLi256EEEvPT_": "add_rms_kernel",
        "_ZN7ck_tile6kentryILi1ENS_12Rmsnorm2dFwdINS_3OneEEEvv": "Rmsnorm2dFwd",
        "void at::elementwise_kernel<4, at::FillFunctor<int>>(int)": "elementwise FillFunctor",
        "void scan<int, 128>(int*)": "scan (…128>(int*))",
        "void scan<int, 256>(int*)": "scan (…256>(int*))",
        long + "WG32": f"{long[:71]}… (…WG32)",
        long + "WG64": f"{long[:71]}… (…WG64)",
        "<unnamed>": "<unnamed>",
    }
    assert labels(expected) == expected
