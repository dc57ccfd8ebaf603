"""The commits between which an incident began: its leading case's, as its family narrows them."""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta

from msgspec.structs import replace

from data.model.enums import Kind
from data.model.findings import Finding, Frame
from data.model.history import CommitOrder
from data.model.metrics import recognise

# Without a repository, commits are taken to have landed in a gap of over this length.
UNSEEN_COMMITS = timedelta(days=3)
# More than a long weekend.
LONG_PAUSE = timedelta(days=5)


def commit_range(
    lead: Finding, family: Sequence[Finding], others: Sequence[Finding], order: CommitOrder
) -> Frame:
    """The part of the lead's range that most of its family holds, the lead among them.

    Other cases may have another cause after all, so they rule no commit out.
    """
    if not (own := _span(lead, order)):
        return _frame(lead.good_commit, lead.bad_commit, [lead], order)
    # An accuracy test of the same night does not show when the speed changed.
    spans = [
        (_span(finding, order), finding) for finding in family if _is_comparable(finding, lead)
    ]
    votes = Counter(span for span, _ in spans if span)
    ends = [span[-1] for span in votes if span[-1] in own]
    if lead.kind == Kind.FAILURE:
        # One error may reach other cases later, and it came in with the first.
        bad = min(ends)
    else:
        bad = max(ends, key=lambda end: (sum(n for span, n in votes.items() if end in span), -end))
    good = max(span.start for span in votes if bad in span) - 1
    holders = [finding for span, finding in spans if bad in span]
    inside = set(range(good + 1, bad + 1))
    outside = [own.key for own in (*family, *others) if inside.isdisjoint(_span(own, order))]
    frame = _frame(order.shas[good], order.shas[bad], holders, order)
    return replace(frame, outliers=tuple(outside))


def _is_comparable(member: Finding, lead: Finding) -> bool:
    return member.metric == lead.metric or all(
        recognise(finding.metric) for finding in (member, lead)
    )


def _span(finding: Finding, order: CommitOrder) -> range:
    """The ranks at which it can have begun: none, if the commit is the same or none was good."""
    commits = finding.good_commit, finding.bad_commit
    good, bad = (order.ranks.get((finding.branch, commit or "")) for commit in commits)
    return range(0) if good is None or bad is None else range(good + 1, bad + 1)


def _frame(
    good: str | None, bad: str | None, holders: Sequence[Finding], order: CommitOrder
) -> Frame:
    first = min(holders, key=lambda finding: finding.since)
    gap = first.since - max(finding.good_time or first.since for finding in holders)
    is_paused = gap >= LONG_PAUSE and first.kind != Kind.MISSING
    pause_days = round(gap / timedelta(days=1)) if is_paused else None
    if not good or not bad or good == bad:
        return Frame(good, bad, pause_days=pause_days)
    ranks = [order.ranks.get((first.branch, commit), 0) for commit in (good, bad)]
    return Frame(
        good,
        bad,
        commits=order.commits_after(good, bad),
        is_wide=ranks[1] - ranks[0] > 1 or gap > UNSEEN_COMMITS,
        pause_days=pause_days,
    )
