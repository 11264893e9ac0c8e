"""Calls the handlers: with news, again after a failure, and when a stream falls silent."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from conation.calls.runner import resolve
from conation.errors import ConationError
from conation.plugin import Collection, Host
from conation.store.records import Version
from conation_plugins.monitor.advice import Advice
from conation_plugins.monitor.outbox import Delivery, Subscription
from conation_plugins.monitor.settings import ASK_PERSON
from conation_plugins.monitor.state import MonitorModel
from conation_plugins.monitor.storage import Streams, name_of
from conation_plugins.monitor.stream import Stream

logger = logging.getLogger("conation.monitor")

T = TypeVar("T")
CHECK_SECONDS = 30.0


class HandlerCalls:
    """Runs operations on streams, and makes the calls that they give rise to once they are committed."""

    def __init__(self, host: Host, streams: Streams, model: Callable[[], MonitorModel]) -> None:
        self._host, self._streams, self._model = host, streams, model
        self._handlers: dict[str, Subscription] = {}
        self._busy: set[tuple[str, str, int]] = set()
        self._next: dict[Collection, tuple[Version, float | None]] = {}
        """When each stream next needs a look, unless it has changed since."""

    def add(self, function: Callable[[Advice], object], action: str | None) -> None:
        name = getattr(function, "__name__", "handler")
        alike = sum((known.name, known.action) == (name, action) for known in self._handlers.values())
        key = f"{name}/{action or ''}/{alike}"
        self._handlers = {**self._handlers, key: Subscription(key, name, action, function)}
        self._host.runner.background.every(CHECK_SECONDS, self._check_aside)

    async def run(self, tenant: str, name: str, operation: Callable[[Stream], T]) -> T:
        def posting(stream: Stream) -> tuple[T, list[Delivery]]:
            result, now, state = operation(stream), self._host.clock(), stream.state
            fresh = self._post(stream, now)
            busy = {d.number for d in state.outbox.owed if (tenant, name, d.number) in self._busy}
            return result, [*state.outbox.claim(self._handlers, busy, now, state.rows), *fresh]

        result, deliveries = self._streams.run(self._model(), tenant, name, posting, save=True)
        while deliveries:
            deliveries = await self._deliver(tenant, name, deliveries)
        return result

    async def check(self) -> None:
        """Make the retries that are due, and report the streams that have fallen silent."""
        if not self._handlers:
            return
        known, self._next, now = self._next, {}, self._host.clock()
        for collection, version in self._streams.versions().items():
            seen, due = known.get(collection, (None, None))
            try:
                if seen != version:
                    due = self._due(collection)
                if due is not None and due <= now and not self._host.runner.background.closed:
                    await self.run(
                        collection.tenant, name_of(collection), lambda own: own.report_silence(now)
                    )
                self._next[collection] = version, due
            except ConationError:
                logger.exception("Stream %r could not be checked.", name_of(collection))
            if due is not None and now < due < now + CHECK_SECONDS:
                self._host.runner.background.soon(self._check_aside, after=max(due - now, 1))

    def _due(self, collection: Collection) -> float | None:
        if (state := self._streams.state(collection)) is None:
            return None
        times = [delivery.due for delivery in state.outbox.owed if delivery.handler in self._handlers]
        deadline = None if state.arrivals.reported else state.silence_deadline(self._model().settings)
        return min(times if deadline is None else [*times, deadline], default=None)

    def _check_aside(self) -> None:
        self._host.runner.run(self.check())

    def _post(self, stream: Stream, now: float) -> list[Delivery]:
        news, stream.news = stream.news, []
        return stream.state.outbox.post(news, [*self._handlers.values()], now) if news else []

    async def _deliver(self, tenant: str, name: str, deliveries: Sequence[Delivery]) -> list[Delivery]:
        """Make the calls and store how they went. That may give rise to further calls, to tell a person."""
        errors: dict[int, str] = {}
        marks = {(tenant, name, delivery.number) for delivery in deliveries}
        self._busy |= marks
        try:
            for delivery in deliveries:
                handler = self._handlers[delivery.handler]
                try:
                    await resolve(handler.function(delivery.advice))
                except Exception as error:
                    logger.exception("Handler %r failed.", handler.name)
                    errors[delivery.number] = type(error).__name__
                    delivery.advice.failures.append(f"{handler.name}: {type(error).__name__}")
            record = partial(self._record, deliveries, errors)
            further = self._streams.run(self._model(), tenant, name, record, save=True)
        except ConationError:
            # The observation is committed, so its caller must not be told to send it again.
            logger.exception("The handlers' results were not stored, so they will be called again.")
            return []
        finally:
            self._busy -= marks
        if errors:
            self._host.runner.background.soon(self._check_aside, after=1)
        return further

    def _record(
        self, deliveries: Sequence[Delivery], errors: dict[int, str], stream: Stream
    ) -> list[Delivery]:
        now, outbox = self._host.clock(), stream.state.outbox
        for delivery in deliveries if stream.state.rows else ():
            handler = self._handlers[delivery.handler].name
            if (error := errors.get(delivery.number)) is None:
                outbox.succeeded(delivery)
                continue
            stream.events["handler_failures", ""] += 1
            if outbox.failed(delivery, handler, error, now, stream.state.rows):
                words = stream.model.words.say(
                    "handler_failing", handler=handler, action=delivery.advice.action
                )
                notice = stream.notify(
                    delivery.advice, "handler", ASK_PERSON, f"{words} {delivery.advice.rationale}"
                )
                notice.escalated = True
        return self._post(stream, now)
