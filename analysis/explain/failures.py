"""Why a run gave no usable result."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from analysis.explain.config_checks import check, over_capacity
from analysis.explain.config_diff import config_diff
from analysis.explain.contrast import Contrast, Runs
from analysis.explain.differences import differences, knob_name, was_set_by_user
from data.model.clues import (
    AnyClue,
    LostRequests,
    MachineFault,
    NamedSetting,
    NoError,
    RootError,
    Setting,
)
from data.model.enums import Cause, Status
from data.model.findings import Failure, Finding
from data.model.history import RunDetails
from data.model.records import STOP_SIGNALS, TIME_LIMIT, Config, Event, is_incidental
from data.text import is_hash


def explain_failure(
    failure: Failure, good: Runs, run: RunDetails, root: Event | None, others: Runs = ()
) -> Failure:
    """The failure, with what its first run and the good ones before it show.

    `others` are more runs of its case, among which its commit may have worked.
    """
    contrast, status = Contrast(failure, good, [run]), failure.status
    failure = failure.explained(
        has_logs=run.has_logs,
        last_lines=run.last_lines,
        events=[root] if root else [],
        good_runs=[earlier.run_id for earlier in good],
        bad_runs=[run.run_id],
    )
    clues = list(_what_happened(contrast, root))
    if status == Status.INFRA:
        return failure.explained(clues=[*clues, MachineFault(cause=Cause.INFRASTRUCTURE)])

    config = config_diff([earlier.config for earlier in contrast.good], [run.config])
    named = {}
    if root and root.kind != "hang":
        named = {key: run.config[key] for key in named_in(root.text, run.config)}
        settings = dict.fromkeys((knob_name(key), text) for key, text in named.items())
        clues += [NamedSetting(*setting, cause=Cause.CONFIG) for setting in settings]
    worked = [own for own in (*good, *others) if own.status == Status.OK and _is_twin(own, run)]
    problems = {problem.key for problem in check(run.config) if problem.severity == "error"}
    for clue in differences(contrast, config):
        is_tied = not isinstance(clue, Setting) or any(
            was_set_by_user(key, run.config)
            or key in named.keys() | problems
            or any(own.config.get(key) == clue.before for own in worked)
            for key in clue.keys
        )
        clues.append(clue if is_tied else replace(clue, cause=Cause.UNKNOWN))
    is_in_doubt = any(isinstance(clue, Setting) and not clue.label for clue in clues)
    if is_in_doubt:
        # It may be the option as well as the code.
        clues = [
            replace(own, cause=Cause.UNKNOWN) if isinstance(own, RootError) else own
            for own in clues
        ]
    # A time limit alone does not show that the server was waiting.
    if status == Status.HUNG and root and root.signature != TIME_LIMIT:
        clues += over_capacity(run.config)
    return failure.explained(clues=clues, config=config, named=named)


def _is_twin(other: RunDetails, run: RunDetails) -> bool:
    return other.commit_sha == run.commit_sha and is_hash(run.commit_sha)


def _what_happened(contrast: Contrast[Finding], root: Event | None) -> Iterator[AnyClue]:
    [run] = contrast.bad
    if run.status == Status.DEGRADED and run.requests_asked and run.requests_completed is not None:
        yield LostRequests(run.requests_completed, run.requests_asked, is_stated=True)
    if root and root.signature != TIME_LIMIT:
        came_with_commit = contrast.good and contrast.is_new_commit
        is_its_own = root.signature not in STOP_SIGNALS
        cause = Cause.CODE if came_with_commit and is_its_own else Cause.UNKNOWN
        yield RootError(root.signature, root.text, cause=cause)
    elif root or run.status != Status.DEGRADED:
        yield NoError(run.has_logs, timed_out=root is not None)


def named_in(message: str, config: Config) -> list[str]:
    """The keys that an error message names, by name or else by a telling value."""
    words = {word.strip("-.").replace("-", "_") for word in re.findall(r"[\w.-]+", message)}
    keys = [
        key
        for key in config
        if not is_incidental(key)
        and "model" not in key
        and not key.startswith(("chosen.", "versions.", "workload."))
    ]
    by_name = [key for key in keys if "_" in (name := key.rpartition(".")[2]) and name in words]
    by_value = [
        key
        for key in keys
        if re.fullmatch(r"[A-Za-z]\w*[-_][\w-]+|[A-Z][A-Z\d]{3,}", config[key])
        and config[key].replace("-", "_") in words
    ]
    # A key that is named with its value comes first; `dict` keeps that order.
    both = [key for key in by_name if key in by_value]
    return list(dict.fromkeys(both + by_name + by_value))
