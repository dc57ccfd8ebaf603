"""What a server says of its options and choices. The lines follow the engines' format strings."""

import pytest

from tests.ingest.logs.reading import read, result

START = (
    "Initializing a V1 LLM engine (v0.11.0) with config: model='m', compilation_config="
    "{'cudagraph_mode': <CUDAGraphMode.FULL_AND_PIECEWISE: (2, 1)>, 'level': 3}"
)
LLM_ARGS = [
    "[TRT-LLM] [I] LLM Args:",
    "moe_config=MoeConfig(backend='TRTLLM', max_num_tokens=None) attn_backend='TRTLLM'",
]
ALLOCATED = "[MemUsageChange] Allocated {} GiB for max tokens in paged KV cache ({})."


@pytest.mark.parametrize(
    ("log", "chosen"),
    [
        (
            ["Using FLASH_ATTN attention backend out of potential backends: ['A', 'B']."],
            {"attention_backend": "FLASH_ATTN"},
        ),
        (
            ["Using ROCM_AITER_MLA backend out of potential backends: ['A']."],
            {"attention_backend": "ROCM_AITER_MLA"},
        ),
        (
            ["Overriding with TRITON_ATTN out of potential backends: ['A']."],
            {"attention_backend": "TRITON_ATTN"},
        ),
        (["Using Flash Attention backend on V1 engine."], {"attention_backend": "Flash Attention"}),
        (["Using Flash Attention backend"], {"attention_backend": "Flash Attention"}),
        (["Using Flash Attention backend for ViT model.", "Using LLM with PyTorch backend"], {}),
        (
            ["Using TRITON_MLA backend.", "Using FLASH_ATTN backend.", "Using TRITON_MLA backend."],
            {"attention_backend": "FLASH_ATTN, TRITON_MLA"},
        ),
        (
            ["Using DEEPGEMM Fp8 MoE backend out of potential backends: ['A']."],
            {"moe_backend": "DEEPGEMM"},
        ),
        (
            ["Using FlashInfer CUTLASS Unquantized MoE backend."],
            {"moe_backend": "FlashInfer CUTLASS"},
        ),
        (
            ["Selected CutlassFP8ScaledMMLinearKernel for Fp8LinearMethod"],
            {"gemm_kernel": "CutlassFP8ScaledMMLinearKernel"},
        ),
        (
            ["GPU KV cache size: 1,234,567 tokens, Maximum concurrency for 8 tokens"],
            {"kv_cache_tokens": "1234567"},
        ),
        ([START], {"cuda_graph_mode": "FULL_AND_PIECEWISE"}),
        (
            [START, "WARNING not supported; setting cudagraph_mode=PIECEWISE because"],
            {"cuda_graph_mode": "PIECEWISE"},
        ),
        (["Overriding cudagraph_mode from FULL to PIECEWISE."], {"cuda_graph_mode": "PIECEWISE"}),
        (
            ["Attention backend not specified. Use fa3 backend by default."],
            {"attention_backend": "fa3"},
        ),
        (
            ["Use flashinfer_trtllm as MoE runner backend on sm100"],
            {"moe_backend": "flashinfer_trtllm"},
        ),
        (
            ["Using default MoE kernel config. Performance might be"],
            {"moe_kernel_config": "default"},
        ),
        (
            ["KV Cache is allocated. dtype: torch.bfloat16, #tokens: 900, K size: 1 GB"],
            {"kv_cache_dtype": "torch.bfloat16", "kv_cache_tokens": "900"},
        ),
        (
            ["[TP0] max_total_num_tokens=900, max_prefill_tokens=8, max_running_requests=48"],
            {"kv_cache_tokens": "900", "max_running_requests": "48"},
        ),
        (
            ["Capture target decode CUDA graph begin. backend=full, bs=[1]"],
            {"cuda_graph_mode": "full"},
        ),
        (["Capture cuda graph begin. This can take"], {"cuda_graphs": "captured"}),
        (LLM_ARGS, {"engine": "trtllm", "attention_backend": "TRTLLM", "moe_backend": "TRTLLM"}),
        (
            ["Using CutlassFusedMoE instead.", *LLM_ARGS],
            {"engine": "trtllm", "attention_backend": "TRTLLM", "moe_backend": "CutlassFusedMoE"},
        ),
        (
            [ALLOCATED.format(1.38, 65536), ALLOCATED.format(39.26, 1871136)],
            {"kv_cache_tokens": "1871136"},
        ),
        (["Creating CUDA graph instances for 34 batch sizes."], {"cuda_graph_batch_sizes": "34"}),
        (
            [
                f"Using {names} all-reduce backends (in dispatch order) for group '{group}' out of"
                for names, group in [(["SYMM_MEM", "PYNCCL"], "tp:0"), (["PYNCCL"], "ep:0")]
            ],
            {"all_reduce_backends": "SYMM_MEM, PYNCCL"},
        ),
        (["Setting kv cache block size to 64 for TOY backend(s)."], {"block_size": "64"}),
        (["Setting attention block size to 528 tokens to ensure"], {"block_size": "528"}),
        (["Using TRITON Unquantized MoE LoRA backend."], {"moe_backend": "TRITON"}),
    ],
)
def test_what_the_engine_chose_is_config(tmp_path, log, chosen):
    config = read(tmp_path, log, result=result()).config
    assert {key[7:]: value for key, value in config.items() if key.startswith("chosen.")} == chosen


def test_versions_are_config(tmp_path):
    log = [START, "vLLM is using nccl==2.27.3", "Using FlashAttention version 3"]
    assert read(tmp_path, log).config.items() >= {
        ("server.engine_version", "0.11.0"),
        ("versions.nccl", "2.27.3"),
        ("versions.flash_attention", "3"),
    }


def test_values_that_are_new_at_each_start_are_no_config(tmp_path):
    options = (
        "server_args=ServerArgs(random_seed=81, seed=0, kv=KV(engine_id='a', role='both'), "
        "run='b244e466-9edd-462b-8493-8b2e6c1f5eb9', hooks=[<Hook object at 0x7f31>])"
    )
    assert read(tmp_path, [options]).config == {
        "chosen.engine": "sglang",
        "server.seed": "0",
        "server.kv.role": "both",
    }


def test_a_very_long_line_of_options_is_read_whole(tmp_path):
    options = ", ".join(f"option_number_{number}=None" for number in range(1500))
    assert read(tmp_path, [f"server_args=ServerArgs({options}, z=1)"]).config["server.z"] == "1"


def test_every_server_of_a_deployment_shows_in_its_config(tmp_path):
    prefill = ["Using FLASH_ATTN backend.", "GPU KV cache size: 1,000 tokens"]
    decode = ["Using FLASHINFER backend.", "GPU KV cache size: 900 tokens"]
    assert read(tmp_path, prefill, decode).config == {
        "chosen.attention_backend": "FLASHINFER | FLASH_ATTN",
        "chosen.kv_cache_tokens": "900",
    }


def test_two_real_starts_of_one_server_differ_only_in_a_size(tmp_path, shared):
    first, second = (
        read(
            tmp_path,
            (shared / f"samples/logs/crash-at-start-{n}/server.log").read_text().split("\n"),
        ).config
        for n in (1, 2)
    )
    assert first["server.kv_transfer_config.kv_connector_extra_config.cpu_bytes_to_use"]
    assert first["chosen.cuda_graph_mode"] == "FULL_AND_PIECEWISE"
    assert {key for key, _ in first.items() ^ second.items()} == {"chosen.kv_cache_tokens"}
