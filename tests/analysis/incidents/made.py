"""Findings made by hand. A commit is named by its night."""

from datetime import datetime, timedelta

from data.model.findings import Evidence, Finding
from data.model.words import Kind, State


def time_of(night):
    return datetime(2026, 1, 1, 2) + timedelta(days=night)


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
        "evidence": Evidence(before=1000, after=after, **(evidence or {})),
    }
    return Finding(**defaults | fields)
