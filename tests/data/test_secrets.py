"""What counts as a secret, and what does not."""

import pytest

from data.secrets import is_secret, redact

SECRET = "Zq81mmT0xv44Lr9d"


@pytest.mark.parametrize(
    "text",
    [
        "HF_TOKEN={}",
        "CI_JOB_TOKEN_RO={}",
        "logged in, token: {}",
        "the password is '{}'",
        'got {{"apiKey": "{}"}}',
        "Namespace(api_key='{}', port=1)",
        "serve --api-key {} --port 1",
        "['serve', '--hf-token', '{}']",
        "Authorization: Basic {}",
        "https://{}@example.com/repo.git",
        "https://user:p@ss{}@example.com/repo.git",
        "https://example.com/a?X-Amz-Signature={}&b=1",
        "ghp_{}",
        "+ docker login -u me -p {} nvcr.io",
        "+ curl -u me:{} https://example.com",
    ],
)
def test_a_secret_in_text_is_hidden(text):
    assert SECRET not in redact(text.format(SECRET))


@pytest.mark.parametrize(
    "name",
    [
        "max_num_tokens",
        "tokens_per_block",
        "tokenizer_id",
        "eos_token_id",
        "TLLM_ACCEPTED_TOKENS",
        "bypass",
        "git_author",
    ],
)
def test_a_knob_is_no_secret(name):
    assert not is_secret(f"worker.{name}")
    assert redact(f"{name}=8192") == f"{name}=8192"
