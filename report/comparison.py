"""Compare two commits or two GPU types: the calls behind the command and the dashboard's page."""

from collections.abc import Collection, Sequence
from itertools import islice

from msgspec.structs import replace

from analysis.explain.kernels import diff_profiles
from analysis.gate.compare import compare_sides
from data.model.comparison import CaseKernels, Comparison
from data.model.findings import Finding
from data.model.settings import Settings
from data.model.sides import Place
from data.store import Database, between, sides
from report.comparison_tables import captions, headline, tables, title
from report.detail import incident_url
from report.render import render

__all__ = ["captions", "compare_commits", "compare_gpus", "headline", "markdown", "tables", "title"]

# GitHub refuses a comment of over 65,536 characters. This leaves room for a line of one's own.
MOST_BYTES = 64_000
MOST_ROWS = 100
MOST_KERNEL_DIFFS = 3


def compare_commits(
    db: Database,
    settings: Settings,
    base: str,
    head: str,
    places: Collection[Place] | None = None,
    *,
    lineage: Sequence[str] = (),
    only: Sequence[str] = (),
    fixes: Sequence[Finding] = (),
) -> Comparison:
    """`lineage` is the base commit or fork point with its ancestors, if git gave them."""
    head_name, head = head, sides.find_head(db, head) or head
    found = sides.find_base(db, base, head, lineage)
    loaded = sides.load_commits(db, settings, found, head, places)
    result = compare_sides(loaded, settings, only, fixes)
    result.base_name, result.head_name = base, head_name
    result.incidents = [
        replace(one, url=incident_url(settings, one.incident_id)) for one in result.incidents
    ]
    worst_first = dict.fromkeys(one.place for one in result.verdicts)
    profiled = islice(between.load_profiled(db, found, head, worst_first), MOST_KERNEL_DIFFS)
    result.kernels = [
        CaseKernels(*place, diff)
        for place, good, bad in profiled
        if (diff := diff_profiles(good, bad))
    ]
    return result


def compare_gpus(
    db: Database,
    settings: Settings,
    commit: str,
    base_gpu: str,
    head_gpu: str,
    places: Collection[Place] | None = None,
) -> Comparison:
    commit = sides.find_head(db, commit) or commit
    loaded = sides.load_gpus(db, settings, commit, base_gpu, head_gpu, places)
    return compare_sides(loaded, settings)


def markdown(result: Comparison) -> str:
    """For a pull-request comment or release notes. Long tables are cut until the whole fits."""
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
