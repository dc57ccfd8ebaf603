"""Plotly figures. Colour never carries a meaning alone, and no two meanings are red and green."""

from collections.abc import Sequence
from html import escape
from textwrap import wrap
from typing import Any

import plotly.graph_objects as go

from data.text import one_line

Trace = dict[str, Any]
# Okabe and Ito's colours, which stay apart in every common kind of colour blindness.
PALETTE = ("#0f86cf", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#999933", "#d55e00", "#8a6fd1")
# Plotly's symbols, and the character that shows each in a legend of our own.
SYMBOLS = {
    "circle": "●",
    "square": "■",
    "diamond": "◆",
    "triangle-up": "▲",
    "triangle-down": "▼",
    "cross": "✚",
    "star": "★",
    "triangle-left": "◄",
}
ALERT, GREY = "#e8650d", "#8b949e"
# Selecting a point opens its run, and should not dim the others.
UNDIMMED = {"unselected": {"marker": {"opacity": 1}}}


def plain(text: object) -> str:
    """Escape a label.

    Plotly reads HTML tags and `%{...}` in its labels, and TeX between dollar signs.
    """
    return escape(one_line(str(text)), quote=False).replace("%{", "%&#123;").replace("$", "&#36;")


def exact(value: float) -> str:
    """One run's value, as its point and its panel both show it."""
    return f"{value:,.7g}"


def wrapped(text: object, width: int) -> str:
    """A long name over several lines. Cut short, it might look like another."""
    return "<br>".join(map(plain, wrap(str(text), width)))


def faint(colour: str, opacity: float) -> str:
    return "rgba({},{},{},{})".format(*bytes.fromhex(colour[1:]), opacity)


def look(number: int) -> tuple[str, str]:
    """The colour and symbol of the line with this number."""
    return PALETTE[number % len(PALETTE)], list(SYMBOLS)[number % len(SYMBOLS)]


def axis(title: str, **options: Any) -> dict[str, Any]:
    words = {"text": wrapped(title, 40), "font": {"size": 13}, "standoff": 16}
    return {"title": words, "separatethousands": True, "exponentformat": "none"} | options


def figure(traces: Sequence[Trace], height: int, **layout: Any) -> Any:
    base = {
        "height": height,
        "margin": {"l": 0, "r": 8, "t": 28, "b": 0},
        "legend": {"orientation": "h", "x": 0, "y": 1.0, "yanchor": "bottom"},
        "hovermode": "closest",
    }
    return go.Figure([{"type": "scatter"} | trace for trace in traces], base | layout)


def stacked(axes: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The layout for rows that share one axis across. Row 0 is `y1`, and at the top."""
    rows, gap = len(axes), 0.14 / len(axes)
    layout = {
        f"yaxis{row + 1}": one | {"domain": [1 - (row + 1) / rows + gap, 1 - row / rows]}
        for row, one in enumerate(axes)
    }
    return layout | {"xaxis": {"anchor": f"y{rows}"}}
