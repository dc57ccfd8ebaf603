"""Choose a commit: one of the latest, or any that is typed in."""

from collections.abc import Mapping, Sequence

from dashboard import link
from data.model.fleet import Ran


def choose(
    label: str,
    key: str,
    commits: Sequence[Ran],
    default: str,
    others: Mapping[str, str] | None = None,
) -> str:
    """`others` are further choices, each with its wording, which are offered first."""
    names = {**(others or {}), **{one.commit_sha: str(one) for one in commits}}
    return link.choice(
        label,
        key,
        list(names),
        default,
        then=lambda: link.forget("run"),
        format_func=lambda name: names.get(name, name),
        accept_new_options=True,
    )
