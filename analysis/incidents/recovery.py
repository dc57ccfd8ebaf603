"""The words for a range of commits, and for how a loss came back."""

from collections.abc import Iterator

from data.model.findings import Change, Comeback, Finding, Fix, Frame
from data.text import clip, day, number, short


def place_of(frame: Frame) -> str:
    good, bad = short(frame.good), short(frame.bad)
    if frame.commits is None:
        return f"between {good} and {bad}" if frame.is_wide else f"at {bad}"
    if frame.commits > 2:
        return f"at {bad} or one of the {frame.commits - 1:,} commits before it"
    return f"at {bad} or the commit before it" if frame.commits == 2 else f"at {bad}"


def named(sha: str, subject: str) -> str:
    return f"{short(sha)} “{clip(subject, 100)}”" if subject else short(sha)


def recovery(lead: Finding, last: Finding, comeback: Comeback | None) -> Iterator[str]:
    """How an incident ended. `last` is the case that recovered last."""
    fix = comeback.fix if comeback else None
    amount = _came_back(lead) if isinstance(lead, Change) else ""
    if comeback and isinstance(lead, Change) and comeback.better != lead.recovered_commit:
        yield from partial_fix(lead, comeback)
        fix = comeback = None
    if fix and fix.undoes:
        yield f"Fixed by {_told(fix)}{amount}."
    elif comeback and comeback.last_bad != comeback.better:
        span = Frame(
            comeback.last_bad, comeback.better, len(comeback.commits) or None, is_wide=True
        )
        yield f"Recovered {place_of(span)}{amount}."
        yield from _guess(fix)
    else:
        yield f"Recovered on {day(last.recovered_time or last.until)}{amount}."


def partial_fix(lead: Finding, comeback: Comeback | None) -> Iterator[str]:
    """The commit that ended most of an incident which is still open."""
    fix = comeback.fix if comeback else None
    if fix and fix.undoes and isinstance(lead, Change) and lead.largest_gain:
        level = lead.largest_gain[2]
        yield f"{_told(fix)}, brought back {_share(lead, level)}, to {number(level)}."
    else:
        yield from _guess(fix)


def _told(fix: Fix) -> str:
    return f"{named(fix.sha, fix.subject)}, {fix.reason}"


def _guess(fix: Fix | None) -> Iterator[str]:
    if fix and not fix.undoes:
        yield f"The fix may be {named(fix.sha, fix.subject)}. {fix.reason}"


def _came_back(lead: Change) -> str:
    level = lead.before if lead.regained is None else lead.regained
    return f": {_share(lead, level)} came back, to {number(level)}"


def _share(lead: Change, level: float) -> str:
    share = round(100 * (1 - lead.progress(level)))
    return f"{'all' if share >= 100 else f'{share} %'} of the loss"
