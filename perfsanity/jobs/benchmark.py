"""Make one run of one case with the user's command, and store it."""

import os
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec.structs import asdict

from analysis.incidents.summary import VERBS
from data.errors import UserError
from data.model.enums import Status
from data.model.findings import LaneKey
from data.model.metrics import TELLING, metric_named
from data.model.records import UNFINISHED, Facts, Role, Run, now
from data.model.settings import Settings
from data.model.workload import Traits, Workload
from data.store import bisection, reading, writing
from data.text import clip, number, short
from ingest.folders.file_roles import Options
from ingest.git import Repository
from perfsanity.jobs.load import ingestion

CANNOT_TEST = 125
# What the command prints is progress, not our result.
STDERR = 2


@dataclass(frozen=True, slots=True)
class Benchmark:
    path: Path
    settings: Settings
    repo: Repository
    lane: LaneKey
    workload: Workload
    # The name that was given to the sweep which the case is a point of.
    sweep: str | None

    def run(
        self, commit: str, command: Sequence[str], timeout: float | None, metric: str = ""
    ) -> list[str]:
        """Run the command at a commit and store its result. Returns sentences on how it went."""
        # The folder is kept: the run's source and its log lines point into it.
        kept = self.path.resolve().with_suffix(".bisect")
        try:
            kept.mkdir(exist_ok=True)
            out = Path(tempfile.mkdtemp(prefix=f"{short(commit)}-", dir=kept))
            code = _execute(command, self._variables(commit, out), timeout)
        except OSError as error:
            raise UserError(f"cannot run {command[0]} ({error}); check the command") from error
        if code is None:
            (out / "perfsanity.log").write_text(f"perfsanity: time limit of {timeout} s reached\n")
        if code == CANNOT_TEST:
            with writing(self.path) as db:
                bisection.mark_untestable(db, commit, self.lane)
            return ["It cannot be tested."]
        refused = self._store(commit, out)
        return [*self._outcome(commit, metric), *(f"Left out: {reason}" for reason in refused)]

    def nothing_at(self, commit: str) -> UserError:
        return UserError(
            f"the command gave nothing for {self.lane} at {short(commit)}; "
            f"it must write its result into PERFSANITY_OUT, or exit with {CANNOT_TEST}"
        )

    def _outcome(self, commit: str, metric: str) -> Iterator[str]:
        """What the newest run of a commit gave."""
        if not self.path.exists():
            return
        with reading(self.path) as db:
            runs = bisection.runs_at(db, [self.lane], [commit])[self.lane]
        for _, run in runs[-1:]:
            error = next((event.text for event in run.events if event.fatal), None)
            names = (name for name in (metric, *TELLING, *run.values) if name in run.values)
            if run.status != Status.OK:
                yield f"It {VERBS[run.status]}: {clip(error or 'its log shows no cause.', 200)}"
            elif name := next(names, None):
                known = metric_named(name)
                yield f"{known.label}: {number(run.values[name])} {known.unit}".strip()

    def ingest_command(self, commit: str) -> str:
        """The command that stores a run which is made by hand."""
        case, gpu, branch = self.lane
        facts = {"commit": commit, "case": self.sweep or case, "gpu": gpu, "branch": branch}
        options = [f"--{name}={fact}" for name, fact in facts.items()]
        places = [f"--repo={self.repo.folder}", f"--db={self.path}"]
        return shlex.join(["perfsanity", "ingest", "RESULT", *options, *places])

    def _variables(self, commit: str, out: Path) -> dict[str, str]:
        case, gpu, _ = self.lane
        facts = {"commit": commit, "case": case, "gpu": gpu, "out": out, "sweep": self.sweep}
        return {
            f"PERFSANITY_{name.upper()}": "" if fact is None else str(fact)
            for name, fact in (facts | asdict(self.workload)).items()
        }

    def _store(self, commit: str, out: Path) -> list[str]:
        case, gpu, branch = self.lane
        facts = Facts(commit, gpu, self.sweep or case, branch, time=now())
        options = Options.of(self.settings)
        result = ingestion.read(self.path, [out], facts, options, None, self.repo)
        runs, refused = result.loaded.runs, list(result.errors)
        if any(run.role == Role.RUN and run.result.tool != UNFINISHED for run in runs):
            # The run has its result. With none, the file that was refused may have held it.
            result.loaded.errors.clear()
        if not result.errors:
            is_many = len({run.result.traits.title for run in runs if run.role == Role.RUN}) > 1
            runs[:] = [self._placed(run, is_among_many=is_many) for run in runs]
            ingestion.store(self.path, result)
        if result.errors:
            raise UserError(result.errors[0])
        return refused

    def _placed(self, run: Run, *, is_among_many: bool) -> Run:
        """Give a run its case. The command may run the one case, or every point of its sweep."""
        case = run.facts.case
        if run.result.tool == UNFINISHED and run.role == Role.RUN:
            # Under the sweep's name, a crash would also fail the points that were not asked for.
            case = self.lane.case_name
            run = replace(run, result=replace(run.result, traits=Traits(case)))
        elif is_among_many and not self.sweep:
            case = run.result.facts.case
        # The client's own clock may be in another zone, and the order of runs matters here.
        return replace(run, facts=replace(run.facts, case=case), keeps_own_time=False)


def _execute(
    command: Sequence[str], variables: dict[str, str], timeout: float | None
) -> int | None:
    """The exit code, or None if it ran out of time."""
    process = subprocess.Popen(
        command, env=os.environ | variables, stdout=STDERR, start_new_session=True
    )
    try:
        return process.wait(timeout)
    except subprocess.TimeoutExpired:
        return None
    finally:
        # A server that it left behind would answer in place of the next commit's.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
