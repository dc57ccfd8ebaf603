"""Find the metric at the end of a free-text name, so that no case is named after a metric."""

import re
from functools import cache

from data.errors import UserError
from data.model.metrics import convert, recognise, split_unit

# In words, as in "median time per output token".
_LONGEST_METRIC = 6
_SEPARATORS = " -_/:|,"
# A score is a metric of its own for each task, as in "accuracy (GSM8K)".
_SCORE = re.compile(r"(?i)(.+?)[ _/:|,-]+((?:accuracy|perplexity|exact.match)(?: ?[(\[].*)?)")


@cache
def split_name(name: str, unit: str) -> tuple[str, str]:
    """The case and the metric that a free-text name holds, or the whole name as both."""
    if score := _SCORE.fullmatch(name):
        return score[1], score[2]
    label, own_unit = split_unit(name)
    starts = [0, *(gap.end() for gap in re.finditer(f"[{re.escape(_SEPARATORS)}]+", label))]
    for start in starts[-_LONGEST_METRIC:]:
        case, ending = label[:start].rstrip(_SEPARATORS), label[start:]
        if re.search(r"(?i)\b(peak|input|prefill|user|gpu)$", case):
            break
        words = ending.lower().split()
        # In "X MTP MTP acceptance" the first MTP belongs to the case.
        known = recognise(ending) if len(set(words)) == len(words) else None
        names = [known.name] if known else []
        if names == ["throughput"]:
            names = ["output_token_throughput", "request_throughput"]
        for metric in names:
            try:
                convert(metric, unit or own_unit)
            except UserError:
                continue
            return case or "benchmark", metric
    return name, name
