"""A small PNG of a series, for the e-mail and the overview. It suits light and dark pages."""

import io
from datetime import datetime

from PIL import Image, ImageDraw, ImageFont

from analysis.findings.trend import Trend
from data.model.findings import Finding
from data.text import number

HEIGHT = 110
# Drawn larger than shown, to be sharp on dense screens.
SCALE = 4
LEFT, RIGHT, TOP, BOTTOM = 52, 12, 10, 32
POINTS_BEFORE = 30
INK, FAINT, LINE, ALERT, SHADE = "#7d8590", "#8b949e50", "#0f86cf", "#e8650d", "#e8650d24"


def draw(trend: Trend, finding: Finding, until: datetime, width: int = 600) -> bytes | None:
    """The series from a while before the finding up to `until`, with its failed runs as crosses."""
    first = max(sum(mark.time < finding.since for mark in trend.points) - POINTS_BEFORE, 0)
    points, values, levels = trend.points[first:], trend.values[first:], trend.levels[first:]
    if len(points) < 2:
        return None
    failures = [mark for mark in trend.failures if mark.time >= points[0].time]
    start, end = points[0].time, max(until, *(mark.time for mark in (points[-1], *failures)))
    low, high = float(values.min()), float(values.max())
    # A calm series should look calm, so the axis always spans a tenth of its level.
    margin = max(0.1 * abs(high) - (high - low), 0) / 2 or (1.0 if high == low else 0.0)
    low, high = low - margin, high + margin
    floor = HEIGHT - BOTTOM

    def x(time: datetime) -> float:
        share = (time - start) / (end - start) if end > start else 1
        return SCALE * (LEFT + share * (width - LEFT - RIGHT))

    def y(value: float) -> float:
        return SCALE * (floor - (value - low) / (high - low) * (floor - TOP))

    image = Image.new("RGBA", (width * SCALE, HEIGHT * SCALE))
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(11 * SCALE)
    bad_from = max(start, min(finding.since, end))
    bad_until = max(bad_from, finding.recovered_time or end)
    pen.rectangle(
        (
            x(bad_from) - 4 * SCALE,
            y(high) - 4 * SCALE,
            x(bad_until) + 4 * SCALE,
            y(low) + 16 * SCALE,
        ),
        fill=SHADE,
    )
    for value in (low, high):
        pen.line((x(start), y(value), SCALE * (width - RIGHT), y(value)), FAINT, SCALE)
        pen.text((SCALE * (LEFT - 7), y(value)), number(value), INK, font, "rm")
    for time, anchor in ((start, "ls"), (end, "rs")):
        pen.text((x(time), SCALE * (HEIGHT - 3)), f"{time.day} {time:%b}", INK, font, anchor)
    if trend.metric.unit in ("ms", "tokens/s", "requests/s"):
        caption = f"{trend.metric.label}, {trend.metric.unit}"
        pen.text((SCALE * width / 2, SCALE * (HEIGHT - 3)), caption, INK, font, "ms")
    places = [x(mark.time) for mark in points]
    steady = [y(min(max(level, low), high)) for level in levels]
    pen.line(list(zip(places, steady, strict=True)), INK, SCALE)
    line = list(zip(places, map(y, values), strict=True))
    pen.line(line, LINE, 5)
    for place in line:
        pen.circle(place, 1.8 * SCALE, LINE)
    for mark in failures:
        across, down, arm = x(mark.time), y(low) + 9 * SCALE, 3.5 * SCALE
        pen.line((across - arm, down - arm, across + arm, down + arm), ALERT, 7)
        pen.line((across - arm, down + arm, across + arm, down - arm), ALERT, 7)
    png = io.BytesIO()
    image.reduce(2).save(png, "PNG", compress_level=3)
    return png.getvalue()
