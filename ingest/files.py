"""Read a file as text, gzipped or not, in bounded memory."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import re2

from data.errors import UserError

MIB = 2**20
MAX_FILE = 16 * 1024 * MIB
# For what has to be in memory whole, such as JSON.
MAX_DOCUMENT = 512 * MIB
# A log that repeats one line packs about 300 to 1.
MAX_PACKING = 600
BLOCK = 4 * MIB
# How much text before a match, and how much of one line, can be looked at.
CONTEXT = 32 * 1024
MAX_LINE = 16 * 1024
_COLOURS = re.compile(rb"\x1b\[[0-9;?]*[A-Za-z]")


class TooLarge(UserError):
    pass


class _Unpacked(gzip.GzipFile):
    """Stops unpacking once the size is beyond any real result or log."""

    def read1(self, size: int = -1) -> bytes:
        return self._checked(super().read1(size))

    def read(self, size: int | None = -1) -> bytes:
        return self._checked(super().read(size))

    def _checked(self, chunk: bytes) -> bytes:
        packed = self.fileobj.tell()  # type: ignore[union-attr]
        if self.tell() > min(MAX_FILE, max(64 * MIB, MAX_PACKING * packed)):
            raise TooLarge(
                f"unpacks to over {MAX_PACKING} times its size or {MAX_FILE // MIB:,} MiB; "
                "if it is a real result, unpack it first"
            )
        return chunk


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    try:
        with path.open("rb") as file:
            if path.stat().st_size > MAX_FILE:
                raise TooLarge(f"is larger than {MAX_FILE // MIB:,} MiB; split it")
            raw: Any = _Unpacked(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            encoding = json.detect_encoding(raw.peek(4)[:4])
            yield io.TextIOWrapper(raw, encoding, errors="replace", newline="")
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UserError("the gzip data is cut off or damaged; copy the file again") from error
    except OSError as error:
        raise UserError(f"cannot be read ({error.strerror}); check the path") from error


def read_text(path: Path, most: int = MAX_DOCUMENT) -> str:
    parts: list[str] = []
    with open_text(path) as file:
        while part := file.read(BLOCK):
            parts.append(part)
            if BLOCK * (len(parts) - 1) + len(part) > most:
                raise TooLarge(f"is larger than {most // MIB} MiB; split it")
    return "".join(parts)


@contextmanager
def blaming(place: object) -> Iterator[None]:
    """Put the file, or a place in it, before the message of any error raised inside."""
    try:
        yield
    except UserError as error:
        error.args = (f"{place}: {error}",)
        raise


def fast_pattern(pattern: str, *, capture: bool = True) -> Any:
    """Compile with RE2, whose time is linear in the text whatever the pattern."""
    options = re2.Options()
    options.encoding, options.max_mem = re2.Options.Encoding.LATIN1, 64 * MIB
    options.log_errors, options.never_capture = False, not capture
    return re2.compile(b"(?m)" + pattern.encode(), options)


class Line(NamedTuple):
    number: int
    raw: bytes
    # False for a last line with no line break, which may have been cut.
    is_whole: bool
    # The text around it, and its place there.
    block: bytes = b""
    start: int = 0

    @property
    def text(self) -> str:
        return self.raw.decode(errors="replace")

    def before(self) -> str:
        return self.block[max(self.start - CONTEXT, 0) : self.start].decode(errors="replace")

    def after(self) -> str:
        end = self.start + len(self.raw)
        return self.block[end : end + CONTEXT].decode(errors="replace")


class Grep:
    """The lines of a file that match a pattern, without colour codes. Afterwards, its two ends."""

    def __init__(self, path: Path, pattern: Any) -> None:
        self.path, self.pattern = path, pattern
        self.head = self.tail = b""
        self.size, self.lines = 0, 1

    def __iter__(self) -> Iterator[Line]:
        with open_text(self.path) as file:
            while text := file.read(BLOCK):
                new = (text + file.readline(MAX_LINE)).replace("\N{NO-BREAK SPACE}", " ").encode()
                if b"\x1b" in new:
                    new = _COLOURS.sub(b"", new)
                context = self.tail[-CONTEXT:]
                yield from self._matches(context + new, len(context))
                self.head = self.head or new[:CONTEXT]
                self.tail = (self.tail + new if len(new) < MIB else new)[-MIB:]
                self.size += len(new)

    def _matches(self, block: bytes, at: int) -> Iterator[Line]:
        counted = at
        while at < len(block) and (found := self.pattern.search(block, at)):
            middle = found.start()
            start, end = max(middle - MAX_LINE, 0), min(middle + MAX_LINE, len(block))
            # A progress bar redraws itself after a carriage return, which ends a line here too.
            for ending in (b"\n", b"\r"):
                start = block.rfind(ending, start, middle) + 1 or start
                end = end if (place := block.find(ending, middle, end)) < 0 else place
            self.lines += block.count(b"\n", counted, middle)
            counted, at = middle, end + 1
            yield Line(self.lines, block[start:end], end < len(block), block, start)
        self.lines += block.count(b"\n", counted)
