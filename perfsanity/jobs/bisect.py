"""Drive a bisection: choose the case, make each run, and ask `analysis` what is next."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from analysis.bisect import search
from analysis.bisect.bisection import SearchState, decide
from analysis.suspects.ranking import Ranked
from data.errors import UserError
from data.model.enums import State
from data.model.findings import Change, Failure, Finding, Incident, is_infra
from data.model.history import RunDetails
from data.model.records import Commit
from data.model.settings import Settings
from data.store import Database, bisection, history, incidents, reading
from data.store.cases import load_cases
from data.text import short
from ingest.git import Repository
from perfsanity.jobs.analyse.suspect_ranks import rank_in_clone
from perfsanity.jobs.benchmark import CANNOT_TEST, Benchmark


@dataclass(frozen=True, slots=True)
class Search:
    """All that a search has learnt is in the stored runs, so it can stop and resume at any time."""

    benchmark: Benchmark
    finding: Finding
    # The incident's other cases, whose runs inside the range narrow it too.
    others: list[Finding]
    # From the last good commit to the first bad one.
    candidates: list[Commit]
    ranked: dict[str, Ranked]
    shown_at: datetime
    good_runs: list[RunDetails]

    @classmethod
    def plan(
        cls, path: Path, settings: Settings, name: str, repo: Repository, case: str | None
    ) -> "Search":
        with reading(path) as db:
            incident = incidents.get_incident(db, name)
            members, sweeps = _searchable(db, incident), bisection.sweeps(db)
            asked = [
                member
                for member in members
                if case in (None, member.case_name, sweeps.get(member.lane[:2]))
            ]
            if not asked:
                which = f"case {case}" if case else "case"
                raise UserError(
                    f"incident {name} has no {which} with a good and a bad commit; "
                    f"`perfsanity show {name}` lists its cases"
                )
            asked = [finding for finding in asked if finding.ongoing] or asked
            durations = bisection.usual_durations(db, [finding.lane for finding in asked])
            finding = search.clearest(asked, durations)
            [lane] = history.load_lanes(db, [finding.lane])
            known = search.nightly_range(finding, lane, history.commit_order(db))
            good_runs = list(history.run_details(db, known.good_run_ids).values())
            candidates = repo.first_parents(known.good, known.bad)
            ranked = {
                suspect.sha: suspect
                for suspect in rank_in_clone(db, repo, incident, candidates[:0:-1])
            }
            workload = load_cases(db)[lane.key[:2]].workload
        benchmark = Benchmark(path, settings, repo, lane.key, workload, sweeps.get(lane.key[:2]))
        others = search.other_cases(finding, members, incident.frame.outliers)
        return cls(benchmark, finding, others, candidates, ranked, known.shown_at, good_runs)

    def step(
        self, state: SearchState, command: Sequence[str], timeout: float | None
    ) -> tuple[SearchState, list[str]]:
        """Make the run that a state asks for. Returns the next, and why any files were refused."""
        commit = self.candidates[state.position].sha
        refused = self.benchmark.run(commit, command, timeout)
        if (after := self.decide()).runs == state.runs:
            raise UserError(
                f"the command gave nothing for {self.finding.lane} at {short(commit)}; "
                f"it must write its result into PERFSANITY_OUT, or exit with {CANNOT_TEST}"
            )
        return after, refused

    def decide(self) -> SearchState:
        """What to do next, by the stored runs."""
        finding, shas = self.finding, [commit.sha for commit in self.candidates]
        with reading(self.benchmark.path) as db:
            runs = bisection.runs_at(db, {case.lane for case in [finding, *self.others]}, shas)
            skipped = bisection.untestable(db, finding.lane)
        own, untestable = search.observe(finding, self.shown_at, runs[finding.lane], self.good_runs)
        untestable |= {shas.index(sha) for sha in skipped if sha in shas}
        outcome = decide(
            [self.ranked[sha].weight for sha in shas[1:]],
            own + search.shown_by_others(self.others, runs, self.good_runs, shas),
            untestable,
            may_be_blip=_bad_runs(finding) == 1,
        )
        return replace(outcome, runs=len(own) + len(untestable))


def _searchable(db: Database, incident: Incident) -> list[Finding]:
    return [
        finding
        for finding in (member.finding for member in incidents.members_of(db, incident))
        if finding.good_commit and finding.bad_commit
        if finding.state != State.WITHDRAWN and not is_infra(finding)
    ]


def _bad_runs(finding: Finding) -> int:
    if isinstance(finding, Change):
        return finding.points_after
    return finding.failed_runs if isinstance(finding, Failure) else 0
