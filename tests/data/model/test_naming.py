"""Which workloads are one case."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from data.model.clustering import Arrival
from data.model.gpus import gpu_type
from data.model.metric_names import split_name
from data.model.metrics import convert
from data.model.naming import Together, alias, name_cases
from data.model.workload import Traits, Workload, without_load, workload_in_name
from ingest.readers.serving_json import read_result
from tests.samples import serving


def arrival(case=None, ran_well=True, without=(), **fields):
    saved = {key: item for key, item in serving(**fields).items() if key not in without}
    return Arrival(case, read_result(saved).traits, ran_well)


def names(*arrivals, together=True):
    found = name_cases(arrivals, [Together(arrivals)] if together else [], {})
    return [found[one].case for one in arrivals]


RAMP = {"ramp_up_strategy": "linear", "ramp_up_start_rps": 1}


@pytest.mark.parametrize("case", [None, "chat"])
@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"max_concurrency": 4}, {"max_concurrency": 64}),
        ({"max_concurrency": 4}, {"max_concurrency": None}),
        ({"total_output_tokens": 32 * 896}, {"total_output_tokens": 32 * 1024}),
        (RAMP | {"ramp_up_end_rps": 10}, RAMP | {"ramp_up_end_rps": 50}),
        (RAMP | {"ramp_up_end_rps": 10}, {}),
        ({"run_number": 0, "block_size": 16}, {"run_number": 0, "block_size": 64}),
        ({"run_number": 0}, {"run_number": 0, "block_size": 64}),
        ({"model_id": "org/small"}, {"model_id": "org/large"}),
        ({"label": None}, {"label": "fp8"}),
        ({"backend": "vllm"}, {"backend": "openai"}),
    ],
)
def test_workloads_that_ran_side_by_side_are_different_cases(case, one, other):
    first, second = names(arrival(case, **one), arrival(case, **other))
    assert first != second


@pytest.mark.parametrize("case", [None, "chat"])
@pytest.mark.parametrize(
    "other",
    [
        {"build": 1234},
        {"total_output_tokens": 32 * 1010},
        {"without": ["model_id"]},
        {"without": ["max_concurrency"], "request_rate": 4},
        {"ran_well": False, "completed": 3, "total_output_tokens": 50},
    ],
)
def test_repeats_that_differ_in_nothing_known_are_one_case(case, other):
    assert len(set(names(arrival(case, build=1233), arrival(case, **other)))) == 1


def test_a_given_name_is_the_identity_while_its_workload_changes_over_time():
    loads = [arrival("chat", max_concurrency=load) for load in (4, 64)]
    assert names(*loads, together=False) == ["chat", "chat"]


def test_a_newer_client_keeps_the_case_and_its_name():
    old = arrival(backend="vllm")
    new = arrival(
        backend="openai",
        dataset_name="random",
        random_input_len=8192,
        random_output_len=1024,
        label=None,
    )

    assert names(old, new, together=False) == [old.traits.title] * 2
    assert len(set(names(old, arrival(backend="sglang"), together=False))) == 2


def test_a_vague_result_does_not_join_two_models_that_it_fits_equally():
    models = [arrival(without=["model_id"]), arrival(model_id="a"), arrival(model_id="b")]
    assert len(set(names(*models, together=False))) == 3


def test_a_setting_that_only_follows_the_load_can_change_without_a_new_case():
    def night(prompts):
        return [arrival("s", max_concurrency=n, num_prompts=prompts * n) for n in (1, 2)]

    first, second = night(8), night(16)
    found = name_cases(first + second, [Together(first), Together(second)], {})
    assert [found[one].case for one in first] == [found[one].case for one in second]


def test_the_columns_of_a_table_name_its_points_and_their_family():
    rows = [
        Arrival("t", Traits(minor={"con": load, "in": length, "batch": "8"}))
        for length in ("1024", "8192")
        for load in ("4", "32")
    ]
    found = name_cases(rows, [Together(rows)], {})

    assert [found[row].case for row in rows[:2]] == ["t_con4_in1024", "t_con32_in1024"]
    assert [without_load(found[row].sibling) for row in rows] == ["t_in1024"] * 2 + ["t_in8192"] * 2


@given(st.permutations(range(6)))
def test_the_grouping_does_not_depend_on_which_came_first(order):
    every = [
        arrival(max_concurrency=load, total_output_tokens=32 * length)
        for load in (4, 64)
        for length in (1000, 1020, 2048)
    ]
    found = name_cases([every[at] for at in order], [Together(every)], {})
    assert [found[one].case == found[every[0]].case for one in every] == [True] * 2 + [False] * 4


@pytest.mark.parametrize(
    ("name", "workload"),
    [
        ("r1-fp4_8k1k_con512_tp8", Workload("r1-fp4", 8192, 1024, 512, None, 8)),
        ("ATOM::Llama-3-70B MTP3 1024/8192 c=64", Workload("Llama-3-70B", 1024, 8192, 64)),
        ("vllm_Qwen3-8B_random_in128_out~256_rate2.5", Workload("Qwen3-8B", 128, 256, None, 2.5)),
        ("serving_llama8B_isl512_osl64_qps_inf", Workload("llama8B", 512, 64)),
        ("k3_1k1k_con4_ctx1_tp4_gen1_tp8", Workload("k3", 1024, 1024, 4)),
        ("falcon7b", Workload()),
    ],
)
def test_a_name_gives_its_workload_away(name, workload):
    assert workload_in_name(name) == workload


def test_aliases_chain_and_end():
    assert alias("a-1", {"b-*": "c-*", "a-*": "b-*", "c-1": "a-1"}) == "a-1"
    assert alias("a-2", {"b-*": "c-*", "a-*": "b-*"}) == "c-2"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("NVIDIA H100 80GB HBM3", "H100"),
        ("h100", "H100"),
        ("H100-SXM5", "H100"),
        ("H100 94GB", "H100 94GB"),
        ("NVIDIA H100 PCIe", "H100 PCIe"),
        ("h100_nvl", "H100 NVL"),
        ("NVIDIA A100-SXM4-40GB", "A100 40GB"),
        ("NVIDIA A100-SXM4-80GB", "A100"),
        ("NVIDIA H20 96GB", "H20"),
        ("NVIDIA H20 141 GB", "H20 141GB"),
        ("AMD Instinct MI355X", "MI355X"),
        ("NVIDIA GB200", "GB200"),
        ("X9 48GB", "X9 48GB"),
    ],
)
def test_gpu_names(name, expected):
    assert gpu_type(name) == gpu_type(expected) == expected


@pytest.mark.parametrize(
    ("name", "unit", "parts"),
    [
        ("r1 MTP MTP acceptance (%)", "%", ("r1 MTP", "acceptance_rate")),
        ("r1 MTP avg toks/fwd (tok/fwd)", "tok/fwd", ("r1", "acceptance_length")),
        ("r1 TP8 accuracy (GSM8K)", "score", ("r1 TP8", "accuracy (GSM8K)")),
        ("r1 c=4 P75 TTFT", "ms", ("r1 c=4", "ttft_p75")),
        ("load weights", "s", ("load weights", "load weights")),
    ],
)
def test_a_case_is_not_named_after_its_metric(name, unit, parts):
    assert split_name(name, unit) == parts


def test_any_percentile_is_a_metric():
    metric, factor = convert("P99.9 TTFT (s)")
    assert (metric.name, metric.label, metric.higher_is_better, factor) == (
        "ttft_p99.9",
        "TTFT p99.9",
        False,
        1000,
    )


def test_a_run_that_lost_requests_joins_no_case_that_it_only_fails_to_contradict():
    unknown = ("model_id", "tokenizer_id", "max_concurrency")
    vague = arrival(without=unknown, total_input_tokens=32 * 8000)
    degraded = arrival(ran_well=False, completed=4, total_input_tokens=4 * 500)
    own = arrival(total_input_tokens=32 * 900)

    assert len(set(names(vague, degraded))) == 2
    assert names(vague, degraded, own)[1] == names(own)[0]
