"""Which commit of a recovery's range is the fix."""

import re
from collections.abc import Mapping, Sequence

from analysis.suspects.ranking import Ranked
from analysis.suspects.reverts import Reverts
from analysis.suspects.top_suspect import stands_out
from data.model.commits import Diff
from data.model.findings import Fix
from data.model.records import Commit
from data.text import short

_PULL_REQUEST = re.compile(r"\((#\d+)\)$|^Merge pull request (#\d+)")


def find_fix(
    candidates: Sequence[Ranked],
    suspects: Sequence[str],
    commits: Mapping[str, Commit],
    diffs: Mapping[str, Diff],
    reverts: Reverts,
) -> Fix | None:
    """The commit that the history calls the fix, or a guess. Both lists are likeliest first."""
    live = [commits[own.sha] for own in candidates if own.sha in commits and not own.is_inert]
    shas = {own.sha for own in candidates}
    live = [commit for commit in live if shas.isdisjoint(reverts.of(commit.sha))]
    for commit in live:
        if undone := [sha for sha in suspects if sha in reverts.undone_by(commit.sha)]:
            return Fix(commit.sha, commit.subject, f"which reverts {short(undone[0])}", undone[0])
    names = {name: sha for sha in reversed(suspects) for name in _names(sha, commits.get(sha))}
    for commit in live:
        mentions = (commit.mentions or "").split()
        if named := {names[mention] for mention in mentions if mention in names} - {commit.sha}:
            sha = min(named, key=suspects.index)
            return Fix(commit.sha, commit.subject, f"which names the suspect {short(sha)}", sha)
    changers = {
        line: sha for sha in reversed(suspects) if sha in diffs for line in diffs[sha].lines
    }
    for commit in (commit for commit in live if commit.sha in diffs):
        if shared := {changers[line] for line in diffs[commit.sha].lines if line in changers}:
            suspect = short(min(shared, key=suspects.index))
            return Fix(commit.sha, commit.subject, f"It changes the same lines as {suspect}.")
    if live and live[0].sha == candidates[0].sha and stands_out(candidates):
        return Fix(live[0].sha, live[0].subject, candidates[0].reason)
    return None


def _names(sha: str, commit: Commit | None) -> list[str]:
    """What a message may call a commit: the start of its hash, or its pull request."""
    found = _PULL_REQUEST.search(commit.subject) if commit else None
    return [sha[:7], *([found[1] or found[2]] if found else [])]
