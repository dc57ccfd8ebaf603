"""Replace a file whole, with its owner, group and mode, and one writer at a time."""

import fcntl
import glob
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def workplace(target: Path) -> Iterator[Path]:
    """Take the target's lock, and yield an empty folder beside it that only we can look into."""
    prefix = f".{target.name}.writing-"
    with _lock(target.with_name(f".{target.name}.lock")):
        # What a killed writer left. Another user's may have to stay.
        for left in target.parent.glob(f"{glob.escape(prefix)}*"):
            shutil.rmtree(left, ignore_errors=True)
        folder = Path(tempfile.mkdtemp(prefix=prefix, dir=target.parent))
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _lock(path: Path) -> Iterator[None]:
    """Hold a lock that the system frees if we die, and leave no file behind if we do not."""
    while True:
        with path.open("ab") as file:
            with suppress(PermissionError):
                # Any user who writes the database has to be able to take over a lock left behind.
                os.fchmod(file.fileno(), 0o666)
            fcntl.flock(file, fcntl.LOCK_EX)
            try:
                # The writer before us removes the file we waited on.
                if not os.path.samestat(os.fstat(file.fileno()), path.stat()):
                    continue
            except FileNotFoundError:
                continue
            try:
                yield
            finally:
                path.unlink()
            return


def publish(copy: Path, target: Path) -> None:
    copy_rights(target if target.exists() else copy, copy)
    # Without write permission, a DuckDB shell cannot open the file in a way that blocks others.
    copy.chmod(stat.S_IMODE(copy.stat().st_mode) & ~0o222)
    _sync(copy)
    # The log of a shell that wrote to the old file would be replayed into the new one.
    Path(f"{target}.wal").unlink(missing_ok=True)
    copy.replace(target)
    _sync(target.parent)


def copy_rights(model: Path, file: Path) -> None:
    """Give a file another's owner, group and mode.

    Only root can give a file away, and only a member can give it to a group.
    """
    wanted = model.stat()
    mode = stat.S_IMODE(wanted.st_mode)
    with suppress(PermissionError):
        os.chown(file, -1, wanted.st_gid)
        os.chown(file, wanted.st_uid, -1)
    if file.stat().st_gid != wanted.st_gid:
        # Another group gets no more than everyone has.
        mode = mode & ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    file.chmod(mode)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
