"""A key that differs is a cause only if it could be one, and has not been seen to do nothing."""

import pytest

from analysis.explain.nearby_runs import runs_around
from analysis.explain.precedence import deciding
from analysis.explain.sentences import sentences
from data.model.clues import SlowHost
from tests.analysis.explain.made import change, explained, in_hindsight, lane, run

SGLANG = {"chosen.engine": "sglang", "server.tp_size": "8"}
VLLM = {"chosen.engine": "vllm", "server.tensor_parallel_size": "8"}
FREEZE = {f"versions.package-{number}": "1.0" for number in range(30)}


def differing(old, new, common=None, **options):
    good, bad = ([run(config=(common or {}) | one)] * 5 for one in (old, new))
    return explained(good, bad[:3], **options)


@pytest.mark.parametrize(
    ("key", "before", "after", "common"),
    [
        ("server.enable_fused_rope", None, "false", SGLANG),
        ("server.old_option", "true", None, SGLANG),
        ("server.compilation.fuse", None, "true", VLLM | {"server.compilation.level": "3"}),
        ("server.new_option", None, "1", VLLM | {"server.tokenizer": "null"}),
        ("result.burstiness", None, "1.0", {"result.backend": "vllm"}),
        ("result.Threshold", "0.93", "0.88", {}),
        ("result.BaselineNote", "measured in CI", "from the model card", {}),
        ("accuracy_threshold", "0.9", "0.8", {}),
        ("thresholds.ttft", "100", "200", {}),
        ("description", "nightly", "the nightly run", {}),
        ("result.GPU", "AMD Instinct MI355X", "AMD Radeon Graphics", {}),
        ("gpu_name", "NVIDIA H100 80GB HBM3", "h100", {}),
        ("result.Model", "/models/amd/DeepSeek-R1/", "amd/deepseek-r1", {}),
        ("server.model", "acme/chat-8b", "/hub/models--acme--chat-8b/snapshots/0a1b", SGLANG),
        ("max_batch_size", "8", "8.0", {}),
        ("env.CACHE", None, "", {}),
        ("env.HF_TOKEN", "[secret:3f]", "[secret:a0]", {}),
        ("server.engine_version", "0.9.1", "0.9.2", SGLANG),
        ("image", "engine:latest", "engine:nightly_20260109", {}),
        ("versions.certifi", "2026.1", "2026.2", FREEZE),
        ("chosen.kv_cache_tokens", "100000", "150000", SGLANG),
    ],
)
def test_these_stay_in_the_diff_and_are_no_cause(key, before, after, common):
    old, new = ({} if text is None else {key: text} for text in (before, after))

    evidence = differing(old, new, common)

    assert [change.key for change in evidence.config] == [key]
    assert evidence.clues == []


@pytest.mark.parametrize(
    ("key", "before", "after", "common", "cause", "words"),
    [
        ("server.tp_size", "8", "4", SGLANG, "config", "tp_size went from 8 to 4"),
        ("server.enforce_eager", None, "true", VLLM, "config", "from unset to true"),
        ("env.NCCL_P2P_DISABLE", None, "1", {}, "config", "NCCL_P2P_DISABLE went"),
        ("env.USE_CUDA", "1", "0", {}, "config", "USE_CUDA went"),
        ("enable_attention_dp", None, "true", {"tp": "8"}, "config", "enable_attention_dp"),
        ("long_prefill_token_threshold", "0", "512", {}, "config", "from 0 to 512"),
        ("model", "acme/chat-8b", "acme/chat-8b-fp8", {}, "config", "to acme/chat-8b-fp8"),
        ("model_parallel", "1/2", "3/2", {}, "config", "from 1/2 to 3/2"),
        ("result.GPU", "AMD Instinct MI355X", "AMD Instinct MI300X", {}, "environment", "MI300X"),
        ("versions.torch", "2.1", "2.10", FREEZE, "environment", "torch went from 2.1 to 2.10"),
        ("versions.our-library", "1", "2", {}, "environment", "our-library went"),
        ("image", "engine:1.0", "engine:1.1", {}, "environment", "image went"),
        ("chosen.attention_backend", "FLASHINFER", "TRITON", VLLM, "code", "its attention backend"),
        ("chosen.moe_kernel_config", None, "default", SGLANG, "code", "its MoE kernel config"),
    ],
)
def test_these_are_a_cause(key, before, after, common, cause, words):
    clues = differing({} if before is None else {key: before}, {key: after}, common).clues

    assert deciding(clues).cause == cause
    assert words in sentences(clues)[0]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"chosen.kv_cache_tokens": "100000"}, {"chosen.kv_cache_tokens": "97000"}),
        ({"chosen.kv_cache_tokens": "500 | 900"}, {"chosen.kv_cache_tokens": "498 | 903"}),
        ({"workload.output_len": "250"}, {"workload.output_len": "256"}),
        ({"versions.torch": "2"}, {"versions.torch": "2", "versions.nccl": "2.27"}),
        (SGLANG, SGLANG | {"chosen.attention_backend": "fa3"}),
        ({"max_batch_size": "8"}, {}),
    ],
)
def test_a_size_that_wobbles_and_what_one_side_does_not_say_are_no_difference(old, new):
    assert differing(old, new).config == []


def test_a_backend_that_the_engine_chose_is_not_the_users_setting_for_being_printed():
    old, new = (
        {"server.attention_backend": name, "chosen.attention_backend": name}
        for name in ("fa3", "triton")
    )
    clues = differing(old, new, SGLANG).clues
    assert sentences(clues) == [
        "The engine chose differently: its attention backend went from fa3 to triton."
    ]
    assert deciding(differing(old, new, VLLM).clues).cause == "config"


@pytest.mark.parametrize(
    ("key", "good", "is_listed"),
    [("ticket", "abcde", False), ("port", "aaa", False), ("port", "aaaa", True)],
)
def test_a_key_that_keeps_changing_is_left_out_and_a_port_must_have_held(key, good, is_listed):
    evidence = explained([run(config={key: one}) for one in good], [run(config={key: "z"})])
    assert bool(evidence.config) == is_listed


def test_a_drift_is_put_down_to_no_key():
    assert differing({"tp": "8"}, {"tp": "4"}, finding=change(drift=True)).clues == []


@pytest.mark.parametrize(
    ("settings", "values", "is_cause"),
    [
        ("aaaaaaaaaabbbbbb", [1000] * 10 + [800] * 6, True),
        ("bbaaaaaaaabbbbbb", [1000] * 10 + [800] * 6, False),
        ("bbaaaaaaaabbbbbb", [800] * 2 + [1000] * 8 + [800] * 6, True),
        ("bbbaaaaaaabbbbbb", [1000, 1000, 850] + [1000] * 7 + [800] * 6, False),
        ("ccaaaaaaaabbbbbb", [1000] * 10 + [800] * 6, True),
        ("aaaaaaaaaabbbaaa", [1000] * 10 + [800] * 6, False),
        ("aaaaaaaaaabbbaaa", [1000] * 10 + [800] * 3 + [1000] * 3, True),
    ],
)
def test_a_value_that_has_flipped_to_no_effect_is_no_cause(settings, values, is_cause):
    assert bool(in_hindsight(values, "scheduler", settings)) == is_cause


def test_only_the_hundred_runs_on_each_side_are_looked_at():
    near = runs_around(change(good=149, bad=150), lane([1000] * 400))
    assert list(near) == list(range(50, 250))


@pytest.mark.parametrize(
    ("hosts", "slow", "blamed"),
    [
        ("abcabzabcazzz", [5, 10, 11, 12], ("z", True)),
        ("abcabcabcazaz", [10, 12], ("z", True)),
        ("zbcazcabcazaz", [10, 12], ("z", True)),
        ("abcabcabcazzz", [10, 11, 12], ("z", False)),
        ("aaaaaaaaaazzz", [10, 11, 12], ("z", False)),
        ("abcabcabcabca", [10, 11, 12], None),
        ("abcabcabcabbb", [10, 11, 12], None),
        ("aaaaaaaaaaaaa", [10, 11, 12], None),
        ("abcdefghijklm", [10, 12], None),
        ("abcabcabcazzz", [10, 12], None),
    ],
)
def test_slow_runs_that_share_a_host_are_put_down_to_it(hosts, slow, blamed):
    values = [800 if number in slow else 1000 for number in range(13)]

    clues = in_hindsight(values, "hostname", hosts)

    expected = [SlowHost((blamed[0],), len(slow), blamed[1], cause="environment")] if blamed else []
    assert clues == expected


def test_a_host_is_not_blamed_where_noise_blurs_which_runs_are_slow():
    values = [1000] * 10 + [800, 1000, 800]
    assert in_hindsight(values, "hostname", "abcabcabcazaz", change(noise=0.08)) == []
