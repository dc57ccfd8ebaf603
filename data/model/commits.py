"""What is known of commits: their changes, and which lie between two others."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile, zip_longest

from data.model.records import Commit

# A name of several words, as code spells one: max_num_seqs, FusedMoE, --enable-prefix-caching.
_NAME = re.compile(r"\b[A-Za-z_]\w*(?:-[A-Za-z]\w*)*", re.ASCII)
_JOINT = re.compile(r"[A-Za-z\d][_-][A-Za-z\d]|[a-z][A-Z]|[A-Z]{2}[a-z]")


def branch_name(ref: str) -> str:
    """A branch's plain name. CI systems give a branch as `main` or as `refs/heads/main`."""
    return ref.removeprefix("refs/heads/")


def names_in(text: str) -> list[str]:
    """The names of several words in a text, each once. Single words are too common to tell."""
    return [name for name in dict.fromkeys(_NAME.findall(text)) if _JOINT.search(name)]


@dataclass(frozen=True, slots=True)
class Diff:
    """What is kept of a commit's change against its first parent."""

    paths: list[str]
    # From the changed lines, and from the headings of the functions around them.
    names: list[str]
    # A checksum of each line that it adds or removes, with its file.
    lines: list[int] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Range:
    """The commits after a good one up to a bad one, newest first."""

    shas: list[str]
    # False where no repository has shown them all, so that these are only the ones that ran.
    is_whole: bool


@dataclass(frozen=True, slots=True)
class Graph:
    """The commits known from a repository or an imported history, and those that ran."""

    commits: dict[str, Commit]
    # By branch, oldest first.
    ran: dict[str, list[str]]

    def between(self, branch: str, good: str, bad: str) -> Range:
        """The commits after one and up to another.

        If one of the two came in by a merge, the range goes back to where they parted.
        """
        behind_good, behind_bad = set(), set()
        # In step, so that the walk ends soon after the two lines meet.
        for of_good, of_bad in zip_longest(self.lineage(good), self.lineage(bad)):
            behind_good.add(of_good)
            behind_bad.add(of_bad)
            if (of_bad and of_bad in behind_good) or (of_good and of_good in behind_bad):
                lacked = takewhile(lambda sha: sha not in behind_good, self.lineage(bad))
                return Range(list(lacked), is_whole=True)
        ran = self.ran.get(branch, [])
        shas = ran[ran.index(good) + 1 : ran.index(bad) + 1] if good in ran and bad in ran else []
        return Range(shas[::-1], is_whole=False)

    def lineage(self, commit: str) -> Iterator[str]:
        """A commit and its known first parents, newest first."""
        sha: str | None = commit
        # An export that was tampered with could hold a loop.
        for _ in range(len(self.commits) + 1):
            if not sha:
                return
            yield sha
            sha = self.commits[sha].parent if sha in self.commits else None
