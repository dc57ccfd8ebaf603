"""Give profiles to the run that they are of."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path

from data.errors import UserError
from data.model.enums import Status
from data.model.profiles import Profile
from data.model.records import PROFILE, UNFINISHED, Facts, Result, Role, Run
from ingest.files import blaming
from ingest.folders.merge_facts import complete
from ingest.folders.origins import origin_of
from ingest.profiles.reading import is_profile


def with_profile(runs: Sequence[Run], files: Mapping[Path, Profile], facts: Facts) -> list[Run]:
    """The runs that came with these files, one of which has their sum or is added to hold it.

    The runs have their facts already. `facts` are for a profile that came with no run.
    """
    if not files:
        return list(runs)
    profile, source = reduce(Profile.joined, files.values()), min(files)
    runs = [replace(run, role=Role.SUPERSEDED) if _is_only_profiling(run) else run for run in runs]
    measured = [run for run in runs if run.role == Role.RUN]
    if len(set(map(_place, measured))) > 1 or any(run.result.rows for run in measured):
        raise UserError(
            f"{source}: came with the results of several cases; "
            "load it alone, with --profile, --commit, --gpu and --case"
        )
    if len(measured) == 1:
        return [_given(run, profile) if run is measured[0] else run for run in runs]
    origin = origin_of(source, list(files))
    if measured:
        # Any of these repeats may be the one that was profiled.
        like = measured[0]
        result = Result(PROFILE, traits=like.result.traits)
        alone = [Run(result, origin, like.facts, workload=like.workload)]
    else:
        with blaming(source):
            alone = complete([Run(Result(PROFILE), origin, facts)], Counter())
    return [*runs, replace(alone[0], role=Role.PROFILE, profile=profile)]


def files_in(paths: Sequence[Path], sources: Iterable[Path]) -> tuple[Path, ...]:
    """The files that `--profile` names, and the profiles in the folders that it names.

    A shell gives the option only the first match of `rank*`, and the others come as `sources`.
    """
    others = [path for path in sources if paths and path.is_file() and is_profile(path)]
    found = []
    for path in map(Path.resolve, [*paths, *others]):
        inside = [file for file in sorted(path.rglob("*")) if file.is_file() and is_profile(file)]
        if path.is_dir() and not inside:
            raise UserError(f"{path}: holds no trace or kernel summary; check the path")
        found += inside or [path]
    return tuple(found)


def _given(run: Run, profile: Profile) -> Run:
    return replace(run, profile=run.profile.joined(profile) if run.profile else profile)


def _place(run: Run) -> str:
    return repr((run.facts, run.result.traits.title))


def _is_only_profiling(run: Run) -> bool:
    """Whether a run only made a profile.

    A server that was started to be profiled leaves a log and no result, and has not failed.
    """
    has_failed = run.status != Status.FAILED or any(event.fatal for event in run.logged.events)
    return run.result.tool == UNFINISHED and run.role == Role.RUN and not has_failed
