"""Running `engine.tick()` off the reply path."""

from __future__ import annotations

import sys
import time

from conation import Engine


class Ticker:
    """Ticks in the background, for as long as there are conversations that have yet to rest."""

    def __init__(self, engine: Engine, idle_seconds: float) -> None:
        self._engine, self._idle_seconds = engine, idle_seconds
        self._last_turn = 0.0

    def note_turn(self) -> None:
        self._last_turn = time.monotonic()
        self._engine.runner.background.soon(self._tick, after=self._idle_seconds)

    def _tick(self) -> None:
        if time.monotonic() - self._last_turn < self._idle_seconds:
            self._engine.runner.background.soon(self._tick, after=self._idle_seconds)
        # With a limit, a busy bot would never catch up.
        self._engine.tick(idle_seconds=self._idle_seconds, limit=sys.maxsize)
