"""What the cases hit have in common and the spared ones lack."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations

from analysis.explain.config_diff import origin
from analysis.explain.differences import model_name
from analysis.explain.hosts import HOST_KEY, host_key
from analysis.explain.spared import SEPARATES
from data.model.clues import Aspect, Commonality, SlowHost
from data.model.enums import Cause
from data.model.records import Config, is_incidental
from data.model.witnesses import Witness

# Two cases share something by chance, if one may choose among all settings or all pairs.
MIN_CASES, MIN_CASES_TO_SEARCH = 2, 3
# A key with more values than this names a build or a file, and is no choice among options.
MAX_OPTIONS = 8
_SPECULATIVE_NAME = re.compile(r"(?i)(?<![a-z])(?:eagle|mtp|medusa|ngram|nextn|spec(?![a-z]))")
_SPECULATIVE_KEY = re.compile(r"speculative_(?:algorithm|model|config)|num_speculative_tokens")
_NUMBERS = (Aspect.CONCURRENCY, Aspect.INPUT_LEN, Aspect.OUTPUT_LEN, Aspect.GPU_COUNT)
ABOVE, BELOW = "above", "below"


@dataclass(frozen=True, slots=True)
class _Candidate:
    """Something that every case hit has."""

    clue: Commonality
    # The spared cases that are known to lack it, and to have it, by their place in the list.
    lacking: frozenset[int]
    having: frozenset[int]


def telling_keys(distinct_values: Mapping[str, int]) -> list[str]:
    """The config keys that could tell cases apart."""
    return [
        key
        for key, values in distinct_values.items()
        if HOST_KEY.search(key)
        or _SPECULATIVE_KEY.search(key)
        or (_is_option(key) and values <= MAX_OPTIONS and (values > 1 or origin(key) == "env"))
    ]


def _is_option(key: str) -> bool:
    return origin(key) not in ("workload", "result") and not is_incidental(key)


def commonalities(hit: Sequence[Witness], spared: Sequence[Witness]) -> list[Commonality]:
    """One thing that separates them, or two: where both do, or where it takes both."""
    if len(hit) < MIN_CASES or not spared:
        return []
    candidates = [candidate for candidate in _candidates(hit, spared) if candidate.lacking]

    def separate(*parts: _Candidate) -> bool:
        having = len(frozenset.intersection(*(part.having for part in parts)))
        lacking = len(frozenset.union(*(part.lacking for part in parts)))
        return min(len(hit), lacking) >= SEPARATES * (min(len(hit), lacking) + having)

    if singles := [candidate.clue for candidate in candidates if separate(candidate)]:
        # A name, a setting or a GPU count mostly says again what the model or the load does.
        echoes = (Aspect.GPU_COUNT, Aspect.SETTING, Aspect.WORD)
        return [clue for clue in singles if clue.aspect not in echoes][:2] or singles[:1]
    if len(hit) >= MIN_CASES_TO_SEARCH:
        named = (candidate for candidate in candidates if candidate.clue.aspect != Aspect.SETTING)
        for one, other in combinations(named, 2):
            if one.clue.aspect != other.clue.aspect and separate(one, other):
                return [one.clue, other.clue]
    return []


def shared_host(hit: Sequence[Witness], found: Sequence[Commonality]) -> Iterator[SlowHost]:
    """Blame a host that the cases hit share.

    Cases that all went bad as they landed on one host, while those elsewhere held.
    """
    for clue in found:
        if clue.aspect == Aspect.HOST and len(hit) >= MIN_CASES_TO_SEARCH:
            before = {_host(witness.config_before) for witness in hit}
            if not before & {clue.value, None}:
                yield SlowHost((clue.value,), len(hit), is_proven=False, cause=Cause.ENVIRONMENT)


def _candidates(hit: Sequence[Witness], spared: Sequence[Witness]) -> Iterator[_Candidate]:
    for clue in _proposals(hit, spared):
        if all(_has(witness, clue) for witness in hit):
            answers = [_has(witness, clue) for witness in spared]
            lacking = frozenset(place for place, has in enumerate(answers) if has is False)
            having = frozenset(place for place, has in enumerate(answers) if has)
            yield _Candidate(clue, lacking, having)


def _proposals(hit: Sequence[Witness], spared: Sequence[Witness]) -> Iterator[Commonality]:
    """What the cases hit might all have, from the most telling to the least."""
    first = hit[0]
    other_gpus = tuple(sorted({case.lane.gpu for case in spared} - {first.lane.gpu}))
    yield Commonality(Aspect.HOST, _host(first.config_after) or "")
    yield Commonality(Aspect.GPU, first.lane.gpu, spared=other_gpus)
    yield Commonality(Aspect.SPECULATION, "speculative decoding")
    yield Commonality(Aspect.MODEL, first.workload.model or "")
    for aspect in _NUMBERS:
        amounts = {getattr(case.workload, aspect) or 0 for case in hit}
        if len(amounts) == 1:
            yield Commonality(aspect, str(*amounts))
        else:
            yield Commonality(aspect, str(min(amounts)), ABOVE)
            yield Commonality(aspect, str(max(amounts)), BELOW)
    if len(hit) >= MIN_CASES_TO_SEARCH:
        for key in sorted(filter(_is_option, first.config_after)):
            yield Commonality(Aspect.SETTING, first.config_after[key], key=key)
    for word in name_words(first.lane.case_name):
        if not word.isdecimal():
            yield Commonality(Aspect.WORD, word)


def _has(witness: Witness, clue: Commonality) -> bool | None:
    """Whether a case has a trait, or None where that is not known."""
    config, model = witness.config_after, witness.workload.model
    match clue.aspect:
        case Aspect.HOST:
            return host == clue.value if (host := _host(config)) else None
        case Aspect.GPU:
            return witness.lane.gpu == clue.value
        case Aspect.SPECULATION:
            return _speculates(witness)
        case Aspect.MODEL:
            return model_name(model) == model_name(clue.value) if model else None
        case Aspect.SETTING:
            is_known = clue.key in config or origin(clue.key) == "env"
            return config.get(clue.key) == clue.value if is_known else None
        case Aspect.WORD:
            return clue.value in name_words(witness.lane.case_name)
    amount: int | None = getattr(witness.workload, clue.aspect)
    if amount is None:
        return None
    edge = int(clue.value)
    return {ABOVE: amount >= edge, BELOW: amount <= edge}.get(clue.side, amount == edge)


@lru_cache(maxsize=2**16)
def name_words(case_name: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", case_name.casefold()))


def _host(config: Config) -> str | None:
    return config.get(host_key(config) or "")


def _speculates(witness: Witness) -> bool:
    settings = witness.config_after.items()
    return bool(_SPECULATIVE_NAME.search(witness.lane.case_name)) or any(
        _SPECULATIVE_KEY.search(key) and text not in ("null", "", "0") for key, text in settings
    )
