"""Short labels for kernels, whose names run to a thousand characters."""

import re
from collections import defaultdict
from collections.abc import Iterable

from data.text import clip

LONGEST = 72
_DETAIL = 24
_MANGLED = re.compile(r"_ZN?L?(?=\d)")
_PART = re.compile(r"[1-9]\d*")
# Launchers whose first template argument says what the kernel does.
_LAUNCHER = re.compile(r"kentry|(device_)?[Kk]ernel2?|enable_sm\w+")
_FUNCTOR = re.compile(r"\w*(?:Functor|_kernel_cuda|Ops\b)\w*")


def labels(names: Iterable[str]) -> dict[str, str]:
    """The function's own name, and where two share that, the text at which they first differ."""
    by_function = defaultdict(list)
    for name in dict.fromkeys(names):
        by_function[clip(_function(name), LONGEST)].append(name)
    found: dict[str, str] = {}
    for function, namesakes in by_function.items():
        for place, name in enumerate(namesakes, 1):
            label = f"{function} ({_detail(name, namesakes)})" if len(namesakes) > 1 else function
            found[name] = f"{label} #{place}" if label in found.values() else label
    return found


def _function(name: str) -> str:
    if _MANGLED.match(name):
        scopes = _mangled_scopes(name)
    else:
        text = name.removeprefix("void ").replace("(anonymous namespace)::", "")
        heads = (re.split(r"[,>(]", part)[0] for part in text.partition("(")[0].split("<"))
        scopes = [head.split("::") for head in heads]
    nested = [parts[-1].strip() for parts in scopes]
    telling = (part for part in nested if not _LAUNCHER.fullmatch(part))
    function = next(telling, "")
    if "elementwise_kernel" in function and (functor := _FUNCTOR.search(name)):
        return f"elementwise {functor[0]}"
    return function or name


def _mangled_scopes(name: str) -> list[list[str]]:
    """Split a mangled name.

    ROCm leaves some names mangled: each part of a qualified name follows its length.
    """
    scopes: list[list[str]] = [[]]
    at = 0
    while length := _PART.search(name, at):
        if length.start() > at and scopes[-1]:
            scopes.append([])
        if name[length.start() - 2 : length.start()] in ("Li", "Lb", "Lj", "Lm"):
            # A number among the template's arguments.
            at = length.end()
            continue
        at = length.end() + int(length[0][:4])
        scopes[-1].append(name[length.end() : at])
    return [scope for scope in scopes if scope] or [[name]]


def _detail(name: str, namesakes: list[str]) -> str:
    same = max(_shared_length(name, other) for other in namesakes if other != name)
    word = re.search(r"[A-Za-z0-9]{0,12}$", name[:same])
    start = word.start() if word else same
    return f"…{clip(name[start:], _DETAIL)}"


def _shared_length(one: str, other: str) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    differing = (at for at, (ours, theirs) in pairs if ours != theirs)
    return next(differing, min(len(one), len(other)))
