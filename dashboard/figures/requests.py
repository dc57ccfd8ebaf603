"""A good run against a bad one: its latencies and its token rate."""

from typing import Any

from dashboard.figures import ALERT, PALETTE, axis, faint, figure
from data.model.requests import PERCENTILES, Timings

_GOOD = {"name": "good run", "line": {"color": PALETTE[0], "width": 1.8, "dash": "dot"}}
_BAD = {"name": "bad run", "line": {"color": ALERT, "width": 2}}


def latencies(label: str, good: tuple[float, ...], bad: tuple[float, ...]) -> Any:
    hover = {"mode": "lines", "hovertemplate": "%{y:,.4~r} ms at percentile %{x}"}
    traces = [
        style | hover | {"x": PERCENTILES, "y": values}
        for style, values in ((_GOOD, good), (_BAD, bad))
    ]
    # A stall makes the tail a hundred times the median, which a linear axis would flatten.
    is_wide = max(good + bad) > 20 * min(good + bad) > 0
    scale = {"type": "log", "dtick": 1} if is_wide else {"rangemode": "tozero"}
    return figure(
        traces, 270, xaxis=axis("Percentile of requests"), yaxis=axis(f"{label}, ms", **scale)
    )


def token_rate(good: Timings, bad: Timings) -> Any:
    hover = {"mode": "lines", "hovertemplate": "%{y:,.0f} tokens/s at %{x:,.0f} s"}
    traces = [
        style | hover | {"y": run.token_rate, "x0": run.slice_seconds / 2, "dx": run.slice_seconds}
        for style, run in ((_GOOD, good), (_BAD, bad))
    ]
    paint = {"type": "rect", "fillcolor": faint(ALERT, 0.15), "line": {"width": 0}}
    shapes = [
        paint
        | {"x0": start, "x1": start + pause.seconds, "y0": 0, "y1": 1, "yref": "paper"}
        | {"layer": "below", "name": "all requests paused", "showlegend": at == 0}
        for at, pause in enumerate(bad.pauses)
        if (start := pause.start_seconds) is not None
    ]
    return figure(
        traces,
        270,
        shapes=shapes,
        xaxis=axis("Seconds into the run"),
        yaxis=axis("Output tokens/s", rangemode="tozero"),
    )
