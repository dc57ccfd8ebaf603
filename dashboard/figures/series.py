"""Series over time, with their levels, changes and failed runs."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from analysis.fleet.trend import Mark, Trend
from dashboard.figures import (
    ALERT,
    GREY,
    UNDIMMED,
    Trace,
    axis,
    exact,
    faint,
    figure,
    look,
    plain,
    stacked,
)
from data.model.enums import Kind, State, Status
from data.model.findings import Change, Finding
from data.text import clip, number, short, signed

# By run id: what `lookups.run_hovers` gives.
Hovers = Mapping[int, Mapping[str, Any]]
POINTS_BEFORE = 45
_FAILURE_SYMBOLS = {
    Status.FAILED: "x",
    Status.HUNG: "hourglass",
    Status.DEGRADED: "triangle-down-open",
    Status.INFRA: "circle-open",
}


def _runs(marks: Sequence[Mark], told: Sequence[str], hovers: Hovers, **style: Any) -> Trace:
    """Draw runs as marks.

    A run made late is drawn where its commit belongs, so its time comes from the hovers.
    """
    hover = [
        f"{plain(short(mark.commit))}, {hovers[mark.run_id]['run_time']:%-d %b %H:%M} UTC"
        f"<br>{words}"
        for mark, words in zip(marks, told, strict=True)
    ]
    places = {"x": [mark.time for mark in marks], "customdata": [mark.run_id for mark in marks]}
    return places | {"hovertext": hover, "hoverinfo": "text", "mode": "markers"} | UNDIMMED | style


def _told(trend: Trend, mark: Mark, value: float, hovers: Hovers) -> str:
    """The text of a point.

    A point opens the last of its repeats, whose value may not be their median.
    """
    own, events = hovers[mark.run_id]["values"][trend.metric.name], hovers[mark.run_id]["events"]
    lines = [f"{trend.lane.gpu}: {exact(own)} {trend.metric.unit}"]
    if own != value:
        lines.append(f"Drawn at {exact(value)}, the median of its repeats")
    return "<br>".join(map(plain, filter(None, [*lines, events])))


def _traces(trend: Trend, position: int, hovers: Hovers, since: datetime) -> list[Trace]:
    (colour, symbol), name = look(position), plain(trend.lane.gpu)
    first = sum(mark.time < since for mark in trend.points)
    points, values, levels = trend.points[first:], trend.values[first:], trend.levels[first:]
    # A level is drawn from its ends alone, which the browser does much sooner.
    steps = np.diff(levels, prepend=np.nan, append=np.nan) != 0
    ends = np.flatnonzero(steps[:-1] | steps[1:])
    times, levels = [points[at].time for at in ends], levels[ends]
    band = 2 * trend.noise * abs(levels)
    quiet = {"x": times, "mode": "lines", "hoverinfo": "skip", "legendgroup": name}
    edge = quiet | {"line": {"width": 0, "shape": "hv"}}
    told = [_told(trend, *point, hovers) for point in zip(points, values, strict=True)]
    line = {
        "mode": "lines+markers",
        "line": {"width": 1.3, "color": colour},
        "marker": {"size": 6 if len(points) <= 150 else 3, "symbol": symbol},
    }
    traces: list[Trace] = [
        edge | {"y": levels - band},
        edge | {"y": levels + band, "fill": "tonexty", "fillcolor": faint(colour, 0.15)},
        quiet | {"y": levels, "line": {"width": 1, "dash": "dot", "color": colour, "shape": "hv"}},
        _runs(points, told, hovers, y=values, name=name, legendgroup=name, **line),
    ]
    if eventful := [at for at, mark in enumerate(points) if hovers[mark.run_id]["events"]]:
        marker = {"symbol": "diamond-open", "size": 13, "color": ALERT, "line": {"width": 1.5}}
        marks, words = [points[at] for at in eventful], [told[at] for at in eventful]
        traces.append(_runs(marks, words, hovers, y=values[eventful], name="events", marker=marker))
    for status, sign in _FAILURE_SYMBOLS.items():
        if failed := [
            failure
            for failure in trend.failures
            if failure.status == status and failure.time >= since
        ]:
            words = [f"{name}: {status}, no value"] * len(failed)
            heights = [_level_at(trend, mark.time) for mark in failed]
            marker = {"symbol": sign, "size": 11, "color": ALERT}
            traces.append(_runs(failed, words, hovers, y=heights, name=status, marker=marker))
    return traces


def _level_at(trend: Trend, time: datetime) -> float | None:
    """The height at which to draw a time.

    A run with no value is drawn at the level that it interrupts: it is not a zero.
    """
    before = sum(mark.time <= time for mark in trend.points)
    return float(trend.levels[max(before - 1, 0)]) if trend.points else 0.0


def _labels(trend: Trend, position: int, since: datetime) -> list[dict[str, Any]]:
    labels = []
    for at, change in trend.changes:
        if trend.points[at].time >= since:
            sign = "▼" if change.after_value < change.before_value else "▲"
            doubt = "?" if change.state == State.SUSPECTED else ""
            colour = ALERT if change.direction == Kind.REGRESSION else GREY
            text = f"{sign} {signed(change.change_pct)}{doubt}"
            labels.append(_label(text, colour, trend.points[at].time, trend.values[at], position))
    return labels


def _label(text: str, colour: str, time: datetime, height: float, position: int) -> dict[str, Any]:
    place = {"x": time, "y": height, "xanchor": "right", "xshift": -9, "yshift": -13 * position}
    return {"text": text, "font": {"color": colour, "size": 12}, "showarrow": False} | place


def _notes(drawn: Sequence[Trend], since: datetime) -> tuple[list[Trace], list[Trace]]:
    """A line and a label for each note in the time that is shown."""
    times = [mark.time for trend in drawn for mark in (*trend.points, *trend.failures)]
    start = max(since, min(times, default=datetime.max))
    notes = sorted({note for trend in drawn for note in trend.notes if note[0] >= start})
    lines = [
        {"type": "line", "x0": time, "x1": time, "y0": 0, "y1": 1, "yref": "paper"}
        | {"line": {"width": 1, "dash": "dash", "color": GREY}}
        for time, _ in notes
    ]
    labels = [
        _label(plain(clip(text, 40)), GREY, time, 1, place % 3)
        | {"yref": "paper", "yanchor": "top", "xshift": -2, "hovertext": plain(text)}
        for place, (time, text) in enumerate(notes)
    ]
    return lines, labels


def _value_axis(overlaid: Sequence[Trend]) -> dict[str, Any]:
    metric = overlaid[0].metric
    levels = [float(level) for trend in overlaid for level in trend.levels[-1:]]
    if not levels:
        return axis("No result", showticklabels=False, showgrid=False, zeroline=False)
    # A calm series should look calm, so its axis always spans a tenth of its level.
    calm = {"include": [0.95 * levels[0], 1.05 * levels[0]]}
    return axis(", ".join(filter(None, [metric.label, metric.unit])), autorangeoptions=calm)


def _time_axis(drawn: Sequence[Trend]) -> dict[str, Any]:
    """The options of a time axis. Around a lone run, Plotly would count milliseconds."""
    times = [mark.time for trend in drawn for mark in (*trend.points, *trend.failures)]
    return {"autorangeoptions": {"include": [max(times) - timedelta(days=3)]}} if times else {}


def _with_legend(traces: Sequence[Trace]) -> list[Trace]:
    """The traces, with each name in the legend once."""
    first = {trace["name"]: trace for trace in reversed(traces) if "name" in trace}
    return [trace | {"showlegend": first.get(trace.get("name")) is trace} for trace in traces]


def trends(
    rows: Sequence[Sequence[Trend]], hovers: Hovers, since: datetime, excluded: Sequence[Mark] = ()
) -> Any:
    """A row for each metric, on one time axis, with the GPUs overlaid."""
    traces, labels = [], []
    for row, overlaid in enumerate(rows, 1):
        for position, trend in enumerate(overlaid):
            traces += [
                trace | {"yaxis": f"y{row}"} for trace in _traces(trend, position, hovers, since)
            ]
            labels += [label | {"yref": f"y{row}"} for label in _labels(trend, position, since)]
    if shown := [mark for mark in excluded if mark.time >= since]:
        heights = [_level_at(rows[0][0], mark.time) for mark in shown]
        marker = {"symbol": "square-x-open", "size": 11, "color": GREY}
        times = {mark.run_id: {"run_time": mark.time} for mark in shown}
        words = ["excluded"] * len(shown)
        traces.append(_runs(shown, words, times, y=heights, name="excluded", marker=marker))
    layout = stacked(list(map(_value_axis, rows)))
    layout["xaxis"] |= _time_axis(rows[0])
    height = 240 * len(rows) + 60 if any(trend.points for trend in rows[0]) else 130 * len(rows)
    lines, remarks = _notes(rows[0], since)
    return figure(
        _with_legend(traces), height, annotations=labels + remarks, shapes=lines, **layout
    )


def incident(
    trend: Trend, finding: Finding, span: tuple[datetime, datetime] | None, hovers: Hovers
) -> Any:
    """The series that an incident's sentence is about. It has levels, but no second size."""
    before = [mark.time for mark in trend.points if mark.time < finding.since]
    since = before[-POINTS_BEFORE] if len(before) > POINTS_BEFORE else datetime.min
    traces = _with_legend(_traces(trend, 0, hovers, since))
    shapes, labels = [], []
    if span:
        name = "no runs" if finding.kind == Kind.MISSING else "suspect range"
        area = {"x0": span[0], "x1": span[1], "y0": 0, "y1": 1, "yref": "paper", "layer": "below"}
        paint = {"fillcolor": faint(ALERT, 0.2), "line": {"width": 0}}
        shapes.append(area | paint | {"type": "rect", "name": name, "showlegend": True})
    if isinstance(finding, Change):
        latest = {"latest": finding.level} if finding.level != finding.after else {}
        for name, level in {"before": finding.before, "after": finding.after, **latest}.items():
            edge = {"x": 1, "xref": "paper", "xanchor": "left", "y": level, "showarrow": False}
            labels.append(edge | {"text": f"{name} {number(level)}"})
    margin = {"l": 0, "r": 84 if labels else 8, "t": 28, "b": 0}
    lines, remarks = _notes([trend], since)
    layout = {
        "shapes": shapes + lines,
        "annotations": labels + remarks,
        "margin": margin,
        "xaxis": _time_axis([trend]),
    }
    return figure(traces, 300 if trend.points else 130, yaxis=_value_axis([trend]), **layout)
