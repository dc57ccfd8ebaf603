"""The command that finds an incident's commit."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from data.text import count, short, some
from perfsanity.cli.options import FOLDER, with_database

if TYPE_CHECKING:
    from analysis.bisect.bisection import SearchState
    from data.model.settings import Settings
    from perfsanity.jobs.bisect import Search


@click.command()
@click.argument("incident")
@click.argument("command", nargs=-1)
@click.option("--repo", type=FOLDER, required=True, help="Clone of the engine. It is only read.")
@click.option("--case", help="Run this case, or one of this sweep.  [default: the clearest]")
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
    incident: str,
    command: tuple[str, ...],
    repo: Path,
    case: str | None,
    max_runs: int,
    timeout: float | None,
) -> None:
    """Name the next run that narrows an incident, or make the runs and find its commit.

    COMMAND gets PERFSANITY_COMMIT, PERFSANITY_CASE, PERFSANITY_GPU, the workload (such as
    PERFSANITY_CONCURRENCY), and an empty folder PERFSANITY_OUT for its results and logs. Its exit
    code 125 means "cannot test this commit".

    Example: perfsanity bisect 3 --repo ../engine -- ./run-benchmark.sh
    """
    from analysis.bisect.bisection import Conclusion
    from ingest.git import Repository
    from perfsanity.cli.terminal import note, say
    from perfsanity.jobs.bisect import Search

    search = Search.plan(path, settings, incident, Repository(repo), case)
    if len(search.candidates) == 1:
        say("The commit did not change, so the cause is not in the code.")
        return
    state, made = search.decide(), 0
    while state.verdict == Conclusion.RUN and made < max_runs:
        commit, left = search.candidates[state.position].sha, count(len(state.suspects), "suspect")
        if not command:
            say(f"Next: run {search.finding.lane} at {commit}. {left} left.", bold=True)
            say(f"Then: {search.benchmark.ingest_command(commit)}")
            return
        made += 1
        note(f"Run {made}: {short(commit)}. {left} left.")
        state, refused = search.step(state, command, timeout)
        for reason in refused:
            note(f"Left out: {reason}")
    sys.exit(_conclude(search, state, f", after {count(made, 'run')}" if command else ""))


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
        return 0
    is_stuck = state.verdict == Conclusion.STUCK
    why = "the commits between cannot be tested" if is_stuck else "run it again"
    suspects = some([short(search.candidates[at].sha) for at in state.suspects], 10)
    say(f"Cannot tell which of {suspects} it is: {why}.", bold=True)
    return CANNOT_TELL
