"""Why a number moved: compare the runs after a change with those before it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import median

from analysis.explain.config_diff import (
    config_diff,
    describe,
    follows_commit,
    is_about_machine,
    knob_name,
)
from analysis.findings.changes import distance
from data.model.findings import Finding
from data.model.history import RunDetails
from data.model.metrics import metric_named
from data.model.records import Event
from data.model.words import Cause, Kind
from data.text import change_pct, clip, number, percent, short

Runs = Sequence[RunDetails]
THROUGHPUT = "output_token_throughput"
STALLS = {"jit_stall": "JIT cache misses", "stall": "Very long steps"}
NOTES = {
    "preemption": "KV-cache preemptions",
    "kv_cache_full": "Spells of a full KV cache with requests waiting",
    "error": "Caught errors",
}
# Stalls that account for less of the lost time than this are mentioned, not blamed.
MIN_SHARE = 0.2
HIT_RATE_JUMP = 10.0


def explain(
    finding: Finding,
    before: Runs,
    after: Runs,
    noises: dict[str, float],
    opinion: tuple[Cause, str] | None,
) -> None:
    """Fill in the evidence and the cause. `opinion` is what a rerun old commit showed."""
    evidence = finding.evidence
    evidence.has_logs = any(run.has_logs for run in after)
    evidence.moved = _moved(before, after, noises)
    # Each cause found overrides those before it: the more direct evidence comes later.
    logged = [run for run in before if run.has_logs], [run for run in after if run.has_logs]
    if evidence.has_logs and not evidence.drift:
        if finding.kind == Kind.REGRESSION:
            _explain_by_stalls(finding, *logged, _lost_seconds(before, after))
            _explain_by_events(finding, *logged)
        _explain_by_prefix_cache(finding, *logged)
    if finding.good_commit == finding.bad_commit:
        finding.cause = Cause.ENVIRONMENT
        evidence.reasons.append("The commit is the same as before, so the code is not the cause.")
    if not evidence.drift:
        explain_by_config(finding, before, after)
    if opinion and finding.cause != Cause.CONFIG:
        explain_by_rerun(finding, *opinion)
    evidence.reasons += _fewer_requests(before, after)
    if finding.cause == Cause.UNKNOWN and not evidence.reasons and not evidence.drift:
        looked = "the logs or config" if evidence.has_logs else "the config"
        lacking = "" if evidence.has_logs else ", and no logs came with these runs"
        evidence.reasons.append(f"Cause unknown: nothing differs in {looked}{lacking}.")
    evidence.reasons += _company(finding, after)


def explain_by_config(finding: Finding, before: Runs, after: Runs) -> None:
    evidence = finding.evidence
    evidence.config = config_diff([run.config for run in before], [run.config for run in after])
    new_commit = finding.good_commit != finding.bad_commit
    changes = [one for one in evidence.config if not (new_commit and follows_commit(one))]
    knobs = [change for change in changes if not is_about_machine(change)]
    if changes:
        finding.cause = Cause.CONFIG if knobs else Cause.ENVIRONMENT
        evidence.reasons.insert(0, f"The {finding.cause} changed: {describe(knobs or changes)}.")
        evidence.clues += [knob_name(change.key) for change in knobs or changes]


def explain_by_rerun(finding: Finding, cause: Cause, commit: str) -> None:
    if cause == Cause.ENVIRONMENT:
        finding.cause, finding.evidence.cleared = cause, True
        finding.evidence.reasons.insert(
            0,
            f"The older commit {short(commit)}, run again since, shows it too: "
            "the cause is in the environment, not the code.",
        )
    elif finding.good_commit != finding.bad_commit:
        finding.cause = cause
        finding.evidence.reasons.append(f"{short(commit)}, run since, is still at the old level.")


def stalled_seconds(run: RunDetails, kind: str) -> float:
    """Workers stall side by side, so the one that stalled longest sets the time lost."""
    by_log: dict[str, float] = {}
    for event in run.events:
        if event.kind == kind:
            by_log[event.source] = by_log.get(event.source, 0) + (event.seconds or 0)
    return max(by_log.values(), default=0.0)


def _explain_by_stalls(finding: Finding, before: Runs, after: Runs, lost: float | None) -> None:
    timed = {event.kind for run in after for event in run.events if event.seconds}
    for kind in sorted(timed):
        was, now = (
            _typical(stalled_seconds(run, kind) for run in runs) for runs in (before, after)
        )
        if now <= 1.5 * was:
            continue
        events = _events(after, lambda event, kind=kind: event.kind == kind)  # type: ignore[misc]
        history = f", up from {number(was)} s," if was else ", absent before," if before else ""
        opening = f"{STALLS.get(kind, _plain(kind))}{history} stalled"
        share = (now - was) / lost if lost else None
        if not all(event.placed for event in events):
            share = None
            ending = f"a server that several runs share for {now:.0f} s"
        elif share is None:
            ending = f"the run for {now:.0f} s"
        else:
            amount = "most" if share >= 0.5 else "part" if share >= MIN_SHARE else "little"
            ending = f"the run for {now:.0f} s: {amount} of the lost time "
            ending += f"({min(100 * share, 100):.0f} %)"
        finding.evidence.reasons.append(f"{opening} {ending}.")
        finding.evidence.events += events
        if share is None or share >= MIN_SHARE:
            finding.cause = Cause.CODE
            finding.evidence.clues.append(kind)


def _explain_by_events(finding: Finding, before: Runs, after: Runs) -> None:
    """Events that have no duration: are they new, or much more frequent?"""

    def label(event: Event) -> tuple[str, str]:
        return event.kind, event.signature if event.kind == "error" else ""

    untimed = {
        label(event)
        for run in after
        for event in run.events
        if not event.seconds and event.kind != "prefix_cache"
    }
    for kind, signature in sorted(untimed) if before else ():

        def matches(event: Event, wanted: tuple[str, str] = (kind, signature)) -> bool:
            return label(event) == wanted

        was, now = (
            _typical(sum(one.occurrences for one in run.events if matches(one)) for run in runs)
            for runs in (before, after)
        )
        if now < max(3 * was, 1):
            continue
        events = _events(after, matches)
        name = STALLS.get(kind) or NOTES.get(kind) or _plain(kind)
        history = f"grew from {number(was)} to" if was else "are new:"
        quote = f" ({clip(events[0].text, 120)})" if signature else ""
        finding.evidence.reasons.append(f"{name} {history} {number(now)} in a run{quote}.")
        finding.evidence.events += events
        finding.evidence.clues.append(signature or kind)
        if not signature:
            finding.cause = Cause.CODE


def _explain_by_prefix_cache(finding: Finding, before: Runs, after: Runs) -> None:
    rates = [
        [event.percent or 0 for run in runs for event in run.events if event.kind == "prefix_cache"]
        for runs in (before, after)
    ]
    if not all(rates):
        return
    was, now = map(median, rates)
    if (now - was) * (1 if finding.kind == Kind.IMPROVEMENT else -1) >= HIT_RATE_JUMP:
        finding.cause = Cause.ENVIRONMENT
        finding.evidence.clues.append("prefix_cache")
        finding.evidence.events += _events(after, lambda event: event.kind == "prefix_cache")
        finding.evidence.reasons.append(
            f"The prefix-cache hit rate went from {was:.0f} to {now:.0f} %: "
            "put this down to the cache, not to a change in speed."
        )


def _lost_seconds(before: Runs, after: Runs) -> float | None:
    """How much sooner the slow runs would have ended at the old throughput."""
    duration = _typical(run.duration_seconds for run in after)
    was, now = (_typical(run.values.get(THROUGHPUT) for run in runs) for runs in (before, after))
    return duration * (1 - now / was) if duration and 0 < now < was else None


def _fewer_requests(before: Runs, after: Runs) -> Iterator[str]:
    was, now = (_typical(run.requests_completed for run in runs) for runs in (before, after))
    if 0 < now < 0.99 * was and after[0].requests_asked is None:
        yield f"Completed requests fell from {was:.0f} to {now:.0f}, so some may have failed."


def _moved(before: Runs, after: Runs, noises: dict[str, float]) -> dict[str, float]:
    moved = {}
    for metric, noise in noises.items():
        was, now = (_typical(run.values.get(metric) for run in runs) for runs in (before, after))
        if was and now and distance(was, now) > max(4 * noise, 0.03):
            moved[metric] = change_pct(was, now) or 0.0
    return moved


def _company(finding: Finding, after: Runs) -> Iterator[str]:
    """Whether a few requests were hit or all of them, which points to different faults."""
    sign = 1 if finding.kind == Kind.REGRESSION else -1
    moved = {name: pct for name, pct in finding.evidence.moved.items() if pct * sign > 0}
    tails = [name for name in moved if name.endswith(("_p99", "_p95", "_p90"))]
    medians = [name for name in moved if name.endswith("_median")]
    verb = "rose" if sign > 0 else "fell"

    def told(names: list[str]) -> str:
        name = max(names, key=lambda name: (name == "ttft_p99", abs(moved[name])))
        return f"{metric_named(name).label} {verb} {percent(moved[name])}"

    if medians and finding.metric not in medians:
        yield f"{told(medians)}, so typical requests changed too."
    elif tails and not medians and any(name.endswith("_median") for name in after[0].values):
        if finding.metric in tails:
            yield "Median latencies held: only the tail moved."
        else:
            yield f"{told(tails)} while median latencies held: only the tail moved."


def _typical(values: Iterable[float | None]) -> float:
    known = [value for value in values if value is not None]
    return float(median(known)) if known else 0.0


def _events(runs: Runs, matches: Callable[[Event], bool]) -> list[Event]:
    """The matching events of the first run that has any."""
    return next(filter(None, (list(filter(matches, run.events)) for run in runs)))[:5]


def _plain(kind: str) -> str:
    return f"Events of kind {kind}"
