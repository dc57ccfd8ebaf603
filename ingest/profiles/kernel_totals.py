"""What both profile readers do last: sort kernels into categories, and digest the content."""

import hashlib
import re
import sys
import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from data.model.profiles import OTHER, Kernel, summed


@cache
def _categories() -> dict[str, re.Pattern[str]]:
    text = Path(__file__).with_name("categories.toml").read_text(encoding="utf-8")
    flags = re.IGNORECASE | re.VERBOSE
    return {name: re.compile(pattern, flags) for name, pattern in tomllib.loads(text).items()}


@cache
def category(kernel: str) -> str:
    return next((name for name, pattern in _categories().items() if pattern.search(kernel)), OTHER)


def kernels(calls: Mapping[str, int], total_ns: Mapping[str, int]) -> tuple[Kernel, ...]:
    # Every rank of every night has the same long names, so they are held once.
    return summed(
        Kernel(sys.intern(name), category(name), count, total_ns[name], total_ns[name] // count)
        for name, count in calls.items()
    )


def digest(*content: object) -> frozenset[int]:
    """The same for a file and its gzipped or renamed copy."""
    return frozenset([int.from_bytes(hashlib.sha256(repr(content).encode()).digest()[:8]) >> 1])
