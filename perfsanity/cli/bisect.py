"""The command that finds an incident's commit."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from data.errors import UserError
from data.text import count, short, some
from perfsanity.cli.options import FOLDER, with_database

if TYPE_CHECKING:
    from analysis.bisect.bisection import SearchState
    from data.model.settings import Settings
    from perfsanity.jobs.benchmark import Benchmark
    from perfsanity.jobs.bisect import Ends, Search


@click.command()
@click.argument("words", metavar="[INCIDENT] [-- COMMAND...]", nargs=-1)
@click.option("--repo", type=FOLDER, required=True, help="Clone of the engine. It is only read.")
@click.option("--case", help="Run this case, or one of this sweep.  [default: the clearest]")
@click.option("--good", metavar="COMMIT", help="With no incident: a commit that is well.")
@click.option("--bad", metavar="COMMIT", help="With no incident: a later one that is not.")
@click.option("--gpu", help="With no incident: the GPU type, unless the case has just one.")
@click.option("--branch", default="main", help="With no incident: their branch.  [default: main]")
@click.option(
    "--max-runs",
    type=click.IntRange(1),
    default=40,
    show_default=True,
    help="Stop after this many.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    metavar="SECONDS",
    help="End a run after this long, as hung.",
)
@with_database
def bisect(
    settings: Settings,
    path: Path,
    words: tuple[str, ...],
    repo: Path,
    max_runs: int,
    timeout: float | None,
    **given: Any,
) -> None:
    """Name the next run that narrows an incident, or make the runs and find its commit.

    COMMAND gets PERFSANITY_COMMIT, PERFSANITY_CASE, PERFSANITY_GPU, the workload (such as
    PERFSANITY_CONCURRENCY), and an empty folder PERFSANITY_OUT for its results and logs. Its exit
    code 125 means "cannot test this commit".

    Example: perfsanity bisect 3 --repo ../engine -- ./run-benchmark.sh
    """
    from analysis.bisect.bisection import Conclusion
    from ingest.git import Repository
    from perfsanity.cli.terminal import say
    from perfsanity.jobs.bisect import Ends, Search

    commits, case = (given["good"], given["bad"]), given["case"]
    if all(commits) and case:
        runner = _Runner(words, timeout, max_runs)
        ends = Ends.plan(
            path, settings, Repository(repo), commits, case, given["gpu"], given["branch"]
        )
        search = _between(ends, runner)
    elif words and not any(commits):
        runner = _Runner(words[1:], timeout, max_runs)
        search = Search.plan(path, settings, words[0], Repository(repo), case)
    else:
        raise click.UsageError("Name an incident, or give --good, --bad and --case.")
    if len(search.candidates) == 1:
        say("The commit did not change, so the cause is not in the code.")
        return
    state = search.decide()
    while state.verdict == Conclusion.RUN and runner.made < max_runs:
        commit, left = search.candidates[state.position].sha, count(len(state.suspects), "suspect")
        runner.announce(search.benchmark, commit, f"{left} left")
        state, told = search.step(state, runner.command, timeout)
        runner.tell(told)
    sys.exit(
        _conclude(search, state, f", after {count(runner.made, 'run')}" if runner.command else "")
    )


@dataclass(slots=True)
class _Runner:
    """The user's command, and how many runs it has made."""

    command: tuple[str, ...]
    timeout: float | None
    max_runs: int
    made: int = 0

    def announce(self, benchmark: Benchmark, commit: str, why: str) -> None:
        """Say which run comes next. With no command to make it, that is all there is to do."""
        from perfsanity.cli.terminal import note, say

        if not self.command:
            say(f"Next: run {benchmark.lane} at {commit}. {why.capitalize()}.", bold=True)
            say(f"Then: {benchmark.ingest_command(commit)}")
            sys.exit(0)
        self.made += 1
        note(f"Run {self.made}: {short(commit)}. {why.capitalize()}.")

    def tell(self, sentences: list[str]) -> None:
        from perfsanity.cli.terminal import note

        for sentence in sentences:
            note(f"   {sentence}")


def _between(ends: Ends, runner: _Runner) -> Search:
    """Run both ends until they show what differs."""
    from data.model.comparison import CANNOT_TELL
    from perfsanity.cli.terminal import say

    commit, runs = ends.next_commit()
    while commit and runner.made < runner.max_runs:
        runner.announce(ends.benchmark, commit, "it is one of the two ends")
        runner.tell(ends.benchmark.run(commit, runner.command, runner.timeout))
        ran, before = commit, runs
        commit, runs = ends.next_commit()
        if runs == before:
            raise UserError(f"{short(ran)} gave no run; check the command, or name another commit")
    if commit or not (search := ends.search()):
        why = "the two ends need more runs" if commit else "the bad commit is not clearly worse"
        say(f"Cannot tell: {why}.", bold=True)
        sys.exit(CANNOT_TELL)
    return search


def _conclude(search: Search, state: SearchState, effort: str) -> int:
    """Say how a search ended, and return the exit code."""
    from analysis.bisect.bisection import Conclusion
    from data.model.comparison import CANNOT_TELL
    from perfsanity.cli.terminal import say

    commit, good = search.candidates[state.position], short(search.candidates[0].sha)
    answers = {
        Conclusion.COMMIT: f"First bad commit: {commit.sha} {commit.subject} ({commit.author})",
        Conclusion.ENVIRONMENT: f"The good commit {good} now shows it too, so the cause is not in "
        "the code: look at the environment",
        Conclusion.BLIP: "The bad commit no longer shows it, so the cause is not in the code",
    }
    if state.verdict in answers:
        sure = f"{min(100 * state.probability, 99.9):.1f} % sure"
        say(f"{answers[state.verdict]}. {sure}{effort}.", bold=True)
        if state.verdict == Conclusion.COMMIT and search.incident_id:
            search.record(commit)
            say(f"Recorded as the culprit of incident {search.incident_id}.")
        return 0
    is_stuck = state.verdict == Conclusion.STUCK
    why = "the commits between cannot be tested" if is_stuck else "run it again"
    suspects = some([short(search.candidates[at].sha) for at in state.suspects], 10)
    say(f"Cannot tell which of {suspects} it is: {why}.", bold=True)
    return CANNOT_TELL
