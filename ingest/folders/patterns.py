"""Facts from the names of folders and files, as `--path-pattern` says."""

import re
from itertools import combinations
from pathlib import Path

from data.errors import UserError
from data.model.records import FACTS, Facts
from data.text import HASH
from ingest.folders.facts import make_facts, refuse_misspelt

GPU_NAME = r"(?i:(?:nvidia[ _-]|amd[ _-])?(?:[ahlbvt]|gb|gh|mi)\d{1,3}[a-z]?)"
# What a fact usually looks like, which settles where it ends in a name that holds several.
_SHAPES = {
    "commit": r"[0-9a-fA-F]{7,64}|v?\d+(?:\.\d+)+(?:-?(?:rc|dev|post)\d+)?",
    "gpu": rf"{GPU_NAME}(?i:[_-](?:pcie|nvl|sxm\d?|\d+gb))*",
    "time": r"\d{4}-?\d\d-?\d\d(?:[T_ -]?\d\d[:_-]?\d\d(?:[:_-]?\d\d)?Z?)?|\d{10,13}",
    "pr": r"\d+",
}
_ANY = r"[^/]+?"
_ENDINGS = r"(?:\.[A-Za-z]\w{0,6}){0,3}"


class PathPattern:
    """Such as `{commit}/{gpu}/{case}` or `{commit}-rocm*-{gpu}_{case}`. `*` stands for anything.

    A name that is no fact, such as `{rocm}`, is kept as config.
    """

    def __init__(self, pattern: str) -> None:
        names = re.findall(r"\{([^}]*)\}", pattern)
        is_plain = all(name.isascii() and name.isidentifier() for name in names)
        if not (names and is_plain) or len(set(names)) < len(names):
            known = ", ".join(f"{{{name}}}" for name in FACTS)
            raise UserError(
                f"--path-pattern {pattern!r} must use some of {known}, or other words, each once"
            )
        refuse_misspelt(names, f"--path-pattern {pattern!r} ")
        parts = pattern.strip("/").split("/")
        self.text, self._depth = pattern, len(parts)
        escaped = re.escape("/".join(parts)).replace(r"\*", "[^/]*?")
        # As many facts as can take their usual shape do.
        self._regexes = [
            _regex(escaped, shaped)
            for size in range(len(names), -1, -1)
            for shaped in combinations([name for name in names if name in _SHAPES], size)
        ]
        # A bare `{case}` would take `result.json` and `server.log` for two cases.
        self._may_name_file = not re.fullmatch(r"\{\w+\}", parts[-1])

    def facts(self, path: Path, root: Path) -> Facts | None:
        """The pattern starts below the folder given, unless a hash shows otherwise."""
        parts = path.parent.parts
        last = len(parts) - self._depth
        found = {
            start: stated
            for start in range(1, last + 1)
            if (stated := self._match(parts[start : start + self._depth], ""))
        }
        hashed = [one for one in found.values() if HASH.fullmatch(one.get("commit", "").lower())]
        # Above the folder given lie names that have nothing to do with the archive.
        inside = [
            stated
            for start, stated in found.items()
            if start >= len(root.parts) or (path.parent == root and start == last)
        ]
        named = self._match(path.parts[-self._depth :], _ENDINGS) if self._may_name_file else None
        stated = next(filter(None, [*hashed[::-1], *inside, named]), None)
        return make_facts(stated) if stated else None

    def _match(self, parts: tuple[str, ...], ending: str) -> dict[str, str] | None:
        matches = (re.fullmatch(regex + ending, "/".join(parts)) for regex in self._regexes)
        return next((found.groupdict() for found in matches if found), None)


def _regex(escaped: str, shaped: tuple[str, ...]) -> str:
    def group(name: re.Match[str]) -> str:
        return f"(?P<{name[1]}>{_SHAPES[name[1]] if name[1] in shaped else _ANY})"

    return re.sub(r"\\\{(\w+)\\\}", group, escaped)
