"""Real git repositories, written in one go."""

import subprocess


def git(folder, *arguments, stream=None):
    command = ["git", "-C", str(folder), *map(str, arguments)]
    return subprocess.run(command, input=stream, capture_output=True, check=True).stdout.decode()


def add_commits(folder, changes, branch="main", start=None, merge=None, author="Tester"):
    """Add a commit for each message and {path: text}, an hour apart, and return their hashes."""
    if not folder.exists():
        folder.mkdir()
        git(folder, "init", "--quiet", "--initial-branch=main")
    made = int(git(folder, "rev-list", "--count", "--all"))
    start = start or git(folder, "branch", "--list", branch, "--format=%(objectname)").strip()
    stream = []
    for number, (message, files) in enumerate(changes):
        seconds = 1_700_000_000 + 3600 * (made + number)
        stream += [
            f"commit refs/heads/{branch}\ncommitter {author} <t@example.invalid> {seconds} +0000",
            _data(message),
            *([f"from {start}"] if start and not number else []),
            *([f"merge {merge}"] if merge else []),
            *(f"M 644 inline {path}\n{_data(text)}" for path, text in files.items()),
        ]
    git(folder, "fast-import", "--quiet", stream="\n".join([*stream, ""]).encode())
    return git(folder, "rev-list", "--first-parent", f"-{len(changes)}", branch).split()[::-1]


def chores(amount, name="Chore"):
    return [(f"{name} {n}", {"engine/misc.py": f"{name} = {n}\n"}) for n in range(amount)]


def _data(text):
    return f"data {len(text.encode())}\n{text}"
