"""Which settings tell apart the runs that go side by side under one name."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from analysis.explain.differences import is_setting
from data.model.records import Config
from data.model.variants import setting_in

# Fewer nights with two settings may be a correction, or the check of a suspected one.
MIN_NIGHTS = 3
# These number the repeats of one thing.
_COUNTER = re.compile(
    r"(?i)(?:^|[._-])(?:seed|repeat|rep|attempt|trial|try|round|iter\w*|index|id)$"
)


def variant_keys(nights: Iterable[Sequence[Config]]) -> set[str]:
    """The keys that have the same several values night after night."""
    seen: Counter[tuple[str, frozenset[str | None]]] = Counter()
    for configs in nights:
        pairs = [config.items() for config in configs]
        for key in {key for own in pairs[1:] for key, _ in own ^ pairs[0]}:
            values = frozenset(setting_in(config, key) for config in configs) - {None}
            if len(values) > 1 and not _COUNTER.search(key) and is_setting(key, configs):
                seen[key, values] += 1
    return {key for (key, _), count in seen.items() if count >= MIN_NIGHTS}
