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
    """Where a run came from. `files` is the source itself, or for a folder the logs in it."""
    # A file whose rights or owner changed is still the very same file.
    prints = sorted(found[:3] for found in map(fingerprint, files) if found)
    modified = modified_at(max((nanoseconds for _, _, nanoseconds in prints), default=0))
    return Origin(str(source), modified, key_of(*prints))


def key_of(*parts: object) -> int:
    """A hash with room to add the place of a result in its file."""
    digest = hashlib.sha256(repr(list(parts)).encode(errors="replace")).digest()
    return int.from_bytes(digest[:8]) >> 2


def modified_at(nanoseconds: int) -> datetime:
    return in_utc(datetime.fromtimestamp(nanoseconds / 1e9, UTC))
