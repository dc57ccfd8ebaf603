"""A PyTorch profiler trace, in the Chrome trace format, read a block at a time.

The text is split into events, and only those on the GPU are parsed. That is quicker, and real
traces are often not valid JSON: the profiler copies Python names into them without escaping.
"""

import math
import re
from array import array
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Annotated, TextIO

import msgspec
import numpy as np

from data.errors import UserError
from data.model.profiles import Profile
from ingest.files import MIB, open_text
from ingest.profiles import kernel_totals

BLOCK = MIB
# For one event, and for what stands before the first.
MAX_TEXT = 16 * MIB
# A gap that takes this share of a trace by itself is no wait between steps.
LULL = 0.1
CUT_OFF = "the trace is cut off; let the profiler finish writing before the server is stopped"

_TRACE_KEY = re.compile(r'"(traceEvents|deviceProperties)"\s*:')
_BARE_EVENTS = re.compile(r'\s*\[\s*\{(?=[^\]]{0,2000}"ph"\s*:\s*"\w")')
_FIRST_EVENT = re.compile(r'"traceEvents"\s*:\s*\[\s*\{?|\A\s*\[\s*\{')
# The group is the start of the next event, or the end of the list.
_BETWEEN_EVENTS = re.compile(r'\}\s*+(,\s*+\{(?=\s*+")|,?\s*+\](?=\s*+(?:,\s*+"|\}|\Z)))')
# Before PyTorch 1.12 they were Kernel, Memcpy and Memset.
_ON_GPU = re.compile(r'"cat"\s*:\s*"(?:[Kk]ernel|gpu_mem(?:cpy|set)|Mem(?:cpy|set))"')
# Not needed, and a rate in them is a bare `inf` when the work took no time.
_ARGUMENTS = re.compile(r'"args"\s*:\s*\{[^{}]*+\}')
_RANK = re.compile(r'"rank"\s*:\s*(\d+)')


class NoKernels(UserError):
    pass


class _Span(msgspec.Struct, gc=False):
    cat: str
    name: str
    ts: Annotated[float, msgspec.Meta(ge=-1e17, le=1e17)]
    dur: Annotated[float, msgspec.Meta(ge=0, le=1e10)] = 0.0
    # For work on a GPU, the number of that GPU.
    pid: int | str = 0


_SPANS = msgspec.json.Decoder(list[_Span], strict=False)


def is_trace(head: str) -> bool:
    is_object = head.lstrip().startswith("{")
    return bool(_TRACE_KEY.search(head) if is_object else _BARE_EVENTS.match(head))


def read_trace(path: Path) -> Profile:
    # Microseconds: the length of each call of a kernel, and the start and length of a GPU's work.
    durations: dict[str, array[float]] = defaultdict(lambda: array("d"))
    work: dict[int | str, array[float]] = defaultdict(lambda: array("d"))
    with open_text(path) as file:
        header, start = _open_events(file)
        for span in chain.from_iterable(map(_gpu_spans, _events(file, start))):
            if span.dur:
                work[span.pid].fromlist([span.ts, span.dur])
            if span.cat in ("kernel", "Kernel"):
                durations[span.name].append(span.dur)
    if not any(map(any, durations.values())):
        raise NoKernels(
            "the trace has no GPU kernels; give a worker's PyTorch profiler trace, "
            "taken with GPU activities on while requests were running"
        )
    kernels = kernel_totals.kernels(
        {name: len(each) for name, each in durations.items()},
        {name: round(1000 * math.fsum(each)) for name, each in durations.items()},
    )
    identity = _RANK.findall(header)[:1], {gpu: times[0] for gpu, times in work.items()}
    wall, idle, lulls = map(sum, zip(*map(_waiting, work.values()), strict=True))
    return Profile(kernel_totals.digest(identity, kernels), kernels, wall, idle, lulls)


def _open_events(file: TextIO) -> tuple[str, str]:
    """The text before the first event, and as much of the rest as has been read."""
    text = ""
    while len(text) < MAX_TEXT and (block := file.read(BLOCK)):
        text += block
        if (opening := _FIRST_EVENT.search(text)) and opening.end() < len(text):
            if not opening[0].endswith("{"):
                raise NoKernels("the trace has no events; profile while requests are running")
            return text[: opening.end()], text[opening.end() :]
    raise UserError(CUT_OFF)


def _events(file: TextIO, start: str) -> Iterator[list[str]]:
    """For each block, the text of its events without their outer braces."""
    rest, last_gap = "", ""
    for block in chain([start], iter(lambda: file.read(BLOCK), "")):
        *parts, rest = _BETWEEN_EVENTS.split(rest + block)
        if len(rest) > MAX_TEXT:
            raise UserError(f"one event is over {MAX_TEXT // MIB} MiB long; is the trace damaged?")
        last_gap = parts[-1] if parts else last_gap
        yield parts[::2]
    if not last_gap.endswith("]") or rest.rstrip()[-1:] not in ("", "}"):
        raise UserError(CUT_OFF)


def _gpu_spans(events: list[str]) -> list[_Span]:
    if not (on_gpu := list(filter(_ON_GPU.search, events))):
        return []
    text = "[{" + "},{".join(on_gpu) + "}]"
    with suppress(msgspec.DecodeError, RecursionError):
        return _SPANS.decode(text)
    try:
        return _SPANS.decode(_ARGUMENTS.sub('"args":0', text))
    except (msgspec.DecodeError, RecursionError) as error:
        reason = re.sub(r"\$\[\d+\]\.| \(byte \d+\)", "", str(error))
        raise UserError(f"a GPU event is damaged ({reason}); export the trace again") from error


def _waiting(times: "array[float]") -> tuple[int, int, int]:
    """One GPU's wall time, idle time and lulls, in ns. Work on different streams overlaps."""
    spans = np.frombuffer(times).reshape(-1, 2)
    # Sorted apart, a start that follows the end before it marks a time with nothing running.
    starts, ends = np.sort(spans[:, 0]), np.sort(spans.sum(axis=1))
    gaps = np.maximum(starts[1:] - ends[:-1], 0)
    wall = ends[-1] - starts[0]
    lulls = gaps[gaps > LULL * wall]
    return round(1000 * wall), round(1000 * gaps.sum()), round(1000 * lulls.sum())
