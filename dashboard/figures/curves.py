"""Throughput against latency, and capacity over time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from analysis.fleet.curves import Capacity, Yardstick
from dashboard.figures import GREY, SYMBOLS, UNDIMMED, Trace, axis, faint, figure, look, plain
from data.model.fleet import Point
from data.model.metrics import Metric
from data.model.short_names import Shorten
from data.text import number, short
from perfsanity.jobs.families import Family

# With more lines than this, only the hover text tells each point's load.
MOST_LABELLED = 4
# On a phone Plotly's legend would cover the chart, so the page writes one of its own.
_NO_LEGEND = {"showlegend": False, "margin": {"l": 0, "r": 8, "t": 10, "b": 0}}


@dataclass(frozen=True, slots=True)
class Across:
    """The latency on the axis across, or its inverse: the tokens a second that one user gets."""

    metric: Metric
    per_user: bool

    @property
    def title(self) -> str:
        if self.per_user:
            return f"Tokens/s per user, from {self.metric.label}"
        return f"{self.metric.label}, {self.metric.unit}"

    def place(self, milliseconds: float) -> float:
        return 1000 / milliseconds if self.per_user else milliseconds


def legend(families: Sequence[Family], shorten: Shorten) -> list[tuple[str, str, str]]:
    """Each family's name, colour and sign."""
    looks = map(look, range(len(families)))
    return [
        (shorten(family.name), colour, SYMBOLS[symbol])
        for family, (colour, symbol) in zip(families, looks, strict=True)
    ]


def curves(families: Sequence[Family], across: Across, yardstick: Yardstick) -> Any:
    latency = across.metric.name

    def trace(family: Family, points: Sequence[Point]) -> Trace:
        drawn = [point for point in points if yardstick.rate(point) and point.values.get(latency)]
        places = [across.place(point.values[latency]) for point in drawn]
        loads = [plain(family.load(point)) for point in drawn]
        return _points(family, drawn, yardstick) | {"x": places, "text": loads}

    traces = []
    for position, family in enumerate(families):
        colour, symbol = look(position)
        if family.overlaid:
            line = {"color": faint(colour, 0.7), "dash": "dash", "width": 1.3}
            marker = {"symbol": f"{symbol}-open", "size": 8, "color": colour}
            traces.append(trace(family, family.overlaid.points) | {"line": line, "marker": marker})
        paint: Trace = {"line": {"color": colour}, "marker": {"symbol": symbol, "size": 8}}
        if len(families) <= MOST_LABELLED:
            paint |= {"mode": "lines+markers+text", "textposition": "top right"}
        traces.append(trace(family, family.shown.points) | paint)
        if yardstick.limits and (best := yardstick.best(family.shown)):
            ring = {"symbol": "circle-open", "size": 21, "color": colour, "line": {"width": 2}}
            traces.append(trace(family, [best]) | {"mode": "markers", "marker": ring})
    shapes = []
    if limit := yardstick.limits.get(latency):
        at = across.place(limit)
        label = {"text": "limit ", "textposition": "start", "textangle": 0}
        label |= {"xanchor": "right", "yanchor": "bottom"}
        upright = {"type": "line", "x0": at, "x1": at, "y0": 0, "y1": 1, "yref": "paper"}
        shapes.append(upright | {"line": {"color": GREY, "dash": "dot"}, "label": label})
    return figure(
        traces,
        400,
        shapes=shapes,
        # TTFT grows a hundredfold once requests queue.
        xaxis=axis(across.title, rangemode="tozero", showgrid=True)
        | ({} if across.per_user else {"type": "log", "dtick": "D2", "tickformat": ","}),
        yaxis=axis(f"{yardstick.throughput.label}, {yardstick.unit}", rangemode="tozero"),
        **_NO_LEGEND,
    )


def capacity(
    families: Sequence[Family], over_time: Sequence[Sequence[Capacity]], yardstick: Yardstick
) -> Any:
    """Draw capacity over time.

    Whole sweeps are joined. A partial one stands apart, and one with no good load is at 0.
    """
    traces = []
    for position, (family, capacities) in enumerate(zip(families, over_time, strict=True)):
        colour, symbol = look(position)
        whole = [one for one in capacities if not one.is_partial]
        partial = [one for one in capacities if one.is_partial and one.best]
        marker = {"color": colour, "size": 5 if len(whole) > 30 else 7, "symbol": symbol}
        joined: Trace = {"line": {"color": colour, "width": 1.4}, "marker": marker}
        apart: Trace = {"mode": "markers", "marker": marker | {"symbol": f"{symbol}-open"}}
        for found, paint in ((whole, joined), (partial, apart)):
            best = [one.best or one.sweep.points[0] for one in found]
            times, served = [one.sweep.time for one in found], list(map(yardstick.served, best))
            traces.append(_points(family, best, yardstick) | {"x": times, "y": served} | paint)
    upward = axis(f"Capacity, {yardstick.unit}", rangemode="tozero")
    return figure(traces, 300, yaxis=upward, **_NO_LEGEND)


def _points(family: Family, points: Sequence[Point], yardstick: Yardstick) -> Trace:
    def told(point: Point) -> str:
        lines = [f"{family.name}, {family.load(point)}"]
        lines.append(f"{short(point.commit_sha)}, {point.time:%-d %b}")
        if rate := yardstick.rate(point):
            lines.append(f"{number(rate)} {yardstick.unit}")
        if not yardstick.served(point):
            lines.append("Does not meet the limits")
        return "<br>".join(map(plain, lines))

    return UNDIMMED | {
        "y": list(map(yardstick.rate, points)),
        "customdata": [point.run_id for point in points],
        "hovertext": list(map(told, points)),
        "hoverinfo": "text",
        "mode": "lines+markers",
        "cliponaxis": False,
    }
