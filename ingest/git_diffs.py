"""Boil commits' diffs down to their paths and the names in their changed lines."""

import re
import subprocess
import tempfile
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import IO

from data.model.commits import Diff, names_in
from data.secrets import redact
from data.text import one_line
from ingest.git import Repository

# What is read and kept of one commit. Those that go beyond it are mostly generated files.
MAX_PATHS = 300
MAX_NAMES = 200
MAX_NAME_LENGTH = 60
MIN_LINE_BYTES, MAX_LINE_BYTES = 8, 400
MAX_FILE_BYTES = 8_000
MAX_COMMIT_BYTES = 40_000
# Git takes a larger file for a binary one, and spends no time on its lines.
_DIFF_TREE = ("-c", "core.bigFileThreshold=1m", "diff-tree", "--stdin", "-r", "--no-renames")
# A name has few numbers in it, and a random key has many.
_RANDOM = re.compile(r"(?:\d+\D+){3}\d|\d{5}")
# The heading of its file, and the line with its sign.
ChangedLine = tuple[bytes, bytes]


def readable(repo: Repository, parents: Mapping[str, str]) -> dict[str, str]:
    """Of these commits with their first parents, those for which the clone has both."""
    present = repo.resolve({*parents, *parents.values()})
    return {sha: parent for sha, parent in parents.items() if {sha, parent} <= present.keys()}


def read_diffs(repo: Repository, parents: Mapping[str, str]) -> dict[str, Diff]:
    """Read the diffs of commits.

    A partial clone may lack the content of files. It then gives only paths.
    """
    pairs = {sha: f"{sha} {parent}" for sha, parent in readable(repo, parents).items()}
    if not pairs:
        return {}
    paths = _paths(repo, pairs)
    contents = dict(_contents(repo, {sha: pairs[sha] for sha in paths}))
    return {sha: Diff(changed, *contents.get(sha, ([], []))) for sha, changed in paths.items()}


def _paths(repo: Repository, pairs: dict[str, str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    done = repo.run(*_DIFF_TREE, "--always", "--raw", "-z", lines=pairs.values())
    fields = iter(done.stdout.decode(errors="replace").split("\0")[:-1])
    changed: list[str] = []
    for field in fields:
        # A commit's hash, and then two fields for each file: its modes, and its path.
        if not field.startswith(":"):
            changed = found[field] = []
        elif (path := next(fields, None)) and len(changed) < MAX_PATHS:
            changed.append(redact(one_line(path)))
    return found


def _contents(
    repo: Repository, pairs: dict[str, str]
) -> Iterator[tuple[str, tuple[list[str], list[int]]]]:
    # Streamed, since one commit's patch can be gigabytes.
    with tempfile.TemporaryFile() as asked:
        asked.write("".join(f"{pair}\n" for pair in pairs.values()).encode())
        asked.seek(0)
        with subprocess.Popen(
            repo.command(*_DIFF_TREE, "--patch", "--unified=0"),
            stdin=asked,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=repo.environment,
        ) as git:
            assert git.stdout
            for sha, lines in _changed_lines(git.stdout, pairs):
                yield sha, (_identifiers([line[1:] for _, line in lines]), _checksums(lines))


def _changed_lines(
    patches: IO[bytes], shas: Collection[str]
) -> Iterator[tuple[str, list[ChangedLine]]]:
    headings = {f"{sha}\n".encode(): sha for sha in shas}
    sha, file = "", b""
    lines: list[ChangedLine] = []
    commit_room = file_room = 0
    for line in patches:
        if line in headings:
            if lines:
                yield sha, lines
            sha, lines, commit_room = headings[line], [], MAX_COMMIT_BYTES
        elif line.startswith(b"diff --git "):
            file, file_room = line, MAX_FILE_BYTES
        elif min(commit_room, file_room) > 0 and _is_change(line):
            lines.append((file, line))
            commit_room, file_room = commit_room - len(line), file_room - len(line)
    if lines:
        yield sha, lines


def _is_change(line: bytes) -> bool:
    """A changed line, or the heading of a hunk, which names the function around it."""
    is_file_name = line.startswith((b"--- a/", b"+++ b/", b"--- /dev/", b"+++ /dev/"))
    return line.startswith((b"+", b"-", b"@@")) and not is_file_name and len(line) < MAX_LINE_BYTES


def _checksums(lines: Sequence[ChangedLine]) -> list[int]:
    """Of the added and removed lines, but for those too short to be one of a kind."""
    texts = ((file, line[1:].strip()) for file, line in lines if not line.startswith(b"@@"))
    return sorted({zlib.crc32(file + text) for file, text in texts if len(text) >= MIN_LINE_BYTES})


def _identifiers(lines: Sequence[bytes]) -> list[str]:
    names = names_in(redact(b"".join(lines).decode(errors="replace")))
    wordy = [name for name in names if len(name) <= MAX_NAME_LENGTH and not _RANDOM.search(name)]
    # The longer a name, the fewer commits have it.
    return sorted(wordy, key=lambda name: (-len(name), name))[:MAX_NAMES]
