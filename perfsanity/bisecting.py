"""Drive a bisection: choose the case, make each run, store it, and ask `analysis` what is next."""

import os
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from analysis.bisect import bisection, search
from analysis.bisect.bisection import Outcome
from analysis.gate.compare import CANNOT_TELL
from data.errors import UserError
from data.model.findings import Finding
from data.model.history import RunDetails
from data.model.records import Commit, Facts, now
from data.model.settings import Settings
from data.model.words import State, Status
from data.store import Database, commits, history, incidents, reading, updating
from data.text import count, short, some
from ingest.folders.sorting import Options
from ingest.git import Repository
from perfsanity import ingestion
from perfsanity.terminal import note, say

CANNOT_TEST = 125
# What the command prints is progress, not our result.
STDERR = 2


@dataclass(frozen=True, slots=True)
class Search:
    """All that a search has learnt is in the stored runs, so it can stop and resume at any time."""

    path: Path
    settings: Settings
    repo: Repository
    finding: Finding
    # From the last good commit to the first bad one.
    candidates: list[Commit]
    shown_at: datetime
    good_runs: list[RunDetails]

    @classmethod
    def plan(
        cls, path: Path, settings: Settings, name: str, repo: Repository, case: str | None
    ) -> "Search":
        with reading(path) as db:
            finding = _choose_case(db, name, case)
            [lane] = history.load_lanes(db, [finding.lane])
            known = search.nightly_range(finding, lane, history.commit_order(db))
            good_runs = list(history.run_details(db, known.good_run_ids).values())
        candidates = repo.first_parents(known.good, known.bad)
        return cls(path, settings, repo, finding, candidates, known.shown_at, good_runs)

    def go(self, command: Sequence[str], max_runs: int, timeout: float | None) -> int:
        if len(self.candidates) == 1:
            say("The commit did not change, so the cause is not in the code.")
            return 0
        for made in range(max_runs + 1):
            outcome, known = self._decide()
            if outcome.verdict != "run" or not command or made == max_runs:
                break
            commit = self.candidates[outcome.position]
            note(f"Run {made + 1}: {short(commit.sha)}. {_left(outcome)}")
            self._run(commit.sha, command, timeout)
            if self._decide()[1] == known:
                raise UserError(
                    f"the command gave nothing for {self.finding.lane} at {short(commit.sha)}; "
                    f"it must write its result into PERFSANITY_OUT, or exit with {CANNOT_TEST}"
                )
        return self._conclude(outcome, made if command else None)

    def _decide(self) -> tuple[Outcome, int]:
        """What to do next, and how many runs and untestable commits that rests on."""
        finding, shas = self.finding, [commit.sha for commit in self.candidates]
        with reading(self.path) as db:
            runs = history.runs_at(db, finding.lane, shas)
            skipped = commits.untestable(db, finding.case_name, finding.gpu)
        observations, untestable = search.observe(finding, self.shown_at, runs, self.good_runs)
        untestable |= {shas.index(sha) for sha in skipped if sha in shas}
        seen_once = finding.evidence.points_after == 1
        outcome = bisection.decide(len(shas), observations, untestable, may_be_blip=seen_once)
        return outcome, len(observations) + len(untestable)

    def _run(self, commit: str, command: Sequence[str], timeout: float | None) -> None:
        case, gpu, branch = self.finding.lane
        # The folder is kept: the run's source and its log lines point into it.
        kept = self.path.resolve().with_suffix(".bisect")
        try:
            kept.mkdir(exist_ok=True)
            out = Path(tempfile.mkdtemp(prefix=f"{short(commit)}-", dir=kept))
            names = {"COMMIT": commit, "CASE": case, "GPU": gpu, "OUT": str(out)}
            code = _execute(
                command, {f"PERFSANITY_{name}": text for name, text in names.items()}, timeout
            )
        except OSError as error:
            raise UserError(f"cannot run {command[0]} ({error}); check the command") from error
        if code is None:
            (out / "perfsanity.log").write_text(f"perfsanity: time limit of {timeout} s reached\n")
        if code == CANNOT_TEST:
            with updating(self.path) as db:
                commits.mark_untestable(db, commit, case, gpu)
            return
        facts = Facts(commit, gpu, case, branch, time=now())
        result = ingestion.read(
            self.path, [out], facts, Options(log_rules=self.settings.log_rules), None, self.repo
        )
        if result.loaded.errors:
            raise UserError(result.loaded.errors[0])
        # The client's own clock may be in another zone, and the order of runs matters here.
        result.loaded.runs[:] = [replace(run, keeps_own_time=False) for run in result.loaded.runs]
        ingestion.store(self.path, self.settings, result)

    def _conclude(self, outcome: Outcome, made: int | None) -> int:
        commit, lane = self.candidates[outcome.position], self.finding.lane
        good = short(self.candidates[0].sha)
        answers = {
            "commit": f"First bad commit: {commit.sha} {commit.subject} ({commit.author})",
            "environment": f"The good commit {good} now shows it too, so the cause is not in the "
            "code: look at the environment",
            "blip": "The bad commit no longer shows it, so the cause is not in the code",
        }
        if outcome.verdict in answers:
            sure = f"{min(100 * outcome.probability, 99.9):.1f} % sure"
            runs = "" if made is None else f", after {count(made, 'run')}"
            say(f"{answers[outcome.verdict]}. {sure}{runs}.", bold=True)
            return 0
        if outcome.verdict == "run" and made is None:
            facts = (commit.sha, *lane, self.repo.folder)
            names = ("commit", "case", "gpu", "branch", "repo")
            options = [f"--{name}={fact}" for name, fact in zip(names, facts, strict=True)]
            say(f"Next: run {lane} at {commit.sha}. {_left(outcome)}", bold=True)
            say(f"Then: perfsanity ingest RESULT {shlex.join(options)}")
            return 0
        why = "run it again" if outcome.verdict == "run" else "the commits between cannot be tested"
        suspects = some([short(self.candidates[at].sha) for at in outcome.suspects], 10)
        say(f"Cannot tell which of {suspects} it is: {why}.", bold=True)
        return CANNOT_TELL


def _choose_case(db: Database, name: str, case: str | None) -> Finding:
    usable = [
        member
        for member in incidents.members_of(db, incidents.get_incident(db, name))
        if case in (None, member.case_name) and member.good_commit and member.bad_commit
        if member.state != State.WITHDRAWN and member.evidence.status != Status.INFRA
    ]
    if not usable:
        raise UserError(f"incident {name} has no such case with a good and a bad commit")
    usable = [member for member in usable if member.ongoing] or usable
    return search.clearest(usable, history.usual_durations(db, [member.lane for member in usable]))


def _left(outcome: Outcome) -> str:
    return f"{count(len(outcome.suspects), 'suspect')} left."


def _execute(
    command: Sequence[str], variables: dict[str, str], timeout: float | None
) -> int | None:
    """The exit code, or None if it ran out of time. Servers it started end with it."""
    process = subprocess.Popen(
        command, env=os.environ | variables, stdout=STDERR, start_new_session=True
    )
    try:
        return process.wait(timeout)
    except subprocess.TimeoutExpired:
        return None
    finally:
        if process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
