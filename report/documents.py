"""Incidents, series and runs as plain data, for `--format json` and for coding agents."""

from collections.abc import Mapping
from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING, Any

import msgspec

from analysis.explain.sentences import sentences
from data.model.findings import Change, Failure, Incident, Member
from data.model.records import Event
from data.model.suspects import Suspect
from report.detail import Detail
from report.news import Situation

if TYPE_CHECKING:
    from analysis.fleet.trend import Trend
    from data.model.history import RunDetails

Document = dict[str, Any]
# Those of the `incidents` view.
_COLUMNS = """incident_id kind state triage cause summary branch last_good_commit first_bad_commit
    recovered_commit case_count worst_change_pct bug_url since is_open needs_attention priority
    assignee culprit_commit fix_commit""".split()  # noqa: SIM905


def of_incident(incident: Incident) -> Document:
    """Its columns, and the case that its summary tells of."""
    columns = {name: getattr(incident, name) for name in _COLUMNS}
    return columns | {"case_name": incident.lead.case_name, "gpu": incident.lead.gpu}


def of_situation(situation: Situation, guesses: Mapping[int, Suspect]) -> Document:
    doubts = situation.doubts
    return {
        "incidents": [
            of_incident(incident) | {"best_guess": guess and _of_suspect(guess)}
            for incident in situation.incidents
            if incident.is_open
            for guess in [guesses.get(incident.incident_id)]
        ],
        "freshness": situation.freshness.sentence,
        "unverified": [lane._asdict() | {"reason": why} for lane, why in doubts.unverified.items()],
        "beyond_limits": [
            breach.lane._asdict()
            | {"metric": breach.metric.name, "limit": breach.limit, "value": breach.value}
            for breach in situation.breaches
        ],
        "is_synthetic": situation.is_demo,
    }


def of_detail(detail: Detail, series: Document | None) -> Document:
    incident, found = detail.incident, detail.incident.lead.explanation
    clues = [clue for member in detail.members for clue in member.finding.explanation.clues]
    alike = {(type(clue), clue.label): clue for clue in reversed([*clues, *incident.frame.clues])}
    return of_incident(incident) | {
        "clues": [
            {"kind": type(clue).__name__, "cause": clue.cause, "text": " ".join(sentences([clue]))}
            for clue in reversed(alike.values())
        ],
        "log_lines": list(map(_of_event, detail.events)),
        "log_paths": sorted({event.source for event in detail.events} | set(detail.log_paths)),
        "last_lines": detail.last_lines,
        "suspects": list(map(_of_suspect, detail.suspects)),
        "knows_every_suspect": detail.knows_every_suspect,
        "config_diff": msgspec.to_builtins(found.config),
        "cases": list(map(_of_member, detail.members)),
        "series": series,
        "notes": incident.frame.notes,
        "url": detail.job_url,
        "command": detail.command,
    }


def of_series(trend: "Trend", start: datetime, end: datetime) -> Document:
    values = dict(zip(trend.points, trend.values.tolist(), strict=True))
    marks = sorted([*trend.points, *trend.failures], key=lambda mark: mark.time)
    return trend.lane._asdict() | {
        "metric": trend.metric.name,
        "unit": trend.metric.unit,
        "noise_pct": round(100 * trend.noise, 2),
        "points": [
            {"run_id": mark.run_id, "commit_sha": mark.commit, "time": mark.time}
            | {"status": mark.status, "value": values.get(mark)}
            for mark in marks
            if start <= mark.time <= end
        ],
        "notes": [
            {"time": time, "text": text} for time, text in trend.notes if start <= time <= end
        ],
    }


def of_run(run: "RunDetails") -> Document:
    facts = ("run_id", "case_name", "gpu", "commit_sha", "run_time", "status", "source")
    return {name: getattr(run, name) for name in facts} | {
        "log_lines": list(map(_of_event, run.events)),
        "last_lines": run.last_lines,
        "values": run.values,
        "url": run.config.get("url"),
        "command": run.config.get("command"),
    }


def _of_event(event: Event) -> Document:
    names = ("kind", "source", "line", "text", "occurrences", "seconds")
    return {name: getattr(event, name) for name in names}


def _of_suspect(suspect: Suspect) -> Document:
    fields = asdict(suspect)
    return {"commit_sha": fields.pop("sha")} | fields


def _of_member(member: Member) -> Document:
    finding = member.finding
    told: Document = member.lane._asdict() | {"state": finding.state, "triage": member.triage}
    if isinstance(finding, Change):
        told |= {"metric": finding.metric, "before": finding.before, "after": finding.after}
        told["change_pct"] = finding.size_pct
    elif isinstance(finding, Failure):
        told |= {"status": finding.status, "error": finding.signature}
    runs = finding.explanation
    return told | {
        "last_good_commit": finding.good_commit,
        "first_bad_commit": finding.bad_commit,
        "last_good_run_id": next(reversed(runs.good_runs), None),
        "first_bad_run_id": next(iter(runs.bad_runs), None),
    }
