"""Choose a commit: one of the latest, or any that is typed in."""

from collections.abc import Mapping, Sequence

from dashboard import url_state
from data.model.fleet import RecentCommit


def choose(
    label: str,
    key: str,
    commits: Sequence[RecentCommit],
    default: str,
    others: Mapping[str, str] | None = None,
) -> str:
    """Ask for a commit.

    `others` are further choices, each with its wording, which are offered first.
    """
    names = {**(others or {}), **{commit.commit_sha: str(commit) for commit in commits}}
    return url_state.choice(
        label,
        key,
        list(names),
        default,
        then=lambda: url_state.forget("run"),
        format_func=lambda name: names.get(name, name),
        accept_new_options=True,
    )
