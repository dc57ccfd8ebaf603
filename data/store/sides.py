"""The two sides of a comparison: the head's runs, and the base's with the history behind them."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from data.errors import UserError
from data.model.enums import Status
from data.model.findings import LaneKey
from data.model.hashes import full_hashes
from data.model.history import Lane, RunDetails
from data.model.judged import judged, keeps_up
from data.model.settings import Settings
from data.model.sides import Base, Place, Sides
from data.store import Database, column, commits, history, value
from data.store.between_commits import incidents_between
from data.store.cases import load_cases
from data.store.panels import MOST_POINTS, load_panels
from data.text import HASH

# Enough to know a nightly series' noise well, and a weekly one's at all.
HISTORY_DAYS = 60
# A case is run regularly if it ran on half of this many latest nights.
RECENT_NIGHTS = 6
# Two runs show which config keys are steady.
RECENT_RUNS = 2
# The commits of the base whose failures and good runs can bear on the head's.
RECENT_COMMITS = 10
_PULL_REQUEST = re.compile(r"(?i)(?:#|(?:pr|mr)[ #!]*|!)(\d+)")


def find_head(db: Database, name: str) -> str | None:
    """A commit or label, or else the newest commit of a pull request or branch."""
    latest = "SELECT arg_max(commit_sha, run_time) FROM stored.run WHERE pr IN (?, ?)"
    tip = "SELECT arg_max(commit_sha, rank) FROM stored.commit_order WHERE branch = ?"
    number = found[1] if (found := _PULL_REQUEST.fullmatch(name)) else name.lstrip("#")
    return commits.find_commit(db, name) or value(db, latest, name, number) or value(db, tip, name)


def is_branch(db: Database, name: str) -> bool:
    return bool(value(db, "SELECT count(*) FROM stored.commit_order WHERE branch = ?", name))


def find_base(db: Database, name: str, head: str, lineage: Sequence[str] = ()) -> Base:
    """Find what a head is compared with.

    `lineage` is the base commit or fork point with its ancestors, if git gave them.
    """
    if is_branch(db, name):
        ancestors = [sha for sha in lineage or commits.ancestors(db, head) if sha != head]
        found = _first_that_ran(db, name, ancestors)
        if not (found or lineage):
            found = _newest_before(db, name, head)
        commit, rank = found or (name, None)
        return Base(commit, name, rank, is_branch=True)
    target = value(db, "SELECT min(branch) FROM stored.run WHERE commit_sha = ?", head) or "main"
    if not (own := commits.find_commit(db, lineage[0]) if lineage else find_head(db, name)):
        is_plausible = HASH.fullmatch(name.lower()) or _PULL_REQUEST.fullmatch(name)
        if not (lineage or is_plausible or name == target):
            raise UserError(f"{name} is no branch or label that has runs; check the name")
        commit, rank = _first_that_ran(db, target, lineage) or (name, None)
        return Base(commit, target, rank, is_branch=True)
    query = "SELECT branch, rank FROM stored.commit_order WHERE commit_sha = ? ORDER BY branch <> ?"
    if in_series := db.execute(query, [own, target]).fetchone():
        return Base(own, *in_series)
    _, rank = _newest_before(db, target, own) or (None, None)
    return Base(own, target, rank, in_series=False)


def _first_that_ran(db: Database, branch: str, lineage: Sequence[str]) -> tuple[str, int] | None:
    """The first of these commits that ran on a branch, under its stored name, with its rank."""
    query = "SELECT commit_sha, rank FROM stored.commit_order WHERE branch = ?"
    ranks = dict(db.execute(query, [branch]).fetchall())
    stored = {
        full: short for short, full in full_hashes([*ranks, *lineage]).items() if short in ranks
    }
    names = (commit if commit in ranks else stored.get(commit) for commit in lineage)
    return next(((name, ranks[name]) for name in names if name), None)


def _newest_before(db: Database, branch: str, head: str) -> tuple[str, int] | None:
    """The branch's newest commit when the head first ran, which stands in for the fork point."""
    query = """SELECT commit_sha, rank FROM stored.commit_order WHERE branch = $1 AND coalesce(
            rank < (SELECT rank FROM stored.commit_order WHERE branch = $1 AND commit_sha = $2),
            first_run <= (SELECT min(run_time) FROM stored.run WHERE commit_sha = $2), true)
        ORDER BY rank DESC LIMIT 1"""
    return db.execute(query, [branch, head]).fetchone()


def load_commits(
    db: Database, settings: Settings, base: Base, head: str, places: Collection[Place] | None = None
) -> Sides:
    """Load a head and its base.

    `places` narrows what is compared. The whole fleet's history counts all the same.
    """
    _select_runs(db, base, head)
    sides = _load(db, settings, base, head, places)
    regular = _regular(db, base.branch) if base.in_series else sides.on_base
    incidents, confirmed = incidents_between(db, base, head, places)
    return replace(
        sides,
        base_in_series=base.in_series and base.commit != head,
        is_narrowed=places is not None,
        regular=_among(regular, places),
        incidents=incidents,
        confirmed=confirmed,
    )


def load_gpus(
    db: Database,
    settings: Settings,
    commit: str,
    base_gpu: str,
    head_gpu: str,
    places: Collection[Place] | None = None,
) -> Sides:
    """Load one commit's runs on two GPU types.

    Both sides are taken to be as noisy as the history of the base's GPU type.
    """
    base = find_base(db, commit, commit)
    _select_runs(db, base, commit)
    db.execute("DELETE FROM compared WHERE gpu <> if(is_head, ?, ?)", [head_gpu, base_gpu])
    # An earlier commit must not stand in for a run that the base's GPU type lacks.
    db.execute("""DELETE FROM compared WHERE NOT (is_head OR at_base)
        AND case_name NOT IN (SELECT case_name FROM compared WHERE at_base AND status = 'ok')""")
    db.execute("UPDATE compared SET gpu = ?", [head_gpu])
    narrowed = None if places is None else {(case_name, head_gpu) for case_name, _ in places}
    sides = _load(db, settings, base, head_gpu, narrowed)
    return replace(sides, base=base_gpu, of_gpus=True, base_in_series=False)


def _select_runs(db: Database, base: Base, head: str) -> None:
    """Make the temporary table `compared`. Each side's own commit ranks last in it."""
    db.execute(
        f"""CREATE OR REPLACE TEMP TABLE compared AS
        SELECT run_id, case_name, gpu, status, knobs_id, tool, run_time, is_head,
            NOT is_head AS at_base, coalesce($rank::INTEGER, 0) + 1 AS rank
        FROM stored.run JOIN (VALUES ($head, true), ($base, false)) sides(commit_sha, is_head)
            USING (commit_sha)
        -- Another branch may run the base's commit on another image. A rerun under --pr is ours.
        WHERE is_head OR branch = $branch OR NOT {base.in_series}
        UNION ALL
        SELECT run_id, case_name, gpu, status, knobs_id, tool, run_time, false, false, rank
        FROM stored.run JOIN stored.commit_order USING (branch, commit_sha)
        -- The head may be the older of the two, and must not be its own baseline.
        WHERE branch = $branch AND pr IS NULL AND rank <= $rank AND commit_sha NOT IN ($head, $base)
            AND run_time >= (SELECT first_run FROM stored.commit_order WHERE rank = $rank)
                - INTERVAL {HISTORY_DAYS} DAY""",
        {"head": head, "base": base.commit, "branch": base.branch, "rank": base.rank},
    )


def _load(
    db: Database, settings: Settings, base: Base, head: str, places: Collection[Place] | None
) -> Sides:
    head_runs = _runs(db, "is_head", places)
    base_runs = _runs(
        db,
        f"""true WINDOW own AS (PARTITION BY case_name, gpu),
            latest AS (PARTITION BY case_name, gpu, is_head ORDER BY rank DESC, run_time DESC)
        QUALIFY NOT is_head AND bool_or(is_head) OVER own
            AND row_number() OVER latest <= {RECENT_RUNS}""",
        places,
    )
    metrics = history.metrics(db, settings)
    cases = load_cases(db)
    margins = {}
    for place, runs in head_runs.items():
        present = {name for run in runs if run.status == Status.OK for name in run.values}
        rate = cases[place].workload.request_rate if place in cases else None
        reached = (
            run.values.get("request_throughput", math.nan) for run in base_runs.get(place, runs)
        )
        margins[place] = judged(
            settings, map(metrics.__getitem__, present), is_unsaturated=keeps_up(rate, reached)
        )
    names = dict.fromkeys(name for own in margins.values() for name in own)
    on_base = set(db.execute("SELECT case_name, gpu FROM compared WHERE at_base").fetchall())
    if base.is_branch:
        on_base |= base_runs.keys()
    families = {place: case.family for place, case in cases.items()}
    lanes, details = _lanes(db, settings, head_runs.keys())
    return Sides(
        base.commit,
        head,
        metrics=metrics,
        panels=load_panels(db, [metrics[name] for name in names], families) if names else [],
        judged=margins,
        models={place: case.workload.model for place, case in cases.items()},
        base_runs=base_runs,
        head_runs=head_runs,
        lanes=lanes,
        details=details,
        on_base=_among(on_base, places),
    )


def _lanes(
    db: Database, settings: Settings, places: Collection[Place]
) -> tuple[dict[Place, Lane], dict[int, RunDetails]]:
    """The lanes of those places that may have a failure, a loss of requests or a broken limit."""
    runs = """(
        SELECT c.* REPLACE (rank + is_head::INTEGER AS rank), '' AS branch, digest,
            requests_asked, requests_completed
        FROM compared c JOIN stored.every_run USING (run_id))"""
    counted = "requests_completed) FILTER (requests_asked IS NULL)"
    uneven = db.execute(f"""SELECT case_name, gpu FROM {runs} GROUP BY ALL
        HAVING bool_or(status <> 'ok') OR min({counted} < max({counted}""").fetchall()
    limits = {place: own for place in places if (own := settings.policy(*place).limits)}
    keys = [LaneKey(case, gpu, "") for case, gpu in sorted({*uneven, *limits} & set(places))]
    if not keys:
        return {}, {}
    lanes = history.lanes_among(db, runs, keys, None)
    recent = column(
        db,
        f"""SELECT run_id FROM (FROM {runs} QUALIFY dense_rank() OVER (
            PARTITION BY case_name, gpu ORDER BY rank DESC) <= {RECENT_COMMITS + 1})
        QUALIFY bool_or(status <> 'ok') OVER (PARTITION BY case_name, gpu)""",
    )
    return {lane.key[:2]: lane for lane in lanes}, history.run_details(db, recent)


def load_past(db: Database, places: Collection[Place]) -> dict[Place, list[RunDetails]]:
    """The good runs on the base's side of the comparison that was loaded last, oldest first."""
    latest = "PARTITION BY case_name, gpu ORDER BY rank DESC, run_time DESC"
    where = f"NOT is_head AND status = 'ok' QUALIFY row_number() OVER ({latest}) <= {MOST_POINTS}"
    return _runs(db, where, places) if places else {}


def _among(found: set[Place], places: Collection[Place] | None) -> set[Place]:
    return found if places is None else found.intersection(places)


def _runs(
    db: Database, where: str, places: Collection[Place] | None
) -> dict[Place, list[RunDetails]]:
    query = f"""SELECT case_name, gpu, run_id FROM compared WHERE {where}
        ORDER BY rank, run_time, status <> 'ok', run_id"""
    rows = [row for row in db.execute(query).fetchall() if places is None or row[:2] in places]
    details = history.run_details(db, [run_id for _, _, run_id in rows])
    found = defaultdict(list)
    for case_name, gpu, run_id in rows:
        found[case_name, gpu].append(details[run_id])
    return dict(found)


def _regular(db: Database, branch: str) -> set[Place]:
    query = f"""WITH ran AS (
            SELECT DISTINCT case_name, gpu, run_time::DATE AS night FROM compared WHERE NOT is_head
            QUALIFY dense_rank() OVER (ORDER BY night DESC) <= {RECENT_NIGHTS}
        )
        SELECT case_name, gpu FROM ran
        ANTI JOIN (FROM stored.retired WHERE branch = ?) USING (case_name, gpu)
        GROUP BY ALL HAVING 2 * count(*) >= (SELECT count(DISTINCT night) FROM ran)"""
    return set(db.execute(query, [branch]).fetchall())
