"""A comparison as Markdown."""

from data.model.comparison import Comparison
from report.comparison_tables import captions, headline, tables, title
from report.render import render

# GitHub refuses a comment of over 65,536 characters. This leaves room for a line of one's own.
MOST_BYTES = 64_000
MOST_ROWS = 100


def markdown(result: Comparison) -> str:
    """Write a comparison as Markdown.

    For a pull-request comment or release notes. Long tables are cut until the whole fits.
    """
    parts = {
        "title": title(result),
        "summary": result.summary,
        "headline": headline(result),
        "tables": tables(result),
        "captions": captions(result),
    }
    rows = MOST_ROWS
    while len((text := render("comparison.md", **parts, most=rows)).encode()) > MOST_BYTES and rows:
        rows //= 2
    return text
