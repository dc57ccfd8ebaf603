"""Version labels, and the order that they give."""

import re
from collections.abc import Collection
from typing import NamedTuple

from data.text import HASH

_STAGES = {
    **dict.fromkeys(("dev", "nightly"), -4),
    **dict.fromkeys(("alpha", "a"), -3),
    **dict.fromkeys(("beta", "b"), -2),
    **dict.fromkeys(("rc", "preview", "pre"), -1),
    "post": 1,
}
_RELEASED = (0, 0)
_STAGE = re.compile(rf"[._-]?({'|'.join(_STAGES)})(?![a-z])[._-]?(\d{{0,20}})")
_VERSION = re.compile(
    r"(?P<prefix>\D*?)v?(?P<release>\d{1,20}(?:\.\d{1,20})*)"
    rf"(?P<stages>(?:{_STAGE.pattern})*)(?P<builds>(?:[_t:-]\d{{1,20}})*)(?P<suffix>(?!\d).*)"
)
# As in 0.6.1.dev5+g6dee167, v1.2-5-g6dee167 and nightly-20260608-6dee167.
_HASH_AT_END = re.compile(r"[+._-](?:g|(?=\d*[a-f]))[0-9a-f]{7,}(?:\.d\d{8})?$")
_YEAR_LAST = re.compile(r"(?<!\d)\d\d?[._-]\d\d?[._-]20\d\d(?!\d)")


class Version(NamedTuple):
    """Labels can be compared only within a scheme: the text around their numbers."""

    scheme: tuple[str, str]
    release: tuple[int, ...]
    stages: tuple[tuple[int, int], ...]
    builds: tuple[int, ...]


def version(label: str) -> Version | None:
    """Read `v1.10`, `1.2.0rc1`, `build-812` or `nightly-2026-06-08`. A hash is no version."""
    is_hash = HASH.fullmatch(label) and not label.isdigit()
    found = _VERSION.fullmatch(_HASH_AT_END.sub("", label.lower()))
    if is_hash or not found or _YEAR_LAST.search(label):
        return None
    release = re.sub(r"(\.0+)+$", "", found["release"])
    stages = [(_STAGES[name], int(number or 0)) for name, number in _STAGE.findall(found["stages"])]
    return Version(
        (found["prefix"], found["suffix"]),
        tuple(map(int, release.split("."))),
        (*stages, _RELEASED),
        tuple(map(int, re.findall(r"\d+", found["builds"]))),
    )


def are_versions(labels: Collection[str]) -> bool:
    """Whether version order settles the place of each of these labels."""
    versions = set(filter(None, map(version, labels)))
    return len(versions) == len(labels) and len({one.scheme for one in versions}) == 1
