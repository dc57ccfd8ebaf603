"""Walk the paths given, and gather their files into bundles that are read together."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from data.errors import UserError
from data.model.records import Facts
from data.model.settings import FactPlaces
from data.store.transfer import MANIFEST
from data.text import count
from ingest.files import blaming
from ingest.folders.facts import RUN_INFO, FolderFacts, own_facts
from ingest.folders.origins import fingerprint
from ingest.folders.patterns import PathPattern

_PROFILES_NAME = re.compile(r"(?i)(?<![a-z])(traces?|prof(iles?|iler|iling)?|nsys)(?![a-z])")


@dataclass(slots=True)
class Bundle:
    """Files that share their facts: one folder, or all of one case, commit and time."""

    facts: Facts
    files: list[Path] = field(default_factory=list)
    # Named on the command line, so they have to be of use.
    named: set[Path] = field(default_factory=set)

    def signature(self, *context: object) -> str:
        """A digest that stays the same while reading the bundle would give the same runs."""
        text = repr((self.facts, list(map(fingerprint, self.files)), context))
        return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


def readers_version() -> str:
    """A digest that changes whenever the code or the rules that turn files into runs do."""
    root = Path(__file__).parents[2]
    patterns = ("ingest/**/*.py", "ingest/**/*.toml", "data/secrets*", "data/model/*")
    files = sorted(path for pattern in patterns for path in root.glob(pattern) if path.is_file())
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


@dataclass(slots=True)
class Found:
    bundles: list[Bundle] = field(default_factory=list)
    exports: list[Path] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def discover(
    paths: Sequence[Path], options: Facts, places: FactPlaces, pattern: PathPattern | None
) -> Found:
    found, folder_facts = Found(), FolderFacts(places)
    unmatched: list[Path] = []
    bundles: dict[tuple[Facts, Path | None], Bundle] = {}
    known: dict[Path, Facts] = {}
    taken: set[Path] = set()
    for given in paths:
        root = given.resolve()
        if not root.exists():
            found.errors.append(f"{given}: no such file or folder; check the path")
            continue
        is_folder = root.is_dir()
        if not is_folder and not root.is_file():
            found.errors.append(f"{given}: not an ordinary file; save it to one first")
            continue
        for path in _walk(root, found) if is_folder else [root]:
            if path in taken or (path.name.lower() == RUN_INFO and not _tells_exit(path)):
                continue
            taken.add(path)
            folder = path.parent
            try:
                if folder not in known:
                    known[folder] = options.over(folder_facts.of(folder))
                facts = known[folder]
                if pattern:
                    with blaming(path):
                        named = pattern.facts(path, root if is_folder else folder)
                    if named:
                        facts = facts.over(named)
                    else:
                        unmatched.append(path)
            except UserError as error:
                found.errors.append(str(error))
                continue
            key = facts, None if facts.case else _run_folder(folder, root)
            bundle = bundles.setdefault(key, Bundle(facts))
            bundle.files.append(path)
            if not is_folder:
                bundle.named.add(path)
    if pattern and unmatched and len(unmatched) == len(taken):
        raise UserError(
            f"--path-pattern {pattern.text!r} matches none of the {count(len(taken), 'file')}, "
            f"such as {unmatched[0]}; correct it"
        )
    found.bundles = list(bundles.values())
    return found


def _tells_exit(run_info: Path) -> bool:
    """Whether it says how a job ended, with no folder below it that could hold the job's files."""
    below = (files for _, _, files in islice(os.walk(run_info.parent), 1, None))
    try:
        return own_facts(run_info.parent).exit is not None and not any(below)
    except UserError:
        # It is taken along, so that its fault is told.
        return True


def _run_folder(folder: Path, root: Path) -> Path:
    """The folder of the run that a folder belongs to.

    A folder named for profiles is read with the one that it lies in.
    """
    below = (parent for parent in (folder, *folder.parents) if root in parent.parents)
    return next((path.parent for path in below if _PROFILES_NAME.search(path.name)), folder)


def _walk(root: Path, found: Found) -> Iterator[Path]:
    def unreadable(error: OSError) -> None:
        found.errors.append(
            f"{error.filename}: cannot be read ({error.strerror}); check its rights"
        )

    visited = set()
    for name, folders, files in os.walk(root, onerror=unreadable, followlinks=True):
        folder = Path(name)
        if MANIFEST in files:
            found.exports.append(folder)
        if MANIFEST in files or (real := folder.resolve()) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(folder for folder in folders if not folder.startswith("."))
        for file in sorted(files):
            # Hidden files are other programs', and Excel keeps a lock beside an open workbook.
            if not file.startswith((".", "~$")) and (folder / file).is_file():
                yield folder / file
