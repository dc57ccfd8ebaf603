"""Find a term however it is spelt: `spec_decode`, `SpecDecode` and "spec decode" are one."""

import re
from collections.abc import Sequence
from functools import cached_property

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_NO_SEPARATORS = {code: None for code in range(32, 128) if not chr(code).isalnum()}


def split(text: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(text)]


def term(text: str) -> str:
    """The form in which a term is looked for."""
    return "".join(split(text))


class Texts:
    """Paths, names or a subject, to look for many terms in."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = texts
        # Most terms occur nowhere, which one search of this shows.
        self._joined = "\n".join(texts).lower().translate(_NO_SEPARATORS)

    @cached_property
    def _lines(self) -> list[str]:
        return self._joined.split("\n")

    def holding(self, sought: str) -> list[str]:
        """The texts that hold a term as whole words: "moe" is in FusedMoE, "lora" not in flora."""
        if sought not in self._joined:
            return []
        pairs = zip(self.texts, self._lines, strict=False)
        whole = re.compile(rf"\b{' ?'.join(sought)}s?\b")
        return [
            text for text, line in pairs if sought in line and whole.search(" ".join(split(text)))
        ]
