"""Take a log line apart: its prefix, its message, its time, and TensorRT-LLM's iteration fields."""

import re
from datetime import datetime

_PREFIX = re.compile(
    r"(?:\s*(?:\(\w[^()]{0,60}pid=[^()]*\)|\[[^\]]{0,80}\]:?|[\w.]+:\d+\]|\d+:(?=\s)|[|+-](?=\s)"
    r"|(?:ERROR|CRITICAL|WARNING|INFO|E)\b:?|[\d/-]{5,10}[ T-][\d:.,]{8,18}Z?))*\s*"
)
_EXCEPTION = re.compile(r"(?<![\w.])(?:\w+\.)*[A-Z]\w*(?:Error|Exception)(?::|$)")
# Another process can write into the middle of a line.
_INTRUDER = re.compile(r"\(\w+ pid=\d+\)")
_VARYING = [
    (re.compile(pattern), stand_in)
    for pattern, stand_in in (
        (r"^(?:\w+\.)+(?=[A-Z]\w*:)|^\S+: (?=error:)", ""),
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
ITERATION = re.compile(r"\biter = (\d{1,18})\b[^\n]*")


def message(line: str) -> str:
    """What a line says, without the ranks, levels and times in front of it."""
    found = _EXCEPTION.search(line)
    prefix = _PREFIX.match(line)
    text = line[found.start() if found else prefix.end() if prefix else 0 :]
    return _INTRUDER.split(text)[0].strip() or line.strip()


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
    for line in reversed(text.splitlines()) if last else text.splitlines():
        if found := _STAMP.search(line[:200]):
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
