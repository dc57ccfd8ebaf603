"""A short hash and its long form are one commit. Any other label is matched whole."""

from collections.abc import Collection

from data.errors import UserError
from data.text import HASH


def abbreviates(short: str, long: str) -> bool:
    """Whether one hash is the start of another. Build numbers such as 12345678 are no hashes."""
    is_build_number = long.isdigit() and len(long) < 40
    are_hashes = HASH.fullmatch(short) and HASH.fullmatch(long) and not is_build_number
    return bool(are_hashes) and long.startswith(short)


def same_commit(first: str, second: str) -> bool:
    return first == second or abbreviates(first, second) or abbreviates(second, first)


def commit_named(name: str, commits: Collection[str]) -> str | None:
    """The one of these commits that a person means by a name."""
    if name in commits:
        return name
    found = sorted(commit for commit in commits if same_commit(name.lower(), commit))
    if len(found) > 1:
        raise UserError(f"{name} could be {' or '.join(found[:3])}; give more of the hash")
    return next(iter(found), None)


def full_hashes(commits: Collection[str]) -> dict[str, str]:
    """For each short hash, the one longest hash that it begins."""
    hashes = sorted((commit for commit in commits if HASH.fullmatch(commit)), reverse=True)
    found: dict[str, str] = {}
    longest: list[str] = []
    for commit in hashes:
        longer = [sha for sha in longest[-2:] if sha.startswith(commit)]
        if len(longer) == 1 and abbreviates(commit, longer[0]):
            found[commit] = longer[0]
        elif not longer:
            longest.append(commit)
    return found
