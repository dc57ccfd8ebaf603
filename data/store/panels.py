"""The values behind a comparison, as one set of matrices for each metric."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from data.model.metrics import Metric
from data.model.records import ACCURACY_TOOLS
from data.model.sides import Matrix, Panel, Place
from data.store import Database

# The latest points of a history, and the latest runs of a side, that are looked at.
MOST_POINTS, MOST_RUNS = 60, 30


def load_panels(
    db: Database, metrics: Sequence[Metric], families: Mapping[Place, str]
) -> list[Panel]:
    """Load a panel for each metric, of the runs that `sides.py` has put in `compared`."""
    db.execute(f"""
        CREATE OR REPLACE TEMP TABLE usable AS
        SELECT run_id, case_name, gpu, is_head, rank,
            dense_rank() OVER (ORDER BY case_name, gpu) - 1 AS place,
            dense_rank() OVER (PARTITION BY case_name, gpu, is_head ORDER BY rank DESC) - 1 AS age,
            row_number() OVER side - 1 AS nth,
            -- Earlier runs of the commit under another config are no repeats.
            age = 0 AND nth < {MOST_RUNS}
                AND knobs_id IS NOT DISTINCT FROM first(knobs_id) OVER of_tool AS is_own
        FROM compared WHERE status = 'ok'
        WINDOW side AS (
            PARTITION BY case_name, gpu, is_head ORDER BY rank DESC, run_time DESC, run_id DESC
        ), of_tool AS (
            PARTITION BY case_name, gpu, is_head, tool IN {ACCURACY_TOOLS}
            ORDER BY rank DESC, run_time DESC, run_id DESC
        )
        QUALIFY age < {MOST_POINTS} AND (age > 0 OR is_own)""")
    places = db.execute("SELECT DISTINCT case_name, gpu FROM usable ORDER BY place").fetchall()
    numbers: dict[tuple[str, str], int] = {}
    family_numbers = np.array(
        [
            numbers.setdefault((families.get(place, place[0]), place[1]), len(numbers))
            for place in places
        ]
    )
    db.execute(
        """CREATE OR REPLACE TEMP TABLE measured AS
        SELECT list_position($1, metric) - 1 AS number, place, is_head, rank, nth, value,
            dense_rank() OVER (PARTITION BY metric, place, is_head ORDER BY rank DESC) - 1 AS age
        FROM stored.measurement JOIN usable USING (run_id) WHERE list_contains($1, metric)""",
        [[metric.name for metric in metrics]],
    )
    return [_panel(db, number, one, places, family_numbers) for number, one in enumerate(metrics)]


def _panel(db: Database, number: int, metric: Metric, places: list[Place], families: Any) -> Panel:
    def select(fields: str, rest: str) -> dict[str, Any]:
        query = f"SELECT place, {fields} FROM measured WHERE number = {number} AND {rest}"
        return db.execute(query).fetchnumpy()

    def matrix(cells: dict[str, Any], name: str) -> Matrix:
        filled = np.full((len(places), cells["slot"].max(initial=0) + 1), np.nan)
        filled[cells["place"], cells["slot"]] = cells[name]
        return filled

    head = select("nth AS slot, value", "is_head")
    base = select("nth AS slot, value", "NOT is_head AND age = 0")
    points = select("age AS slot, rank, median(value) AS value", "NOT is_head GROUP BY ALL")
    # The base's own repeats may have been made to settle a question, so they are not usual.
    usual = select(
        "0 AS slot, count(*) // count(DISTINCT age) AS runs", "NOT is_head AND age > 0 GROUP BY ALL"
    )
    return Panel(
        metric,
        places,
        families,
        matrix(head, "value"),
        matrix(base, "value"),
        matrix(points, "value"),
        np.nan_to_num(matrix(points, "rank")).astype(np.int64),
        np.nan_to_num(matrix(usual, "runs")[:, 0], nan=1),
    )
