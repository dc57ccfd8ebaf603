"""Reduce whatever looks like a credential to a mark.

A credential gives itself away by its shape, which is random, or by its place: after a name such as
`password`, in a URL, in a login command. Hashes and ids are random too, so only a place hides them.
"""

import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from functools import lru_cache
from hashlib import sha256

Span = tuple[int, int]
# Release 0.1.0 stored the mark without its digits.
_MARK = re.compile(r"(\[secret(?::[0-9a-f]{2})?\])")


def redact(text: str, known: Iterable[str] = (), *, by_shape: bool = True) -> str:
    """Mark the credentials in a text, and the `known` ones wherever they stand. Idempotent.

    Without `by_shape`, what only looks random stays, as it must in a link or a case's name.
    """
    known = [secret for secret in known if secret and secret in text]
    pieces = _MARK.split(text)
    pieces[::2] = (_marked(piece, _spans(piece, known, by_shape)) for piece in pieces[::2])
    redacted = "".join(pieces)
    # What is left beside a new mark has lost its neighbour, and may read otherwise now.
    return text if redacted == text else redact(redacted, known, by_shape=by_shape)


def redact_setting(key: str, value: str, known: Iterable[str] = ()) -> str:
    """A config value as it may be stored. Idempotent."""
    return _mark(value) if _is_credential(value, _hint(key)) else redact(value, known)


def credentials_in(key: str, value: str) -> list[str]:
    """What `redact_setting` would hide, so that it can be hidden in other text too."""
    if _is_credential(value, _hint(key)):
        return [value]
    return [value[start:end] for start, end in _spans(value)]


def is_mark(value: str) -> bool:
    return _MARK.fullmatch(value) is not None


def _mark(secret: str) -> str:
    """The mark that stands for a secret.

    Eight bits: enough to show a change, while one in 256 of all guesses fits them.
    """
    digest = sha256(b"perfsanity " + secret.encode(errors="replace"))
    return f"[secret:{digest.hexdigest()[:2]}]"


def _marked(text: str, spans: Iterable[Span]) -> str:
    parts: list[str] = []
    at = 0
    for start, end in spans:
        parts += text[at:start], _mark(text[start:end])
        at = end
    return "".join(parts) + text[at:]


def _spans(text: str, known: Iterable[str] = (), by_shape: bool = True) -> list[Span]:
    """Where the credentials are, in order, with those that overlap joined."""
    repeated = (found.span() for secret in known for found in re.finditer(re.escape(secret), text))
    spans: list[Span] = []
    random = _by_shape(text) if by_shape else ()
    for start, end in sorted([*repeated, *_by_name(text), *_by_place(text), *random]):
        if spans and start <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        else:
            spans.append((start, end))
    return spans


# By name


class _Hint(Enum):
    """What a name says of its value."""

    NOTHING = auto()
    # Such as `key` or `token_pool`: words and numbers stay.
    DOUBT = auto()
    # Such as `HF_TOKEN`: only a short number stays.
    KEY = auto()
    PASSWORD = auto()


_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# These are tried in order on a name's words, in lower case and joined by spaces.
_HINTS = [
    (re.compile(pattern), hint)
    for pattern, hint in (
        (
            r"\b(file|path|dir|env|names?|len(gth)?|size|count|d?type|mode|error|exception)$"
            r"|\b(eos|bos|pad|unk|sep|cls|mask|stop|start|end|image|video|audio|think|special"
            r"|first|second|last|next|new|per|inter|max|min|num|cached|input|output) tokens?\b"
            r"|\b(cache|sort|group|primary|partition|cluster|input|output|prompt|public) key$"
            r"|\b(forward|backward|first|second|fusion) pass$|tiktoken",
            _Hint.NOTHING,
        ),
        (r"passw(or)?d|pass ?phrase|\b(pass|pwd|pw)$", _Hint.PASSWORD),
        (
            r"secret|credential|\bcreds\b|cookie|authorization|webhook( url)?$"
            r"|(api|auth|access|private|licen[cs]e|signing|encryption|account) ?key"
            r"|(token| key|\bpat)( (ro|rw|read|write|value|prod|dev|staging|test|ci|old))*$",
            _Hint.KEY,
        ),
        (r"\b(token|keys?|auth|sig|signature|headers?|bearer|session( ?id)?|sas)\b", _Hint.DOUBT),
    )
]
_NO_VALUE = re.compile(
    r"(?i)|null|none|true|false|yes|no|on|off|[01]|auto|empty|unset|\*+|\.+|[\[({][\])}]?"
    r"|<[^<>]*>|\$\{?(?-i:[A-Z_]+)\}?|(self|args|os)\.[\w.]+\W*|~?(/(?-i:[a-z.][\w.-]*))+/?"
)
_SHORT_NUMBER = re.compile(r"[-+]?\d{1,7}(\.\d+)?([a-z%]{1,2})?")
_NO_WORD = re.compile(r"[!#$%^&*~@]|\w:\w|(?<![^\W_])(?=[^\W_]{7})[A-Za-z]*\d")
_QUOTE = r"""(?:\\*+["']|%22|&quot;)"""
_NAMED = re.compile(
    r"(?<![\w.-])(?P<name>[\w.-]++)"
    rf"(?:(?P<assigns>{_QUOTE}?\]? ?(?:=>?(?!=)|%3[Dd])|{_QUOTE}(?::|%3A)|>(?=[^<]{{1,200}}</))"
    rf"|(?P<labels>:|{_QUOTE},)| (?:is|was|provided|used):?(?= )|(?=[ \t]))[ \t]*+"
)
# A list ends at its bracket, quoted text at its quote, and the rest at a space or the next field.
_VALUE = re.compile(
    rf"(?P<list>\[ ?(?={_QUOTE}))?(?:b?(?P<quote>{_QUOTE}))?(?i:(?:bearer|basic|token)(?: +|%20))?"
    r"(?P<value>(?(list)(?:(?!(?P=quote) ?\]).)*|(?(quote)(?:(?!(?P=quote))\\?.)*"
    r"""|(?:(?![,;&][\w-]+=|[,;.)\]}]{1,4}(?:[\s"']|$)|\\?["'](?!\w)|</)\S)*)))"""
)


@lru_cache(maxsize=2**14)
def _hint(name: str) -> _Hint:
    """What a name says about its value.

    Of a dotted name the last part decides, unless it lies in a section such as `secrets`.
    """
    *sections, last = re.sub(r"(\.\d+)+$", "", name[-200:]).split(".")
    words = " ".join(_WORD.findall(last)).lower()
    hint = next((hint for pattern, hint in _HINTS if pattern.search(words)), None)
    if hint is _Hint.NOTHING or not sections:
        return hint or _Hint.NOTHING
    if sections[-1] == "versions":
        return _Hint.NOTHING
    if re.search(r"(?i)(secrets?|credentials?|passwords?|api_?keys)$", sections[-1]):
        return _Hint.KEY
    in_doubt = re.search(r"(?i)(headers|auth|tokens|keys)$", sections[-1])
    return hint or (_Hint.DOUBT if in_doubt else _Hint.NOTHING)


def _is_credential(value: str, hint: _Hint) -> bool:
    if hint is _Hint.NOTHING or _NO_VALUE.fullmatch(value) or is_mark(value):
        return False
    if hint is _Hint.PASSWORD:
        return True
    if _SHORT_NUMBER.fullmatch(value):
        return False
    return hint is _Hint.KEY or (len(value) > 6 and _NO_WORD.search(value) is not None)


def _by_name(text: str) -> Iterator[Span]:
    at = 0
    while named := _NAMED.search(text, at):
        at, name = named.end(), named["name"]
        if (hint := _hint(name)) is _Hint.NOTHING or not (found := _VALUE.match(text, at)):
            continue
        value = found["value"]
        is_option = name.startswith("--") and not value.startswith("-")
        # In a sentence any word can follow a name, and a "token" is as often a piece of text.
        is_stated = named["assigns"] or is_option or (named["labels"] and name.lower() != "token")
        # The source lines of a traceback are full of `api_key=api_key`.
        if not is_stated or (value == name and hint is _Hint.KEY):
            hint = _Hint.DOUBT
        if _is_credential(value, hint):
            yield found.span("value")
            at = found.end()
        elif len(value) > 200:
            # Reading a long value again for each name in it would take quadratic time.
            at = found.end() - 100


# By place

_PLACES = [
    re.compile(pattern)
    for pattern in (
        r"://(?!git@)((?:[^\s/:@]{0,200}:(?!\d+/)\S{1,200}|[^\s/]{1,400}))@(?!sha256:)[\w\[]",
        r"(?<![^\s='\"])\w{1,60}:(?!//)([^\s/]{4,200})@(?!sha256:)(?:[\w-]+\.|[\w-]+:\d|tcp\()",
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,20}-----((?:(?!-----END)[\s\S])+)",
        r"\b(?:login|sshpass|mysql)\b[^\n]{0,200}? -p *['\"]?([^\s'\"]+)",
        r"\bredis-cli\b[^\n]{0,200}? -a +['\"]?([^\s'\"]+)",
        r"\b(?:wandb|swanlab) login(?: --\w+){0,3} +([\w-]{8,})",
        r"\becho +['\"]?([^\s'\"$]{1,400})['\"]? *\|[^\n|]{0,200}--(?:password-stdin|with-token)",
        r"(?<!\S)(?:-u|--user)[ =]+['\"]?[^\s:]{1,100}:(?!\d+\b)([^\s'\"]+)",
        r"(?i)\bcookie: +([^\n'\"]+)",
        r"(?:hooks\.slack\.com|discord\.com/api/webhooks|webhook\.office\.com)/([^\s'\"]+)",
        # Issuers whose keys may be all hexadecimal, or whose random part is short.
        r"(?<![\w-])((?:hf_|gh[pousr]_|github_pat_|glpat-|nvapi-|sk-|[sr]k_live_|xox[a-z]-|dapi"
        r"|shpat_|dop_v1_|wandb_v1_|AKIA|ASIA|AIza|eyJ)(?=[\w.-]{0,80}[A-Z\d])[\w.-]{15,}[\w-])",
    )
]


def _by_place(text: str) -> Iterator[Span]:
    return (found.span(1) for pattern in _PLACES for found in pattern.finditer(text))


# By shape

_SIGNS = "!#$%^&*~@"
_RUN = re.compile(rf"(?:(?!%[2-7][\dA-F]|&\w+=)[A-Za-z\d+/_{_SIGNS}-]){{12,}}+={{0,2}}", re.ASCII)
# Folders in lower case, and those of Triton's cache, which are hashes in base 32.
_PLAIN_START = re.compile(r"/?(?:[a-z\d_-]+/|[A-Z2-7]{52}/)*+")
_PLAIN_END = re.compile(r"(?:[a-z\d_-]*/)*+")
# Hexadecimal, and our field's words that are no English: number formats, chips, tile sizes, degrees
# of parallelism and network interfaces.
_NEUTRAL = re.compile(
    r"(?<![^\W_])(?:0x|g)?(?:[\da-f]{4,}|[\dA-F]{4,})(?![^\W_])"
    r"|(?i:(?:mx|nv)?(?:fp|bf)(?:4|6|8|16|32)|e[2-8]m[0-3]|w[48]a(?:4|8|16)"
    r"|sm\d\d+|gfx\d+|sxm\d|(?:\dx)?(?:gb|gh|mi|[abh])[1-4]\d[05]x?)"
    r"|\d\d?\d?x\d\d?\d?x\d+|\d\d\d?x\d\d+|(?i:(?:[tedpc]p\d\d?){2,})|\b\dp\dd"
    r"|\b(?:en|ib|roce)(?:P\d+)?p\d+s\d+(?:f\d)?(?:np\d)?\b"
)
# The letters that commonly follow each letter in the source of vLLM, SGLang and aiter.
_FOLLOWERS = (
    "a:abcdgilmnprstuvy b:aeilosu c:acehikloprtu d:adeiorsu e:acdefgilmnpqrstvx f:aefilmoru "
    "g:aehilprsu h:aeiotu i:abcdefglmnoprstvxz k:esv l:adeilmostuy m:abehilmopsu n:acdefgiknopstuv "
    "o:abcdefgiklmnoprstuvw p:aeiloprstu q:ku r:acdegikmnorstuvy s:acehiklmopstuwy t:acehiorstuy "
    "u:abcdeilmnprst v:aei w:aei x:ept z:e"
)
_USUAL_PAIR = "|".join(f"{entry[0]}[{entry[2:]}]" for entry in _FOLLOWERS.split())
# The log odds of random text against such a name, after a logistic regression on the two.
_EVIDENCE = [
    (re.compile(pattern), weight)
    for pattern, weight in (
        (r"[A-Za-z](?=[A-Za-z])", 0.85),
        (rf"(?i)(?={_USUAL_PAIR})", -1.5),
        (r"[a-z][A-Z]", 0.55),
        (r"[A-Za-z](?=\d)|\d(?=[A-Za-z])", 0.6),
        (rf"[{_SIGNS}](?=[A-Za-z\d])", 1.0),
        (r"[a-z]{4}", -0.8),
        (r"\d{3}", -0.8),
        (r"[-_/]", -1.5),
    )
]
# The evidence that makes a text random, by its least length. Short names can look odd by chance.
MIN_EVIDENCE = {16: 1.0, 12: 3.0}


def _by_shape(text: str) -> Iterator[Span]:
    for run in _RUN.finditer(text):
        # The folders around a key in a path or URL stay.
        start = run.start() + _length(_PLAIN_START, run[0])
        end = run.end() - _length(_PLAIN_END, run[0][::-1])
        if _is_random(text[start:end]):
            yield start, end


def _length(pattern: re.Pattern[str], text: str) -> int:
    found = pattern.match(text)
    return found.end() if found else 0


@lru_cache(maxsize=2**12)
def _is_random(run: str) -> bool:
    if run.startswith(("_Z", "Cijk_")):
        # The compiler's mangled names and Tensile's kernel names are codes, and public.
        return False
    return any(
        len(part) >= length and _evidence(part) >= needed
        for part in {run, *re.split(r"[-_/]", run)}
        for length, needed in MIN_EVIDENCE.items()
    )


def _evidence(text: str) -> float:
    text = _NEUTRAL.sub(" ", text)
    return sum(weight * len(pattern.findall(text)) for pattern, weight in _EVIDENCE)
