"""Plotly figures. Colour never carries a meaning alone, and no two meanings are red and green."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from html import escape
from typing import Any

from plotly.subplots import make_subplots

from analysis.findings.trend import Mark, Trend
from data.model.findings import Finding
from data.model.words import Kind, State
from data.text import clip, number, one_line, short, signed

# Okabe and Ito's colours, which stay apart in every common kind of colour blindness.
PALETTE = ("#0f86cf", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#999933")
ALERT, GREY = "#e8650d", "#8b949e"
_SYMBOLS = ("circle", "square", "diamond", "pentagon", "hexagon", "star")
_FAILURE_SYMBOLS = {
    "failed": "x",
    "hung": "hourglass",
    "degraded": "triangle-down-open",
    "infra": "circle-open",
}


def plain(text: object) -> str:
    """Plotly reads HTML tags and `%{...}` in its labels, and TeX between dollar signs."""
    return escape(one_line(str(text)), quote=False).replace("%{", "%&#123;").replace("$", "&#36;")


def styled(figure: Any, height: int, **layout: Any) -> Any:
    margin = {"l": 0, "r": 8, "t": 28, "b": 0}
    legend = {"orientation": "h", "x": 0, "y": 1.0, "yanchor": "bottom"}
    return figure.update_layout({"height": height, "margin": margin, "legend": legend} | layout)


def _faint(colour: str, opacity: float) -> str:
    return "rgba({},{},{},{})".format(*bytes.fromhex(colour[1:]), opacity)


def _marks(marks: Sequence[Mark], notes: Sequence[str], **style: Any) -> dict[str, Any]:
    return {
        "type": "scatter",
        "x": [mark.time for mark in marks],
        "customdata": [mark.run_id for mark in marks],
        "hovertext": [
            f"{plain(short(mark.commit))}, {mark.time:%d %b %H:%M}<br>{note}"
            for mark, note in zip(marks, notes, strict=True)
        ],
        "hoverinfo": "text",
    } | style


def _traces(
    trend: Trend, number_: int, events: Mapping[int, str], since: datetime | None
) -> list[dict[str, Any]]:
    colour, name = PALETTE[number_ % len(PALETTE)], plain(trend.lane.gpu)
    first = sum(mark.time < since for mark in trend.points) if since else 0
    points, values, levels = trend.points[first:], trend.values[first:], trend.levels[first:]
    times, band = [mark.time for mark in points], 2 * trend.noise * abs(levels)
    quiet = {
        "type": "scatter",
        "x": times,
        "mode": "lines",
        "hoverinfo": "skip",
        "showlegend": False,
        "legendgroup": name,
    }
    notes = [f"{name}: {value:,.6g} {plain(trend.metric.unit)}" for value in values]
    size = 6 if len(points) <= 150 else 3
    steady = {"unselected": {"marker": {"opacity": 1}}, "selected": {"marker": {"size": 12}}}
    traces = [
        quiet | {"y": levels - band, "line": {"width": 0, "shape": "hv"}},
        quiet
        | {
            "y": levels + band,
            "line": {"width": 0, "shape": "hv"},
            "fill": "tonexty",
            "fillcolor": _faint(colour, 0.15),
        },
        quiet | {"y": levels, "line": {"width": 1, "dash": "dot", "color": colour, "shape": "hv"}},
        _marks(
            points,
            notes,
            y=values,
            name=name,
            legendgroup=name,
            mode="lines+markers",
            line={"width": 1.3, "color": colour},
            marker={"size": size, "symbol": _SYMBOLS[number_ % len(_SYMBOLS)]},
            **steady,
        ),
    ]
    if eventful := [at for at, mark in enumerate(points) if mark.run_id in events]:
        marker = {"symbol": "diamond-open", "size": 13, "color": ALERT, "line": {"width": 1.5}}
        told = [f"{notes[at]}<br>{plain(events[points[at].run_id])}" for at in eventful]
        traces.append(
            _marks(
                [points[at] for at in eventful],
                told,
                y=values[eventful],
                name="log events",
                mode="markers",
                marker=marker,
                **steady,
            )
        )
    for status, symbol in _FAILURE_SYMBOLS.items():
        failed = [
            mark
            for mark in trend.failures
            if mark.status == status and (not since or mark.time >= since)
        ]
        if failed:
            # At the height of the level they interrupt: a failure is not a zero.
            heights = [
                levels[max(sum(time <= mark.time for time in times) - 1, 0)] if times else 0
                for mark in failed
            ]
            marker = {"symbol": symbol, "size": 11, "color": ALERT}
            told = [f"{name}: {status}, no value"] * len(failed)
            traces.append(
                _marks(
                    failed, told, y=heights, name=status, mode="markers", marker=marker, **steady
                )
            )
    return traces


def trends(
    rows: Sequence[Sequence[Trend]],
    events: Mapping[int, str],
    since: datetime | None,
    row_height: int = 260,
) -> Any:
    """A row for each metric, on one time axis, with the GPUs overlaid."""
    figure = make_subplots(
        rows=len(rows), cols=1, shared_xaxes=True, vertical_spacing=0.08 / len(rows) * 2
    )
    named = set()
    for row, overlaid in enumerate(rows, 1):
        for position, trend in enumerate(overlaid):
            traces = _traces(trend, position, events, since)
            for trace in traces:
                trace.setdefault("showlegend", trace.get("name") not in named)
                named.add(trace.get("name"))
            figure.add_traces(traces, rows=row, cols=1)
            for at, change in trend.changes:
                if not since or trend.points[at].time >= since:
                    sign = "▼" if change.after_value < change.before_value else "▲"
                    text = f"{sign} {signed(change.change_pct)}" + "?" * (
                        change.state == State.SUSPECTED
                    )
                    colour = ALERT if change.direction == Kind.REGRESSION else GREY
                    figure.add_annotation(
                        x=trend.points[at].time,
                        y=float(trend.values[at]),
                        text=text,
                        font={"color": colour, "size": 12},
                        showarrow=False,
                        xanchor="right",
                        xshift=-9,
                        yshift=-13 * position,
                        row=row,
                        col=1,
                    )
        figure.update_yaxes(autorangeoptions_include=_calm_span(overlaid[0]), row=row, col=1)
        metric = overlaid[0].metric
        title = plain(clip(metric.label, 40)) + f", {plain(metric.unit)}" * bool(metric.unit)
        figure.update_yaxes(
            title=title, separatethousands=True, exponentformat="none", row=row, col=1
        )
    return styled(
        figure,
        row_height * len(rows) + 50,
        dragmode="zoom",
        clickmode="event+select",
        hovermode="closest",
    )


def _calm_span(trend: Trend) -> list[float]:
    """A calm series should look calm, so its axis always spans a tenth of its level."""
    return [factor * float(level) for level in trend.levels[-1:] for factor in (0.95, 1.05)]


def _lead_in(trend: Trend, finding: Finding, points: int) -> datetime | None:
    before = [mark.time for mark in trend.points if mark.time < finding.since]
    return before[-points] if len(before) >= points else None


def incident(
    trend: Trend,
    finding: Finding,
    commits: tuple[str | None, str | None],
    events: Mapping[int, str],
    until: datetime,
) -> Any:
    figure = trends([[trend]], events, _lead_in(trend, finding, 45), row_height=290)
    start = trend.time_of(commits[0], last=True) if commits[0] != commits[1] else None
    start, end = (
        start or finding.good_time,
        (trend.time_of(commits[1]) if start else None) or finding.since,
    )
    if finding.kind == Kind.MISSING:
        end = finding.recovered_time or until
    if start:
        name = "no runs" if finding.kind == Kind.MISSING else "suspect range"
        figure.add_shape(
            type="rect",
            x0=start,
            x1=end,
            y0=0,
            y1=1,
            yref="paper",
            fillcolor=_faint(ALERT, 0.2),
            line_width=0,
            layer="below",
            name=name,
            showlegend=True,
        )
        figure.add_scatter(
            x=[end],
            y=trend.values[-1:],
            mode="markers",
            opacity=0,
            hoverinfo="skip",
            showlegend=False,
        )
    for name, level in (("before", finding.evidence.before), ("after", finding.evidence.after)):
        if level is not None:
            figure.add_annotation(
                x=1,
                xref="paper",
                y=level,
                text=f"{name} {number(level)}",
                showarrow=False,
                xanchor="left",
            )
    return figure.update_layout(margin={"r": 90 if finding.metric else 8})
