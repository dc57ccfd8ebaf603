import gzip
import json
from functools import reduce

import pytest

from data.model.profiles import Profile
from ingest.profiles import torch
from ingest.profiles.kernel_totals import category
from ingest.profiles.reading import is_profile, read_profiles
from tests import traces
from tests.traces import ATTENTION, STEP, events, kernel_summary, span, trace

TOTALS = {name: (12 * calls, round(12_000 * calls * us)) for name, (calls, us) in STEP.items()}


@pytest.fixture
def read(tmp_path):
    def read(content, name="profile"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        assert is_profile(path)
        found = read_profiles([path], is_named=True)
        return found.read.get(path) or found.errors[0]

    return read


def totals(profile):
    return {kernel.name: (kernel.calls, kernel.total_ns) for kernel in profile.kernels}


@pytest.mark.parametrize("block", [97, 2**20])
@pytest.mark.parametrize(
    "saved",
    [
        trace(events()),
        trace(events(), indent=2),
        trace(events(), separators=(",", ":"), sort_keys=True),
        gzip.compress(trace(events())),
        trace(events()).decode().encode("utf-16"),
        json.dumps(events()),
        json.dumps({"traceEvents": events(), "deviceProperties": [{"id": 0}, {"id": 1}]}),
        trace(events()).replace(b'"kernel"', b'"Kernel"'),
        trace(events()).replace(b"aten::linear", b'C:\\lib\\a.py("x"): \xff\x01\n'),
        trace(events()).replace(b'"grid"', b'"memory bandwidth (GB/s)": inf, "grid"'),
        trace(events()).replace(b'}], "traceName"', b'},\n], "traceName"'),
    ],
    ids=range(11),
)
def test_a_trace_gives_the_same_kernels_however_it_was_saved(read, monkeypatch, saved, block):
    monkeypatch.setattr(torch, "BLOCK", block)
    assert totals(read(saved)) == TOTALS


def test_only_kernels_count_and_idle_time_is_what_no_stream_covers(read):
    profile = read(
        trace(
            [
                span("a", 0, 40),
                span("b", 10, 10, stream=8),
                span("Memcpy HtoD", 45, 5, "gpu_memcpy"),
                span("a", 90, 10),
                span("step", 0, 100, "gpu_user_annotation"),
                span("launch", 0, 500, "cuda_runtime") | {"args": {"kernel": "a"}},
                span("a", 1000, 100, gpu=1),
                {"ph": "f", "cat": "ac2g", "name": "ac2g", "ts": 3},
            ]
        )
    )
    assert totals(profile) == {"a": (3, 150_000), "b": (1, 10_000)}
    assert (profile.wall_ns, profile.idle_ns, profile.lull_ns) == (200_000, 45_000, 40_000)


def test_ranks_add_up_in_any_order_and_a_copy_counts_once(read):
    first, copy = read(traces.packed()), read(trace(events()))
    others = [read(traces.packed(rank=1)), read(traces.packed({ATTENTION: (8, 10.0)}, rank=2))]
    whole = reduce(Profile.joined, [first, *others, copy])
    assert whole == reduce(Profile.joined, [*others[::-1], copy])
    [attention] = [kernel for kernel in whole.kernels if kernel.name == ATTENTION]
    assert (attention.calls, attention.total_ns, attention.quickest_ns) == (288, 8_640_000, 10_000)


def test_a_trace_cut_anywhere_is_refused(read):
    whole = trace(events(steps=1)[:4])
    for length in range(len(whole) - len(b', "traceName": "a.json"}')):
        assert "a.trace.json: " in read(whole[:length], "a.trace.json")
    assert "cut off" in read(whole[:-5])
    assert "cut off" in read(traces.packed()[:-200], "a.pt.trace.json.gz")


@pytest.mark.parametrize(
    ("content", "name", "remedy"),
    [
        (trace([span("paint", 0, 5, "blink")]), "chrome.json", "no GPU kernels"),
        (trace([]), "empty.json", "no events"),
        (trace([span("a", 0, 5) | {"dur": "long"}]), "bad.json", "export the trace again"),
        (trace([span("a", 0, 1e30)]), "bad.json", "at `dur`"),
        (b"NVIDIA Tegra Profiler Report\0", "r1.nsys-rep", "cuda_gpu_kern_sum --format csv"),
        ("hello", "a.trace.json", "not a profile"),
        (kernel_summary()[:-9], "cut.csv", "line 8: the kernel summary is cut off"),
        (kernel_summary({}), "none.csv", "no kernels"),
    ],
    ids=range(8),
)
def test_what_is_no_profile_is_named_with_the_remedy(read, content, name, remedy):
    error = read(content, name)
    assert f"{name}: " in error and remedy in error


def test_an_event_without_end_is_refused_early(read, monkeypatch):
    monkeypatch.setattr(torch, "MAX_TEXT", 2**20)
    assert "over 1 MiB" in read(trace([span("a" * 2**22, 0, 1)]))


def test_a_front_end_trace_or_a_report_beside_a_good_profile_is_no_error(tmp_path):
    files = {
        "rank0.json.gz": traces.packed(),
        "rank1.json": trace(events())[:999],
        "async_llm.json": trace([span("step", 0, 5, "cpu_op")]),
        "r1.nsys-rep": b"\0",
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    found = read_profiles(tmp_path / name for name in files)
    assert [path.name for path in [*found.read, *found.skipped]] == [
        *("rank0.json.gz", "async_llm.json", "r1.nsys-rep")
    ]
    assert len(found.errors) == 1 and "rank1.json" in found.errors[0]


@pytest.mark.parametrize(
    "saved",
    [
        kernel_summary(),
        "\ufeff" + kernel_summary().replace("\n", "\r\n"),
        f"Processing [a.sqlite]...\n\n{kernel_summary()}\nTime (%),Total Time (ns),Count\n1,2,3\n",
        kernel_summary().replace("Time (%),Total Time (ns)", "Time(%),Total Time"),
        kernel_summary().replace(",3840000,", ',"3,840,000",'),
        kernel_summary(steps=12).replace("Time (ns)", "Time (us)").replace("000,", ".0,"),
    ],
    ids=range(6),
)
def test_an_nsight_summary_gives_the_same_kernels(read, saved):
    profile = read(saved)
    assert totals(profile) == TOTALS and profile.wall_ns == 0


@pytest.mark.parametrize(("delimiter", "point"), [(",", "."), ("\t", ","), (";", ",")])
def test_the_nsight_gui_has_a_unit_in_each_cell(read, delimiter, point):
    rows = [
        "Time|Total Time|Instances|Avg|Name",
        '99.6%|1.250 s|500|2.500 ms|"void gemm<1, 2>(int)"',
        "0.4%|4.500 ms|9|500.000 μs|norm",
        "0.0%|12.125 μs|2|6.062 μs|rope",
        "0.0%|864 ns|1|864 ns|fill",
    ]
    assert totals(read("\n".join(rows).replace(".", point).replace("|", delimiter))) == {
        "void gemm<1, 2>(int)": (500, 1_250_000_000),
        "norm": (9, 4_500_000),
        "rope": (2, 12_125),
        "fill": (1, 864),
    }


def test_an_nsight_report_that_is_named_alone_gets_the_command_that_exports_it(read):
    assert "--output . r1.nsys-rep" in read(b"\0", "r1.nsys-rep")


@pytest.mark.parametrize(
    "other",
    [
        json.dumps(traces.detailed()),
        json.dumps([{"case": "a", "ph": "ok"}]),
        "Time (%),Total Time (ns),Num Calls,Name\n1,2,3,cudaMalloc\n",
        'INFO wrote {"traceEvents": []}',
    ],
    ids=range(4),
)
def test_other_files_are_not_taken_for_profiles(tmp_path, other):
    (tmp_path / "other").write_text(other)
    assert not is_profile(tmp_path / "other")


def test_categories():
    kinds = ["attention", "GEMM", "MoE", "norm", "rotary", "activation", "communication"]
    expected = dict(zip(STEP, kinds, strict=True)) | {
        "fmhaSm100aKernel_QkvE4m3OBfloat16PagedKvDense": "attention",
        "void paged_attention<(vllm::Fp8KVCacheDataType)0>(int)": "attention",
        "void vllm::reshape_and_cache_flash_kernel<half>(int)": "KV cache",
        "void allreduce_fusion_kernel_oneshot<RMSNorm>(int)": "communication",
        "cutlass::gemm::GroupProblemShape<int>": "MoE",
        "void dpsk::ep::internode::dispatch<false, 8>(int4*)": "communication",
        "bmm_E2m1_E2m1E2m1_Fp32_t128x8x512_swiGlu_dynBatch_sm100f": "MoE",
        "bmm_Bfloat16_E2m1E2m1_Fp32_t128x8x512_dynB_sm100f": "MoE",
        "bmm_E4m3_E4m3E4m3_Fp32_t128x8x128_sm100a": "GEMM",
        "check_properties": "other",
    }
    assert {name: category(name) for name in expected} == expected


def test_real_traces(shared):
    expected = {
        "vllm_decode": (425, 24, 10_674.5),
        "sglang_decode": (555, 27, 9_765.4),
        "vllm_prefill_decode": (413, 22, 156_008.5),
    }
    for name, figures in expected.items():
        [profile] = read_profiles([shared / f"samples/traces/{name}.json.gz"]).read.values()
        calls, total_ns = map(sum, zip(*totals(profile).values(), strict=True))
        assert (calls, len(profile.kernels), round(total_ns / 1000, 1)) == figures
