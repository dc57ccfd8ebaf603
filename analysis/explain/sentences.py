"""The one place that turns clues into sentences."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TypeVar

from analysis.explain import kernel_sentences
from analysis.explain.compared import SERVER_OPTIONS
from analysis.explain.precedence import rank
from data.model import clues as kinds
from data.model.clues import AnyClue, Aspect, Clue
from data.model.enums import Cause
from data.model.findings import Explanation
from data.model.metrics import metric_named
from data.model.records import LIVELOCK
from data.text import clip, count, from_to, number, short, some

K = TypeVar("K", bound=Clue)
# What happened is told before why.
_FIRST = (kinds.LostRequests, kinds.RootError, kinds.NoError)
MAX_CAUGHT_ERRORS = 2
_EVENTS = {
    "jit_stall": "JIT cache misses",
    "stall": "Very long steps",
    "pause": "Pauses of all requests in flight",
    "preemption": "KV-cache preemptions",
    "kv_cache_full": "Spells of a full KV cache with requests waiting",
    "error": "Caught errors",
}
_CHOICES = {
    "attention_backend": "its attention backend",
    "moe_backend": "its MoE backend",
    "moe_kernel_config": "its MoE kernel config",
    "gemm_kernel": "its GEMM kernel",
    "all_reduce_backends": "its all-reduce backends",
    "block_size": "its KV cache block size",
    "cuda_graph_mode": "its CUDA graph mode",
    "prefill_cuda_graph_mode": "its CUDA graph mode for prefill",
    "cuda_graph_batch_sizes": "its number of CUDA graphs",
    "kv_cache_dtype": "its KV cache type",
    "max_running_requests": "its limit on running requests",
}
_COMMONALITIES = {
    Aspect.HOST: "on the host {}",
    Aspect.GPU: "on {}",
    Aspect.SPECULATION: "with {}",
    Aspect.MODEL: "for {}",
    Aspect.CONCURRENCY: "at concurrency {}",
    Aspect.INPUT_LEN: "at input length {}",
    Aspect.OUTPUT_LEN: "at output length {}",
    Aspect.GPU_COUNT: "at GPU count {}",
    Aspect.SETTING: "with {}",
    Aspect.WORD: "in cases named with “{}”",
}


def sentences(clues: Sequence[AnyClue]) -> list[str]:
    """Put clues into words.

    Clues of one kind share a sentence where they can. The strongest kind comes first.
    """
    ordered = sorted(clues, key=lambda clue: (not isinstance(clue, _FIRST), rank(clue)))
    groups = groupby(ordered, lambda clue: (type(clue), clue.cause))
    return [text for _, alike in groups for text in _tell_all(list(alike))]


def no_cause(found: Explanation) -> str:
    """Say what was compared, so that nobody takes "unknown" for "nothing changed"."""
    parts = some(found.compared, len(found.compared)).replace(" and ", " or ")
    finding = (
        f"nothing explains it in the {parts}" if found.config else f"nothing differs in the {parts}"
    )
    if not (parts or found.has_logs):
        return "Cause unknown: no logs came with these runs, and no config to compare."
    if not parts:
        return "Cause unknown: the good runs came with no logs or config to compare."
    if not found.has_logs:
        return f"Cause unknown: {finding}, and no logs came with these runs."
    if SERVER_OPTIONS in found.compared:
        return f"Cause unknown: {finding}."
    unread = "the server's log is missing, or of an unknown engine"
    return f"Cause unknown: {finding}. Server options were not compared: {unread}."


def alias(clue: kinds.Successor) -> str:
    """A line for `[aliases.cases]`. JSON's strings are TOML's too."""
    old, new = (json.dumps(name, ensure_ascii=False) for name in (clue.case_name, clue.new_name))
    return f"{old} = {new}"


def _tell_all(alike: Sequence[AnyClue]) -> Iterator[str]:
    def all_of(kind: type[K]) -> list[K]:
        return [clue for clue in alike if isinstance(clue, kind)]

    changes = some([_went(clue) for clue in all_of(kinds.Difference)])
    match alike[0]:
        case kinds.Setting(cause=Cause.UNKNOWN):
            yield f"These options differ too, but may be unrelated: {changes}."
        case kinds.ReadingMoved():
            yield from _readings(all_of(kinds.ReadingMoved))
        case kinds.Setting():
            yield f"The config changed: {changes}."
        case kinds.Machine():
            yield f"The environment changed: {changes}."
        case kinds.EngineChoice():
            yield f"The engine chose differently: {changes}."
        case kinds.NamedSetting():
            named = [f"{clue.name}={clip(clue.value, 60)}" for clue in all_of(kinds.NamedSetting)]
            yield f"The message points to {some(named, 2)} in the config."
        case kinds.OverCapacity():
            limits = [
                f"{one.name} {one.wanted} is above capacity {one.capacity}"
                for one in sorted(all_of(kinds.OverCapacity), key=lambda clue: clue.wanted)
            ]
            yield f"The server waits for a queue that cannot fill: {some(limits, 4)}."
        case kinds.Commonality():
            shared = map(_commonality, all_of(kinds.Commonality))
            yield f"It shows only {', and only '.join(shared)}."
        case kinds.Coincidence():
            yield _coincidences(all_of(kinds.Coincidence))
        case kinds.Successor():
            yield _successors(all_of(kinds.Successor))
        case kinds.MoreEvents():
            yield from map(_tell, alike[:MAX_CAUGHT_ERRORS])
        case _:
            yield from map(_tell, alike)


def _tell(clue: AnyClue) -> str:
    match clue:
        case kinds.RootError() if clue.signature.startswith(LIVELOCK):
            return f"The log repeats one step to its end ({clue.signature})."
        case kinds.RootError():
            return f"“{clip(clue.text, 300)}”"
        case kinds.NoError(timed_out=True):
            return "The time limit ended it, and the log shows no error before that."
        case kinds.NoError():
            return "Its log shows no cause." if clue.has_logs else "No log came with it."
        case kinds.LostRequests(is_stated=True):
            return f"Only {clue.completed:,} of {clue.expected:,} requests completed."
        case kinds.LostRequests():
            return (
                f"Completed requests fell from {clue.expected:,} to {clue.completed:,}: "
                "some failed, or fewer were sent."
            )
        case kinds.MachineFault():
            return "No commit is to blame; run it again."
        case kinds.SlowHost():
            hosts = f"the host{'s' if len(clue.hosts) > 1 else ''} {some(clue.hosts)}"
            rest = "other hosts are fine meanwhile" if clue.is_proven else "no earlier run was"
            return f"All {clue.runs:,} runs that show it were on {hosts}, and {rest}."
        case kinds.SameCommit():
            return "The commit is the same as before, so the engine's code is not the cause."
        case kinds.SameLabel():
            return (
                f"Good and bad runs are both labelled {clue.version}, but may be different builds."
            )
        case kinds.Rerun(cause=Cause.CODE):
            return f"The older commit {short(clue.commit)} was run again, and is at the old level."
        case kinds.Rerun():
            return (
                f"The older commit {short(clue.commit)} was run again, and shows it too: "
                "the cause is in the environment, not the code."
            )
        case kinds.Stall():
            return _stall(clue)
        case kinds.MoreEvents():
            was = f"grew from {number(clue.count_before)} to" if clue.count_before else "are new:"
            quote = f" ({clip(clue.text, 120)})" if clue.text else ""
            return f"{_events(clue.kind)} {was} {number(clue.count)} in a run{quote}."
        case kinds.Kernels():
            return kernel_sentences.tell(clue.diff, is_cause=clue.cause != Cause.UNKNOWN)
        case kinds.Latencies():
            moved = f"{metric_named(clue.metric).label} {'rose' if clue.rose else 'fell'}"
            if clue.is_tail_only:
                return f"{moved} while median latencies held: only the tail moved."
            return f"{moved} too, so it is not only the slowest requests."
    raise NotImplementedError(f"{type(clue).__name__} has no words")


def moves(clues: Sequence[kinds.ReadingMoved]) -> str:
    """Such as "prompt length rose from 1,024 to 2,048 tokens"."""
    told = []
    for clue in clues:
        metric, verb = metric_named(clue.metric), "fell" if clue.after < clue.before else "rose"
        label = metric.label if metric.label[:2].isupper() else metric.label.lower()
        told.append(f"{label} {verb} from {from_to(clue.before, clue.after, metric.unit)}")
    return some(told)


def _readings(clues: Sequence[kinds.ReadingMoved]) -> Iterator[str]:
    match clues[0].cause:
        case Cause.WORKLOAD:
            yield f"It was not the same test: {moves(clues)}."
            if not any(clue.clears_commits for clue in clues):
                yield "The engine may have done that, so the commits stay suspects."
        case Cause.ENVIRONMENT:
            yield f"The machine was in another state: {moves(clues)}."
        case Cause.CODE:
            yield f"The engine's {moves(clues)}."
        case _:
            yield f"At the same time, {moves(clues)}."


def _events(kind: str) -> str:
    return _EVENTS.get(kind, f"Events of kind {kind}")


def _stall(clue: kinds.Stall) -> str:
    history = ""
    if clue.seconds_before is not None:
        was = clue.seconds_before
        history = f", up from {number(was)} s," if was else ", absent before,"
    whom = "the run" if clue.placed else "a server that several runs share"
    seconds = f"{clue.seconds:,.0f}" if clue.seconds >= 3 else f"{clue.seconds:.1f}"
    sentence = f"{_events(clue.kind)}{history} stalled {whom} for {seconds} s"
    if clue.share is None:
        return f"{sentence}."
    amount = "little" if clue.cause == Cause.UNKNOWN else "most" if clue.share >= 0.5 else "part"
    return f"{sentence}: {amount} of the lost time ({100 * clue.share:.0f} %)."


def _went(clue: kinds.Difference) -> str:
    name = _CHOICES.get(clue.name, clue.name) if isinstance(clue, kinds.EngineChoice) else clue.name
    roles = [role for key in clue.keys if key.startswith("env.") for role in key.split(".")[1:-1]]
    if roles:
        name += f" ({some(roles)} {'roles' if len(roles) > 1 else 'role'})"
    return f"{name} went from {_value(clue.before)} to {_value(clue.after)}"


def _value(text: str | None) -> str:
    return "unset" if text is None else clip(text, 60) or "empty"


def _commonality(clue: kinds.Commonality) -> str:
    value = f"{clue.key}={clue.value}" if clue.key else clue.value
    phrase = _COMMONALITIES[clue.aspect].format(clip(value, 100))
    if clue.side:
        return f"{phrase} and {clue.side}"
    return f"{phrase}, not {some(clue.spared)}" if clue.spared else phrase


def _coincidences(clues: Sequence[kinds.Coincidence]) -> str:
    names = some([clue.name for clue in clues])
    if spared := min(clue.spared_with for clue in clues):
        return (
            f"Cause unknown: {names} changed, but did so too for {count(spared, 'case')} not hit."
        )
    if all(clue.hit_without for clue in clues):
        return f"Cause unknown: {names} changed, but for only some of the cases hit."
    return f"Cause unknown: {names} changed, but not in step with the cases hit."


def _successors(clues: Sequence[kinds.Successor]) -> str:
    name = clues[0].new_name
    if len(clues) == 1:
        return f"It may have been renamed to {name}; `perfsanity show` has the alias to add."
    return (
        f"{len(clues):,} of them may have been renamed, one to {name}; "
        "`perfsanity show` has the aliases to add."
    )
