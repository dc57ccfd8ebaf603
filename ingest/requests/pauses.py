"""Find the pauses that hit all requests in flight at once."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from data.model.requests import Pause
from ingest.requests.request import Request, Seconds

# A pause lasts a second or more, and this many times the usual gap between tokens.
MIN_SECONDS = 1.0
TIMES_USUAL_GAP = 10
# Prefill makes no tokens either, so a pause must also last this many times as long as that.
TIMES_PREFILL = 3
# One pause is this nearly the same length in all the requests that it hits.
ALIKE = 0.02


def silences(requests: Sequence[Request], starts: Seconds) -> list[Pause]:
    """The long spells in which requests were waiting and no token came for any of them."""
    usual = _usual_gap(requests)
    arrivals = [
        start + one.ttft + np.cumsum(np.append(0, _whole_gaps(one.gaps, usual)))
        for one, start in zip(requests, starts, strict=True)
    ]
    firsts, ends = (np.array([times[place] for times in arrivals]) for place in (0, -1))
    tokens = np.sort(np.concatenate([[0], *arrivals]))
    before_first = np.maximum(tokens[np.searchsorted(tokens, firsts) - 1], starts)
    prefill = float(np.percentile(firsts - before_first, 75, method="lower"))
    shortest = max(MIN_SECONDS, TIMES_USUAL_GAP * usual, TIMES_PREFILL * prefill)
    usual_ttft = float(np.median(firsts - starts))

    pauses = []
    for place in np.flatnonzero(np.diff(tokens) >= shortest):
        begin, end = tokens[place : place + 2]
        waiting = (starts < end) & (ends >= end)
        # Until the first of them was sent, the server was only idle.
        begin = max(begin, starts[waiting].min())
        expected = usual if (firsts[waiting] < end).any() else usual_ttft
        if end - begin >= max(shortest, TIMES_PREFILL * expected):
            seconds = round(float(end - begin - expected), 3)
            pauses.append(Pause(round(float(begin), 3), seconds, int(waiting.sum())))
    return pauses


def alike_pauses(requests: Sequence[Request], duration: float) -> list[Pause]:
    """Find pauses with no start times: like gaps, in about as many requests as run at once."""
    usual = _usual_gap(requests)
    shortest = max(MIN_SECONDS, TIMES_USUAL_GAP * usual)
    gaps = [_whole_gaps(request.gaps, usual) for request in requests]
    long = sorted(
        (gap, owner) for owner, own in enumerate(gaps) for gap in own[own >= shortest].tolist()
    )
    running = sum(own[own < shortest].sum() for own in gaps) / duration
    groups: list[list[tuple[float, int]]] = []
    for gap, owner in long:
        if not groups or gap > (1 + ALIKE) * groups[-1][0][0] + usual:
            groups.append([])
        groups[-1].append((gap, owner))
    pauses = []
    for group in groups:
        hits = Counter(owner for _, owner in group)
        if len(hits) >= max(2, running / 2):
            # A request that has the gap twice shows that there were two pauses.
            pauses += [Pause(None, round(group[0][0] - usual, 3), len(hits))] * max(hits.values())
    return pauses


def _usual_gap(requests: Sequence[Request]) -> float:
    return float(np.median(np.concatenate([request.gaps for request in requests])))


def _whole_gaps(gaps: Seconds, usual: float) -> Seconds:
    """The gaps between a request's chunks.

    SGLang divides the wait for a chunk evenly among its tokens. Join a long one up again.
    """
    is_continued = (gaps[1:] == gaps[:-1]) & (gaps[1:] > TIMES_USUAL_GAP * usual)
    if not is_continued.any():
        return gaps
    return np.add.reduceat(gaps, np.flatnonzero(np.concatenate([[True], ~is_continued])))
