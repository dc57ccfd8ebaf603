"""Cases and GPU types that nobody expects to run again."""

from data.errors import UserError
from data.model.gpus import gpu_type
from data.model.records import now
from data.store import Database, value


def retire(db: Database, case: str | None, gpu: str | None, who: str) -> int:
    """Close all that is open for a case or a GPU, until it runs again. Returns its lanes."""
    gpu = gpu and gpu_type(gpu)
    lanes = "stored.lane WHERE case_name = coalesce($1, case_name) AND gpu = coalesce($2, gpu)"
    matching: int = value(db, f"SELECT count(*) FROM {lanes}", case, gpu)
    if not matching:
        raise UserError("no such case or GPU has run; the `runs` view has their names")
    db.execute(
        f"INSERT INTO stored.retirement SELECT $3, $4, $1, $2, max(last_run) FROM {lanes}",
        [case, gpu, now(), who],
    )
    db.execute(
        f"""INSERT INTO stored.retired_case SELECT case_id, max(last_run)
        FROM (FROM {lanes}) JOIN stored.case USING (case_name, gpu) GROUP BY 1""",
        [case, gpu],
    )
    return matching
