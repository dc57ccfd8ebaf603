"""The two sides of a comparison: the head's runs, and the base's with the history behind them."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import msgspec

from data.errors import UserError
from data.model.history import RunDetails
from data.model.metrics import headline
from data.model.profiles import Profiled
from data.model.settings import Settings
from data.model.sides import Between, Place, Sides
from data.model.words import Status
from data.store import Database, column, commits, history, profiles, records, value
from data.store.cases import load_cases
from data.store.panels import load_panels
from data.text import HASH

# Enough to know a nightly series' noise well, and a weekly one's at all.
HISTORY_DAYS = 60
# A case is run regularly if it ran on half of this many latest nights.
RECENT_NIGHTS = 6
# Two runs show which config keys are steady. More tell a failure's cause from harmless errors.
RECENT_RUNS, RECENT_RUNS_AT_FAILURE = 2, 6
# A side's further profiles show what differs for no reason.
MOST_PROFILES = 4
_PULL_REQUEST = re.compile(r"(?i)(?:#|(?:pr|mr)[ #!]*|!)(\d+)")


@dataclass(frozen=True, slots=True)
class Base:
    """What a head is compared with."""

    # The commit, or the name that was given if it stands for none that ran.
    commit: str
    branch: str
    # The last commit of the history: the base itself if it is in the branch's series.
    rank: int | None = None
    in_series: bool = True
    # A branch stands for each case's latest runs, at whichever commit.
    is_branch: bool = False

    @property
    def has_runs(self) -> bool:
        return self.rank is not None or not self.in_series


def find_head(db: Database, name: str) -> str | None:
    """A commit or label, or else the newest commit of a pull request or branch."""
    latest = "SELECT arg_max(commit_sha, run_time) FROM stored.run WHERE pr IN (?, ?)"
    tip = "SELECT arg_max(commit_sha, rank) FROM stored.commit_order WHERE branch = ?"
    number = found[1] if (found := _PULL_REQUEST.fullmatch(name)) else name.lstrip("#")
    return commits.find_commit(db, name) or value(db, latest, name, number) or value(db, tip, name)


def is_branch(db: Database, name: str) -> bool:
    return bool(value(db, "SELECT count(*) FROM stored.commit_order WHERE branch = ?", name))


def find_base(db: Database, name: str, head: str, lineage: Sequence[str] = ()) -> Base:
    """`lineage` is the base commit or fork point with its ancestors, if git gave them."""
    if is_branch(db, name):
        ancestors = [one for one in lineage or commits.ancestors(db, head) if one != head]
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
    """A commit may be stored under the start of its hash."""
    query = "SELECT commit_sha, rank FROM stored.commit_order WHERE branch = ?"
    ranks = dict(db.execute(query, [branch]).fetchall())
    lengths = sorted({len(name) for name in ranks if HASH.fullmatch(name)}, reverse=True)
    starts = (commit[:length] for commit in lineage for length in lengths)
    return next(((start, ranks[start]) for start in starts if start in ranks), None)


def _newest_before(db: Database, branch: str, head: str) -> tuple[str, int] | None:
    """Without git, the fork point is the branch's newest commit when the head first ran."""
    query = """SELECT commit_sha, rank FROM stored.commit_order WHERE branch = $1 AND coalesce(
            rank < (SELECT rank FROM stored.commit_order WHERE branch = $1 AND commit_sha = $2),
            first_run <= (SELECT min(run_time) FROM stored.run WHERE commit_sha = $2), true)
        ORDER BY rank DESC LIMIT 1"""
    return db.execute(query, [branch, head]).fetchone()


def load_commits(
    db: Database, settings: Settings, base: Base, head: str, places: Collection[Place] | None = None
) -> Sides:
    """`places` narrows what is compared. The whole fleet's history counts all the same."""
    _select_runs(db, base, head)
    sides = _load(db, settings, base, places)
    regular = _regular(db, base.branch) if base.in_series else sides.on_base
    incidents, confirmed = _incidents_between(db, base, head, places)
    return replace(
        sides,
        head=head,
        base_in_series=base.in_series and base.commit != head,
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
    """Both sides are taken to be as noisy as the history of the base's GPU type."""
    base = find_base(db, commit, commit)
    _select_runs(db, base, commit)
    db.execute("DELETE FROM compared WHERE gpu <> if(is_head, ?, ?)", [head_gpu, base_gpu])
    # An earlier commit must not stand in for a run that the base's GPU type lacks.
    db.execute("""DELETE FROM compared WHERE NOT is_head
        AND case_name NOT IN (SELECT case_name FROM compared WHERE at_base AND status = 'ok')
        AND NOT at_base""")
    db.execute("UPDATE compared SET gpu = ?", [head_gpu])
    narrowed = None if places is None else {(case_name, head_gpu) for case_name, _ in places}
    sides = _load(db, settings, base, narrowed)
    return replace(sides, base=base_gpu, head=head_gpu, of_gpus=True, base_in_series=False)


def _select_runs(db: Database, base: Base, head: str) -> None:
    """Make the temporary table `compared`. Each side's own commit ranks last in it."""
    db.execute(
        f"""CREATE OR REPLACE TEMP TABLE compared AS
        SELECT run_id, case_name, gpu, status, knobs_id, run_time, is_head, NOT is_head AS at_base,
            coalesce($rank::INTEGER, 0) + 1 AS rank
        FROM stored.run JOIN (VALUES ($head, true), ($base, false)) sides(commit_sha, is_head)
            USING (commit_sha)
        UNION ALL
        SELECT run_id, case_name, gpu, status, knobs_id, run_time, false, false, rank
        FROM stored.run JOIN stored.commit_order USING (branch, commit_sha)
        -- The head may be the older of the two, and must not be its own baseline.
        WHERE branch = $branch AND pr IS NULL AND rank <= $rank AND commit_sha NOT IN ($head, $base)
            AND run_time >= (SELECT first_run FROM stored.commit_order WHERE rank = $rank)
                - INTERVAL {HISTORY_DAYS} DAY""",
        {"head": head, "base": base.commit, "branch": base.branch, "rank": base.rank},
    )


def _load(db: Database, settings: Settings, base: Base, places: Collection[Place] | None) -> Sides:
    head_runs = _runs(db, "is_head", places)
    base_runs = _runs(
        db,
        f"""true WINDOW own AS (PARTITION BY case_name, gpu),
            latest AS (PARTITION BY case_name, gpu, is_head ORDER BY rank DESC, run_time DESC)
        QUALIFY NOT is_head AND bool_or(is_head) OVER own AND row_number() OVER latest <= if(
            bool_and(status = 'ok') OVER own, {RECENT_RUNS}, {RECENT_RUNS_AT_FAILURE})""",
        places,
    )
    metrics = history.metrics(db, settings)
    directed = {name for name, one in metrics.items() if one.higher_is_better is not None}
    judged = {
        place: headline(
            settings.detection.metrics,
            directed & {name for run in runs if run.status == Status.OK for name in run.values},
        )
        for place, runs in head_runs.items()
    }
    names = dict.fromkeys(name for own in judged.values() for name in own)
    on_base = set(db.execute("SELECT case_name, gpu FROM compared WHERE at_base").fetchall())
    if base.is_branch:
        on_base |= base_runs.keys()
    cases = load_cases(db)
    families = {place: case.family for place, case in cases.items()}
    return Sides(
        base.commit,
        "",
        metrics=metrics,
        panels=load_panels(db, [metrics[name] for name in names], families) if names else [],
        judged=judged,
        models={place: case.workload.model for place, case in cases.items()},
        base_runs=base_runs,
        head_runs=head_runs,
        on_base=_among(on_base, places),
    )


def _among(found: set[Place], places: Collection[Place] | None) -> set[Place]:
    return found if places is None else found.intersection(places)


def _runs(
    db: Database, where: str, places: Collection[Place] | None
) -> dict[Place, list[RunDetails]]:
    query = f"""SELECT case_name, gpu, run_id FROM compared WHERE {where}
        ORDER BY rank, run_time, run_id"""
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


def _incidents_between(
    db: Database, base: Base, head: str, places: Collection[Place] | None
) -> tuple[list[Between], set[tuple[Place, str]]]:
    """Those that make the two sides differ, and the series that they confirm to have fallen.

    One that both began and ended between the two makes no difference.
    """
    query = "SELECT rank FROM stored.commit_order WHERE branch = ? AND commit_sha = ?"
    if base.rank is None or not (head_ranks := column(db, query, base.branch, head)):
        return [], set()
    rows = records(
        db,
        """WITH inside AS (
            SELECT commit_sha FROM stored.commit_order
            WHERE branch = $1 AND rank > $2 AND rank <= $3
        ), differing AS (
            SELECT incident_id, list((case_name, gpu)) AS places, list(((case_name, gpu), metric))
                FILTER (kind = 'regression' AND state <> 'suspected'
                    AND bad_commit IN (FROM inside)) AS fallen
            FROM stored.finding
            WHERE branch = $1 AND state <> 'withdrawn' AND kind <> 'missing'
                AND coalesce(bad_commit IN (FROM inside), false)
                    <> coalesce(recovered_commit IN (FROM inside), false)
            GROUP BY ALL
        )
        SELECT incident_id, kind, state, summary, places, fallen
        FROM incidents JOIN differing USING (incident_id)
        WHERE triage <> 'noise' ORDER BY priority DESC, incident_id""",
        base.branch,
        *sorted([base.rank, *head_ranks]),
    )
    rows = [row for row in rows if _among(set(row["places"]), places)]
    fallen = {series for row in rows for series in row["fallen"] or ()}
    return msgspec.convert(rows, list[Between]), fallen if base.rank < head_ranks[0] else set()


def load_profiled(
    db: Database, base: Base, head: str, places: Iterable[Place]
) -> Iterator[tuple[Place, list[Profiled], list[Profiled]]]:
    """For each place with profiles on both sides, the base's and the head's, nearest first."""
    if not (profiled := profiles.profiled_runs(db)):
        return
    query = "SELECT commit_sha, rank FROM stored.commit_order WHERE branch = ? AND rank <= ?"
    ranks = dict(db.execute(query, [base.branch, base.rank]).fetchall()) | {base.commit: math.inf}
    ranks.pop(head, None)
    for place in places:
        runs = profiled.get(place, [])[::-1]
        bad = [run for run in runs if run.commit_sha == head][:MOST_PROFILES]
        good = [run for run in runs if run.commit_sha in ranks]
        good = sorted(good, key=lambda run: -ranks[run.commit_sha])[:MOST_PROFILES]
        if good and bad:
            yield place, profiles.load_profiles(db, good), profiles.load_profiles(db, bad)
