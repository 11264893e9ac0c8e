"""The calls that a stream owes its handlers. They are stored with the advice, so that none is lost."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from conation_plugins.monitor.advice import Advice, HandlerFailure
from conation_plugins.monitor.settings import ALERT, ASK_PERSON

LEASE_SECONDS = 60.0
"""A call that has not reported back by then is taken to have died with its process."""
LONGEST_PAUSE = 300
ESCALATE_AFTER = 3
MOST_OWED, MOST_FAILURES = 100, 20


class Subscription(NamedTuple):
    """A handler, and the action that it is for."""

    key: str
    """The same in every process that adds the same handlers."""
    name: str
    action: str | None
    function: Callable[[Advice], object]


@dataclass
class Delivery:
    """Advice that one handler has yet to take."""

    number: int
    handler: str
    advice: Advice
    due: float
    due_row: int | None = None
    attempts: int = 0


@dataclass
class Outbox:
    """What is owed, and what has failed."""

    owed: list[Delivery] = field(default_factory=list)
    failures: dict[int, HandlerFailure] = field(default_factory=dict)
    """By the number of the delivery."""
    count: int = 0

    def post(self, news: Sequence[Advice], handlers: Sequence[Subscription], now: float) -> list[Delivery]:
        """The first calls for some news. New advice ends the retries of the old, which may now be harmful."""
        fresh = []
        for advice in news:
            if not advice.notice:
                self.owed = [delivery for delivery in self.owed if delivery.advice.notice]
            for handler in _audience(advice, handlers):
                self.count += 1
                fresh.append(Delivery(self.count, handler.key, advice, now + LEASE_SECONDS))
                self.owed.append(replace(fresh[-1], advice=advice.copy()))  # the handler may change its own
        del self.owed[:-MOST_OWED]
        return fresh

    def claim(self, handlers: Collection[str], busy: Collection[int], now: float, row: int) -> list[Delivery]:
        """The retries that are due, which no other process will now make."""
        due = [
            delivery
            for delivery in self.owed
            if delivery.handler in handlers
            and delivery.number not in busy
            and (delivery.due <= now or (delivery.due_row is not None and delivery.due_row <= row))
        ]
        for delivery in due:
            delivery.due, delivery.due_row = now + LEASE_SECONDS, None
        return [replace(delivery, advice=delivery.advice.copy()) for delivery in due]

    def succeeded(self, delivery: Delivery) -> None:
        self.owed = [owed for owed in self.owed if owed.number != delivery.number]
        self.failures = {
            number: failure
            for number, failure in self.failures.items()
            if number > delivery.number
            or (failure.key, failure.action) != (delivery.handler, delivery.advice.action)
        }

    def failed(self, delivery: Delivery, name: str, error: str, now: float, row: int) -> bool:
        """Plan the next attempt, in seconds or rows. True means that it is time to tell a person."""
        attempts, advice = delivery.attempts + 1, delivery.advice
        pause = min(2 ** min(attempts - 1, 16), LONGEST_PAUSE)
        owed = next((owed for owed in self.owed if owed.number == delivery.number), None)
        if owed:
            owed.attempts, owed.due, owed.due_row = attempts, now + pause, row + pause
        self.failures[delivery.number] = HandlerFailure(
            name, delivery.handler, advice.action, advice.row, error, attempts, now
        )
        self.failures = dict(list(self.failures.items())[-MOST_FAILURES:])
        return owed is not None and attempts == ESCALATE_AFTER and not advice.notice


def _audience(advice: Advice, handlers: Sequence[Subscription]) -> list[Subscription]:
    """Those who take alerts also hear of broken limits, of dead sensors and of questions that nobody else takes."""
    unheard = advice.action == ASK_PERSON and not any(handler.action == ASK_PERSON for handler in handlers)
    grave = not advice.settled and any(c.limit is not None or c.kind == "silent" for c in advice.causes)
    actions = {None, advice.action, *[ALERT] * (unheard or grave)}
    return [handler for handler in handlers if handler.action in actions]
