"""Runs that people have taken out of every judgement.

An exclusion is kept as what was said, not as a list of runs. So it also covers those that arrive
late, or are forgotten and loaded again.
"""

from data.model.findings import LaneKey
from data.model.profiles import PROFILED
from data.model.records import LONGEST_JOB, now
from data.secrets import redact
from data.store import Database, amount
from data.store.selection import Selection, select
from data.store.sql import arrow, bound, lanes_of

# Measured lengths vary a little from run to run.
_OTHER_WORKLOAD = " OR ".join(
    f"abs(traced.{name} - latest.{name}) > 0.15 * latest.{name}"
    for name in ("input_len", "output_len", "concurrency", "request_rate")
)


def exclude(db: Database, selection: Selection, reason: str | None, who: str) -> int:
    """Exclude the selected runs.

    With no reason, take exclusions back. Returns how many runs that is about.
    """
    selected = select(db, selection)
    is_one = selection.run is not None
    with bound(db, selected=selected.rows):
        db.execute(
            """INSERT INTO stored.exclusion
            SELECT $now, $who, $reason,
                if($by_case, list(DISTINCT case_id), NULL), if($by_gpu, list(DISTINCT own_gpu),
                    NULL),
                if($by_commit, min(commit_sha), NULL), if($is_one, min(run_time),
                    $since::TIMESTAMP),
                -- With no end given, it ends with today's data: a later rerun is judged.
                if($is_one, min(run_time),
                    coalesce($until::TIMESTAMP, (SELECT max(run_time) FROM stored.every_run))),
                if($is_one, min(digest), NULL),
                if(bool_or(case_name = $case), NULL, $case::VARCHAR)
            FROM selected""",
            {
                "now": now(),
                "who": who,
                "reason": reason and redact(reason),
                "by_case": is_one or bool(selection.case),
                "by_gpu": is_one or bool(selection.gpu),
                "by_commit": is_one or bool(selection.commit),
                "is_one": is_one,
                "case": selection.case,
                "since": selection.since,
                "until": selection.until,
            },
        )
        were_excluded = amount(db, "selected WHERE role = 'run' AND excluded IS NOT NULL")
    return selected.runs if reason else were_excluded


def apply(db: Database) -> set[LaneKey]:
    """Set each run's `excluded`, and return the lanes in which that changed."""
    if not (amount(db, "stored.exclusion") or amount(db, "stored.profile")):
        return set()
    changed = arrow(
        db,
        f"""WITH rule AS (
            SELECT e.*, (
                SELECT list(own_name) FROM stored.case WHERE list_contains(case_ids, case_id)
            ) AS own_names FROM stored.exclusion e
        ), decided AS (
            SELECT run_id, arg_max_null(reason, exclusion_time) AS reason
            FROM stored.named_run r JOIN rule
                ON run_time BETWEEN coalesce(since, '-infinity') AND until
                AND (case_ids IS NULL OR list_contains(own_names, own_name) OR given_case = sweep)
                AND coalesce(list_contains(own_gpus, own_gpu), true)
                AND coalesce(rule.commit_sha IN (r.commit_sha, r.given_commit), true)
                AND coalesce(rule.digest = r.digest, true)
            GROUP BY 1
        ), plain AS (
            FROM stored.any_run ANTI JOIN stored.profile USING (run_id)
            LEFT JOIN decided USING (run_id) WHERE status = 'ok' AND reason IS NULL
        ), slowed AS (
            -- Profiling slows a run, so it counts only where it is the case's newest word.
            SELECT run_id, '{PROFILED}' AS reason
            FROM (FROM stored.any_run SEMI JOIN stored.profile USING (run_id)) traced JOIN (
                SELECT case_name, gpu, branch, coalesce(pr, '') AS pull,
                    arg_max(plain, run_time) AS latest, list(DISTINCT commit_sha) AS commits
                FROM plain WHERE case_name IN (
                    SELECT case_name FROM stored.any_run SEMI JOIN stored.profile USING (run_id))
                GROUP BY ALL
            ) USING (case_name, gpu, branch)
            WHERE status = 'ok' AND pull = coalesce(pr, '') AND (
                latest.run_time > run_time - INTERVAL '{LONGEST_JOB}'
                OR commit_sha <> latest.commit_sha AND list_contains(commits, commit_sha)
                OR {_OTHER_WORKLOAD})
        ), due AS (
            SELECT run_id, coalesce(decided.reason, slowed.reason) AS reason
            FROM decided FULL JOIN slowed USING (run_id)
        )
        SELECT run_id, case_name, gpu, branch, pr, reason
        FROM stored.named_run LEFT JOIN due USING (run_id)
        WHERE excluded IS DISTINCT FROM reason""",
    )
    with bound(db, changed=changed):
        db.execute("""UPDATE stored.every_run r SET excluded = reason FROM changed
            WHERE r.run_id = changed.run_id""")
        return lanes_of(db, "changed")
