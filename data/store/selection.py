"""The runs that a person means, for `forget` and `exclude`."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from data.errors import UserError
from data.model.gpus import gpu_type
from data.model.hashes import commit_named
from data.store import Database, column
from data.store.commits import labels
from data.store.sql import Table, bound


@dataclass(frozen=True, slots=True)
class Selection:
    """The runs that match everything given."""

    paths: Sequence[Path] = ()
    commit: str | None = None
    case: str | None = None
    gpu: str | None = None
    run: int | None = None
    since: datetime | None = None
    until: datetime | None = None


class Selected(NamedTuple):
    # Rows of `stored.named_run`, the hidden ones too.
    rows: Table
    # How many of them people see, and of how many cases.
    runs: int
    cases: int


def select(db: Database, selection: Selection) -> Selected:
    """The runs that a selection means. Its case is a sweep's name only if no case has that name."""
    rows = db.sql(
        """FROM stored.named_run
        WHERE (len($paths) = 0 OR list_bool_or(list_transform($paths::VARCHAR[],
                lambda path: source = path OR starts_with(source, path || '/'))))
            AND commit_sha = coalesce($commit::VARCHAR, commit_sha)
            AND ($case::VARCHAR IS NULL OR $case = case_name OR $case IN (own_name, given_case)
                AND $case NOT IN (SELECT case_name FROM stored.current_case))
            AND ($gpu::VARCHAR IS NULL OR $gpu IN (gpu, own_gpu))
            AND run_id = coalesce($run::BIGINT, run_id)
            AND run_time BETWEEN coalesce($since::TIMESTAMP, run_time)
                AND coalesce($until::TIMESTAMP, run_time)""",
        params={
            "paths": [str(path.resolve()) for path in selection.paths],
            "commit": selection.commit and _stored_commit(db, selection.commit),
            "case": selection.case,
            "gpu": selection.gpu and gpu_type(selection.gpu),
            "run": selection.run,
            "since": selection.since,
            "until": selection.until,
        },
    ).to_arrow_table()
    # A profile that came with no result counts only where it is picked by itself.
    query = """SELECT count(*), count(DISTINCT case_name) FROM selected
        WHERE role = (SELECT max(role) FROM selected WHERE role IN ('run', 'profile'))"""
    with bound(db, selected=rows):
        [(runs, cases)] = db.execute(query).fetchall()
    if not runs:
        raise UserError("no run matches; the `runs` view shows each one's source, commit and case")
    return Selected(rows, runs, cases)


def _stored_commit(db: Database, name: str) -> str:
    commits = column(db, "SELECT DISTINCT commit_sha FROM stored.every_run")
    return commit_named(labels(db).get(name, name), commits) or name
