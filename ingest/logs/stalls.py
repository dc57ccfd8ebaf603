"""The stalls in one log, each counted once however many ranks report it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from data.model.records import Event
from ingest.files import CONTEXT, Line
from ingest.logs.lines import ITERATION, iteration_rank, process, stamp, whole_number
from ingest.logs.quoting import Quoter
from ingest.logs.root_error import Sign, signs_in
from ingest.logs.rules import Hit

# Of one log, without its warm-up. Each line costs a look at the text around it.
MAX_STALL_LINES = 10_000
# Ranks report one stall within this many stalls, and this many lines, of each other.
RANK_STALLS = 20
RANK_LINES = 200
COMPILATION = "jit_stall"
_SAYS_SERVING = (b"during inference", b"after serving started")


@dataclass(frozen=True, slots=True)
class LoggedStall:
    event: Event
    # The log's own times around it, and how many requests the server had taken by then.
    before: datetime | None
    after: datetime | None
    iteration: int | None
    requests: int | None
    # Each process that reported it, with the seconds that it gave.
    reports: dict[str, float | None]


def read_stall(line: Line, hit: Hit, quoter: Quoter) -> LoggedStall | None:
    before, after = line.before(), line.text + line.after()
    earlier = [match[0] for match in ITERATION.finditer(before)]
    if ITERATION.search(line.text) and not _was_busy(line.text, earlier):
        return None
    name = hit.groups.get("name") or hit.rule.signature or hit.rule.kind
    seconds = hit.amount("seconds") or hit.amount("ms") / 1000 or None
    following = ITERATION.search(after)
    return LoggedStall(
        replace(quoter.event(hit.rule.kind, name, line.number, line.text), seconds=seconds),
        before=stamp(before, last=True),
        after=stamp(after),
        iteration=whole_number(earlier[-1], "iter") if earlier else None,
        requests=whole_number(following[0], "currank_total_requests") if following else None,
        reports={process(line.text): seconds},
    )


def shows_serving(line: Line) -> bool:
    """Whether the server was at work by this line: it says so, or requests came just before it."""
    before = line.block[max(line.start - CONTEXT, 0) : line.start]
    says_so = any(words in line.raw for words in _SAYS_SERVING)
    return says_so or not signs_in(before).isdisjoint({Sign.WORK, Sign.ANSWER})


def add_stall(stalls: list[LoggedStall], new: LoggedStall) -> None:
    """Join it to the stall that it repeats, whose length is then the longer of the two."""
    for index in range(max(len(stalls) - RANK_STALLS, 0), len(stalls)):
        if _is_same_stall(known := stalls[index], new):
            longest = max(known.event.seconds or 0, new.event.seconds or 0) or None
            event = replace(known.event, seconds=longest)
            stalls[index] = replace(known, event=event, reports=known.reports | new.reports)
            return
    stalls.append(new)


def totals(events: Sequence[Event]) -> list[Event]:
    """A run's stalls as one event for each kernel."""
    summed: dict[tuple[str, str, bool], Event] = {}
    for event in events:
        key = event.kind, event.signature, event.placed
        if known := summed.get(key):
            seconds = (known.seconds or 0) + (event.seconds or 0)
            event = replace(known, occurrences=known.occurrences + 1, seconds=seconds or None)
        summed[key] = event

    def seconds_of(kind: str) -> float:
        return sum(event.seconds or 0 for event in events if event.kind == kind)

    # The long step that a compilation causes is not a second stall.
    explained = seconds_of(COMPILATION) >= seconds_of("stall") / 2
    return [event for event in summed.values() if not (explained and event.kind == "stall")]


def _was_busy(line: str, earlier: list[str]) -> bool:
    """Whether the server had work.

    A long step after one with nothing scheduled is an idle server.
    """
    rank = iteration_rank(line)
    previous = next(
        (line_before for line_before in reversed(earlier) if iteration_rank(line_before) == rank),
        "",
    )
    return all(whole_number(one, "num_scheduled_requests") for one in (previous, line))


def _is_same_stall(first: LoggedStall, second: LoggedStall) -> bool:
    """Whether two lines tell of one stall.

    Each rank prints its own line, some of them twice, but the time is lost once.
    """
    if first.event.signature != second.event.signature:
        return False
    for rank, seconds in second.reports.items():
        # One rank that gives two lengths has compiled two variants of the kernel.
        if rank and first.reports.get(rank, seconds) != seconds:
            return False
    if first.iteration is not None and second.iteration is not None:
        return second.iteration - first.iteration <= 1
    if first.after and second.after and first.event.seconds:
        # Time stamps are whole seconds.
        return (second.after - first.after).total_seconds() <= max(first.event.seconds / 2, 1)
    return second.event.line - first.event.line <= RANK_LINES
