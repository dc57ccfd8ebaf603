"""Keep secrets out of everything that is stored."""

import re
from collections.abc import Iterable
from functools import lru_cache

HIDDEN = "[secret]"
# A name must end in one of these, so `max_num_tokens` and `eos_token_id` are not secrets.
_ENDING = (
    r"(?:token|secret|passw(?:or)?d|passphrase|credentials?|cookies?|authorization|signature"
    r"|(?:api|auth|access|secret|private|licen[cs]e|signing|encryption|account)[-_]?keys?(?:_id)?"
    r"|(?-i:_TOKEN_(?:RO|RW|VALUE|READ|WRITE|PROD))|webhook(?:_url)?|(?<![a-z])(?:auth|key|pass|pwd|pat|sig))"
)
_NAME = re.compile(rf"(?i){_ENDING}(?:_?\d+)?(?:\.|$)|secret|password|(?<![a-z])headers?(?:\.|$)")
_VALUE = r"""(?:\[[^\]\n]*\]|"[^"\n]*"|'[^'\n]*'|(?:(?:bearer|basic|token) +)?[^\s&"']+)"""
# Each keeps its first group and hides the rest.
_IN_TEXT = [
    re.compile(pattern)
    for pattern in (
        r"(://)[^/\s]+(?=@)",
        rf"""(?i)({_ENDING}(?:["']? ?=|["']:|(?<![ ]token)(?<![ ]key):) *){_VALUE}""",
        r"(?i)((?:api|auth|access|with|using) key:? +)[\w.~+/=-]{12,}",
        r"(?i)(\b(?:token|password)(?::| is)? +['\"]?)(?=\S{0,80}\d)[\w.~+/=-]{12,}",
        rf"""(?i)((?<![\w-])--[\w-]{{0,40}}{_ENDING}(?:["'], *| +))(?!-){_VALUE}""",
        r"(\b(?:login|sshpass)\b[^\n]{0,200}? -p *)\S+",
        r"((?<!\S)(?:-u|--user)[ =]+['\"]?[^\s:]{1,100}:)\S+",
        r"(?i)(\bbearer +)[\w.~+/=-]{8,}",
        r"(hooks\.slack\.com/)\S+",
        r"()\b(?:hf_|gh[pousr]_|github_pat_|glpat-|nvapi-|sk-|xox[a-z]-|AKIA|eyJ)"
        r"(?=[\w.-]{0,80}[A-Z\d])[\w.-]{16,}",
    )
]


@lru_cache(maxsize=2**14)
def is_secret(name: str) -> bool:
    return _NAME.search(name) is not None


def redact(text: str, known: Iterable[str] = ()) -> str:
    """Hide what looks like a secret, and the `known` ones wherever they stand."""
    for secret in known:
        text = text.replace(secret, HIDDEN)
    for pattern in _IN_TEXT:
        text = pattern.sub(rf"\1{HIDDEN}", text)
    return text
