"""Synthetic findings. A commit is named by its night."""

from datetime import datetime, timedelta

from data.model.enums import Kind, State
from data.model.findings import Change, Explanation, Failure, Filing, Silence


def time_of(night):
    return datetime(2026, 1, 1, 2) + timedelta(days=night)


def record(fields):
    """The finding of this kind, from its own fields and those of its explanation and filing."""

    def of(struct, **more):
        return struct(
            **{name: fields[name] for name in struct.__struct_fields__ & fields.keys()} | more
        )

    kind = {Kind.FAILURE: Failure, Kind.MISSING: Silence}.get(fields["kind"], Change)
    return of(kind, explanation=of(Explanation), filing=of(Filing))


def finding(case, bad, good=None, until=None, after=900, evidence=None, **fields):
    good = bad - 1 if good is None else good
    defaults = {
        "case_name": case,
        "gpu": "B200",
        "branch": "main",
        "kind": Kind.REGRESSION,
        "state": State.CONFIRMED,
        "metric": "output_token_throughput",
        "good_commit": str(good),
        "bad_commit": str(bad),
        "good_time": time_of(good),
        "since": time_of(bad),
        "until": time_of(bad if until is None else until),
    }
    return record(defaults | {"before": 1000, "after": after} | (evidence or {}) | fields)
