"""Running `engine.tick()` off the reply path."""

from __future__ import annotations

import logging
import sys
import threading
import time
import weakref

from conation import ConationError, Engine

logger = logging.getLogger("conation")


class Ticker:
    """Ticks on a thread of its own, which lasts only while there are conversations that have yet to rest."""

    def __init__(self, engine: Engine, idle_seconds: float) -> None:
        self._engine, self._idle_seconds = weakref.ref(engine), idle_seconds
        self._lock = threading.Lock()
        self._running = self._used = False

    def note_turn(self) -> None:
        with self._lock:
            self._used = True
            if not self._running:
                self._running = True
                threading.Thread(target=self._serve, name="conation-tick", daemon=True).start()

    def _serve(self) -> None:
        while self._has_work():
            time.sleep(self._idle_seconds)
            self._tick()

    def _has_work(self) -> bool:
        with self._lock:
            self._running, self._used = self._used, False
            return self._running

    def _tick(self) -> None:
        try:
            if engine := self._engine():  # with a limit, a busy bot would never catch up
                engine.tick(idle_seconds=self._idle_seconds, limit=sys.maxsize)
        except ConationError as error:  # closed, or without its database: the sessions stay due
            logger.info("The idle tick was put off: %s", error)
        except Exception:
            logger.exception("The idle tick failed.")
