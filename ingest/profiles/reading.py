"""Recognise a profile by its first lines, and read the profiles of one run."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from data.errors import UserError
from data.model.profiles import Profile
from ingest.files import open_text
from ingest.profiles import nsight, torch
from ingest.source import HEAD

_NSIGHT_REPORT = (".nsys-rep", ".qdrep")
# SGLang traces its start-up there, below the traces of its ranks.
_GRAPH_CAPTURE = "graph_capture_profile"
# For a file so damaged that only its name tells what it was.
_TRACE_NAME = re.compile(r"(?i)\.trace\.json(\.gz)?$")


@dataclass(slots=True)
class Profiles:
    read: dict[Path, Profile] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)


def is_profile(path: Path) -> bool:
    """Whether a file is meant as a profile, even if it cannot be read as one."""
    if path.suffix in _NSIGHT_REPORT or _TRACE_NAME.search(path.name):
        return True
    try:
        head = _head(path)
    except UserError:
        return False
    return torch.is_trace(head) or nsight.is_summary(head)


def read_profiles(paths: Iterable[Path], *, is_named: bool = False) -> Profiles:
    """Read the files of one run, one for each rank.

    Profilers also leave files that have no kernels of the run to read: a trace of the front end or
    of graph capture, or Nsight's own report. Those are errors only where a person named the files
    and none of them is of use.
    """
    found = Profiles()
    without_kernels = {}
    for path in paths:
        try:
            found.read[path] = _read(path)
        except torch.NoKernels as error:
            without_kernels[path] = f"{path}: {error}"
        except UserError as error:
            found.errors.append(f"{path}: {error}")
    if found.read or not is_named:
        found.skipped += without_kernels
    else:
        found.errors += without_kernels.values()
    return found


def _read(path: Path) -> Profile:
    if path.suffix in _NSIGHT_REPORT:
        command = nsight.COMMAND.replace("FILE.nsys-rep", path.name)
        raise torch.NoKernels(f"only nsys can read this; run `{command}` and ingest the CSV")
    if path.parent.name == _GRAPH_CAPTURE:
        raise torch.NoKernels(
            "this is a trace of graph capture; give one taken while requests were running"
        )
    head = _head(path)
    if torch.is_trace(head):
        return torch.read_trace(path)
    if nsight.is_summary(head):
        return nsight.read_summary(path)
    if not head.strip():
        raise UserError(torch.CUT_OFF)
    raise UserError(
        f"not a profile; give a PyTorch profiler trace, or the CSV from `{nsight.COMMAND}`"
    )


def _head(path: Path) -> str:
    with open_text(path) as file:
        return file.read(HEAD)
