"""One deadline for each call, so that waits for a lock do not pile up."""

from __future__ import annotations

import math
import time
from contextvars import ContextVar

LEAST_SECONDS = 0.005


class Waiting:
    """How long one call has waited, for a worker or in vain for a lock. Its own work does not count."""

    __slots__ = ("began", "seconds")

    def __init__(self) -> None:
        self.began, self.seconds = time.monotonic(), 0.0


waiting: ContextVar[Waiting | None] = ContextVar("conation_waiting", default=None)


class Patience:
    """How long a call may wait for a lock.

    Time in a queue counts only if some wait ran out meanwhile. Otherwise the engine was merely busy.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds, self._ran_out = seconds, -math.inf

    def seconds(self) -> float:
        if (call := waiting.get()) is None or self._ran_out < call.began:
            return self._seconds
        return max(LEAST_SECONDS, self._seconds - call.seconds)

    def run_out(self) -> None:
        self._ran_out = time.monotonic()
        if (call := waiting.get()) is not None:
            call.seconds = math.inf
