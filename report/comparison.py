"""Compare two commits or two GPU types: the calls behind the command and the dashboard's page."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from analysis.gate.compare import compare_sides
from analysis.gate.results import Comparison
from data.model.findings import Finding
from data.model.settings import Settings
from data.model.sides import Place
from data.store import Database, sides
from report.comparison_tables import headline, tables
from report.detail import incident_url
from report.render import render

__all__ = ["compare_commits", "compare_gpus", "headline", "markdown", "tables"]

# GitHub refuses a comment of over 65,536 characters. This leaves room for a line of one's own.
MOST_BYTES = 64_000
MOST_ROWS = 40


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
    head = sides.find_head(db, head) or head
    loaded = sides.load_commits(
        db, settings, sides.find_base(db, base, head, lineage), head, places
    )
    result = compare_sides(loaded, settings, only, fixes)
    result.incidents = [
        replace(one, url=incident_url(settings, one.incident_id)) for one in result.incidents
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
    return compare_sides(
        sides.load_gpus(db, settings, commit, base_gpu, head_gpu, places), settings
    )


def markdown(result: Comparison) -> str:
    """For a pull-request comment or release notes. Long tables are cut until the whole fits."""
    parts = {"result": result, "headline": headline(result), "tables": tables(result)}
    rows = MOST_ROWS
    while len((text := render("comparison.md", **parts, most=rows)).encode()) > MOST_BYTES and rows:
        rows //= 2
    return text
