"""Cases and GPU types that nobody expects to run again."""

from data.errors import UserError
from data.model.gpus import gpu_type
from data.model.records import now
from data.store import Database, value


def retire(db: Database, case: str | None, gpu: str | None, who: str, *, undo: bool = False) -> int:
    """Close all that is open for a case or a GPU, until it runs again. Returns its lanes.

    With `undo`, take that back.
    """
    given = [case, gpu and gpu_type(gpu)]
    lanes = f"""stored.lane {"SEMI JOIN stored.retired USING (case_name, gpu)" if undo else ""}
        WHERE case_name = coalesce($1, case_name) AND gpu = coalesce($2, gpu)"""
    matching: int = value(db, f"SELECT count(*) FROM {lanes}", *given)
    if not matching:
        lacking = "is retired" if undo else "has run"
        raise UserError(f"no such case or GPU {lacking}; the `cases` view has their names")
    last_run = f"if({undo}, NULL, max(last_run))"
    for statement in (
        f"stored.retirement SELECT $3, $4, $1, $2, {last_run} FROM {lanes}",
        f"""stored.retired_case SELECT case_id, {last_run}, $3, $4
        FROM (FROM {lanes}) JOIN stored.case USING (case_name, gpu) GROUP BY 1""",
    ):
        db.execute(f"INSERT INTO {statement}", [*given, now(), who])
    return matching
