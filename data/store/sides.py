"""The two sides of a comparison: the head's runs, and the base's with the history behind them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from data.errors import UserError
from data.model.findings import LaneKey
from data.model.history import Lane, RunDetails
from data.model.metrics import Metric, headline
from data.model.settings import Settings
from data.model.words import Status
from data.store import Database, column, commits, history, literal, value
from data.text import HASH

# Enough to know a nightly series' noise well, and a weekly one's at all.
HISTORY = timedelta(days=60)
# A case is run regularly if it ran on half of this many latest nights.
RECENT_NIGHTS = 6
RECENT_RUNS = 6
Place = tuple[str, str]


@dataclass(slots=True)
class Sides:
    """Runs are by case and GPU, oldest first."""

    base: str
    head: str
    metrics: dict[str, Metric]
    head_runs: dict[Place, list[RunDetails]] = field(default_factory=dict)
    # The metrics that open incidents, or the nearest that each case has.
    judged: dict[Place, list[str]] = field(default_factory=dict)
    base_runs: dict[Place, list[RunDetails]] = field(default_factory=dict)
    # Whether the base's runs are points of `lanes`, rather than a pull request's.
    base_in_series: bool = True
    lanes: dict[Place, Lane] = field(default_factory=dict)
    # For each series, the ranks at which its level changed, and its past blips.
    cuts: dict[tuple[str, str, str], list[int]] = field(default_factory=dict)
    blips: dict[tuple[str, str, str], list[float]] = field(default_factory=dict)
    regular: set[Place] = field(default_factory=set)


def find_head(db: Database, name: str) -> str | None:
    """A commit or label, or else the newest commit of a pull request or branch."""
    latest = "SELECT arg_max(commit_sha, run_time) FROM stored.run WHERE pr = ?"
    tip = "SELECT arg_max(commit_sha, rank) FROM stored.commit_order WHERE branch = ?"
    return (
        commits.find_commit(db, name) or value(db, latest, name.lstrip("#")) or value(db, tip, name)
    )


def is_branch(db: Database, name: str) -> bool:
    return bool(value(db, "SELECT count(*) FROM stored.commit_order WHERE branch = ?", name))


def load_sides(
    db: Database, settings: Settings, base: str, head: str, lineage: Sequence[str] = ()
) -> Sides:
    """`lineage` is the base commit or fork point with its ancestors, if git gave them."""
    head = find_head(db, head) or head
    sides = Sides(base, head, history.metrics(db, settings), _runs_at(db, head))
    directed = {name for name, one in sides.metrics.items() if one.higher_is_better is not None}
    for place, runs in sides.head_runs.items():
        present = {name for run in runs if run.status == Status.OK for name in run.values}
        sides.judged[place] = headline(settings.detection.metrics, present & directed)
    if is_branch(db, base):
        branch = base
        rank = _first_ranked(db, branch, lineage or commits.ancestors(db, head)[1:], head)
        if rank is None and not lineage:
            rank = _before_head(db, branch, head)
    else:
        commit = commits.find_commit(db, lineage[0] if lineage else base)
        target = value(db, "SELECT min(branch) FROM stored.run WHERE commit_sha = ?", head)
        if not (commit or lineage or HASH.fullmatch(base) or base == (target or "main")):
            raise UserError(f"{base} is no branch or label that has runs; check the name")
        own = column(db, "SELECT branch FROM stored.commit_order WHERE commit_sha = ?", commit)
        branch = own[0] if own and target not in own else target or "main"
        rank = _first_ranked(db, branch, [commit] if commit else lineage, None)
        if commit:
            sides.base, sides.base_runs = commit, _runs_at(db, commit)
            sides.base_in_series = rank is not None
            sides.regular = set(sides.base_runs)
            rank = _before_head(db, branch, commit) if rank is None else rank
    if rank is not None:
        _add_history(db, sides, branch, rank)
    return sides


def _runs_at(db: Database, commit: str) -> dict[Place, list[RunDetails]]:
    run_ids = column(db, "SELECT run_id FROM stored.run WHERE commit_sha = ?", commit)
    found = defaultdict(list)
    for run in sorted(
        history.run_details(db, run_ids).values(), key=lambda one: (one.run_time, one.run_id)
    ):
        found[run.case_name, run.gpu].append(run)
    return dict(found)


def _first_ranked(db: Database, branch: str, lineage: Sequence[str], but: str | None) -> int | None:
    query = "SELECT commit_sha, rank FROM stored.commit_order WHERE branch = ?"
    ranks = dict(db.execute(query, [branch]).fetchall())
    return next((ranks[commit] for commit in lineage if commit in ranks and commit != but), None)


def _before_head(db: Database, branch: str, head: str) -> int | None:
    """Without git, the fork point is the branch's newest commit when the head first ran."""
    rank: int | None = value(
        db,
        """SELECT max(rank) FROM stored.commit_order WHERE branch = $1 AND coalesce(
            rank < (SELECT rank FROM stored.commit_order WHERE branch = $1 AND commit_sha = $2),
            first_run <= (SELECT min(run_time) FROM stored.run WHERE commit_sha = $2), true)""",
        branch,
        head,
    )
    return rank


def _add_history(db: Database, sides: Sides, branch: str, rank: int) -> None:
    [(commit, time)] = db.execute(
        "SELECT commit_sha, first_run FROM stored.commit_order WHERE rank = ?", [rank]
    ).fetchall()
    if sides.base_in_series:
        sides.base = commit
    window = f"rank <= {rank} AND run_time >= '{time - HISTORY}'"
    judged = {name for names in sides.judged.values() for name in names}
    # The head may be the older of the two, and must not be its own baseline.
    window += f" AND commit_sha <> {literal(sides.head)}" * (commit != sides.head)
    keys = [LaneKey(*place, branch) for place in sides.head_runs]
    sides.lanes = {lane.key[:2]: lane for lane in history.load_lanes(db, keys, window, judged)}
    if sides.base_in_series:
        # More than the last run is needed only to tell a failure's harmless errors from its cause.
        recent = {
            place: lane.run_ids[
                -RECENT_RUNS
                if not lane.is_ok[-1] or sides.head_runs[place][-1].status != Status.OK
                else -2 :
            ].tolist()
            for place, lane in sides.lanes.items()
        }
        details = history.run_details(db, [run_id for ids in recent.values() for run_id in ids])
        sides.base_runs |= {place: [details[one] for one in ids] for place, ids in recent.items()}
    for *series, ranks in db.execute(
        f"""SELECT case_name, gpu, metric, list(rank ORDER BY rank) FROM stored.change
        JOIN stored.commit_order USING (branch, commit_sha)
        WHERE branch = ? AND rank <= {rank} GROUP BY ALL""",
        [branch],
    ).fetchall():
        sides.cuts[series[0], series[1], series[2]] = ranks
    blips = (
        "SELECT case_name, gpu, metric, blips FROM stored.series WHERE branch = ? AND blips <> []"
    )
    sides.blips = {row[:3]: row[3] for row in db.execute(blips, [branch]).fetchall()}
    if sides.base_in_series:
        sides.regular = set(
            db.execute(
                f"""WITH ran AS (
                    SELECT DISTINCT case_name, gpu, branch, run_time::DATE AS night FROM stored.run
                    JOIN stored.commit_order USING (branch, commit_sha)
                    WHERE branch = ? AND pr IS NULL AND {window}
                    QUALIFY dense_rank() OVER (ORDER BY night DESC) <= {RECENT_NIGHTS}
                )
                SELECT case_name, gpu FROM ran
                ANTI JOIN stored.retired USING (case_name, gpu, branch)
                GROUP BY ALL HAVING 2 * count(*) >= (SELECT count(DISTINCT night) FROM ran)""",
                [branch],
            ).fetchall()
        )
