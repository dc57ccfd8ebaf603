"""A user's own metric keeps the unit that it first came in, and later values are converted."""

from dataclasses import replace

import numpy as np

from data.model.metrics import unit_factor
from data.store import Database, column, insert
from data.store.batch import Batch
from data.store.sql import bound


def in_stored_units(db: Database, batch: Batch) -> tuple[Batch, dict[str, str]]:
    """Convert a batch's values. Also returns, for each file that cannot be converted, why."""
    units = _note_metrics(db, batch)
    factors = [
        unit_factor(metric.unit or units[metric.name], units[metric.name])
        for metric in batch.metrics
    ]
    refused: dict[str, str] = {}
    for kind, metric in enumerate(batch.metrics):
        if factors[kind] is None:
            with bound(db, new=batch.runs, new_value=batch.values):
                query = (
                    "SELECT DISTINCT source FROM new JOIN new_value USING (run_id) WHERE kind = ?"
                )
                sources = column(db, query, kind)
            refused |= dict.fromkeys(
                sources,
                f"{metric.name} is in {metric.unit!r}, which cannot be converted to the "
                f"{units[metric.name]!r} that it is kept in; use that unit, or another name if it "
                "is another metric",
            )
    if all(factor == 1 for factor in factors):
        return batch, refused
    by_value = np.array([factor or 1.0 for factor in factors])[batch.values["kind"].to_numpy()]
    converted = batch.values.set_column(2, "value", [batch.values["value"].to_numpy() * by_value])
    return replace(batch, values=converted).without("source", list(refused)), refused


def _note_metrics(db: Database, batch: Batch) -> dict[str, str]:
    """Store the metrics that are new, or now have a unit. Returns the unit of each."""
    stored = {name: rest for name, *rest in db.execute("FROM stored.metric").fetchall()}
    now = dict(stored)
    for metric in batch.metrics:
        unit, higher = now.get(metric.name, ("", None))
        now[metric.name] = [
            unit or metric.unit,
            metric.higher_is_better if higher is None else higher,
        ]
    if now != stored:
        db.execute("DELETE FROM stored.metric")
        rows = [
            {"name": name, "unit": unit, "higher_is_better": higher}
            for name, (unit, higher) in now.items()
        ]
        insert(db, "stored.metric", rows)
    return {name: unit for name, (unit, _) in now.items()}
