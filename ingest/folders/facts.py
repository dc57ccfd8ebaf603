"""What a result file does not say: from options, `run-info.json` and an archive's own files."""

import difflib
import json
from collections.abc import Callable, Collection
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import msgspec

from data.errors import UserError
from data.model.records import FACTS, Exit, Facts
from data.model.settings import FactPlaces
from data.text import HASH
from ingest.config import flatten
from ingest.documents import look_up, parse_json, read_side_file, split_place
from ingest.files import MIB, blaming, read_text
from ingest.times import run_time

RUN_INFO = "run-info.json"
_KEYS = {*FACTS, "env", "exit_code", "timed_out"}


def clean_commit(text: str) -> str:
    return text.lower() if HASH.fullmatch(text.lower()) else text


def clean_pr(text: str) -> str:
    """A pull request's number. A spreadsheet turns 123 into 123.0, and people write #123."""
    return text.lstrip("#").removesuffix(".0")


def make_facts(stated: dict[str, Any]) -> Facts:
    """Facts from their names and values. Any other name is config."""
    texts = {}
    for name in FACTS:
        item = stated.get(name)
        if isinstance(item, dict | list | bool):
            raise UserError(f"{name} must be text, not {json.dumps(item)[:40]}")
        if item is not None and str(item).strip():
            texts[name] = str(item).strip()
    return Facts(
        commit=texts.get("commit") and clean_commit(texts["commit"]),
        gpu=texts.get("gpu"),
        case=texts.get("case"),
        branch=texts.get("branch"),
        pr=texts.get("pr") and clean_pr(texts["pr"]),
        time=run_time(texts["time"]) if "time" in texts else None,
        config=tuple(
            flatten(
                {key: item for key, item in stated.items() if key not in FACTS and item is not None}
            ).items()
        ),
    )


def refuse_misspelt(names: Collection[str], holder: str = "") -> None:
    """Refuse a name that nearly is a fact's. As config, it would leave that fact unstated."""
    for name in sorted(set(names) - _KEYS):
        for meant in difflib.get_close_matches(name.lower(), {*FACTS, "env"} - set(names), 1, 0.8):
            raise UserError(f"{holder}has the key {name!r}; did you mean {meant!r}?")


class FolderFacts:
    """What files say of their folder and those below. The nearest comes first."""

    def __init__(self, places: FactPlaces) -> None:
        stated = ((name, split_place(place)) for name, place in places.items() if place)
        self._places = {name: (file, key) for name, (file, key) in stated if file}
        refuse_misspelt(places, "[facts] ")
        self._run_infos: dict[Path, Facts] = {}
        self._manifests: dict[Path, Facts] = {}

    def of(self, folder: Path) -> Facts:
        """A folder's facts. A `run-info.json` comes before the files that `[facts]` names."""
        run_info = _inherited(folder, self._run_infos, own_facts)
        return run_info.over(_inherited(folder, self._manifests, self._manifest))

    def _manifest(self, folder: Path) -> Facts:
        facts = Facts()
        for name, (pattern, key) in self._places.items():
            try:
                paths = sorted(folder.glob(pattern))
            except (NotImplementedError, ValueError) as error:
                raise UserError(
                    f"[facts] {name} cannot be looked for in {pattern!r} ({error}); "
                    "name a file that lies beside the result or above it"
                ) from error
            found = ((path, look_up(read_side_file(path), key)) for path in paths)
            if stated := [(path, item) for path, item in found if item is not None]:
                path, item = stated[0]
                if name not in FACTS and len(stated) > 1:
                    # A job that was tried on two hosts is not known to be of either.
                    item = " | ".join(sorted({str(item) for _, item in stated}))
                with blaming(path):
                    facts = facts.over(make_facts({name: item}))
        return facts


def _inherited(folder: Path, known: dict[Path, Facts], read: Callable[[Path], Facts]) -> Facts:
    if folder not in known:
        above = _inherited(folder.parent, known, read) if folder.parent != folder else Facts()
        known[folder] = read(folder).over(above)
    return known[folder]


def run_info_in(folder: Path) -> Path | None:
    """A folder's `run-info.json` in any letter case, also where the folder cannot be listed."""
    any_case = "".join(f"[{letter}{letter.upper()}]" for letter in RUN_INFO)
    return next(filter(Path.is_file, chain([folder / RUN_INFO], folder.glob(any_case))), None)


def nearest_run_info(folder: Path) -> list[Path]:
    """The one in or nearest above a folder, if there is any."""
    return list(islice(filter(None, map(run_info_in, (folder, *folder.parents))), 1))


def own_facts(folder: Path) -> Facts:
    """What a folder's own `run-info.json` says."""
    if not (path := run_info_in(folder)):
        return Facts()
    with blaming(path):
        return _read_run_info(path)


def keys_in_result(places: FactPlaces) -> tuple[tuple[str, str], ...]:
    stated = places.items()
    return tuple((name, place) for name, place in stated if place and not split_place(place)[0])


def _read_run_info(path: Path) -> Facts:
    stated = parse_json(read_text(path, MIB))
    if not isinstance(stated, dict):
        raise UserError('must be one object, such as {"commit": "6dee167", "gpu": "B200"}')
    plain = {key: key.strip().lower() for key in stated}
    stated = {plain[key] if plain[key] in _KEYS else key: stated[key] for key in stated}
    refuse_misspelt(stated)
    ending = _exit(stated.pop("exit_code", None), stated.pop("timed_out", None))
    return replace(make_facts(stated), exit=ending)


def _exit(code: object, timed_out: object) -> Exit | None:
    """How a job ended. A shell script writes both as text, and an unset variable as empty text."""
    try:
        number = msgspec.convert(None if code == "" else code, int | None, strict=False)
        is_late = msgspec.convert(timed_out or False, bool, strict=False)
    except msgspec.ValidationError as error:
        raise UserError(
            f"exit_code must be a whole number and timed_out true or false ({error}); correct it"
        ) from error
    return Exit(number, is_late) if number is not None or is_late else None
