"""Save the series and changes that detection found, and read them back."""

from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import asdict

from data.model.findings import LaneKey, LaneRow
from data.model.series import ChangeRow, SeriesRow
from data.store import Database, insert, select_lanes


def fleet_blips(db: Database) -> list[tuple[str, int, int, list[float]]]:
    return db.execute("""
        SELECT metric, count(*), sum(points), flatten(list(blips)) FROM stored.series
        WHERE opens_incidents GROUP BY metric""").fetchall()


def save_lanes(
    db: Database, keys: Collection[LaneKey], lanes: Sequence[LaneRow], series: Sequence[SeriesRow]
) -> None:
    """Replace all that is derived for these lanes. `save_changes` completes it."""
    select_lanes(db, keys)
    for table in ("lane", "series", "change"):
        db.execute(f"""DELETE FROM stored.{table} t USING chosen c
            WHERE t.case_name = c.case_name AND t.gpu = c.gpu AND t.branch = c.branch""")
    insert(db, "stored.lane", list(map(asdict, lanes)))
    insert(db, "stored.series", list(map(asdict, series)))


def save_changes(db: Database, changes: Iterable[ChangeRow]) -> None:
    rows = list(map(asdict, changes))
    for row in rows:
        finding = row.pop("finding")
        row["finding_key"] = finding.keys[0] if finding else None
    insert(db, "stored.change", rows)
