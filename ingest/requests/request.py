"""One request, as every tool's per-request data can tell it."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Seconds = NDArray[np.float64]
# What reading requests raises where the data has another shape than its tool gives it.
MISSHAPEN = (TypeError, ValueError, LookupError, AttributeError, ArithmeticError)


@dataclass(frozen=True, slots=True)
class Request:
    """A request that succeeded. Times are in seconds."""

    ttft: float
    latency: float
    tokens: float
    # On any clock that the run's requests share.
    start: float | None = None
    # Between one chunk of output and the next, where the tool keeps them.
    gaps: Seconds = field(default_factory=lambda: np.empty(0))

    def arrivals(self) -> Seconds:
        """When each chunk came, from the request's start."""
        return np.cumsum(np.concatenate([[self.ttft], self.gaps]))

    @property
    def is_plausible(self) -> bool:
        """Whether its times can be true.

        False for NaN too. A request that returned nothing has a TTFT of 0.
        """
        return bool(
            0 < self.ttft <= self.latency < 1e7
            and 0 <= self.tokens < 1e9
            and abs(self.start or 0) < 1e12
            and ((self.gaps >= 0) & (self.gaps < 1e7)).all()
        )
