"""What is kept of a run's per-request data: about a kilobyte, however many requests it sent."""

from msgspec import Struct

# The points at which a latency distribution is kept.
PERCENTILES = (0, 1, *range(5, 100, 5), 98, 99, 100)
# The signature of the `stall` event that tells of a run's pauses.
PAUSE = "all requests in flight paused"


class Pause(Struct, frozen=True):
    """A time in which requests were in flight and none of them got a token."""

    # From the first request. None where the data does not say when requests began.
    start_seconds: float | None
    seconds: float
    requests: int


class Timings(Struct, frozen=True):
    """The successful requests of one run."""

    count: int
    # A value for each of PERCENTILES, or none where the tool does not give that latency.
    ttft_ms: tuple[float, ...]
    tpot_ms: tuple[float, ...]
    e2el_ms: tuple[float, ...]
    # Output tokens/s in each slice of the run. Empty where it is not known when requests began.
    token_rate: tuple[float, ...] = ()
    slice_seconds: float = 0.0
    # The longest few pauses, in order of time, and then the number and length of all of them.
    pauses: tuple[Pause, ...] = ()
    pause_count: int = 0
    paused_seconds: float = 0.0
