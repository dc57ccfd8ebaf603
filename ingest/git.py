"""Read a repository. Nothing here changes it or its working tree, or uses the network."""

import os
import re
import shlex
import subprocess
from collections.abc import Collection
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from data.errors import UserError
from data.model.records import Commit
from data.secrets import redact
from data.text import one_line, short, some

_REMOTE = re.compile(
    r"(?:https?://(?:[^/]*@)?|(?:ssh://)?git@)([\w.-]+)(?::\d+)?[:/](.+?)(?:\.git)?/?"
)
# Git takes as few as four digits for the start of a hash, but these are build numbers.
_BUILD_NUMBER = re.compile(r"\d{1,6}")
_REVERTS = re.compile(r"This reverts commit ([0-9a-f]{7,64})")
_MENTION = re.compile(r"\b([0-9a-f]{7})[0-9a-f]{0,57}\b|(?:(?<![\w/])#|/pull/|\bPR ?)(\d{1,7})\b")
MAX_MESSAGE, MAX_MENTIONS = 100_000, 50
_OTHER_OWNER = re.compile(r"(?:dubious ownership in repository at|unsafe repository) \(?'(.*)'")


class Repository:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        done = self.run("rev-parse", "--is-shallow-repository")
        if owned := _OTHER_OWNER.search(done.stderr.decode(errors="replace")):
            raise UserError(
                f"{folder}: belongs to another user, so git refuses to read it; use a clone of "
                "your own or, if you trust that user, run "
                f"`git config --global --add safe.directory {shlex.quote(owned[1])}`"
            )
        if done.returncode:
            raise UserError(f"{folder}: {_complaint(done)}; give --repo a clone of the engine")
        self.is_shallow = done.stdout.strip() == b"true"

    @property
    def remedy(self) -> str:
        """What to do about commits that the clone lacks."""
        if self.is_shallow:
            return "it is a shallow clone, so run `git fetch --unshallow` there"
        return "run `git fetch` there, or name another clone"

    def command(self, *arguments: str) -> list[str]:
        return ["git", "-C", str(self.folder), *arguments]

    @cached_property
    def environment(self) -> dict[str, str]:
        # In a git hook, these name the hook's repository, whatever the folder.
        inherited = {"GIT_DIR", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_WORK_TREE"}
        kept = {name: text for name, text in os.environ.items() if name not in inherited}
        # A partial clone would fetch each object that it lacks.
        return kept | {"LC_ALL": "C", "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}

    def run(
        self, *arguments: str, lines: Collection[str] = ()
    ) -> subprocess.CompletedProcess[bytes]:
        # As bytes: in text mode, Python turns a carriage return into a line break.
        try:
            return subprocess.run(
                self.command(*arguments),
                input="".join(f"{line}\n" for line in lines).encode(),
                capture_output=True,
                env=self.environment,
            )
        except FileNotFoundError as error:
            raise UserError("--repo needs git; install it") from error

    def ask(self, *arguments: str, lines: Collection[str] = ()) -> str:
        done = self.run(*arguments, lines=lines)
        if done.returncode:
            raise UserError(f"{self.folder}: git says {_complaint(done)}; clone it again")
        return done.stdout.decode(errors="replace")

    def resolve(self, names: Collection[str]) -> dict[str, str]:
        """The full hash for each name that the repository knows."""
        asked = [name for name in names if name.isprintable()]
        refs = [f"refs/tags/{name}" if _BUILD_NUMBER.fullmatch(name) else name for name in asked]
        found: dict[str, str] = {}
        while asked:
            lines = [f"{ref}^{{commit}}" for ref in refs]
            done = self.run("cat-file", "--batch-check=%(objectname)", lines=lines)
            answers = done.stdout.decode(errors="replace").splitlines()
            pairs = zip(asked, answers, strict=False)
            found |= {name: answer for name, answer in pairs if " " not in answer}
            # Git stops at a name such as `x@{u}`, so go on after it.
            asked, refs = asked[len(answers) + 1 :], refs[len(answers) + 1 :]
        return found

    def lineage(self, tips: Collection[str]) -> list[str]:
        """The hashes of these commits and of all their first parents."""
        return self.ask("rev-list", "--first-parent", "--stdin", lines=tips).split()

    def commits(self, shas: Collection[str]) -> list[Commit]:
        if not shas:
            return []
        options = ("--no-walk=unsorted", "--no-show-signature", "--encoding=UTF-8", "--stdin", "-z")
        log = self.ask("log", *options, "--format=%H%n%P%n%ct%n%an%n%s%n%b", lines=shas)
        origin = self.run("remote", "get-url", "origin").stdout.decode(errors="replace")
        remote = _REMOTE.fullmatch(origin.strip())
        commits = []
        for entry in log.split("\0")[:-1]:
            sha, parents, seconds, author, subject, body = entry.split("\n", 5)
            time = datetime.fromtimestamp(int(seconds or 0), UTC).replace(tzinfo=None)
            url = f"https://{remote[1]}/{remote[2]}/commit/{sha}" if remote else None
            parent = parents.partition(" ")[0] or None
            subject, author = redact(one_line(subject)), one_line(author)
            reverts = " ".join(_REVERTS.findall(body)) or None
            commits.append(
                Commit(
                    sha,
                    parent,
                    time,
                    subject,
                    author,
                    url,
                    True,
                    reverts,
                    _mentions(f"{subject} {body}"),
                )
            )
        return commits

    def first_parents(self, good: str, bad: str) -> list[Commit]:
        """The commits up to `bad`, from `good` or, if a merge brought one in, from their fork."""
        ends = self.resolve([good, bad])
        if lacking := [short(commit) for commit in (good, bad) if commit not in ends]:
            raise UserError(f"{self.folder} lacks {some(lacking)}; {self.remedy}")
        shas, behind_good = self.lineage([ends[bad]]), set(self.lineage([ends[good]]))
        for steps, sha in enumerate(shas):
            if sha in behind_good:
                return self.commits(shas[steps::-1])
        raise UserError(
            f"{self.folder} shows no way from {short(good)} to {short(bad)}; {self.remedy}"
        )

    def tags(self, names: Collection[str]) -> dict[str, str]:
        """The commit of each name that is a tag."""
        found = self.resolve([f"refs/tags/{name}" for name in names])
        return {ref.removeprefix("refs/tags/"): sha for ref, sha in found.items()}

    def tips(self, branch: str) -> list[str]:
        """Where a branch stands, here and on the remotes. A CI clone may have only the latter."""
        places = ["heads", "remotes", *(f"remotes/{remote}" for remote in self._remotes)]
        return sorted(set(self.resolve([f"refs/{place}/{branch}" for place in places]).values()))

    @cached_property
    def _remotes(self) -> set[str]:
        return {"origin", *self.ask("remote").split()}

    def reach(self, branch: str, shas: Collection[str]) -> tuple[set[str], set[str]]:
        """The commits that a branch is seen to reach, and those that it is seen not to."""
        tips, present = self.tips(branch), set(self.resolve(shas))
        if not (tips and present):
            return set(), set()
        # Listing all is slower than `rev-list --not`, which errs where commit times go backwards.
        reached = present.intersection(self.ask("rev-list", *tips).split())
        beyond = present - reached
        if self.is_shallow:
            # Where the history is cut before the two meet, the commit may be the branch's own.
            beyond = {sha for sha in beyond if self.fork_point(branch, sha)}
        return reached, beyond

    def fork_point(self, branch: str, head: str) -> str | None:
        """Where `head` left a branch, if the clone shows it."""
        tips, known = self.tips(branch), self.resolve([head])
        if not (tips and known):
            return None
        return self.run("merge-base", known[head], *tips).stdout.decode().strip() or None


def _mentions(message: str) -> str:
    # A number after a word and a # is another repository's.
    named = (sha or f"#{number}" for sha, number in _MENTION.findall(message[:MAX_MESSAGE]))
    return " ".join(list(dict.fromkeys(named))[:MAX_MENTIONS])


def _complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    return done.stderr.decode(errors="replace").partition("\n")[0].removeprefix("fatal: ")
