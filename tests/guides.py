"""Follow a guide as its reader would: save its files, type its commands, compare what they print.

A block with `title="NAME"` is a file. In a `console` block, `$ ` begins a command. In its output,
`...` stands for any text, and lines may be wrapped. Hashes, dates and ages may differ.
"""

import os
import re
import shlex
import subprocess
from pathlib import Path

from click.testing import CliRunner

from perfsanity.cli import main

_BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.M | re.S)
_HASH = r"\b[0-9a-f]{7}\b"
_MONTHS = "January February March April May June July August September October November December"
_WHEN = rf"under an hour|\d+ (?:hours?|days?|{'|'.join(_MONTHS.split())})\b"


def follow(guide, monkeypatch, before=lambda command: None):
    """Returns how many commands it ran. `before` plays the world's part ahead of each."""
    code, steps = 0, 0
    for language, title, text in _BLOCK.findall(guide.read_text()):
        if title:
            Path(title).write_text(text)
        for step in re.split(r"^\$ ", text, flags=re.M)[1:] if language == "console" else ():
            command, _, shown = step.partition("\n")
            before(command)
            code, printed = _run(command.replace("$?", str(code)), monkeypatch)
            assert _pattern(shown).fullmatch(_flat(printed)), f"$ {command}\n{printed}"
            steps += 1
    return steps


def _run(command, monkeypatch):
    program, *arguments = shlex.split(command)
    if program == "cd":
        monkeypatch.chdir(*arguments)
    elif program == "export":
        monkeypatch.setenv(*arguments[0].split("="))
    elif program == "perfsanity" and not {"|", ">"} & set(arguments):
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        return result.exit_code, result.output
    else:
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run(["bash", "-c", command], env=os.environ, **output)
        return done.returncode, done.stdout
    return 0, ""


def _flat(text):
    return " ".join(re.sub(_WHEN, "WHEN", re.sub(_HASH, "HASH", text)).split())


def _pattern(shown):
    return re.compile(".*?".join(re.escape(part.strip()) for part in _flat(shown).split("...")))
