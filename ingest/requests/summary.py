"""Reduce a run's requests to latency distributions, a token rate and pauses."""

import heapq
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from data.model.requests import PERCENTILES, Timings
from ingest.requests.pauses import alike_pauses, silences
from ingest.requests.request import Request

SLICES = 100
PAUSES_KEPT = 20
# Start times that were worked out are believed if the run then ends this close to when it did.
FIT = 0.05


def summarise(found: Iterable[Request], duration: float = 0) -> Timings | None:
    """Summarise requests.

    `duration`, in seconds, is needed to find pauses where the requests have no start times.
    """
    requests = [request for request in found if request.is_plausible]
    if not requests:
        return None
    rate: list[float] = []
    slice_seconds, pauses = 0.0, []
    has_token_times = any(request.gaps.size for request in requests)
    if all(request.start is not None for request in requests):
        starts = np.array([request.start for request in requests], dtype=float)
        starts -= starts.min()
        rate, slice_seconds = _token_rate(requests, starts)
        pauses = silences(requests, starts) if has_token_times else []
    elif has_token_times and duration:
        pauses = alike_pauses(requests, duration)
    longest = set(heapq.nlargest(PAUSES_KEPT, pauses, key=lambda pause: pause.seconds))
    decoded = [request for request in requests if request.tokens > 1]
    return Timings(
        count=len(requests),
        ttft_ms=_distribution([request.ttft for request in requests]),
        tpot_ms=_distribution([(one.latency - one.ttft) / (one.tokens - 1) for one in decoded]),
        e2el_ms=_distribution([request.latency for request in requests]),
        token_rate=tuple(rate),
        slice_seconds=slice_seconds,
        pauses=tuple(pause for pause in pauses if pause in longest)[:PAUSES_KEPT],
        pause_count=len(pauses),
        paused_seconds=round(sum(pause.seconds for pause in pauses), 3),
    )


def started_in_turn(requests: list[Request], concurrency: int, duration: float) -> list[Request]:
    """Give start times to requests that were sent in order, each as soon as a place was free."""
    free = [0.0] * min(concurrency, len(requests))
    starts = [heapq.heapreplace(free, free[0] + request.latency) for request in requests]
    if abs(max(free, default=0) - duration) > FIT * duration:
        return requests
    return [replace(one, start=start) for one, start in zip(requests, starts, strict=True)]


def _distribution(seconds: list[float]) -> tuple[float, ...]:
    if not seconds:
        return ()
    return tuple((1000 * np.percentile(seconds, PERCENTILES)).round(3).tolist())


def _token_rate(requests: Sequence[Request], starts: np.ndarray) -> tuple[list[float], float]:
    end = max(start + request.latency for request, start in zip(requests, starts, strict=True))
    edges = np.linspace(0, end, SLICES + 1)
    delivered = np.zeros(SLICES + 1)
    for request, start in zip(requests, starts, strict=True):
        since_start = edges - start
        if request.gaps.size:
            # A chunk can hold several tokens, and only their total is known.
            chunks = np.searchsorted(request.arrivals(), since_start + 1e-6)
            delivered += request.tokens * chunks / (request.gaps.size + 1)
        else:
            delivered += np.interp(
                since_start, [request.ttft, request.latency], [0, request.tokens]
            )
    slice_seconds = float(end / SLICES)
    return (np.diff(delivered) / slice_seconds).round(1).tolist(), slice_seconds
