"""The library versions in a saved `pip freeze` or `pip list`, as config."""

import re
from pathlib import Path

from data.model.records import Config
from ingest.files import MIB, blaming, open_text, read_text

# An engine's own version follows the commit, so it is no change of the surroundings.
ENGINES = ("tensorrt-llm", "sglang", "vllm")
_NAME = r"(?P<name>[A-Za-z\d][\w.-]*)"
_ENTRIES = [
    re.compile(pattern)
    for pattern in (
        rf"{_NAME}(?:\[[\w,-]+\])?===?(?P<version>[\w.+!-]+)(?:\s*[;#\\].*)?",
        rf"{_NAME} +(?P<version>\d[\w.+!-]*)(?: +\S+){{0,2}}",
        # Installed from a repository, a wheel or a folder. Only the first two tell a version.
        rf"{_NAME} @ (?:git\+\S+@(?P<version>[\w.-]+)(?:#\S*)?)",
        rf"{_NAME} @ \S+/[\w.]+-(?P<version>\d[\w.+%]*)-[^/\s]+\.whl(?:#\S*)?",
        rf"-e git\+\S+@(?P<version>[\w.-]+)#egg={_NAME}\S*",
        rf"{_NAME} @ \S+(?P<version>)",
    )
]
_PIP = re.compile(r"(?m)\w==\d|^Package +Version")
_NO_ENTRY = re.compile(r"$|#|-|Package +Version|(WARNING|DEPRECATION|\[notice\]|Using Python)")


def is_package_list(path: Path) -> bool:
    """Whether a file lists packages.

    Its first lines name nothing but packages, in the form of one of pip's two commands.
    """
    with blaming(path), open_text(path) as file:
        head = file.read(4096)
    entries = [line.strip() for line in head.splitlines()[:10] if not _NO_ENTRY.match(line.strip())]
    return bool(entries) and all(map(_entry, entries)) and _PIP.search(head) is not None


def read_packages(path: Path) -> Config:
    """`versions.NAME` for each package, with its name spelled as the package index spells it."""
    with blaming(path):
        lines = read_text(path, MIB).splitlines()
    versions = {
        re.sub(r"[-_.]+", "-", entry["name"]).lower(): entry["version"].replace("%2B", "+")
        for line in lines
        if (entry := _entry(line.strip())) and entry["version"]
    }
    engine = next((name for name in ENGINES if name in versions), None)
    return {
        "server.engine_version" if name == engine else f"versions.{name}": version
        for name, version in versions.items()
    }


def _entry(line: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.fullmatch(line[:1000]) for pattern in _ENTRIES)), None)
