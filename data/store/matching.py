"""Which staged runs are stored already: the table `pair`, from the surest way of telling down.

A run is known by its case, GPU, branch or pull request, commit, stated time and values, so a copy
of its file adds nothing. The other ways let a run be read again, grow or be corrected.
"""

from enum import Enum, auto

from data.model.metrics import TOKEN_RATES
from data.model.records import UNFINISHED, Role
from data.store import Database, amount

# With no time stated, what lies in one folder is one run if it is this close.
SAME_NIGHT = "INTERVAL 12 HOUR"
# `new` and `old` have these beside a run's own columns.
_NAMED = """SELECT r.*, given_case, case_name, gpu, coalesce(pr, '') AS pull,
    coalesce(own_time, folder_time, '-infinity') AS stated_time, file_key IS NULL AS is_stale
    FROM {} r JOIN stored.case USING (case_id)"""


class Again(Enum):
    """What a run that comes again may do to the stored one."""

    # Only add what it lacks: an export may be older than the corrections made since.
    KEEP = auto()
    # Also bring what its file says now.
    REVISE = auto()
    # Also bring the commit, case, GPU and time now stated.
    REPLACE = auto()


def _same(*columns: str) -> str:
    return " AND ".join(f"new.{name} = old.{name}" for name in columns)


_COMMIT = _same("gpu", "branch", "pull", "commit_sha")
_PLACE = f"{_COMMIT} AND {_same('case_name')}"
_ROLE = f"(new.role = '{Role.REST}') = (old.role = '{Role.REST}')"
# An earlier release may have named the case otherwise, and have read UTC+9 as UTC-9.
_TWICE_A_ZONE = tuple(3600 * hours for hours in range(2, 24))
_READ_BEFORE = f"""{_COMMIT} AND (new.is_stale OR old.is_stale)
    AND (new.source = old.source OR new.case_name = old.case_name
    OR new.given_case = old.given_case)
    AND (new.stated_time = old.stated_time OR new.time_zoned
        AND abs(epoch(new.stated_time) - epoch(old.stated_time)) IN {_TWICE_A_ZONE})"""
_SAME_FACTS = """new.gpu = old.gpu AND new.commit_sha = old.commit_sha
    AND (new.case_name = old.case_name OR coalesce(new.given_case = old.given_case, true))"""


def match(db: Database, again: Again) -> None:
    """Fill `pair`, and `leftover` with the very same files that came with other facts."""
    db.execute(f"""
        CREATE OR REPLACE TEMP TABLE new AS {_NAMED.format("staged_run")};
        -- Of twins in one batch, the one that came with most is kept.
        DELETE FROM new WHERE run_id IN (
            SELECT run_id FROM new QUALIFY row_number() OVER (
                PARTITION BY case_name, gpu, branch, pull, commit_sha, stated_time, digest, role
                ORDER BY -log_bytes, run_id NOT IN (SELECT run_id FROM staged_profile),
                    NOT time_zoned, run_id) > 1);
        CREATE OR REPLACE TEMP TABLE old AS
        WITH every AS NOT MATERIALIZED ({_NAMED.format("stored.every_run")}
        WHERE stands_for IS NULL)
        FROM every WHERE run_id IN (
            SELECT run_id FROM every SEMI JOIN new USING (case_name, gpu, commit_sha)
            UNION ALL SELECT run_id FROM stored.every_run SEMI JOIN new USING (file_key)
            UNION ALL SELECT run_id FROM every old SEMI JOIN new USING (gpu, commit_sha)
            WHERE old.is_stale
            UNION ALL SELECT run_id FROM stored.every_run SEMI JOIN new USING (source)
            WHERE {again == Again.REPLACE});
        CREATE OR REPLACE TEMP TABLE pair (staged_id BIGINT, run_id BIGINT, how VARCHAR);
        CREATE OR REPLACE TEMP TABLE leftover (source VARCHAR, told VARCHAR)""")
    if not amount(db, "old"):
        return
    same_file = _same("file_key", "digest")
    _pair(db, "same", f"{_PLACE} AND {_same('stated_time', 'digest')}")
    _pair(db, "same", f"{same_file} AND {_SAME_FACTS} AND {_same('branch', 'pull')}")
    _pair_by_values(db, "same", f"{_PLACE} AND {_same('stated_time')}")
    _pair_by_values(db, "same", _READ_BEFORE)
    # A start time to the microsecond tells a run whose rates are now read from another field.
    exact = f"microsecond(new.own_time) % 1000000 > 0 AND {_same('own_time', 'duration_seconds')}"
    _pair(db, "same", f"{_READ_BEFORE} AND {_same('tool')} AND {exact}")
    # A run that failed has no values to go by, and may be read as one that did not.
    valueless = "old.run_id NOT IN (SELECT run_id FROM stored.measurement)"
    _pair(
        db, "same", f"{_READ_BEFORE} AND {_same('tool')} AND {valueless} AND {_same('case_name')}"
    )
    _pair(db, "same", f"{_READ_BEFORE} AND {_same('tool', 'source')} AND {valueless}")
    if again == Again.KEEP:
        _pair(db, "same", same_file)
    elif again == Again.REPLACE:
        _pair(db, "moved", same_file)
        _pair(db, "moved", f"{_same('source', 'digest')} AND new.tool <> '{UNFINISHED}'")
        _pair_by_values(db, "moved", f"{_same('source')} AND old.is_stale")
    else:
        db.execute(f"""
            INSERT INTO leftover
            SELECT new.source, min(concat(old.case_name, ' on ', old.gpu, ' at ', old.commit_sha))
            FROM {_left("new")} JOIN old ON {same_file} AND NOT ({_SAME_FACTS}) GROUP BY 1""")
    _pair(
        db,
        "corrected",
        f"{_PLACE} AND {_same('source', 'stated_time', 'tool')} AND new.tool = 'table' "
        "AND new.time_stated",
    )
    # The logs of a run with no result yet, once they have grown.
    _pair(
        db,
        "grown",
        f"""{_PLACE} AND {_same("source", "stated_time", "tool")} AND new.tool = '{UNFINISHED}'
        AND (new.time_stated OR new.run_time < old.run_time + {SAME_NIGHT})""",
    )


def _left(side: str) -> str:
    taken = "staged_id" if side == "new" else "run_id"
    return f"(FROM {side} WHERE run_id NOT IN (SELECT {taken} FROM pair)) {side}"


def _candidates(condition: str) -> str:
    """What is superseded takes out only its own kind, and never the run that it is part of."""
    return f"""SELECT new.run_id AS staged_id, old.run_id FROM {_left("new")} JOIN {_left("old")}
        ON {condition} AND {_ROLE} AND (new.role <> '{Role.SUPERSEDED}' OR new.tool = old.tool)"""


def _pair(db: Database, how: str, condition: str) -> None:
    if amount(db, _left("new")) and amount(db, _left("old")):
        _take(db, how, _candidates(condition))


def _pair_by_values(db: Database, how: str, condition: str) -> None:
    """Pair runs that agree in every metric that both have. A newer reader may keep more of them."""
    if not (amount(db, _left("new")) and amount(db, _left("old"))):
        return
    telling = [*TOKEN_RATES, "batch_latency_mean"]
    db.execute(f"""
        CREATE OR REPLACE TEMP TABLE new_value AS
        SELECT run_id, name AS metric, value, name IN {tuple(telling)} AS is_telling
        FROM staged_value JOIN staged_metric USING (kind) SEMI JOIN {_left("new")} USING (run_id);
        CREATE OR REPLACE TEMP TABLE old_value AS
        FROM stored.measurement SEMI JOIN {_left("old")} USING (run_id)""")
    # Starting from a throughput keeps the join small where many runs share a round latency.
    _take(
        db,
        how,
        f"""WITH near AS (
            SELECT DISTINCT new.run_id AS staged_id, old.run_id
            FROM (
                FROM new JOIN new_value USING (run_id)
                QUALIFY is_telling OR NOT bool_or(is_telling) OVER (PARTITION BY run_id)
            ) new JOIN (FROM old JOIN old_value USING (run_id)) old
            ON {_same("metric", "value")} AND {condition}
                AND (new.role <> '{Role.SUPERSEDED}' OR new.tool = old.tool)
        )
        SELECT staged_id, near.run_id FROM near JOIN new_value new ON new.run_id = staged_id
        JOIN old_value old ON old.run_id = near.run_id AND new.metric = old.metric
        GROUP BY ALL HAVING bool_and(new.value = old.value)""",
    )


def _take(db: Database, how: str, candidates: str) -> None:
    """One to one: among several that fit each other, the first goes with the first."""
    db.execute(f"""
        INSERT INTO pair SELECT staged_id, run_id, '{how}' FROM (
            FROM ({candidates})
            QUALIFY row_number() OVER (PARTITION BY staged_id ORDER BY run_id)
                = row_number() OVER (PARTITION BY run_id ORDER BY staged_id)
        ) QUALIFY row_number() OVER (PARTITION BY staged_id ORDER BY run_id) = 1
            AND row_number() OVER (PARTITION BY run_id ORDER BY staged_id) = 1""")
