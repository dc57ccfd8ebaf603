"""Weigh each commit in a range against the hints, and say why.

A commit's weight is a product of odds: one for the kind of files that it changes, one for each
source of hints, and one for a revert. The weights are judgement, not fitted to anything.
"""

import math
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import PurePosixPath

from analysis.suspects.hints import Hint, HintSource, case_words
from analysis.suspects.terms import Texts
from data.model.commits import Diff
from data.text import clip, short

# The odds that the culprit matches a full-strength hint.
ODDS = {
    HintSource.CASES: 4,
    HintSource.CONFIG: 6,
    HintSource.FRAMES: 8,
    HintSource.LOG: 8,
    HintSource.KERNEL: 8,
}
# How much a match counts, by where it is. A diff mentions common words in passing, but not a
# term of this many letters.
IN_SUBJECT, IN_DIFF, RARE_IN_DIFF, RARE_LETTERS = 0.7, 0.25, 0.8, 12
# A hint that changes a commit's odds by less than this is no reason to give.
NOTABLE = 2
# A weaker hint ranks a commit, but is no ground to name its author.
SPECIFIC = 0.4

_DOCS_OR_TESTS = re.compile(
    r"(?i)(^|/)(docs?|documentation|tests?|unittests?)/|(^|/)(test_[^/]*|conftest\.py|license)$"
    r"|_tests?\.\w+$|\.(md|mdx|rst|png|jpg|svg|gif)$"
)
_TOOLING = re.compile(r"(^|/)(\.[^/]+|examples?|CODEOWNERS|[^/]*lint(er)?\b[^/]*)(/|$)")
_EVERY_STEP = re.compile(
    r"(?i)kernel|csrc/|\.cuh?$|attention|schedul|executor|runner|worker|sampl|cache|/layers/"
)
_TAGS = re.compile(r"(\[[^\]]*\] ?)*(\w+(\([^)]*\))?:)?")


class Undone(Enum):
    """When a commit was reverted: the odds that this gives, and how it is told."""

    IN_RANGE = 0.05, "It and {} undo each other within the range."
    TO_NO_EFFECT = 0.2, "The incident went on after {} reverted it."
    NOT_RUN_YET = 5, "A later commit, {}, reverts it."
    AT_RECOVERY = 100, "The incident ended when {} reverted it."


@dataclass(frozen=True, slots=True)
class Candidate:
    sha: str
    subject: str = ""
    # None where no repository has shown it.
    diff: Diff | None = None
    # With the hash of the commit that reverted it.
    undone: tuple[Undone, str] | None = None
    # Whether the incident's other cases, which ran more of the range, place their change here.
    is_narrowed_to: bool = False


@dataclass(frozen=True, slots=True)
class Ranked:
    sha: str
    weight: float
    reason: str
    # Whether something particular to this incident speaks for it, and nothing against.
    has_evidence: bool
    is_inert: bool


@dataclass(frozen=True, slots=True)
class _Factor:
    odds: float
    sentence: str
    is_specific: bool = False


def rank(
    candidates: Sequence[Candidate], hints: Iterable[Hint], spared: Collection[str] = ()
) -> list[Ranked]:
    """Likeliest first; ties stay in the order given. `spared` are words of spared cases alone."""
    matches = _match(candidates, hints)
    ranked = [
        _weigh(candidate, list(matches[candidate.sha].values()), spared) for candidate in candidates
    ]
    return sorted(ranked, key=lambda suspect: (suspect.is_inert, -suspect.weight))


def with_first(ranked: Sequence[Ranked], sha: str, reason: str) -> list[Ranked]:
    """A ranking that is led by a commit which is more than a guess."""
    first = Ranked(sha, math.inf, reason, has_evidence=True, is_inert=False)
    return [first, *(own for own in ranked if own.sha != sha)]


def _weigh(candidate: Candidate, evidence: list[_Factor], spared: Collection[str]) -> Ranked:
    if candidate.undone:
        (odds, sentence), by = candidate.undone[0].value, short(candidate.undone[1])
        evidence = [*evidence, _Factor(odds, sentence.format(by), is_specific=odds > 1)]
    if candidate.is_narrowed_to:
        evidence = [*evidence, _Factor(4, "Other cases that ran more commits moved here.")]
    kind = _by_kind(candidate, spared)
    factors = sorted([*evidence, kind], key=lambda one: -one.odds)
    told = (factor for factor in factors if factor.sentence and factor is not kind)
    notable = [factor for factor in told if factor.odds >= NOTABLE]
    telling = [factor for factor in notable if factor.is_specific][:2] or notable[:1]
    against = [factor for factor in factors if factor.odds < 1]
    return Ranked(
        candidate.sha,
        weight=math.prod(factor.odds for factor in factors),
        reason=" ".join(one.sentence for one in telling + against or [kind]),
        has_evidence=any(factor.is_specific for factor in telling) and not against,
        is_inert=_is_inert(candidate),
    )


def _code(candidate: Candidate) -> list[str]:
    paths = candidate.diff.paths if candidate.diff else []
    return [path for path in paths if not _DOCS_OR_TESTS.search(path)]


def _is_inert(candidate: Candidate) -> bool:
    return bool(candidate.diff and candidate.diff.paths and not _code(candidate))


def _by_kind(candidate: Candidate, spared: Collection[str]) -> _Factor:
    if candidate.diff is None:
        return _by_subject(candidate.subject)
    if _is_inert(candidate):
        return _Factor(0.02, "It changes only docs or tests.")
    if not (code := _code(candidate)):
        return _Factor(0.3, "It changes no file.")
    if all(map(_TOOLING.search, code)):
        return _Factor(0.3, "It changes only tooling or examples.")
    theirs = [_spared_word(path, spared) for path in code]
    if all(theirs):
        return _Factor(0.3, f"Its files are about “{theirs[0]}”, which only spared cases involve.")
    if hot := next(filter(_EVERY_STEP.search, code), None):
        return _Factor(2, f"Nothing points at it, but most runs depend on {clip(hot, 100)}.")
    return _Factor(1, "Nothing points at it.")


def _by_subject(subject: str) -> _Factor:
    """Weigh a commit by its subject's tags, such as `docs:`, `test(api):` and `[CI]`."""
    tags = _TAGS.match(subject.lower())
    words = set(re.findall(r"[a-z]+", tags[0])) if tags else set()
    if words & {"doc", "docs", "test", "tests"} and not words & {"feat", "fix", "perf"}:
        return _Factor(0.1, "Its subject is tagged as docs or tests.")
    if "ci" in words:
        return _Factor(0.3, "Its subject is tagged as CI.")
    return _Factor(1, "Nothing known points at it; ingest with --repo to read its diff.")


def _spared_word(path: str, spared: Collection[str]) -> str | None:
    """The word for which a file is named, as in models/qwen3.py, if only spared cases have it."""
    stem = PurePosixPath(path).stem.removeprefix("modeling_")
    words = case_words(stem)
    return min(words) if words and all(word in spared for word in words) else None


def _match(
    candidates: Sequence[Candidate], hints: Iterable[Hint]
) -> dict[str, dict[HintSource, _Factor]]:
    """For each commit, the hint of each source that raises its odds most."""
    live = [_Searched(candidate) for candidate in candidates if not _is_inert(candidate)]
    strongest: dict[tuple[HintSource, str], Hint] = {}
    for hint in sorted(hints, key=lambda hint: -hint.strength):
        if len(hint.term) >= 3:
            strongest.setdefault((hint.source, hint.term), hint)
    best: dict[str, dict[HintSource, _Factor]] = defaultdict(dict)
    for hint in strongest.values():
        found = {
            candidate.sha: max(places)
            for candidate in live
            if (places := list(candidate.find(hint.term)))
        }
        # The fewer commits match, the more a match tells.
        rarity = len(live) / (1 + sum(counts for counts, _ in found.values()))
        ordered = sorted(counts for counts, _ in found.values())
        for sha, (counts, where) in found.items():
            odds = 1 + ODDS[hint.source] * hint.strength * counts * rarity
            if hint.source not in best[sha] or odds > best[sha][hint.source].odds:
                # What most of them have is no reason to suspect one.
                alike = len(ordered) - bisect_left(ordered, counts)
                sentence = f"{where}, and {hint.why}." if alike <= max(len(live) / 2, 1) else ""
                best[sha][hint.source] = _Factor(odds, sentence, hint.strength >= SPECIFIC)
    return best


class _Searched:
    def __init__(self, candidate: Candidate) -> None:
        self.sha = candidate.sha
        self._paths, self._subject = Texts(_code(candidate)), Texts([candidate.subject])
        self._names = Texts(candidate.diff.names if candidate.diff else [])

    def find(self, term: str) -> Iterator[tuple[float, str]]:
        """Each place that holds a term: how much it counts, and the words for it."""
        if paths := self._paths.holding(term):
            # A sweeping commit touches everything a little.
            focus = len(paths) / len(self._paths.texts)
            yield (1 + math.sqrt(focus)) / 2, f"It changes {clip(paths[0], 100)}"
        if self._subject.holding(term):
            yield IN_SUBJECT, f"Its subject matches “{term}”"
        if names := self._names.holding(term):
            counts = RARE_IN_DIFF if len(term) >= RARE_LETTERS else IN_DIFF
            yield counts, f"Its diff has {names[0]}"
