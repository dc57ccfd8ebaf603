"""Put commits in their places: ask a clone about them, and rank those that ran."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from analysis.order import Ran, fitted_times, in_order
from data.model.findings import LaneKey
from data.model.records import Run
from data.model.versions import version
from data.store import Database, commits, order
from data.text import HASH, count, short, some
from ingest.git import Repository
from perfsanity.jobs.load.undated_runs import commits_of


def put_in_order(db: Database) -> set[str]:
    """Rank the commits that ran. Returns the branches on which runs changed places or times."""
    by_branch = defaultdict(list)
    for row in order.commits_that_ran(db):
        by_branch[row.pop("branch")].append(Ran(**row))
    doubted = {
        name for name, ran in by_branch.items() if any(recent.time_doubted for recent in ran)
    }
    ordered = {
        branch: in_order(ran, order.row_orders(db, branch) if branch in doubted else ())
        for branch, ran in by_branch.items()
    }
    pairs = [(branch, recent.commit) for branch, ran in ordered.items() for recent in ran]
    changed = order.save_order(db, pairs)
    for branch in doubted:
        times = fitted_times(ordered[branch]) if order.file_times_mislead(db, branch) else {}
        if order.retime(db, branch, times):
            changed.add(branch)
    return changed


@dataclass(slots=True)
class Asked:
    """What came of asking a clone about the runs of one ingest and the stored ones."""

    runs: list[Run]
    has_news: bool = False
    notes: list[str] = field(default_factory=list)


def ask_git(db: Database, repo: Repository, runs: Sequence[Run]) -> Asked:
    """Store the history behind these runs, the stored ones and their branches."""
    names = {name for run in runs for name in commits_of(run)}
    branches = {run.facts.branch or "" for run in runs} | order.branches(db)
    stored = order.given_commits(db)
    known = repo.resolve(names | {name for name in stored if HASH.fullmatch(name)})
    tags = repo.tags({name for name in names | stored if version(name)})
    has_news = commits.add_labels(db, tags)
    tips = {
        *known.values(),
        *tags.values(),
        *(tip for branch in branches for tip in repo.tips(branch)),
    }
    complete = commits.known_with_parents(db)
    new = repo.commits([sha for sha in repo.lineage(tips) if sha not in complete])
    has_news |= commits.add_commits(db, new)

    # The store expands short hashes and labels. A name such as HEAD means another commit tomorrow.
    labels = commits.labels(db)
    refs = {
        name: sha
        for name, sha in known.items()
        if not HASH.fullmatch(name) and labels.get(name) != sha
    }
    asked = Asked([_resolved(run, refs) for run in runs] if refs else list(runs), has_news)
    if lacking := sorted(map(short, names - known.keys())):
        asked.notes.append(
            f"{repo.folder} lacks {some(lacking)}, so git cannot give their order or suspects. "
            f"If they are its commits, {repo.remedy}, and ingest again."
        )
    elif repo.is_shallow and not order.are_connected(db):
        asked.notes.append(
            f"{repo.folder} hides commits between the runs, which leaves suspects out; "
            f"{repo.remedy}, and ingest again."
        )
    return asked


def _resolved(run: Run, refs: Mapping[str, str]) -> Run:
    result = run.result
    if result.rows:
        names = [refs.get(name or "", name) for name in result.rows.commit_names]
        result = replace(result, rows=replace(result.rows, commit_names=names))
    facts = replace(run.facts, commit=refs.get(run.facts.commit or "", run.facts.commit))
    return replace(run, result=result, facts=facts)


def keep_to_branches(db: Database, repo: Repository) -> tuple[set[LaneKey], list[str]]:
    """Take commits that a branch has never reached out of its series, and let merged ones in.

    Returns the lanes that this alters, and what to tell.
    """
    lanes: set[LaneKey] = set()
    notes = []
    by_hash = order.commits_by_hash(db)
    # A release is often cut on a branch of its own, and may have been loaded by its hash.
    released = set(repo.tags(list(filter(version, repo.ask("tag", "--list").split()))).values())
    for branch in sorted(order.branches(db)):
        ran = [commit for commit in by_hash.get(branch, []) if commit not in released]
        before = order.off_branch(db, branch)
        reached_now, beyond = repo.reach(branch, ran)
        reached = order.ever_reached(db, branch, [*reached_now, *repo.tips(branch)])
        # A commit that this clone cannot place stays where it was.
        off = ((before | beyond) - reached) & set(ran)
        lanes |= order.set_off_branch(db, branch, off)
        if left := sorted(map(short, off - before)):
            notes.append(
                f"Left {count(len(left), 'commit')} ({some(left)}) out of the series of {branch}, "
                f"which does not reach them in {repo.folder}. If the clone is behind, fetch and "
                "ingest again; for another branch or a pull request, pass --branch or --pr."
            )
        elif off:
            notes.append(f"Still out of the series of {branch}: {count(len(off), 'commit')}.")
        if merged := before & reached:
            notes.append(f"Took {count(len(merged), 'commit')} in that {branch} now reaches.")
    return lanes, notes
