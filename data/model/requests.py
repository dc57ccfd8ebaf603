"""What is kept of a run's per-request data: about a kilobyte, however many requests it sent."""

from msgspec import Struct

from data.model.records import Event
from data.text import count

# The points at which a latency distribution is kept.
PERCENTILES = (0, 1, *range(5, 100, 5), 98, 99, 100)
# The signature of the `stall` event that tells of a run's pauses.
PAUSE = "all requests in flight paused"
# A log and the requests time one stall a little differently.
SLACK = 0.2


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

    def event(self, source: str, logged_seconds: float) -> Event | None:
        """The pauses as one stall, less the stalls that the run's log tells of."""
        untold = self.paused_seconds - logged_seconds
        if untold <= SLACK * self.paused_seconds:
            return None
        longest = max(self.pauses, key=lambda pause: pause.seconds)
        text = f"No token for {longest.seconds:.1f} s with {count(longest.requests, 'request')}"
        text += " in flight"
        if longest.start_seconds is not None:
            text += f", {longest.start_seconds:.1f} s into the run"
        return Event("stall", PAUSE, source, 0, text, self.pause_count, round(untold, 3))

    def confirms(self, logged_seconds: float) -> bool:
        return abs(self.paused_seconds - logged_seconds) < SLACK * self.paused_seconds
