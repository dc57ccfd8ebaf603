"""The printed "Serving Benchmark Result" block, alone or inside any log.

The block of steady-state figures that may follow covers only a part of the run, and is not read.
"""

import re

from data.errors import UserError
from data.model.metrics import recognise
from data.model.records import Result
from ingest.files import Line, blaming
from ingest.flags import parse_flags
from ingest.readers.serving_json import checked, model_of, traits_of
from ingest.readings import readings_in_result
from ingest.source import Values, counts_of, number
from ingest.traits import traits_in

TITLE = "Serving Benchmark Result"
_SETTINGS = {
    "backend": "backend",
    "traffic request rate": "request_rate",
    "request rate configured (rps)": "request_rate",
    "maximum request concurrency": "max_concurrency",
    "max request concurrency": "max_concurrency",
}
_FIELD = (
    r"((?:Successful|Failed|Total) requests|Benchmark duration \(s\)"
    r"|Total (?:input|generated) tokens|Max(?:imum)? request concurrency|^Concurrency"
    r"|Peak concurrent requests"
    r"|Backend|Traffic request rate|Request rate configured \(RPS\)"
    r"|(?:[A-Za-z]+ ){1,3}[Tt]hroughput \((?:tok|req)/s\)"
    r"|Request goodput \(req/s\)|Accept(?:ance)? length|Mean Avg Decoded Tokens per Iter"
    r"|(?:Average|Median|P[\d.]+) Per Iter Device Step Time \(ms\)"
    r"|(?:Mean|Median|P[\d.]+) (?:TTFT|TPOT|ITL|E2EL|E2E Latency) \(m?s\)):"
)
_ARGUMENTS = r"(?:Namespace|benchmark_args=\w+)\("
_TITLE_LINE = re.compile(rf"(?<!=)=++ {TITLE} =+")
# The widths of the Python clients' block and of vLLM's Rust client's. A CI job has banners too.
_WIDTHS = (50, 60)
LINES = rf"= {TITLE} =|{_ARGUMENTS}|{_FIELD}|={{50}}[ \t]*\r?$"
_VALUE = re.compile(_FIELD + r"\s*(.*)")


def read_lines(lines: list[Line]) -> list[Result]:
    blocks: list[tuple[int, dict[str, str], dict[str, str]]] = []
    settings: dict[str, str] = {}
    block: dict[str, str] | None = None
    start = title_width = 0
    for line in lines:
        text = line.text
        if title := _TITLE_LINE.search(text):
            if block is not None:
                break
            block, start, title_width = {}, line.number, len(title[0])
        elif block is None and "num_prompts=" in text and (call := re.search(_ARGUMENTS, text)):
            settings = parse_flags(text[call.end() :])
        elif field := _VALUE.search(text):
            label, amount = field[1].lower(), field[2].strip()
            if label in _SETTINGS:
                settings[_SETTINGS[label]] = _plain(amount)
            elif block is None and blocks and "step time" in label and line.is_whole:
                # TensorRT-LLM's perf sanity adds these lines once the client is done.
                blocks[-1][1].setdefault(label, amount)
            elif block is not None and block.setdefault(label, amount) != amount:
                raise UserError(f"line {line.number}: two results are mixed; save each to a file")
        elif block is not None and _rule_width(text) in (title_width, *_WIDTHS):
            blocks.append((start, block, settings))
            block, settings = None, {}
    if block is not None:
        raise UserError(f"line {start}: the result is cut off before its closing line of = signs")
    results = []
    for start, block, settings in blocks:
        with blaming(f"line {start}"):
            results.append(_result(block, settings))
    return results


def _rule_width(text: str) -> int:
    """How many = signs a line ends in."""
    return len(text.rstrip()) - len(text.rstrip().rstrip("="))


def _plain(setting: str) -> str:
    """A setting in one spelling. The rate is printed as 1.0 in one place and 1.00 in another."""
    return f"{float(setting):g}" if re.fullmatch(r"\d+\.\d+", setting) else setting


def _result(block: dict[str, str], settings: dict[str, str]) -> Result:
    def amount(label: str) -> float | None:
        return number(block.get(label), label)

    values = Values()
    for label in block:
        if metric := _metric(label):
            values.measure(metric, amount(label))
    completed, failed = amount("successful requests"), amount("failed requests")
    if completed is None:
        raise UserError("the result has no count of successful requests; save it again")
    asked = amount("total requests") or number(settings.get("num_prompts"), "num_prompts")
    counts = counts_of(
        completed, asked if failed is None else completed + failed, amount("benchmark duration (s)")
    )
    tokens = amount("total input tokens"), amount("total generated tokens")
    return Result(
        "serving benchmark, printed",
        checked(values, settings, tokens[1], counts),
        traits_of(settings, counts, *tokens, traits_in(settings)),
        counts=counts,
        config=settings,
        model=model_of(settings),
        is_copy=True,
        extras=readings_in_result(block),
    )


def _metric(label: str) -> str | None:
    if label == "accept length":
        return "acceptance_length"
    if recognise(label):
        return label
    # Words from a log's prefix may stand before a label, but these make it another metric.
    if re.search(r"peak|user|input|per ", label):
        return None
    words = label.split()
    return next(filter(recognise, (" ".join(words[at:]) for at in range(len(words) - 2))), None)
