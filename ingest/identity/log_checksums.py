"""Know a log again without keeping it: by its size, and a checksum of how it begins and ends."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from data.model.records import LogMark, LogMarks
from ingest.folders.origins import modified_at

SAMPLE = 2**16


def marks_of(logs: Iterable[Path]) -> tuple[LogMark, ...]:
    marks = []
    for path in logs:
        status = path.stat()
        checksum = _checksum(path, status.st_size) or 0
        marks.append(LogMark(str(path), status.st_size, modified_at(status.st_mtime_ns), checksum))
    return tuple(marks)


def _checksum(path: Path, size: int) -> int | None:
    """That of a file's first `size` bytes, or None if it can no longer be read."""
    try:
        with path.open("rb") as file:
            head = file.read(min(size, SAMPLE))
            file.seek(max(size - SAMPLE, 0))
            digest = hashlib.sha256(head + file.read(len(head))).digest()
    except OSError:
        return None
    return int.from_bytes(digest[:8]) >> 1


def begins_with(later: LogMark, earlier: LogMark) -> bool:
    """Whether one log holds all of another. If it is longer, only its file can show that."""
    if later.size <= earlier.size:
        return (later.size, later.checksum) == (earlier.size, earlier.checksum)
    path = Path(later.path)
    return all(_checksum(path, mark.size) == mark.checksum for mark in (earlier, later))


def namesakes(mark: LogMark, among: LogMarks) -> list[LogMark]:
    name = Path(mark.path).name
    return [other for other in among.files if Path(other.path).name == name]


def same_text(first: LogMarks, second: LogMarks) -> bool:
    texts = [sorted((mark.size, mark.checksum) for mark in logs.files) for logs in (first, second)]
    return texts[0] == texts[1]


def were_rewritten(earlier: LogMarks, later: LogMarks) -> bool:
    """Whether a log has since been written anew, as the next job in a folder does."""
    return any(
        (others := namesakes(mark, later))
        and all(other.modified > mark.modified and not begins_with(other, mark) for other in others)
        for mark in earlier.files
    )
