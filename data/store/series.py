"""Save the series and changes that detection found, and read them back."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

import msgspec
from msgspec.structs import asdict

from data.model.findings import Finding, LaneKey, LaneRow
from data.model.series import ChangeRow, SeriesRow
from data.store import Database, insert, records, select_lanes


def fleet_blips(db: Database) -> list[tuple[str, int, int, list[float]]]:
    return db.execute("""
        SELECT metric, count(*), sum(points), flatten(list(blips)) FROM stored.series
        WHERE opens_incidents GROUP BY metric""").fetchall()


def sibling_groups(db: Database) -> dict[LaneKey, str]:
    """The group that each lane with a series was last analysed in."""
    rows = db.execute("SELECT DISTINCT case_name, gpu, branch, siblings FROM stored.series")
    return {LaneKey(*row[:3]): row[3] for row in rows.fetchall()}


def save_lanes(
    db: Database,
    keys: Collection[LaneKey],
    lanes: Sequence[LaneRow],
    series: Sequence[SeriesRow],
    siblings: Mapping[LaneKey, str],
) -> None:
    """Replace all that is derived for these lanes. `save_changes` completes it."""
    select_lanes(db, keys)
    for table in ("lane", "series", "change"):
        db.execute(f"""DELETE FROM stored.{table} t USING chosen c
            WHERE t.case_name = c.case_name AND t.gpu = c.gpu AND t.branch = c.branch""")
    insert(db, "stored.lane", list(map(asdict, lanes)))
    rows = [
        asdict(row) | {"siblings": siblings[LaneKey(row.case_name, row.gpu, row.branch)]}
        for row in series
    ]
    insert(db, "stored.series", rows)


def save_changes(
    db: Database, changes: Iterable[ChangeRow], key_of: Callable[[Finding], str]
) -> None:
    rows = list(map(asdict, changes))
    for row in rows:
        finding = row.pop("finding")
        row["finding_key"] = finding and key_of(finding)
    insert(db, "stored.change", rows)


def on_several_branches(db: Database) -> list[SeriesRow]:
    """The series that open incidents, of the cases that run on more than one branch."""
    query = """FROM stored.series WHERE opens_incidents
        QUALIFY count(*) OVER (PARTITION BY case_name, gpu, metric) > 1 ORDER BY ALL"""
    return msgspec.convert(records(db, query), list[SeriesRow])
