"""Cases, GPU types and branches that nobody expects to run again."""

from data.errors import UserError
from data.model.commits import branch_name
from data.model.gpus import gpu_type
from data.model.records import now
from data.store import Database, value


def retire(
    db: Database,
    case: str | None,
    gpu: str | None,
    branch: str | None,
    who: str,
    *,
    undo: bool = False,
) -> int:
    """Close all that is open for a case, a GPU or a branch, until it runs again.

    With `undo`, take that back. Returns how many lanes it is about.
    """
    given = [case, gpu and gpu_type(gpu), branch and branch_name(branch)]
    retired = "SEMI JOIN stored.retired USING (case_name, gpu, branch)" if undo else ""
    lanes = f"""stored.lane {retired} WHERE case_name = coalesce($1, case_name)
        AND gpu = coalesce($2, gpu) AND branch = coalesce($3, branch)"""
    matching: int = value(db, f"SELECT count(*) FROM {lanes}", *given)
    if not matching:
        lacking = "is retired" if undo else "has run"
        raise UserError(f"no such case, GPU or branch {lacking}; the `runs` view has their names")
    last_run = f"if({undo}, NULL, max(last_run))"
    for statement in (
        f"stored.retirement SELECT $4, $5, $1, $2, {last_run}, $3 FROM {lanes}",
        f"""stored.retired_case SELECT case_id, {last_run}, $4, $5, $3
        FROM (FROM {lanes}) JOIN stored.case USING (case_name, gpu) GROUP BY 1""",
    ):
        db.execute(f"INSERT INTO {statement}", [*given, now(), who])
    return matching
