"""Short forms of long case names, for the lists that people skim."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import accumulate, groupby

# A name of more characters is shortened, but never within its first few.
LONG, KEPT = 60, 20
_WORD = re.compile(r"_*[^_]+")
Shorten = Callable[[str], str]


class ShortNames:
    """Each long name without its longest run of words that tell it from no other name."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        names = set(names)
        long = sorted((name for name in names if len(name) > LONG), key=len, reverse=True)
        following: dict[str, set[str]] = defaultdict(set)
        for name in names if long else ():
            words = _WORD.findall(name)
            for start, word in zip(accumulate(words, initial=""), [*words, ""], strict=True):
                following[start].add(word)
        self._short = {name: _shortened(name, following) for name in long}

    def __call__(self, text: str) -> str:
        """A name, or a text that has names in it."""
        if text in self._short:
            return self._short[text]
        for name, short in self._short.items():
            text = text.replace(name, short)
        return text


def _shortened(name: str, following: dict[str, set[str]]) -> str:
    words = _WORD.findall(name)
    starts = list(accumulate(words, initial=""))

    def is_implied(at: int) -> bool:
        return len(starts[at]) >= KEPT and len(following[starts[at]]) == 1

    runs = [list(run) for implied, run in groupby(range(len(words) - 1), is_implied) if implied]
    if not runs:
        return name
    longest = max(runs, key=lambda run: len(starts[run[-1] + 1]) - len(starts[run[0]]))
    return f"{starts[longest[0]]}…{''.join(words[longest[-1] + 1 :]).lstrip('_')}"
