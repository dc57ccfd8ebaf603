"""Take a log line apart: its prefix, its message, its time, and TensorRT-LLM's iteration fields."""

import re
from datetime import datetime

_PREFIX = re.compile(
    r"(?:\s*(?:\(\w[^()]{0,60}pid=[^()]*\)|\[[^\]]{0,80}\]:?|[\w.]+:\d+\]|\d+:(?=\s)|[|+-](?=\s)"
    r"|(?:ERROR|CRITICAL|WARNING|INFO|E)\b:?|[\d/-]{5,10}[ T-][\d:.,]{8,18}Z?))*\s*"
)
_EXCEPTION = re.compile(r"(?<![\w.])(?:\w+\.)*[A-Z]\w*(?:Error|Exception)(?::|$)")
_RAISED = re.compile(rf"{_EXCEPTION.pattern}|\w+(?:\.\w+)+\.[A-Z][a-z]\w+: ")
# Another process can write into the middle of a line.
_INTRUDER = re.compile(r"\(\w+ pid=\d+\)")
_VARYING = [
    (re.compile(pattern), stand_in)
    for pattern, stand_in in (
        (r"^(?:\w+\.)+(?=[A-Z]\w*:)|^\S+: (?=error:)", ""),
        (r"\[secret:\w\w\]", "[secret]"),
        (r"\w+://\S+|(?<![\w.])(?:/[\w.@+-]+)+/?", "PATH"),
        (r"\b0x[\da-fA-F]+|\b(?=[a-f-]*\d)[\da-f][\da-f-]{7,}\b", "N"),
        (r"(?i)\b(rank|node|gpu|worker|host|device|pid|job|req(?:uest)?)[-_]?\d[\w-]*", r"\1 N"),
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


def message(line: str) -> str:
    """What a line says, without the ranks, levels and times in front of it."""
    found = _EXCEPTION.search(line)
    return (
        _INTRUDER.split(line[found.start() :] if found else bare(line))[0].strip() or line.strip()
    )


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
    """vLLM's log has no year, so times that are compared with a log's all get the same one."""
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
    return _RAISED.match(bare(line)) is not None
