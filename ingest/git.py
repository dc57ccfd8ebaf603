"""Read a repository. Nothing here changes it or its working tree."""

import re
import subprocess
from collections.abc import Collection
from datetime import UTC, datetime
from pathlib import Path

from data.errors import UserError
from data.model.records import Commit
from data.secrets import redact
from data.text import short, some

_REMOTE = re.compile(
    r"(?:https?://(?:[^/]*@)?|(?:ssh://)?git@)([\w.-]+)(?::\d+)?[:/](.+?)(?:\.git)?/?"
)


class Repository:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        if self._git("rev-parse", "--git-dir") is None:
            raise UserError(f"{folder}: not a git repository; give --repo a clone of the engine")

    def _git(self, *arguments: str, lines: Collection[str] = ()) -> str | None:
        try:
            done = subprocess.run(
                ["git", "-C", str(self.folder), *arguments],
                input="".join(f"{line}\n" for line in lines),
                capture_output=True,
                encoding="utf-8",
                errors="replace",
            )
        except FileNotFoundError as error:
            raise UserError("--repo needs git; install it") from error
        return done.stdout if done.returncode == 0 else None

    def resolve(self, names: Collection[str]) -> dict[str, str]:
        """The full hash for each name that the repository knows."""
        asked = [name for name in names if name.isprintable()]
        lines = [f"{name}^{{commit}}" for name in asked]
        answers = self._git("cat-file", "--batch-check=%(objectname)", lines=lines) or ""
        pairs = zip(asked, answers.splitlines(), strict=False)
        return {name: answer for name, answer in pairs if " " not in answer}

    def history(self, tips: Collection[str]) -> list[Commit]:
        """These commits and all their first parents."""
        if not tips:
            return []
        fields = "--format=%H%x00%P%x00%ct%x00%an%x00%s"
        log = self._git(
            "log", "--first-parent", "--no-show-signature", fields, "--stdin", lines=tips
        )
        remote = _REMOTE.fullmatch((self._git("remote", "get-url", "origin") or "").strip())
        commits = []
        for line in (log or "").split("\n")[:-1]:
            sha, parents, seconds, author, subject = line.split("\0", 4)
            time = datetime.fromtimestamp(int(seconds), UTC).replace(tzinfo=None)
            url = f"https://{remote[1]}/{remote[2]}/commit/{sha}" if remote else None
            parent = parents.partition(" ")[0] or None
            commits.append(Commit(sha, parent, time, redact(subject), author, url, True))
        return commits

    def first_parents(self, oldest: str, newest: str) -> list[Commit]:
        """The commits from one to the other, both included."""
        ends = self.resolve([oldest, newest])
        if lacking := [commit for commit in (oldest, newest) if commit not in ends]:
            raise UserError(f"{self.folder} lacks {some(lacking)}; fetch it, or name another clone")
        lineage = self.history([ends[newest]])
        shas = [commit.sha for commit in lineage]
        if ends[oldest] not in shas:
            raise UserError(
                f"{short(oldest)} is no first-parent ancestor of {short(newest)} "
                f"in {self.folder}; fetch its whole history"
            )
        return lineage[shas.index(ends[oldest]) :: -1]

    def fork_point(self, branch: str, head: str) -> str | None:
        """Where `head` left a branch. In a CI clone the branch may exist only on the remote."""
        tips = self.resolve([branch, f"origin/{branch}"]).values()
        return (self._git("merge-base", head, *tips) or "").strip() or None if tips else None
