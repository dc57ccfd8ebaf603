"""A comparison as sentences and tables, for the terminal, Markdown and the dashboard."""

from itertools import groupby, islice
from typing import Self

from analysis.explain.kernel_sentences import tell
from data.model.comparison import (
    BrokenLimit,
    CaseFailure,
    CaseKernels,
    Comparison,
    Geomeans,
    Outcome,
    Relation,
    Rollup,
    Verdict,
    name_of,
)
from data.model.metrics import metric_named
from data.text import count, number, short, signed, some
from report.profiles import kernel_caption, kernel_rows

# With more series than this, those that did not move are only counted.
FEW = 20
# How many of the others are listed then, the largest first. Every drop is.
MOST_SHOWN = {
    Outcome.IMPROVEMENT: 50,
    Outcome.BLIP: 10,
    Outcome.TOO_NOISY: 5,
    Outcome.NO_HISTORY: 5,
    Outcome.UNCHANGED: 0,
}
# The metrics that most cases have get a geometric mean in the text. JSON has them all.
MOST_METRICS = 4
_RELATIONS = {
    Relation.INFRA: "infrastructure: cannot tell; run it again",
    Relation.DIFFERENT: "another error than the base's",
    Relation.RETRIED: "a first try failed, and the next ran well",
}
_BETWEEN_GPUS = {Outcome.REGRESSION: "worse", Outcome.IMPROVEMENT: "better"}


class Link(str):
    """A cell that Markdown shows as a link."""

    url: str | None

    def __new__(cls, text: str, url: str | None) -> Self:
        link = super().__new__(cls, text)
        link.url = url
        return link


Row = dict[str, str]


def title(result: Comparison) -> str:
    def named(name: str, commit: str) -> str:
        is_its_hash = commit.startswith(name.lower()) or name.startswith(commit)
        return short(commit) if is_its_hash else f"{name} ({short(commit)})"

    return f"{named(result.head_name, result.head)} against {named(result.base_name, result.base)}"


def headline(result: Comparison) -> list[str]:
    """One line for each metric's geometric mean."""
    return [
        f"{metric_named(name).label} {signed(result.geomean_pct[name])} (95 % interval "
        f"{_interval(result, name)}), {_over(result.geomean_cases[name])}"
        for name in leading_metrics(result)
    ]


def tables(result: Comparison, *, everything: bool = False) -> dict[str, list[Row]]:
    """A comparison's tables.

    By title, in the order of reading. A table with no rows is left out.
    """
    shown = result.verdicts
    if not everything and len(shown) > FEW:
        groups = groupby(shown, lambda one: one.verdict)
        shown = [
            verdict for outcome, own in groups for verdict in islice(own, MOST_SHOWN.get(outcome))
        ]
    metrics_title = "Metrics"
    if hidden := len(result.verdicts) - len(shown):
        metrics_title += f" ({hidden:,} more in --format json, none a regression)"
    rollup, leading = result.rollup if len(result.rollup) > 1 else [], leading_metrics(result)
    skipped = set(result.skipped)
    found: dict[str, list[Row]] = {
        "By model and GPU": [_rollup_row(row, leading) for row in rollup if row.geomean_pct],
        "Failures": list(map(_failure_row, result.failures)),
        "Limits": list(map(_limit_row, result.limits)),
        "Not fixed": [{"Case": name} for name in result.not_fixed],
        metrics_title: [_verdict_row(verdict, result.of_gpus) for verdict in shown],
        **{_kernels_title(kernel): kernel_rows(kernel.diff) for kernel in result.kernels},
        "Incidents between the two": [
            {
                "Incident": Link(str(incident.incident_id), incident.url),
                "Kind": incident.kind,
                "State": incident.state,
                "Summary": incident.summary,
            }
            for incident in result.incidents
        ],
        "Unverified": [
            {"Case": case.case_name, "GPU": case.gpu, "Why": _advisory(case.reason, case.advisory)}
            for case in result.unverified
        ],
        "Skipped by the head": [{"Case": name} for name in result.skipped],
        "Only the base ran": [{"Case": name} for name in result.only_base if name not in skipped],
        "Only the head ran": [{"Case": name} for name in result.only_head],
        "Config diff": [
            {
                "Key": difference.what,
                "Base": difference.base or "(unset)",
                "Head": difference.head or "(unset)",
                "Cases": some(difference.cases, 2),
            }
            for difference in result.config
        ],
        "New events": [
            {"Kind": event.what, "Event": event.head or "", "Cases": some(event.cases, 2)}
            for event in result.new_events
        ],
    }
    return {heading: rows for heading, rows in found.items() if rows}


def captions(result: Comparison) -> dict[str, str]:
    """The sentences that go above a table, by its title."""
    return {
        _kernels_title(kernel): f"{tell(kernel.diff)} {kernel_caption(kernel.diff)}"
        for kernel in result.kernels
    }


def verdict_words(verdict: Verdict, of_gpus: bool = False) -> str:
    words: str = _BETWEEN_GPUS.get(verdict.verdict, verdict.verdict) if of_gpus else verdict.verdict
    notes = [verdict.note] if verdict.note else []
    if verdict.base_repeats_needed:
        notes.insert(0, f"{verdict.repeats_needed} runs of each side would settle it")
    elif verdict.repeats_needed:
        notes.insert(0, f"{verdict.repeats_needed} runs of the head would settle it")
    words = _advisory(words, verdict.advisory)
    return f"{words}: {'; '.join(notes)}" if notes else words


def failure_words(failure: CaseFailure) -> str:
    words = _RELATIONS.get(failure.relation, failure.relation)
    return _advisory(words, failure.advisory)


def limit_words(one: BrokenLimit) -> str:
    """Say how a limit is broken.

    The value is given in full, since rounding could hide the difference.
    """
    limit = f"{one.limit:,.12g}"
    if one.head is None:
        return _advisory(f"not measured, though it has a limit of {limit}", one.advisory)
    side = "below" if one.head < one.limit else "above"
    return _advisory(f"{one.head:,.7g} is {side} the limit of {limit}", one.advisory)


def _kernels_title(kernels: CaseKernels) -> str:
    return f"Kernels of {name_of(kernels.place)}"


def _advisory(words: str, is_advisory: bool) -> str:
    return f"{words} (advisory)" if is_advisory else words


def leading_metrics(result: Comparison) -> list[str]:
    return sorted(result.geomean_cases, key=lambda name: -result.geomean_cases[name])[:MOST_METRICS]


def _interval(means: Geomeans, name: str) -> str:
    return "{:+,.1f} to {:+,.1f}".format(*means.geomean_interval_pct[name])


def _over(cases: int) -> str:
    return f"geometric mean of {count(cases, 'case')}" if cases > 1 else "in 1 case"


def _rollup_row(rollup: Rollup, metrics: list[str]) -> Row:
    row: Row = {
        "Model": rollup.model or "(not stated)",
        "GPU": rollup.gpu,
        "Cases": f"{rollup.cases:,}",
    }
    for name in metrics:
        pct = rollup.geomean_pct.get(name)
        text = "" if pct is None else f"{signed(pct)} ({_interval(rollup, name)})"
        # Two metrics can have one label, as a throughput of unstated kind has.
        label = metric_named(name).label
        row[name if label in row else label] = text
    return row


def _failure_row(failure: CaseFailure) -> Row:
    return {
        "Case": failure.case_name,
        "GPU": failure.gpu,
        "Failure": failure_words(failure),
        "Base": failure.base or "",
        "Head": failure.head or "ok",
    }


def _limit_row(limit: BrokenLimit) -> Row:
    label = metric_named(limit.metric).label
    return {"Case": limit.case_name, "GPU": limit.gpu, "Metric": label, "Head": limit_words(limit)}


def _verdict_row(verdict: Verdict, of_gpus: bool) -> Row:
    row: Row = {
        "Case": verdict.case_name,
        "GPU": verdict.gpu,
        "Metric": metric_named(verdict.metric).label,
        "Base": "" if verdict.base is None else number(verdict.base),
        "Head": number(verdict.head),
        "Change": signed(verdict.change_pct),
        "Noise": "" if verdict.noise_pct is None else f"{verdict.noise_pct:.1f} %",
        "Verdict": verdict_words(verdict, of_gpus),
    }
    if of_gpus:
        del row["GPU"]
    return row
