"""The lines to show for a run that failed: a traceback, or the last things that its server did."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from data.model.enums import LogRole
from ingest.files import BLOCK, MAX_LINE, Line, blaming, open_text
from ingest.logs.lines import bare, is_exception, process
from ingest.logs.quoting import MAX_TEXT
from ingest.logs.root_error import Error
from ingest.logs.scan import Log

MAX_FRAMES = 30
LAST_LINES = 15
# Requests and health checks are logged while a server hangs, and say nothing of what it does.
_NOISE = re.compile(r'"(?:GET|POST|HEAD) \S+ HTTP/[\d.]+"|^(?:\(\w+ pid=\d+\))?\s*$')
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_FRAME = re.compile(r'File "[^"]+", line \d+')
_TRACEBACK = "Traceback (most recent call last):"


def excerpt(root: Error | None, logs: Sequence[Log]) -> str:
    if not logs:
        return root.event.text if root else ""
    if root and root.line and root.role in (LogRole.FAILURE, LogRole.WRAPPER):
        return _log_of(root, logs).quoter.text(*_around(root.line, root.event.text))
    # The scheduler's line is often in a log of its own, which says nothing of the server.
    log = max(
        logs, key=lambda log: (_tells_of(log, root), log.has_served, log.was_working, log.size)
    )
    lines = last_activity(log.tail.decode(errors="replace").splitlines())
    lines = lines or _activity_in_file(Path(log.quoter.source), log.stopped_at or log.size)
    if root and (root.role == LogRole.ENDING or not root.event.line):
        lines.append(root.event.text)
    return log.quoter.text(*lines)


def _log_of(error: Error, logs: Sequence[Log]) -> Log:
    return next(log for log in logs if log.quoter.source == error.event.source)


def _tells_of(log: Log, root: Error | None) -> bool:
    if root is None:
        return False
    return root is log.last_error or (root.role == LogRole.WAITING and root in log.errors)


def _around(line: Line, error: str) -> list[str]:
    before, text = line.before(), line.text[: 8 * MAX_TEXT]
    if is_exception(text) and (frames := traceback(before, text)):
        return [*frames, error]
    # A signal or a watchdog is followed by its stacks.
    after = [splitline for splitline in line.after().splitlines() if not _NOISE.search(splitline)]
    return [*last_activity(before.splitlines())[-5:], text, *after[:LAST_LINES]]


def traceback(before: str, line: str) -> list[str]:
    """The frames of the exception in `line`, without the log's prefixes, innermost last."""
    own = [text for text in before.splitlines() if process(text) in (process(line), "")]
    if process(line) and any(process(text) and _FRAME.search(text) for text in own):
        own = list(filter(process, own))
    frames: list[list[str]] = []
    source = ""
    for text in reversed(own):
        if _TRACEBACK in text or len(frames) == MAX_FRAMES or (not frames and is_exception(text)):
            break
        if frame := _FRAME.search(text):
            frames.append([f"  {text[frame.start() :]}", *([f"    {source}"] if source else [])])
            source = ""
        elif not _NOISE.search(text) and bare(text).strip(" ^~"):
            source = bare(text)
    return [_TRACEBACK, *(text for frame in reversed(frames) for text in frame)] if frames else []


def last_activity(lines: Iterable[str]) -> list[str]:
    """The last lines that say something. Of lines that differ only in their numbers, the last."""
    latest: dict[str, str] = {}
    for line in reversed(list(lines)):
        if not _NOISE.search(line := _COLOURS.sub("", line[: 4 * MAX_TEXT])):
            latest.setdefault(_shape(line), line)
            if len(latest) == LAST_LINES:
                break
    return list(reversed(latest.values()))


def _shape(line: str) -> str:
    """A line without its figures.

    A rate that falls to zero is news, so zero is not like other numbers.
    """
    return re.sub(r"[^A-Za-z0]+", "", re.sub(r"[\d.]*[1-9][\d.]*", "", bare(line[:300])))


def _activity_in_file(path: Path, end: int) -> list[str]:
    """`last_activity` before line `end`, for a log whose last megabyte is nothing but noise."""
    kept: list[str] = []
    with blaming(path):
        for block in _blocks(path, end):
            kept = last_activity([*kept, *block.splitlines()])
    return kept


def _blocks(path: Path, end: int) -> Iterator[str]:
    with open_text(path) as file:
        while end > 1 and (block := file.read(BLOCK) + file.readline(MAX_LINE)):
            yield "\n".join(block.split("\n")[: end - 1])
            end -= block.count("\n")
