"""A small PNG of a series, for the e-mail and the overview. It suits light and dark pages."""

import io
from dataclasses import dataclass
from datetime import datetime

from PIL import Image, ImageDraw, ImageFont

from analysis.fleet.trend import Trend
from data.model.findings import Finding
from data.text import clip, number, one_line

# About a phone's width, so that a phone hardly shrinks the labels.
WIDTH, HEIGHT = 380, 120
FONT_SIZE = 13
# Drawn larger than shown, to be smooth, and sharp on dense screens.
SCALE = 4
RIGHT, TOP, FLOOR = 8, 10, HEIGHT - 36
POINTS_BEFORE = 30
# More dots than this run together and hide the line.
MOST_DOTS = 60
INK, FAINT, LINE, ALERT, SHADE = "#767f8a", "#8b949e50", "#0f86cf", "#e8650d", "#e8650d24"


@dataclass(frozen=True, slots=True)
class _Axes:
    """From a time and a value to a place in the enlarged picture."""

    start: datetime
    end: datetime
    low: float
    high: float
    left: float
    right: float

    def x(self, time: datetime) -> float:
        share = (time - self.start) / (self.end - self.start) if self.end > self.start else 1
        return self.left + share * (self.right - self.left)

    def y(self, value: float) -> float:
        share = min(max((value - self.low) / (self.high - self.low), 0), 1)
        return SCALE * (FLOOR - share * (FLOOR - TOP))


def draw(trend: Trend, finding: Finding, until: datetime, width: int = WIDTH) -> bytes | None:
    """The series from a while before the finding up to `until`, with its failed runs as crosses."""
    earlier = [mark for mark in trend.points if mark.time < finding.since]
    first = max(len(earlier) - POINTS_BEFORE, 0)
    points, values, levels = trend.points[first:], trend.values[first:], trend.levels[first:]
    if len(points) < 2:
        return None
    failures = [mark for mark in trend.failures if mark.time >= points[0].time]
    start, end = points[0].time, max(until, *(mark.time for mark in (points[-1], *failures)))
    low, high = _value_range(float(values.min()), float(values.max()))

    image = Image.new("RGBA", (width * SCALE, HEIGHT * SCALE))
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(FONT_SIZE * SCALE)
    left = max(font.getlength(number(low)), font.getlength(number(high))) + 9 * SCALE
    axes = _Axes(start, end, low, high, left, SCALE * (width - RIGHT))
    x, y = axes.x, axes.y

    bad_from = max(start, min(finding.since, end))
    bad_until = max(bad_from, finding.recovered_time or end)
    pad = 4 * SCALE
    pen.rectangle((x(bad_from) - pad, y(high) - pad, x(bad_until) + pad, y(low) + 4 * pad), SHADE)
    for value in (low, high):
        pen.line((axes.left, y(value), axes.right, y(value)), FAINT, SCALE)
        pen.text((axes.left - 7 * SCALE, y(value)), number(value), INK, font, "rm")
    baseline = SCALE * (HEIGHT - 4)
    for place, time, anchor in ((axes.left, start, "ls"), (axes.right, end, "rs")):
        pen.text((place, baseline), f"{time.day} {time:%b}", INK, font, anchor)
    caption = one_line(", ".join(filter(None, [trend.metric.label, trend.metric.unit])))
    room = axes.right - axes.left - 2 * font.getlength("30 May ")
    # Pillow's own font has little besides ASCII.
    if caption.isascii() and font.getlength(caption) <= room:
        pen.text(((axes.left + axes.right) / 2, baseline), caption, INK, font, "ms")

    for time, text in (note for note in trend.notes if start <= note[0] <= end):
        pen.line((x(time), y(high), x(time), y(low)), INK, SCALE)
        if (label := clip(text, 24).replace("…", "...")).isascii():
            anchor = "rm" if x(time) > (axes.left + axes.right) / 2 else "lm"
            pen.text((x(time), y((low + high) / 2)), f" {label} ", INK, font, anchor)

    places = [x(mark.time) for mark in points]
    pen.line(list(zip(places, map(y, levels), strict=True)), INK, SCALE)
    line = list(zip(places, map(y, values), strict=True))
    pen.line(line, LINE, 5)
    for dot in line if len(line) <= MOST_DOTS else line[-1:]:
        pen.circle(dot, 1.8 * SCALE, LINE)
    for mark in failures:
        across, down, arm = x(mark.time), y(low) + 9 * SCALE, 3 * SCALE
        pen.line((across - arm, down - arm, across + arm, down + arm), ALERT, 7)
        pen.line((across - arm, down + arm, across + arm, down - arm), ALERT, 7)
    png = io.BytesIO()
    image.reduce(2).save(png, "PNG", compress_level=3)
    return png.getvalue()


def _value_range(low: float, high: float) -> tuple[float, float]:
    """The ends of the value axis.

    A calm series should look calm, so the axis always spans a tenth of its level.
    """
    span = max(high - low, 0.1 * abs(high)) or 2.0
    middle = (low + high) / 2
    return (low, high) if span == high - low else (middle - span / 2, middle + span / 2)
