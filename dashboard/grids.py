"""Figures that show many cases at once: coverage by night, and a sweep before and after."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import Any

import plotly.graph_objects as go

from analysis.gate.verdicts import Verdict
from dashboard.figures import GREY, PALETTE, plain, styled
from data.model.findings import Finding, LaneRow
from data.model.metrics import metric_named
from data.text import clip

# Each state with its colour and the sign that says the same without colour.
STATES = {
    "ok": ("rgba(15,134,207,0.3)", "·"),
    "degraded": ("#e6b800", "▽"),
    "failed": ("#e8650d", "✕"),
    "hung": ("#d983c3", "H"),
    "infra": ("#8f9bb3", "!"),
    "missing": ("#c4cad1", "○"),
}
NIGHTLY = 0.85
Grid = dict[tuple[str, str], dict[date, str]]
_CONCURRENCY = re.compile(r"(?<![A-Za-z])(?:con(?:c(?:urrency)?)?|c)[=~_-]?(\d+)")


def coverage_grid(
    lanes: Sequence[LaneRow],
    nights: Sequence[tuple[str, str, date, str]],
    silences: Sequence[Finding],
    days: Sequence[date],
) -> Grid:
    """Each case's state on each night, with the troubled ones first."""
    grid: Grid = {lane.key[:2]: {} for lane in lanes}
    for silence in silences:
        end = (silence.recovered_time or datetime.max).date()
        grid.get(silence.lane[:2], {}).update(
            {day: "missing" for day in days if silence.since.date() <= day < end}
        )
    for case, gpu, night, status in nights:
        grid.get((case, gpu), {})[night] = status
    for states in grid.values():
        # One skipped night is too short for an incident, but shows in a case that runs nightly.
        span = [day for day in days if states and min(states) <= day <= max(states)]
        if len(states) >= NIGHTLY * len(span):
            states.update({day: "missing" for day in span if day not in states})

    def latest_trouble(states: dict[date, str]) -> tuple[bool, date]:
        """A case that has not run at all in these nights is old news, and goes last."""
        bad = [night for night, state in states.items() if state != "ok"]
        return bool(set(states.values()) - {"missing"}), max(bad, default=date.min)

    return dict(sorted(grid.items(), key=lambda item: latest_trouble(item[1]), reverse=True))


def last_days(newest: datetime, count: int) -> list[date]:
    return [(newest - timedelta(days=ago)).date() for ago in reversed(range(count))]


def coverage(grid: Grid, days: Sequence[date]) -> Any:
    order = list(STATES)
    names = [f"{plain(clip(case, 55))} · {plain(gpu)}" for case, gpu in grid]
    states = [[row.get(day) for day in days] for row in grid.values()]
    scale = [
        [(at + edge) / len(order), STATES[name][0]]
        for at, name in enumerate(order)
        for edge in (0, 1)
    ]
    heatmap = go.Heatmap(
        x=days,
        z=[[state and order.index(state) for state in row] for row in states],
        text=[
            [STATES[state][1] if state and state != "ok" else "" for state in row] for row in states
        ],
        hovertext=[
            [f"{name}<br>{day:%d %b}: {state}" for day, state in zip(days, row, strict=True)]
            for name, row in zip(names, states, strict=True)
        ],
        **{"colorscale": scale, "zmin": -0.5, "zmax": len(order) - 0.5, "showscale": False},
        **{
            "texttemplate": "%{text}",
            "textfont": {"size": 12, "color": "#1f2328"},
            "hoverinfo": "text",
            "hoverongaps": False,
            "xgap": 2,
            "ygap": 2,
        },
    )
    figure = go.Figure(heatmap)
    for name, (colour, sign) in STATES.items():
        marker = {"symbol": "square", "size": 12, "color": colour}
        figure.add_scatter(
            x=[None],
            y=[None],
            mode="markers",
            marker=marker,
            name=name if name == "ok" else f"{sign} {name}",
        )
    figure.update_yaxes(
        tickvals=list(range(len(names))),
        ticktext=names,
        range=[len(names) - 0.5, -0.5],
        showgrid=False,
        zeroline=False,
    )
    figure.update_xaxes(tickformat="%-d %b", showgrid=False)
    return styled(figure, 22 * len(names) + 80)


def sweeps(verdicts: Sequence[Verdict]) -> dict[str, list[tuple[int, Verdict, Verdict]]]:
    """Cases whose names differ only in concurrency, each with its throughput and a latency."""
    by_case = defaultdict(list)
    for verdict in verdicts:
        by_case[verdict.case_name, verdict.gpu].append(verdict)
    found = defaultdict(list)
    for (case, gpu), own in by_case.items():
        rates = [one for one in own if metric_named(one.metric).higher_is_better]
        latencies = [one for one in own if metric_named(one.metric).unit == "ms"]
        if (load := _CONCURRENCY.search(case)) and rates and latencies:
            family = f"{case[: load.start(1)]}*{case[load.end(1) :]} on {gpu}"
            latency = min(
                latencies, key=lambda one: (not one.metric.startswith("tpot"), one.metric)
            )
            found[family].append((int(load[1]), rates[0], latency))
    return {
        name: sorted(points, key=lambda point: point[0])
        for name, points in sorted(found.items(), key=lambda item: -len(item[1]))
        if len(points) > 1
    }


def sweep(points: Sequence[tuple[int, Verdict, Verdict]]) -> Any:
    figure = go.Figure()
    for side, colour, dash, symbol in (
        ("base", GREY, "dash", "square-open"),
        ("head", PALETTE[0], "solid", "circle"),
    ):
        figure.add_scatter(
            x=[getattr(latency, side) for _, _, latency in points],
            y=[getattr(rate, side) for _, rate, _ in points],
            text=[f"concurrency {load}" for load, _, _ in points],
            mode="lines+markers" + "+text" * (side == "head"),
            **{"name": side, "textposition": "top left", "cliponaxis": False},
            **{"line": {"color": colour, "dash": dash}, "marker": {"symbol": symbol, "size": 9}},
        )
    rate, latency = (metric_named(one.metric) for one in points[0][1:])
    figure.update_xaxes(
        title=f"{latency.label}, {latency.unit} (left is better)", rangemode="tozero"
    )
    figure.update_yaxes(title=f"{rate.label}, {rate.unit}", rangemode="tozero")
    return styled(figure, 380)
