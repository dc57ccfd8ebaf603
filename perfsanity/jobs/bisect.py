"""Drive a bisection: choose the case, make each run, and ask `analysis` what is next."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from analysis.bisect import ends, search
from analysis.bisect.bisection import SearchState, decide
from analysis.suspects.ranking import Ranked
from data.errors import UserError
from data.model.commits import branch_name
from data.model.enums import State, Status
from data.model.findings import Change, Failure, Finding, Incident, LaneKey, is_infra
from data.model.gpus import gpu_type
from data.model.history import RunDetails
from data.model.judged import judged
from data.model.records import Commit
from data.model.settings import Settings
from data.model.workload import Workload
from data.store import Database, bisection, history, incidents, lookups, reading
from data.store.cases import load_cases
from data.store.triage import Decision, local_user
from data.text import some
from ingest.git import Repository
from perfsanity.jobs.analyse.suspect_ranks import rank_in_clone
from perfsanity.jobs.benchmark import Benchmark
from perfsanity.jobs.decide import mark

# The points from which a series shows its noise.
HISTORY = 12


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
    incident_id: int | None = None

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
        return cls(
            benchmark,
            finding,
            others,
            candidates,
            ranked,
            known.shown_at,
            good_runs,
            incident.incident_id,
        )

    def step(
        self, state: SearchState, command: Sequence[str], timeout: float | None
    ) -> tuple[SearchState, list[str]]:
        """Make the run that a state asks for. Returns the next state, and what the run gave."""
        commit = self.candidates[state.position].sha
        told = self.benchmark.run(commit, command, timeout, self.finding.metric)
        if (after := self.decide()).runs == state.runs:
            raise self.benchmark.nothing_at(commit)
        return after, told

    def record(self, culprit: Commit) -> None:
        if self.incident_id:
            decision = Decision(None, f"bisect, run by {local_user()}", culprit=culprit.sha)
            mark(self.benchmark.path, [self.incident_id], decision)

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


@dataclass(frozen=True, slots=True)
class Ends:
    """A good commit and a bad one with no incident. Their runs show what to search for."""

    benchmark: Benchmark
    candidates: list[Commit]

    @classmethod
    def plan(
        cls,
        path: Path,
        settings: Settings,
        repo: Repository,
        commits: tuple[str, str],
        case: str,
        gpu: str | None,
        branch: str,
    ) -> "Ends":
        candidates, known, sweeps = repo.first_parents(*commits), {}, {}
        if len(candidates) == 1:
            raise UserError("--bad must be a later commit than --good")
        if path.exists():
            with reading(path) as db:
                known, sweeps = load_cases(db), bisection.sweeps(db)
        points = sorted(name for (name, _), sweep in sweeps.items() if sweep == case)
        if points and case not in points:
            raise UserError(f"{case} is a sweep; name one of its cases, such as {points[0]}")
        gpus = [gpu_type(gpu)] if gpu else [own for name, own in known if name == case]
        if len(gpus) != 1:
            raise UserError(f"{case} has run on {some(gpus) or 'no GPU type yet'}; add --gpu")
        lane = LaneKey(case, gpus[0], branch_name(branch))
        workload = known[lane[:2]].workload if lane[:2] in known else Workload()
        return cls(
            Benchmark(path, settings, repo, lane, workload, sweeps.get(lane[:2])), candidates
        )

    def next_commit(self) -> tuple[str | None, int]:
        """The end that needs another run, if one does, and how many runs both have."""
        sides, noises = self._runs()
        has_failed = any(run.status not in (Status.OK, Status.INFRA) for run in sides[1])
        needed = 1 if noises or has_failed else ends.REPEATS
        both = zip((self.candidates[0], self.candidates[-1]), sides, strict=True)
        lacking = (commit.sha for commit, runs in both if len(runs) < needed)
        return next(lacking, None), sum(map(len, sides))

    def search(self) -> Search | None:
        """The search for what differs, or None if the bad commit is no worse."""
        (good, bad), noises = self._runs()
        lane, settings = self.benchmark.lane, self.benchmark.settings
        with reading(self.benchmark.path) as db:
            metrics = history.metrics(db, settings)
            ranked = rank_in_clone(db, self.benchmark.repo, None, self.candidates[:0:-1])
            incident_id = bisection.incident_at(
                db, lane, [commit.sha for commit in self.candidates[1:]]
            )
        least_pct = settings.policy(*lane[:2]).min_change_pct
        margins = judged(settings, {metrics[name] for run in good for name in run.values})
        least = {metrics[name]: max(margin, least_pct) for name, margin in margins.items()}
        if not (finding := ends.difference(lane, good, bad, least, noises)):
            return None
        weights = {suspect.sha: suspect for suspect in ranked}
        return Search(
            self.benchmark, finding, [], self.candidates, weights, finding.since, good, incident_id
        )

    def _runs(self) -> tuple[list[list[RunDetails]], dict[str, float]]:
        """The runs of each end, and the noise of each metric that has a history."""
        lane = self.benchmark.lane
        if not self.benchmark.path.exists():
            return [[], []], {}
        with reading(self.benchmark.path) as db:
            runs = bisection.runs_at(db, [lane], [self.candidates[0].sha, self.candidates[-1].sha])
            series = lookups.series_of(db, [lane])
        # The search's own few runs are no history.
        noises = {
            row["metric"]: row["noise_pct"] / 100 for row in series if row["points"] >= HISTORY
        }
        return [[run for place, run in runs[lane] if place == end] for end in (0, 1)], noises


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
