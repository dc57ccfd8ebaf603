"""Which commit undoes which."""

import re
from collections import defaultdict
from collections.abc import Collection

from data.model.records import Commit

_REVERT = re.compile(r"(?i)\breverts?\b:?")
# The number that a forge appends to the subject of a pull request.
_OWN_NUMBER = re.compile(r" *\((#\d+)\)$")


class Reverts:
    """A revert names its commit by the hash, or else by the subject or the pull request."""

    def __init__(self, commits: Collection[Commit]) -> None:
        self._reverts: dict[str, list[str]] = defaultdict(list)
        self._undone: dict[str, list[str]] = defaultdict(list)
        reverts = [commit for commit in commits if commit.reverts or _REVERT.search(commit.subject)]
        by_name = defaultdict(list)
        for commit in sorted(commits if reverts else (), key=lambda one: one.commit_time):
            for name in _names(commit):
                by_name[name].append(commit)
        for revert in sorted(reverts, key=lambda revert: (revert.commit_time, revert.sha)):
            named = [
                commit.sha
                for start in (revert.reverts or "").split()
                for commit in by_name[start[:7]]
                if commit.sha.startswith(start)
            ]
            # A subject may have been used before, and again for a second try.
            alike = [
                commit.sha
                for name in _quoted(revert)
                for commit in by_name[name]
                if commit.commit_time <= revert.commit_time and commit is not revert
            ]
            for sha in named or alike[-1:]:
                self._reverts[sha].append(revert.sha)
                self._undone[revert.sha].append(sha)

    def of(self, sha: str) -> list[str]:
        return self._reverts.get(sha, [])

    def undone_by(self, sha: str) -> list[str]:
        return self._undone.get(sha, [])


def _bare(subject: str) -> str:
    return subject.strip(" \"'“”")


def _names(commit: Commit) -> set[str]:
    numbers = _OWN_NUMBER.findall(commit.subject)
    return {
        commit.sha[:7],
        _bare(commit.subject),
        _bare(_OWN_NUMBER.sub("", commit.subject)),
        *numbers,
    }


def _quoted(revert: Commit) -> list[str]:
    """What follows the first "revert" in a subject, and a pull request that it names."""
    _, *rest = _REVERT.split(_OWN_NUMBER.sub("", revert.subject), maxsplit=1)
    quoted = _bare("".join(rest))
    # In `Revert "Revert "X (#1)" (#2)"`, the last number is the one that is undone.
    return [*re.findall(r"#\d+", quoted)[-1:], quoted] if quoted else []
