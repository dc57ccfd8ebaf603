"""What an incident's evidence says to look for in commits."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, lru_cache
from itertools import chain, pairwise
from pathlib import Path, PurePosixPath

from analysis.explain.config_checks import QUEUE_TARGET
from analysis.suspects.terms import Texts, split, term
from data.model.clues import Aspect, Commonality
from data.model.commits import names_in
from data.model.findings import ConfigChange
from data.model.profiles import KernelChange
from data.model.records import Event
from data.text import clip

# A word that only belongs to the same topic tells less than the evidence's own.
RELATED = 0.6
# So does a part of a name: `paged_attention` of `paged_attention_v2_kernel`.
PARTIAL = 0.7
# Each frame further from where the error was raised tells this much of the one before.
OUTER_FRAME = 0.75
# A word that the spared cases have too still says what the cases hit run.
SHARED_WORD = 0.15
# Words of case names that say nothing about the code that a case runs.
_PLAIN = frozenset(
    """and base bench benchmark case chat con conc decoding instruct isl len max model nightly
    offline only osl out perf random rate serve serving test throughput latency with""".split()  # noqa: SIM905
)
SPECULATION = "speculative decoding"
# The topic that a workload stresses when it is large.
_AT_SCALE = {
    Aspect.CONCURRENCY: ("scheduling", "high concurrency"),
    Aspect.INPUT_LEN: ("long prompts", "long prompts"),
    Aspect.OUTPUT_LEN: ("the KV cache", "long outputs"),
    Aspect.GPU_COUNT: ("communication between GPUs", "many GPUs"),
}
_NAMED_VALUE = re.compile(r"(?i)(?!true|false|none|null|auto|default)[a-z][\w-]{3,40}")
_FRAME = re.compile(
    r'File "([^"\n]+)", line \d+, in (\S+)|(?<![\w./+-])([\w./+-]+\.(?:cu|cuh|cpp|cc|h|hpp)):\d'
)


class HintSource(Enum):
    """Hints from one source say the same thing in several ways, so only the best one counts."""

    CASES = auto()
    CONFIG = auto()
    FRAMES = auto()
    LOG = auto()
    KERNEL = auto()


@dataclass(frozen=True, slots=True)
class Hint:
    source: HintSource
    term: str
    # From 0 to 1.
    strength: float
    # A clause, to follow "It changes scheduler.py, and".
    why: str


@cache
def _topics() -> dict[str, dict[str, list[str]]]:
    listed = tomllib.loads(Path(__file__).with_name("topics.toml").read_text(encoding="utf-8"))
    return {
        name: {part: list(map(term, words)) for part, words in topic.items()}
        for name, topic in listed.items()
    }


@lru_cache(maxsize=2**16)
def _topics_in(text: str) -> list[str]:
    # `tp1` is the absence of tensor parallelism.
    texts = Texts([re.sub(r"(?i)(?<![a-z])[dt]?[tpe]p1(?!\d)", "", text)])
    return [name for name, topic in _topics().items() if any(map(texts.holding, topic["signs"]))]


def _related(source: HintSource, text: str, strength: float, why: str) -> Iterator[Hint]:
    for topic in _topics_in(text):
        yield from _topic(source, topic, strength, why)


def _topic(source: HintSource, topic: str, strength: float, why: str) -> Iterator[Hint]:
    return (Hint(source, word, RELATED * strength, why) for word in _topics()[topic]["code"])


def _name(source: HintSource, name: str, strength: float, why: str) -> Iterator[Hint]:
    """A name, each two words of it that stand together, and its topics."""
    yield Hint(source, term(name), strength, why)
    for pair in pairwise(split(name)):
        if min(map(len, pair)) >= 3:
            yield Hint(source, "".join(pair), PARTIAL * strength, why)
    yield from _related(source, name, PARTIAL * strength, why)


@lru_cache(maxsize=2**16)
def case_words(description: str) -> frozenset[str]:
    """The telling words of a case's name, model and GPU. `eagle3` also gives `eagle`."""
    found = re.findall(r"(?<![a-z\d])(([a-z]+)[a-z\d]*)", description.lower())
    return frozenset(
        word for pair in found if pair[1] not in _PLAIN for word in pair if len(word) >= 3
    )


def from_cases(hit: Sequence[str], spared: Sequence[str]) -> Iterator[Hint]:
    """What most of the cases hit have: the more telling, the fewer of the spared have it too."""
    for word, strength, who in _shared(list(map(case_words, hit)), list(map(case_words, spared))):
        yield Hint(HintSource.CASES, term(word), strength, who.format(f"“{word}”"))
    for topic, strength, who in _shared(list(map(_topics_in, hit)), list(map(_topics_in, spared))):
        yield from _topic(HintSource.CASES, topic, strength, who.format(topic))


def _shared(
    hit: Sequence[frozenset[str] | list[str]], spared: Sequence[frozenset[str] | list[str]]
) -> Iterator[tuple[str, float, str]]:
    among_hit, among_spared = (Counter(chain.from_iterable(side)) for side in (hit, spared))
    for word, have in sorted(among_hit.items(), key=lambda pair: (-len(pair[0]), pair[0])):
        also = among_spared[word]
        if 2 * have <= len(hit):
            continue
        separates = have / (have + also) if also < len(spared) else 0
        strength = (have / len(hit)) ** 2 * max(separates, SHARED_WORD)
        who = "every case hit involves {}" if have == len(hit) else "most cases hit involve {}"
        if spared and not also:
            who += ", which no spared case does"
        elif spared and also == len(spared):
            who += ", as every spared case does"
        elif also:
            who += f", as do {also:,} of the {len(spared):,} spared"
        yield word, strength, who


def spared_words(hit: Sequence[str], spared: Sequence[str]) -> frozenset[str]:
    """The words that only spared cases have."""
    return frozenset().union(*map(case_words, spared)).difference(*map(case_words, hit))


def from_commonality(clue: Commonality) -> Iterator[Hint]:
    """From a workload or setting that sets the cases hit apart. `from_cases` covers their names."""
    if clue.aspect == Aspect.SETTING:
        why = f"only the cases hit have {clue.key}={clip(clue.value, 60)}"
        yield from _setting(HintSource.CASES, clue.key, [clue.value], why)
    elif clue.aspect == Aspect.SPECULATION:
        yield from _topic(HintSource.CASES, SPECULATION, 1, f"only the cases hit use {SPECULATION}")
    elif clue.aspect in _AT_SCALE and clue.side == "above":
        topic, what = _AT_SCALE[clue.aspect]
        yield from _topic(HintSource.CASES, topic, 1, f"only cases with {what} were hit")


def from_queue() -> Iterator[Hint]:
    return _name(HintSource.CONFIG, QUEUE_TARGET, 1, "the server waits for its queue to fill")


def from_reading(name: str) -> Iterator[Hint]:
    return _name(HintSource.LOG, name, 1, f"the {name.replace('_', ' ')} moved")


def from_config(change: ConfigChange) -> Iterator[Hint]:
    why = f"{change.key} differs between the good runs and the bad"
    return _setting(HintSource.CONFIG, change.key, [change.before or "", change.after or ""], why)


def _setting(source: HintSource, key: str, values: Sequence[str], why: str) -> Iterator[Hint]:
    *parents, name = key.split(".")
    # In `moe_config.backend` the parent is what tells, and in `versions.torch` it is not.
    if parents and names_in(parents[-1]) and not names_in(name):
        name = parents[-1]
    yield from _name(source, name, 1, why)
    for text in filter(_NAMED_VALUE.fullmatch, values):
        yield Hint(source, term(text), PARTIAL, why)


def from_traceback(lines: str) -> Iterator[Hint]:
    """The hints in a traceback. Python prints the frame that raised last."""
    frames = dict.fromkeys(reversed(_FRAME.findall(lines)))
    for depth, (script, function, native) in enumerate(frames):
        path, strength = PurePosixPath(script or native), OUTER_FRAME**depth
        why = f"the traceback passes through {path.name}"
        yield Hint(HintSource.FRAMES, term("/".join(path.parts[-2:])), strength, why)
        yield Hint(HintSource.FRAMES, term(path.name), PARTIAL * strength, why)
        if names_in(function):
            yield Hint(HintSource.LOG, term(function), strength, "the traceback passes through it")


def from_event(event: Event) -> Iterator[Hint]:
    for name in names_in(event.signature):
        # The class of an exception says little of where it was raised.
        if not name.endswith(("Error", "Exception")):
            yield from _name(HintSource.LOG, name, 1, f"the log names {clip(name, 60)}")
    yield from _related(HintSource.LOG, event.kind, 1, f"the log has {event.kind} events")


def from_kernel(kernel: KernelChange) -> Iterator[Hint]:
    why = f"the profile blames {kernel.label}"
    for name in filter(None, [kernel.label, kernel.replaces]):
        # Without its namespace and template arguments.
        yield from _name(HintSource.KERNEL, name.partition("<")[0].rpartition("::")[2], 1, why)
    yield from _related(HintSource.KERNEL, kernel.category, 1, why)
