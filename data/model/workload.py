"""What a case asks of the server, as data. It is read once, at ingest."""

import re
from collections.abc import Mapping
from functools import cache

from msgspec import Struct, field
from msgspec.structs import asdict

# Before a figure that was measured, and so varies a little from run to run: `~810`.
ROUGH = "~"
# The trait that each of a workload's fields is read from.
FIELDS = {
    "model": "model",
    "input_len": "in",
    "output_len": "out",
    "concurrency": "con",
    "request_rate": "rate",
    "gpu_count": "gpus",
}

_START, _END = r"(?<![A-Za-z\d.])", r"(?![A-Za-z\d])"
_LENGTH = r"(\d+k?)"
_IN_NAME = {
    name: re.compile(f"(?i){_START}(?:{pattern}){_END}")
    for name, pattern in {
        "in": rf"(?:in|isl|input(?:_len)?)[=~:_-]?{_LENGTH}|(\d+k)\d+k|(\d+k)[/_x-]\d+k|(\d+)/\d+",
        "out": rf"(?:out|osl|output(?:_len)?)[=~:_-]?{_LENGTH}|\d+k[/_x-]?(\d+k)|\d+/(\d+)",
        "con": r"(?:con(?:c(?:urrency)?)?[=~:_-]?|c=?)(\d+)",
        "rate": r"(?:rate|qps|rps)[=_-]?(\d+(?:\.\d+)?|inf)",
        "gpus": r"gpus[=_-]?(\d+)|(\d+)_?gpus?",
    }.items()
}
_TENSOR_PARALLEL = re.compile(rf"(?i){_START}tp[=_-]?(\d+){_END}")
_LOAD = re.compile(
    rf"(?i)[ _.,/-]*{_START}"
    r"(?:(?:con(?:c(?:urrency)?)?|rate|qps|rps|batch|step|stage)[=~:_-]?|c=?|n~?)"
    rf"(?:\d+(?:\.\d+)?|inf){_END}"
)


class Workload(Struct, frozen=True):
    """A field that nothing states is None, and so is a load with no limit."""

    model: str | None = None
    input_len: int | None = None
    output_len: int | None = None
    concurrency: int | None = None
    request_rate: float | None = None
    gpu_count: int | None = None

    def over(self, other: "Workload") -> "Workload":
        """These fields, with the other's where these are unknown."""
        known = {name: item for name, item in asdict(self).items() if item is not None}
        return Workload(**asdict(other) | known)


class Traits(Struct, frozen=True):
    """All that tells one result's workload from another's, under short names such as `con`."""

    # A case name made of the traits, for when nothing gives one.
    title: str = ""
    # With no name given, results that differ in one of these are different cases.
    defining: dict[str, str] = field(default_factory=dict)
    # These tell results apart only once they have differed at one commit.
    minor: dict[str, str] = field(default_factory=dict)

    @property
    def every(self) -> dict[str, str]:
        return self.minor | self.defining


class Case(Struct, frozen=True):
    """A case on one GPU type."""

    case_id: int
    case_name: str
    gpu: str
    family: str
    team: str | None
    workload: Workload


def workload_of(traits: Mapping[str, str]) -> Workload:
    def whole(name: str) -> int | None:
        amount = _amount(traits.get(name, ""))
        return round(amount) if amount else None

    rate = _amount(traits.get("rate", ""))
    return Workload(
        traits.get("model"), whole("in"), whole("out"), whole("con"), rate, whole("gpus")
    )


@cache
def _amount(text: str) -> float | None:
    found = re.fullmatch(r"~?(\d{1,9}(?:\.\d+)?)([kK]?)", text)
    return float(found[1]) * (1024 if found[2] else 1) if found else None


def workload_in_name(name: str) -> Workload:
    """What a name such as `r1-fp4_8k1k_con4_tp8` or `Llama-3-70B 1024/8192 c=64` gives away."""
    found = {trait: match for trait, pattern in _IN_NAME.items() if (match := pattern.search(name))}
    # With workers of several sizes, or copies of the model, one degree is not the GPU count.
    degrees = list(_TENSOR_PARALLEL.finditer(name))
    if len(degrees) == 1 and not re.search(rf"(?i){_START}(?:[dp]p|ctx|gen)_?\d", name):
        found.setdefault("gpus", degrees[0])
    traits = {trait: next(filter(None, match.groups())) for trait, match in found.items()}
    if found:
        # The model comes first, perhaps after the engine and `::`.
        start = min(match.start() for match in [*found.values(), *degrees])
        words = re.split(r"[ _]", name[:start].rpartition("::")[2].strip(" _-/,:"))
        model = next((word for word in words if re.search(r"\d", word)), words[0])
        if model:
            traits["model"] = model
    return workload_of(traits)


def without_load(name: str) -> str:
    """A case's name with its concurrency or rate taken out, which names its family."""
    return _LOAD.sub("", name).strip(" _-") or name
