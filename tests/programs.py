"""Other programs that tests run."""

import os
import shutil
import sys
from pathlib import Path

import pytest


def program(*names):
    """The first of these that is installed. With none, the test skips, or in CI fails."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], "/usr/sbin"])
    found = next(filter(None, (shutil.which(name, path=path) for name in names)), None)
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")
    return found
