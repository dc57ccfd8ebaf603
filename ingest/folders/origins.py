"""Where a run came from, and how the very same file is known again."""

import hashlib
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from data.model.records import Origin, in_utc


def fingerprint(path: Path) -> tuple[str, int, int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def origin_of(source: Path, files: Sequence[Path]) -> Origin:
    """`files` is the source itself, or for a folder the logs in it."""
    # A file whose rights or owner changed is still the very same file.
    prints = sorted(found[:3] for found in map(fingerprint, files) if found)
    modified = max((nanoseconds for _, _, nanoseconds in prints), default=0) / 1e9
    digest = hashlib.sha256(repr(prints).encode(errors="replace")).digest()
    # With room to add the place of a result in its file.
    key = int.from_bytes(digest[:8]) >> 2
    return Origin(str(source), in_utc(datetime.fromtimestamp(modified, UTC)), key)
