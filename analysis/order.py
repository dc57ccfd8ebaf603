"""The order of a branch's commits: by git, by time, by version, or by a table's rows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from graphlib import CycleError, TopologicalSorter
from itertools import groupby, pairwise

from data.model.versions import version


@dataclass(frozen=True, slots=True)
class Ran:
    """A commit that ran on a branch."""

    commit: str
    first_run: datetime
    # From a repository, and from a repository or an imported history.
    position: int | None = None
    commit_time: datetime | None = None
    time_stated: bool = False
    # Whether it came among several commits with only its file's time, which may be of a copy.
    time_doubted: bool = False


def in_order(ran: Sequence[Ran], tables: Sequence[Sequence[str]] = ()) -> list[Ran]:
    """Put a branch's commits in order.

    `tables` are the commits of each table that states no times, in the order of its rows. Git and
    the times give a first order. A commit that only a file's time placed then moves up, just far
    enough to precede what its table or its version says that it precedes.
    """
    by_time = _by_git_and_time(ran)
    ranks = {one.commit: rank for rank, one in enumerate(by_time)}
    releases = list(_releases(ran, tables))
    try:
        places = _pulled_forward(ranks, [*releases, *tables])
    except CycleError:
        places = _pulled_forward(ranks, releases)

    def place(ran: Ran) -> tuple[int, int, int]:
        own = ranks[ran.commit]
        is_fixed = ran.time_stated or ran.commit_time or ran.commit not in places
        return (own, 0, own) if is_fixed else (*places[ran.commit], own)

    return sorted(by_time, key=place)


def _by_git_and_time(ran: Sequence[Ran]) -> list[Ran]:
    """Order commits by git.

    A commit that git does not know follows the latest one that had run by its time.
    """
    follows: dict[str, int] = {}
    latest = 0
    for _, group in groupby(
        sorted(ran, key=lambda recent: recent.first_run), lambda one: one.first_run
    ):
        together = list(group)
        latest = max(latest, *(commit.position or 0 for commit in together))
        follows |= {commit.commit: commit.position or latest for commit in together}
    return sorted(
        ran,
        key=lambda recent: (
            follows[recent.commit],
            recent.position is None,
            recent.commit_time or recent.first_run,
            recent.first_run,
            version(recent.commit) or (),
            recent.commit,
        ),
    )


def _releases(ran: Sequence[Ran], tables: Sequence[Sequence[str]]) -> Iterator[list[str]]:
    """The labels of each scheme in version order, where file times are in doubt."""
    schemes = defaultdict(list)
    for commit in ran:
        if found := version(commit.commit):
            schemes[found.scheme].append((found, commit.first_run, commit.commit))
    doubted = {recent.commit for recent in ran if recent.time_doubted}
    for members in schemes.values():
        labels = [label for _, _, label in sorted(members)]
        in_doubt = doubted.intersection(labels)
        if in_doubt and not any(map(in_doubt.issubset, tables)):
            yield labels


def _pulled_forward(
    ranks: dict[str, int], chains: Sequence[Sequence[str]]
) -> dict[str, tuple[int, int]]:
    """Each commit's place: the least rank that it must precede, and how many steps before it."""
    successors = defaultdict(set)
    for chain in chains:
        for earlier, later in pairwise(chain):
            successors[earlier].add(later)
    places: dict[str, tuple[int, int]] = {}
    for commit in TopologicalSorter(successors).static_order():
        before = [(places[later][0], places[later][1] - 1) for later in successors[commit]]
        places[commit] = min([(ranks[commit], 0), *before])
    return places


def fitted_times(ordered: Sequence[Ran]) -> dict[str, datetime]:
    """The latest time for each commit that is before its files were written, and keeps the order.

    With these in place of the times of copies, no run passes for a late rerun of an old commit.
    """
    times, latest = {}, datetime.max
    for commit in reversed(ordered):
        times[commit.commit] = latest = min(commit.first_run, latest - timedelta(microseconds=1))
    return times
