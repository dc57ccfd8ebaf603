"""Take a log line apart: its prefix, its message, its time, and TensorRT-LLM's iteration fields."""

import re
from datetime import datetime

_PREFIX = re.compile(
    r"(?:\s*(?:\(\w[^()]{0,60}pid=[^()]*\)|\[[^\]]{0,80}\]:?|[\w.]+:\d+\]|\d+:(?=\s)|[|+-](?=\s)"
    r"|(?:ERROR|CRITICAL|WARNING|INFO|E)\b:?|[\d/-]{5,10}[ T-][\d:.,]{8,18}Z?"
    r"|\d+\.\d\d\.\d{3}\.\d{3}))*\s*"
)
_EXCEPTION = re.compile(r"(?<![\w.])(?:\w+\.)*[A-Z]\w*(?:Error|Exception)(?::|$)")
_RAISED = re.compile(rf"{_EXCEPTION.pattern}|\w+(?:\.\w+)+\.[A-Z][a-z]\w+: ")
# Processes write into each other's lines. This is how a prefix or a piece of a progress bar ends,
_GLUED_BEFORE = re.compile(
    r"(?:it/s|s/it|B/s)(?:[^\]]{0,80}\])?"
    r"|(?:\d%\||[\u2580-\u259f])[\u2580-\u259f# ]*\|?(?: *\d+/\d+)?(?: \[[\d:<?,. ]*)?"
    r"|[TDPE]P\d+[\]:]|(?i:\[rank ?\d+\]:?)|pid=\d+\)"
    r"|:\d\d:\d\d[.,\d]*(?:\]|(?= \[))|[\x00-\x08\x0b-\x1f]"
)
# and this is how one begins.
_GLUED_AFTER = re.compile(
    r"\(\w+ pid=\d+\)|\[rank\d+\]:|\[[\d/-]{10}[ -]\d\d:\d\d:|INFO:  |[\x00-\x08\x0b-\x1f]"
    r"|(?:INFO|WARNING|ERROR) \d\d-\d\d \d\d:|[\u2580-\u259f]"
    r"|(?:[A-Z][a-z]+ing [^:]{0,80}: *| +)\d{1,3}%(?: Completed )?\|"
)
# A capital, a label such as `error:`, or the name of an exception.
_OPENING = re.compile(rf"[A-Z]|[a-z()]+: |{_RAISED.pattern}")
# C's `assert` prints `program: file:line: function: Assertion ...`.
_SOURCE_LINE = re.compile(r"(?<![^\s\]])[\w./+-]+\.\w+:\d+(?=: )")
_C_ASSERTION = re.compile(r"Assertion [`']")
WARNING = re.compile(r"\bWARN(ING)?\b|\[W\]|Warning:|^[\d.]+ W ")
GOES_ON = re.compile(r"\b([Rr]etrying|[Rr]etry \d+ ?(/|of)|will retry|[Ff]alling back)")
# How far from the place that a rule matched an error may begin or end.
_REACH = 2400
_VARYING = [
    (re.compile(pattern), stand_in)
    for pattern, stand_in in (
        (r"^(?:\w+\.)+(?=[A-Z]\w*:)|^\S+: (?=error:)", ""),
        (r"\[secret:\w\w\]", "[secret]"),
        (r"\w+://\S+|(?<![\w.])(?:/[\w.@+-]+)+/?", "PATH"),
        # A peer's address: IPv6, or a host's name with its port.
        (r"\[[\da-fA-F]*:[\da-fA-F:.]+\](?::\d+)?|\b[A-Za-z][\w-]*(?:\.[\w-]+){2,}:\d+", "N"),
        (r"\b0x[\da-fA-F]+|\b(?=[a-f-]*\d)[\da-f][\da-f-]{7,}\b", "N"),
        (r"(?i)\b(rank|node|gpu|worker|host|device|pid|job|req(?:uest)?)[-_]?\d[\w-]*", r"\1 N"),
        (r"\b([TDPE]P)\d+\b", r"\1 N"),
        (r"(?i)\b(on host|on node|hostname|from host)[ :=]+[\w.-]+", r"\1 N"),
        # Temporary names, and longer words with digits in them. K3 and fp8 stay.
        (r"\btmp[\w.]+|\b(?=[\w-]{0,60}\d)[A-Za-z][\w-]{7,}", "N"),
        (r"(?<![A-Za-z\d])-?\d+(?:[.:,T-]\d+)*", "N"),
        (r"N(?:, N)+", "N"),
    )
]
_STAMP = re.compile(
    r"(?:(?:\d{4}-)?(\d\d)-(\d\d)[ T]|(\d\d)/(\d\d)/\d{4}-)(\d\d):(\d\d):(\d\d)", re.ASCII
)
# Python finds a pattern far sooner if it begins with fixed text.
_CLOCK = re.compile(r":\d\d:\d\d")
ITERATION = re.compile(r"iter = (?<!\witer = )(\d{1,18})\b[^\n]*")
_PROCESS = re.compile(r"\bpid=\d+|(?i:\[rank ?\d+\])|(?: [A-Z]P\d+)+\]|^ *\d+:(?= )")


def message(line: str, matched_at: int = 0, *, keeps_lead_in: bool = False) -> str:
    """Return the error in a line, without what was written before or after it.

    Anything at all may be glued in front, so the error is found from the place that its rule
    matched. It begins at an exception's name, or else at that place if a sentence can begin there.
    Otherwise, or with `keeps_lead_in`, it goes back to the nearest prefix or progress bar.
    """
    lead_in, rest = _unglued(line[:matched_at][-_REACH:]), line[matched_at:][:_REACH]
    text = lead_in + rest
    if exception := _EXCEPTION.search(text):
        text = text[exception.start() :]
    elif _C_ASSERTION.match(rest) and (places := _SOURCE_LINE.findall(lead_in)):
        # The signature of a C++ function can be longer than any quote.
        text = f"{places[-1]}: {rest}"
    elif not keeps_lead_in and _OPENING.match(opening := bare(rest.lstrip(": "))):
        text = opening
    else:
        text = bare(text)
    return _GLUED_AFTER.split(text, maxsplit=1)[0].strip() or rest.strip()


def _unglued(text: str) -> str:
    """What follows the last prefix or piece of a progress bar."""
    return _GLUED_BEFORE.split(text)[-1]


def bare(line: str) -> str:
    return _PREFIX.sub("", line, count=1)


def process(line: str) -> str:
    """Which rank or process wrote a line, if its prefix says."""
    return "".join(_PROCESS.findall(line[:120]))


def validation_reason(following: str) -> str:
    lines = [message(line) for line in following[:4000].split("\n")[1:4]]
    end = next((at for at, line in enumerate(lines) if "[type=" in line), 0)
    return " ".join(lines[: end + 1]).partition(" [type=")[0]


def varying_removed(text: str) -> str:
    """A message without what varies between runs of one fault."""
    for pattern, stand_in in _VARYING:
        text = pattern.sub(stand_in, text)
    return text[:200]


def clock(time: datetime) -> datetime:
    """A time on the clock of logs.

    vLLM's log has no year, so times that are compared with a log's all get the same one.
    """
    return time.replace(year=2000)


def stamp(text: str, *, last: bool = False) -> datetime | None:
    """The first or last time stamp in some text."""
    if not _CLOCK.search(text):
        return None
    for line in reversed(text.splitlines()) if last else text.splitlines():
        if _CLOCK.search(line, 0, 200) and (found := _STAMP.search(line, 0, 200)):
            month, day, hour, minute, second = map(int, filter(None, found.groups()))
            try:
                return datetime(2000, month, day, hour, minute, second)
            except ValueError:
                continue
    return None


def whole_number(line: str, name: str) -> int | None:
    """A whole number from an iteration line. Of `16/256`, the total."""
    found = re.search(rf"\b{name}(?: =|:) (?:\d+/)?(\d{{1,18}})", line)
    return int(found[1]) if found else None


def iteration_rank(line: str) -> int | None:
    return whole_number(line, "(?:global_)?rank")


def is_exception(line: str) -> bool:
    return bool(_RAISED.match(bare(line)) or _RAISED.match(bare(_unglued(line[:_REACH]))))
