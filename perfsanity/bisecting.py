"""Drive a bisection: choose the case, make each run, store it, and ask `analysis` what is next."""

import math
import os
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np

from analysis import bisection, failures
from analysis.bisection import Observation, Outcome
from analysis.findings import distance
from analysis.points import overtaken
from data import commits, history, incidents
from data.errors import UserError
from data.findings import Finding
from data.history import RunDetails
from data.records import Commit, now
from data.settings import Settings
from data.store import Database, reading, updating
from data.text import count, short, some
from ingest.assemble import Options
from ingest.facts import Facts
from ingest.git import Repository
from perfsanity import ingestion
from perfsanity.terminal import note, say

CANNOT_TEST = 125
CANNOT_TELL = 3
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
    # The last run of the nights that showed the change.
    shown_until: datetime
    good_runs: list[RunDetails]

    @classmethod
    def plan(
        cls, path: Path, settings: Settings, name: str, repo: Repository, case: str | None
    ) -> "Search":
        with reading(path) as db:
            incident = incidents.get_incident(db, name)
            members = [
                one for one in incidents.members_of(db, incident) if case in (None, one.case_name)
            ]
            usable = [
                one
                for one in members
                if one.good_commit and one.bad_commit and one.cause != "infrastructure"
            ]
            if not usable or incident.state == "withdrawn":
                raise UserError(f"incident {name} has no such case with a good and a bad commit")
            finding = _clearest(db, [one for one in usable if one.ongoing] or usable)
            good, bad, shown_until, good_runs = _nightly_range(db, finding)
        ends = repo.resolve([good, bad])
        if lacking := [commit for commit in (good, bad) if commit not in ends]:
            raise UserError(f"{repo.folder} lacks {some(lacking)}; fetch it, or name another clone")
        lineage = repo.history([ends[bad]])
        shas = [commit.sha for commit in lineage]
        if ends[good] not in shas:
            raise UserError(
                f"{short(good)} is no first-parent ancestor of {short(bad)} "
                f"in {repo.folder}; fetch its whole history"
            )
        return cls(
            path,
            settings,
            repo,
            finding,
            lineage[shas.index(ends[good]) :: -1],
            shown_until,
            good_runs,
        )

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
        finding = self.finding
        with reading(self.path) as db:
            runs = history.runs_at(db, finding.lane, [commit.sha for commit in self.candidates])
            skipped = commits.untestable(db, finding.case_name, finding.gpu)
        positions = {commit.sha: at for at, commit in enumerate(self.candidates)}

        def position(commit: str) -> int:
            return positions.get(commit) or next(
                at for sha, at in positions.items() if sha.startswith(commit)
            )

        observations, unclear = [], set()
        for run in runs:
            if (evidence := self._evidence(run)) is not None:
                timing = run.run_time >= finding.since, run.run_time > self.shown_until
                observations.append(Observation(position(run.commit_sha), evidence, *timing))
            elif run.run_time > self.shown_until:
                unclear.add(position(run.commit_sha))
        untestable = unclear | {positions[sha] for sha in skipped if sha in positions}
        outcome = bisection.decide(
            len(positions), observations, untestable, may_be_blip=finding.evidence.points_after == 1
        )
        return outcome, len(observations) + len(untestable)

    def _evidence(self, run: RunDetails) -> float | None:
        """None for a run that says nothing on this incident, as when it broke in another way."""
        finding, evidence = self.finding, self.finding.evidence
        if finding.kind == "failure":
            same = failures.signature(run, self.good_runs) == finding.signature
            return (
                bisection.weigh_odds(math.inf if same else -math.inf)
                if same or run.status == "ok"
                else None
            )
        if run.status != "ok" or finding.metric not in run.values:
            return None
        noise = bisection.search_noise(
            evidence.noise, evidence.points_before, evidence.points_after
        )
        return bisection.weigh(
            run.values[finding.metric], evidence.before or 0, evidence.after or 0, noise
        )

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
        for run in result.loaded.runs:
            # The client's own clock may be in another zone, and the order of runs matters here.
            run.time = facts.time
        ingestion.store(self.path, self.settings, result)

    def _conclude(self, outcome: Outcome, made: int | None) -> int:
        commit, lane = self.candidates[outcome.position], self.finding.lane
        sure = f"{min(100 * outcome.probability, 99.9):.1f} % sure"
        sure += "" if made is None else f", after {count(made, 'run')}"
        if outcome.verdict == "commit":
            say(
                f"First bad commit: {commit.sha} {commit.subject} ({commit.author}). {sure}.",
                bold=True,
            )
        elif outcome.verdict == "environment":
            good = short(self.candidates[0].sha)
            say(
                f"The good commit {good} now shows it too, so the cause is not in the code: "
                f"look at the environment. {sure}.",
                bold=True,
            )
        elif outcome.verdict == "blip":
            say(
                f"The bad commit no longer shows it, so the cause is not in the code. {sure}.",
                bold=True,
            )
        elif outcome.verdict == "run" and made is None:
            say(
                f"Next: run {lane} at {commit.sha}. {_left(outcome)}",
                bold=True,
            )
            options = [
                "--commit",
                commit.sha,
                "--case",
                lane.case_name,
                "--gpu",
                lane.gpu,
                "--branch",
                lane.branch,
            ]
            say(
                "Then: "
                + shlex.join(
                    ["perfsanity", "ingest", "RESULT", *options, "--repo", str(self.repo.folder)]
                )
            )
        else:
            why = (
                "the commits between cannot be tested"
                if outcome.verdict == "stuck"
                else "run it again to go on"
            )
            suspects = some([short(self.candidates[at].sha) for at in outcome.suspects], 10)
            say(f"Cannot tell which of {suspects} it is: {why}.", bold=True)
            return CANNOT_TELL
        return 0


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


def _clearest(db: Database, findings: Sequence[Finding]) -> Finding:
    """The case that settles a step in the least time: its duration times the runs a step takes."""
    durations = history.usual_durations(db, [finding.lane for finding in findings])

    def cost(finding: Finding) -> tuple[float, float]:
        evidence = finding.evidence
        clarity = (
            distance(evidence.before or 0, evidence.after or 0) / evidence.noise
            if evidence.noise
            else math.inf
        )
        seconds = durations.get(finding.lane) or max(durations.values(), default=1.0)
        return seconds * max(1, (6 / clarity) ** 2), -clarity

    return min(findings, key=cost)


def _nightly_range(db: Database, finding: Finding) -> tuple[str, str, datetime, list[RunDetails]]:
    """The range as the nightly runs alone give it, which a search's own runs do not move."""
    [lane], order = history.load_lanes(db, [finding.lane]), history.commit_order(db)
    ends = finding.evidence.widest or (finding.good_commit, finding.bad_commit)
    good_rank, bad_rank = (order.ranks[finding.branch, commit or ""] for commit in ends)
    nightly = ~overtaken(lane.ranks, lane.times)
    earlier = np.flatnonzero(nightly & (lane.ranks <= good_rank) & (lane.statuses == 0))
    later = np.flatnonzero(nightly & (lane.ranks >= bad_rank))
    if len(earlier) and len(later):
        good_rank, bad_rank = lane.ranks[earlier[-1]], lane.ranks[later[0]]
    shown_until = max([finding.since, *lane.times[later[:1]].tolist()])
    good_runs = history.run_details(db, lane.run_ids[earlier[-failures.GOOD_RUNS :]].tolist())
    return order.shas[good_rank], order.shas[bad_rank], shown_until, list(good_runs.values())
