"""The runs that a person means, for `forget` and `exclude`."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from data.errors import UserError
from data.model.gpus import gpu_type
from data.store import Database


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


def select(db: Database, selection: Selection) -> tuple[int, int]:
    """Make the temporary table `selected`. Returns how many runs people see in it, and cases."""
    db.execute(
        """CREATE OR REPLACE TEMP TABLE selected AS FROM stored.named_run
        WHERE (len($paths) = 0 OR list_bool_or(list_transform($paths::VARCHAR[],
                lambda path: source = path OR starts_with(source, path || '/'))))
            AND ($commit::VARCHAR IS NULL OR $commit IN (commit_sha, given_commit)
                OR regexp_full_match(lower($commit), '[0-9a-f]{7,}') AND length(commit_sha) >= 7
                AND (starts_with(commit_sha, lower($commit))
                OR starts_with(lower($commit), commit_sha)))
            AND ($case::VARCHAR IS NULL OR $case IN (case_name, own_name, given_case))
            AND ($gpu::VARCHAR IS NULL OR $gpu IN (gpu, own_gpu))
            AND run_id = coalesce($run::BIGINT, run_id)
            AND run_time BETWEEN coalesce($since::TIMESTAMP, run_time)
                AND coalesce($until::TIMESTAMP, run_time)""",
        {
            "paths": [str(path.resolve()) for path in selection.paths],
            "commit": selection.commit,
            "case": selection.case,
            "gpu": selection.gpu and gpu_type(selection.gpu),
            "run": selection.run,
            "since": selection.since,
            "until": selection.until,
        },
    )
    # A profile that came with no result counts only where it is picked by itself.
    query = """SELECT count(*), count(DISTINCT case_name) FROM selected
        WHERE role = (SELECT max(role) FROM selected WHERE role IN ('run', 'profile'))"""
    [(runs, cases)] = db.execute(query).fetchall()
    if not runs:
        raise UserError("no run matches; the `runs` view shows each one's source, commit and case")
    return runs, cases
