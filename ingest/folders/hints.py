"""Where a commit or a GPU is lacking, suggest where the archive keeps it."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from data.errors import UserError
from data.model.records import Facts
from ingest.documents import YAML_ENDINGS, leaves, read_side_file
from ingest.folders.patterns import GPU_NAME
from ingest.source import suffix

MOST_FILES = 40
_HASH = r"(?=\d*[a-f])[0-9a-f]{7,40}"
_TIME = r"20\d\d-?[01]\d-?[0-3]\d(?:[T_ -]?\d\d[:_-]?\d\d(?:[:_-]?\d\d)?Z?)?"
# For each fact, the keys that hold it, likeliest first, and what its value looks like.
_SIGNS = {
    "commit": (("commit", "sha", "revision|hash|rev$", "version"), rf"{_HASH}|v?\d+\.\d+[\w.+-]*"),
    "gpu": (
        ("gpu|accelerator|chip", "device|hardware|hw", ""),
        rf"(?i)(.*[ _-])?{GPU_NAME}\b.*|\d+[A-Z]\d?",
    ),
    "time": (("finish|end|submit", "time|date|_at$"), rf"{_TIME}.*"),
}


def suggest(result: Path, roots: Sequence[Path], known: Facts) -> list[str]:
    """Lines to show, for a result whose facts are `known`, found below one of `roots`."""
    root = next((root for root in roots if result.is_relative_to(root)), result.parent)
    lacking = [name for name in _SIGNS if not getattr(known, name)]
    seen = list(_values_near(result, root))
    lines = []
    for name in lacking:
        keys, shape = _SIGNS[name]
        fitting = (
            f'{name} = "{place}"  # such as {text}'
            for key in keys
            for place, text in seen
            if re.search(key, place.rpartition(":")[2].lower()) and re.fullmatch(shape, text)
        )
        lines += list(fitting)[:1]
    if lines:
        lines = ["Try these lines in perfsanity.toml:", "[facts]", *lines]
    if pattern := _pattern(result, root, lacking, known.case):
        lines += [
            "Try this option, which reads facts from the path:",
            f"--path-pattern '{pattern}'",
        ]
    return lines


def _values_near(result: Path, root: Path) -> Iterator[tuple[str, str]]:
    """Each place that `[facts]` could name, nearest first, with its text."""
    folders = [parent for parent in result.parents if parent.is_relative_to(root)] or [
        result.parent
    ]
    files = [
        path for folder in folders for path in sorted(folder.iterdir())[:1000] if path.is_file()
    ]
    documents = [path for path in files if suffix(path) in (".json", ".env", *YAML_ENDINGS)]
    for path in sorted(documents[:MOST_FILES], key=lambda path: path != result):
        try:
            document = read_side_file(path)
        except UserError:
            continue
        for key, item in leaves(document):
            if isinstance(item, str) and len(item) < 80 and re.fullmatch(r"[\w. -]+", key):
                yield key if path == result else f"{path.name}:{key}", item


def _pattern(result: Path, root: Path, lacking: Sequence[str], case: str | None) -> str | None:
    parts = result.relative_to(root).parts if root.is_dir() else (result.name,)
    text = "/".join(parts)
    shapes = {"time": _TIME, "commit": _HASH, "gpu": GPU_NAME}
    for name in (shape for shape in shapes if shape in lacking):
        text = re.sub(rf"(?<![^\W_])(?:{shapes[name]})(?![^\W_])", f"{{{name}}}", text, count=1)
    if not re.search(r"\{(commit|gpu)\}", text):
        return None
    kept = text[: text.rindex("}") + 1] + text[text.rindex("}") + 1 :].partition("/")[0]
    # One more folder, if it is not named for a job or a time, is likely the case.
    if not case and re.fullmatch(r"/(?![^/]*\d{6})[^/]+/[^/]+", text.removeprefix(kept)):
        kept += "/{case}"
    # All else varies from run to run, but for the marks next to a fact.
    return re.sub(r"(?<![^}/])([^\w/{]|_)?[^{}/]+?([^\w/{]|_)?(?![^{/])", _anything, kept)


def _anything(found: re.Match[str]) -> str:
    return found[0] if len(found[0]) == 1 else f"{found[1] or ''}*{found[2] or ''}"
