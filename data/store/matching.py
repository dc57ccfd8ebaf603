"""Which staged runs are stored already: the table `pair`, from the surest way of telling down.

A run is known by its case, GPU, branch or pull request, commit, stated time and values, so a copy
of its file adds nothing. The other ways let a run be read again, grow or be corrected.
"""

from enum import Enum, StrEnum, auto
from typing import NamedTuple

from data.model.metrics import TOKEN_RATES
from data.model.records import UNFINISHED, Role
from data.store import Database, amount, value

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


class How(StrEnum):
    """How a staged run stands to its stored one."""

    SAME = auto()
    # The very same file with other facts, which is refused, or with --replace takes them.
    LEFTOVER = auto()
    MOVED = auto()
    # A row of a table with other values.
    CORRECTED = auto()
    # The logs of a run that still has no result.
    GROWN = auto()


def _same(*columns: str) -> str:
    return " AND ".join(f"new.{name} = old.{name}" for name in columns)


_COMMIT = _same("gpu", "branch", "pull", "commit_sha")
_PLACE = f"{_COMMIT} AND {_same('case_name')}"
_FILE = _same("file_key", "digest")
_SAME_FACTS = f"""{_same("gpu", "commit_sha")}
    AND (new.case_name = old.case_name OR coalesce(new.given_case = old.given_case, true))"""
# What is superseded takes out only its own kind, and never the run that it is part of.
_ROLES = f"""(new.role = '{Role.REST}') = (old.role = '{Role.REST}')
    AND (new.role <> '{Role.SUPERSEDED}' OR new.tool = old.tool)"""


class Way(NamedTuple):
    """One way to tell that a staged run is a stored one."""

    how: How
    condition: str
    # Whether they must also agree in every metric that both have. A newer reader keeps more.
    by_values: bool = False


_SAME = (
    Way(How.SAME, f"{_PLACE} AND {_same('stated_time', 'digest')}"),
    Way(How.SAME, f"{_FILE} AND {_SAME_FACTS} AND {_same('branch', 'pull')}"),
    Way(How.SAME, f"{_PLACE} AND {_same('stated_time')}", by_values=True),
)

# An earlier release may have named the case otherwise, and have read UTC+9 as UTC-9.
_TWICE_A_ZONE = tuple(3600 * hours for hours in range(2, 24))
_BEFORE = f"""{_COMMIT} AND (new.is_stale OR old.is_stale)
    AND ({_same("source")} OR {_same("case_name")} OR {_same("given_case")})
    AND ({_same("stated_time")}
        OR new.time_zoned
        AND abs(epoch(new.stated_time) - epoch(old.stated_time)) IN {_TWICE_A_ZONE})"""
_VALUELESS = "old.run_id NOT IN (SELECT run_id FROM stored.measurement)"
_READ_BEFORE = (
    Way(How.SAME, _BEFORE, by_values=True),
    # A start time to the microsecond tells a run whose rates are now read from another field.
    Way(
        How.SAME,
        f"{_BEFORE} AND {_same('tool', 'own_time', 'duration_seconds')} "
        "AND microsecond(new.own_time) % 1000000 > 0",
    ),
    # A run that failed has no values to go by, and may now be read as one that did not.
    Way(How.SAME, f"{_BEFORE} AND {_same('tool', 'case_name')} AND {_VALUELESS}"),
    Way(How.SAME, f"{_BEFORE} AND {_same('tool', 'source')} AND {_VALUELESS}"),
)

_OTHER_FACTS = {
    Again.KEEP: (Way(How.SAME, _FILE),),
    Again.REVISE: (Way(How.LEFTOVER, f"{_FILE} AND NOT ({_SAME_FACTS})"),),
    Again.REPLACE: (
        Way(How.MOVED, _FILE),
        Way(How.MOVED, f"{_same('source', 'digest')} AND new.tool <> '{UNFINISHED}'"),
        Way(How.MOVED, f"{_same('source')} AND old.is_stale", by_values=True),
    ),
}

_SOURCE = f"{_PLACE} AND {_same('source', 'stated_time', 'tool')}"
_CHANGED = (
    Way(How.CORRECTED, f"{_SOURCE} AND new.tool = 'table' AND new.time_stated"),
    Way(
        How.GROWN,
        f"{_SOURCE} AND new.tool = '{UNFINISHED}' "
        f"AND (new.time_stated OR new.run_time < old.run_time + {SAME_NIGHT})",
    ),
)


def match(db: Database, again: Again) -> None:
    """Fill `pair`. `new` has the staged runs, and `old` the stored ones that they could be."""
    db.execute(f"""
        CREATE OR REPLACE TEMP VIEW new AS {_NAMED.format("staged_run")};
        -- Of twins in one batch, the one that came with most is kept.
        DELETE FROM staged_run WHERE run_id IN (
            SELECT run_id FROM new
            WHERE digest IN (SELECT digest FROM staged_run GROUP BY 1 HAVING count(*) > 1)
            QUALIFY row_number() OVER (
                PARTITION BY case_name, gpu, branch, pull, commit_sha, stated_time, digest, role
                ORDER BY -log_bytes, run_id NOT IN (SELECT run_id FROM staged_profile),
                    NOT time_zoned, run_id) > 1);

        CREATE OR REPLACE TEMP TABLE old AS
        WITH kin AS (
            SELECT case_id FROM stored.case SEMI JOIN (
                FROM stored.case SEMI JOIN staged_case USING (case_id)) USING (case_name, gpu)
        ), at_commits AS NOT MATERIALIZED (
            FROM stored.every_run
            SEMI JOIN (SELECT DISTINCT commit_sha FROM staged_run) USING (commit_sha)
        ), near AS (
            SELECT run_id FROM at_commits SEMI JOIN kin USING (case_id)
            UNION ALL SELECT run_id FROM at_commits WHERE file_key IS NULL
            UNION ALL SELECT run_id FROM stored.every_run SEMI JOIN staged_run USING (file_key)
            UNION ALL SELECT run_id FROM stored.every_run SEMI JOIN staged_run USING (source)
            WHERE {again == Again.REPLACE}
        )
        {_NAMED.format("stored.every_run")} SEMI JOIN near USING (run_id) WHERE stands_for IS NULL;
        CREATE OR REPLACE TEMP TABLE pair (staged_id BIGINT, run_id BIGINT, how VARCHAR)""")
    left = min(amount(db, "old"), amount(db, "staged_run"))
    any_stale = left and any(amount(db, f"{side} WHERE is_stale") for side in ("old", "new"))
    for way in (*_SAME, *(_READ_BEFORE if any_stale else ()), *_OTHER_FACTS[again], *_CHANGED):
        if left:
            left -= _pair(db, way)


def _unpaired(side: str) -> str:
    taken = "staged_id" if side == "new" else "run_id"
    return f"(FROM {side} WHERE run_id NOT IN (SELECT {taken} FROM pair)) {side}"


def _pair(db: Database, way: Way) -> int:
    """One to one: among several that fit each other, the first goes with the first."""
    candidates = (
        _agreeing(way.condition)
        if way.by_values
        else f"""SELECT new.run_id AS staged_id, old.run_id
            FROM {_unpaired("new")} JOIN {_unpaired("old")} ON {way.condition} AND {_ROLES}"""
    )
    of_new = "row_number() OVER (PARTITION BY staged_id ORDER BY run_id)"
    of_old = "row_number() OVER (PARTITION BY run_id ORDER BY staged_id)"
    paired: int = value(
        db,
        f"""INSERT INTO pair SELECT staged_id, run_id, '{way.how}'
        FROM (FROM ({candidates}) QUALIFY {of_new} = {of_old}) QUALIFY {of_new} = 1
            AND {of_old} = 1""",
    )
    return paired


def _agreeing(condition: str) -> str:
    """Starting from a throughput keeps the join small where many runs share a round latency."""
    telling = (*TOKEN_RATES, "batch_latency_mean")
    return f"""
        WITH new_value AS MATERIALIZED (
            SELECT run_id, name AS metric, value, name IN {telling} AS is_telling
            FROM staged_value JOIN staged_metric USING (kind)
            SEMI JOIN {_unpaired("new")} USING (run_id)
        ), old_value AS MATERIALIZED (
            FROM stored.measurement SEMI JOIN {_unpaired("old")} USING (run_id)
        ), near AS (
            SELECT DISTINCT new.run_id AS staged_id, old.run_id
            FROM (
                FROM new JOIN new_value USING (run_id)
                QUALIFY is_telling OR NOT bool_or(is_telling) OVER (PARTITION BY run_id)
            ) new JOIN (FROM old JOIN old_value USING (run_id)) old
            ON {_same("metric", "value")} AND {condition} AND {_ROLES}
        )
        SELECT staged_id, near.run_id FROM near JOIN new_value new ON new.run_id = staged_id
        JOIN old_value old ON old.run_id = near.run_id AND new.metric = old.metric
        GROUP BY ALL HAVING bool_and(new.value = old.value)"""
