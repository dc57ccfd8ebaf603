"""What counts as a credential, and what does not. Every credential here is made up."""

import gzip
import json
import random
import string
import subprocess
import sys
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from data.secrets import is_mark, redact, redact_setting

RANDOM = "Zq81mmT0xv44Lr9d"
# These pass for words and for a hash, so only their place can give them away.
WEAK = "letmein"
HEX = "9f2c41d07be35a68c0d19e4b7a6f83215cd0e7b4"
ALPHANUMERIC = string.ascii_letters + string.digits


@pytest.mark.parametrize("secret", [RANDOM, WEAK, HEX, "p@ss,w0rd"])
@pytest.mark.parametrize(
    "text",
    [
        "HF_TOKEN={}",
        "CI_JOB_TOKEN_RO={}",
        "env HF_TOKEN_2={} python",
        "export OPENAI_API_KEY_PROD='{}'",
        "DB_PASS={}",
        "PGPASSWORD={} psql",
        "password: {}",
        "os.environ['HF_TOKEN'] = '{}'",
        'got {{"apiKey": "{}"}}',
        r'body "{{\"api_key\": \"{}\"}}"',
        "{{'api_key': ['{}'], 'port': 1}}",
        "{{'api_key': ['first', '{}'], 'port': 1}}",
        "Namespace(api_key='{}', port=1)",
        "<password>{}</password>",
        "serve --api-key {} --port 1",
        "['serve', '--hf-token', '{}']",
        "headers [(b'x-api-key', b'{}')]",
        "Authorization: Basic {}",
        "curl -H 'Authorization: Bearer {}' host",
        "Cookie: theme=dark; sid={}",
        "https://{}@example.com/repo.git",
        "https://user:p@ss{}@example.com/repo.git",
        "postgres://ci:{}/aB@db.example.com/perf",
        "redis://:{}@cache:6379",
        "dsn=ci:{}@db.example.com:5432",
        "GET /cb?next=%2Fv1%3Fapi_key%3D{}",
        "https://example.com/a?token={}&b=1",
        "Server=db;Uid=ci;Pwd={};Port=1",
        "https://hooks.slack.com/services/T0/B0/{}",
        "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
        "+ docker login -u me -p {} nvcr.io",
        "+ echo {} | docker login --password-stdin",
        "+ curl -u me:{} https://example.com",
    ],
)
def test_a_place_gives_any_credential_away(text, secret):
    redacted = redact(text.format(secret))
    assert secret[:4] not in redacted and secret[-4:] not in redacted
    assert redact(redacted) == redacted


@pytest.mark.parametrize("secret", [RANDOM, HEX, "123e4567-e89b-42d3-a456-426614174000"])
@pytest.mark.parametrize(
    "text",
    [
        "logged in, token: {}",
        "the password is '{}'",
        "Incorrect API key provided: {}.",
        "ENV HF_TOKEN {}",
        "sent Bearer {}",
        "https://example.com/a?X-Amz-Signature={}&b=1",
        "https://example.com/a?key={}",
        "wandb login {}",
        "sk-{}",
    ],
)
def test_a_doubtful_place_gives_away_what_is_no_word(text, secret):
    assert secret[-8:] not in redact(text.format(secret))


@pytest.mark.parametrize(
    ("alphabet", "length", "most_missed"),
    [
        (ALPHANUMERIC, 12, 0.25),
        (ALPHANUMERIC, 16, 0.04),
        (ALPHANUMERIC, 20, 0.02),
        (ALPHANUMERIC, 32, 0.005),
        (ALPHANUMERIC + "+/", 40, 0.005),
        (ALPHANUMERIC + "-_", 43, 0.005),
        (string.ascii_lowercase + string.digits, 32, 0.02),
        (string.ascii_uppercase + "234567", 32, 0.005),
        (ALPHANUMERIC + "!@#$%^&*", 16, 0.04),
    ],
)
def test_random_text_is_hidden_with_no_name(alphabet, length, most_missed):
    draw = random.Random(length)
    secrets = ["".join(draw.choices(alphabet, k=length)) for _ in range(400)]

    def shows(secret):
        redacted = redact(f"the hub refused {secret} today")
        return any(secret[at : at + 8] in redacted for at in range(length - 7))

    assert sum(map(shows, secrets)) <= most_missed * len(secrets)


@pytest.mark.parametrize(
    "text",
    [
        f"commit {HEX} of vllm-0.11.1rc2.dev45+g{HEX[:9]}.d20260105.cu129",
        f"docker://ubuntu:22.04@sha256:{HEX}{HEX[:24]}",
        f"nvcr.io/nvidia/tensorrt-llm/release:1.2.0rc4@sha256:{HEX}{HEX[:24]}",
        "rocm/sgl-dev:v0.5.5.post2-rocm700-mi30x-20251113",
        f"request chatcmpl-{HEX[:32]} and 123e4567-e89b-42d3-a456-426614174000",
        "fmhaSm100fKernel_QkvE4m3OBfloat16H128PagedKvCausalP32VarSeqQ128Kv128PersistentContext",
        "NCCL_SOCKET_IFNAME=enP2p15s0f0np0 1p1d_tp8ep8dp8_mtp3 TP8EP8DP4PP2",
        "nvjet_tst_128x256_64x6_2x1_2cta_v_bz_TNT",
        "bmm_E2m1_E2m1E2m1_Fp32_t128x8x512u2_s4_et128x8_m128x8x64_cga1x1x1_16dp256b_TN",
        "Cijk_Alik_Bljk_BBS_BH_UserArgs_MT256x256x64_MI16x16x1_SN_LDSB1_AFC1_GRVWA8_K1",
        "libtensorrt_llm.so(_ZN12tensorrt_llm11storeBlocksERKSt6vectorINS1_8KeyESaIS4_EE+0x163)",
        "Qwen/Qwen3-235B-A22B-Instruct-2507-FP8 nvidia/Llama-3_3-Nemotron-Super-49B-v1_5-NVFP4",
        "RedHatAI/Mixtral-8x22B-v0.1-quantized.w4a16 amd/DeepSeek-R1-0528-MXFP4-ASQ",
        "gb300_kimi-k3-fp4_8k1k_con512_ctx1_dep16_gen1_dep16_eplb0_mtp0_ccb-NIXL",
        "pod vllm-decode-7d9f8b6c5d-x2k9p on nvl72d031-T05, GPU-5f3a9c1e",
        "/tmp/torchinductor_ci/xk/cxkq7zjw2vq5gk3hzb6wq4yj7xk2mzq5vj3wq6zk7xj2qv5wz3kj.py",
        "/root/.triton/cache/XKQ7ZJW2VQ5GK3HZB6WQ4YJ7XK2MZQ5VJ3WQ6ZK7XJ2QV5WZ3KJA/add.cubin",
        "ssh://git@example.com/a.git http://localhost:8000/v1@2 docker run -u 1000:1000",
        "--max-num-tokens 8192 --tokenizer-mode auto --api-key $API_KEY --hf-token --port 1",
        "Decode batch, #token: 70400, token usage: 0.11, #new-token: 6, eos_token='<|end|>'",
        "KeyError: 'layers.0.mlp.gate_up_proj.weight'",
        "ValueError: Unexpected token: banana. HF_TOKEN is not set; missing key: lm_head.weight",
        "fatal: could not read Password for 'https://example.com': No such device",
        "    token=token, api_key=self.api_key, hf_token=None)",
        "Fix token count in the second pass: off by one (#4242)",
    ],
)
def test_what_is_no_credential_stays_readable(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("worker.max_num_tokens", "8192"),
        ("worker.tokens_per_block", "32"),
        ("tokenizer_id", "org/model2024x"),
        ("eos_token_id", "151645"),
        ("stop_token", "END"),
        ("env.TLLM_ACCEPTED_TOKENS", "3"),
        ("env.MOE_TOKEN_DISPATCHER", "deepep_v2"),
        ("compilation_config.pass_config.mode", "fused"),
        ("bypass", "cache"),
        ("git_author", "someone"),
        ("cache_key", HEX),
        ("sort_key", "ttft_p99"),
        ("env.PWD", "/home/ci/bench"),
        ("env.HF_TOKEN_PATH", "/Secrets/HF"),
        ("api_key", "null"),
        ("headers.Content-Type", "application/json"),
        ("env.NCCL_ALGO", "Ring"),
        ("versions.secretstorage", "3.3.3"),
        ("requires", "tiktoken==0.7.0 secretstorage==3.3.3"),
    ],
)
def test_a_setting_is_kept(key, value):
    assert redact_setting(key, value) == value


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("env.TEAM_THING", RANDOM),
        ("env.TEAM_THING", "x7$Lm!4R#t9qZ"),
        ("env.OPENAI_API_KEY_PROD", WEAK),
        ("env.WANDB_API_KEY", HEX),
        ("deploy_key", "purple monkey"),
        ("token", "purple-monkey"),
        ("db.password", "123456"),
        ("secrets.hub", WEAK),
        ("server.api_key.0", WEAK),
        ("headers.X-Custom", HEX),
        ("auth", "admin:letmein"),
    ],
)
def test_a_credential_in_a_config_becomes_a_mark(key, value):
    mark = redact_setting(key, value)
    assert is_mark(mark)
    assert redact_setting(key, mark) == mark


def test_only_the_credential_is_taken_out_and_it_has_one_mark_everywhere():
    mark = redact_setting("api_key", RANDOM)
    for text in ("f(api_key='{}', b=1)", "/a?token={}&b=1", "/v1/hook/{}/send", "refused {}."):
        assert redact(text.format(RANDOM)) == text.format(mark)
    program = f"from data.secrets import redact; print(redact('{RANDOM}'))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == mark


def test_a_mark_shows_a_change_but_fits_many_guesses():
    marks = Counter(redact_setting("password", f"summer{number}") for number in range(10_000))
    assert len(marks) == 256
    assert min(marks.values()) > 15


def test_a_known_secret_is_hidden_anywhere_and_an_old_mark_stays():
    assert "monkey" not in redact("refused purple-monkey", ["purple-monkey"])
    assert redact("HF_TOKEN=[secret] x", ["secret"]) == "HF_TOKEN=[secret] x"


PIECES = [RANDOM, WEAK, HEX, "token", "password", "--api-key", "Bearer", "://", "[secret]"]


@given(st.lists(st.sampled_from([*PIECES, *" =:'\"\\@/,[]&%\n"]), max_size=14).map("".join))
def test_redacting_again_changes_nothing(text):
    once = redact_setting("note", text, [WEAK])
    assert redact_setting("note", once, [WEAK]) == once


def test_real_logs_configs_and_kernel_names_stay_readable(shared):
    samples = shared / "samples"
    texts = set()
    for path in [*samples.glob("logs/*/*"), *samples.rglob("*.y*ml"), *samples.glob("*/*.txt")]:
        content = path.read_bytes()
        texts.update((gzip.decompress(content) if path.suffix == ".gz" else content).splitlines())
    texts = {text.decode() for text in texts}
    for path in samples.glob("traces/*.json.gz"):
        events = json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
        texts.update(event["name"] for event in events if event.get("cat") == "kernel")

    assert len(texts) > 2000
    assert [text for text in texts if redact(text) != text] == []
