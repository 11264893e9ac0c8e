"""Taking in a message or a pick: what came before it, its secrets, its vector, and what it does to the dialogue."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from pydantic_core import from_json

from conation.config.goals import renamed
from conation.decision import Decision
from conation.dialogue import Heard, Pause, Reading, update
from conation.errors import InputError, OwnershipError
from conation.gate.questions import hear_a_frown, hear_about_calls, hear_about_goal
from conation.masking import RecentSecrets
from conation.plugin import Host
from conation.plugin.dispatch import Check, Dispatcher, instance_of
from conation.plugin.turn import Turn
from conation.reading.exchange import Exchange
from conation.state import ConversationState
from conation.store.conversations import Addressed
from conation.store.loading import Loaded
from conation.store.packing import unpack

HEARD, TEXT = instance_of(Heard), instance_of(str)


class Hearing:
    """Readies a turn for the step."""

    def __init__(self, host: Host, hooks: Dispatcher) -> None:
        self._host, self._hooks = host, hooks
        self._secrets = RecentSecrets()
        self._renamed = renamed(host.goals)
        # A plugin's classifier may name goals that the agent does not list.
        self._listed = None if hooks.implementations["classify"] or not host.goals else host.goals

    def mask(self, about: Addressed, text: str, after: str | None = None) -> str:
        """Without secrets, also where a tool or a reply only repeats one."""
        return self._secrets.mask((about.tenant, about.user, about.session), text, after)

    def look_back(self, turn: Turn, loaded: Loaded, reply: str | None = None) -> None:
        """Give the turn the last exchange, the open question and the last turn's request."""
        seen, before, last = turn.observation, turn.conversation, {}
        seen.previous = seen.earlier = None
        if before.question is not None and (asked := loaded.decision(before.question.decision)):
            if asked.user != seen.user:
                raise OwnershipError(
                    "state: it comes from another user's conversation. Pass this user's own."
                )
            seen.previous = Decision.model_validate_json(unpack(asked.decision))
        if before.decision and (found := loaded.own(before.decision)):
            last = from_json(found.decision)
            reply = reply or (found.report and from_json(found.report).get("reply"))
            if last.get("trigger") == "result" and (earlier := _said(loaded, last)):
                last["message"] = earlier
        if last or reply:
            seen.earlier = Exchange(last.get("message"), reply or None, self._host.embedder)
        turn.request = last.get("request")

    async def hear(self, turn: Turn, loaded: Loaded, last_reply: str | None) -> None:
        """Bring the dialogue up to date with a message or a pick."""
        seen, before = turn.observation, turn.conversation
        self.look_back(turn, loaded, last_reply)
        if seen.kind == "choice":
            _check_choice(seen.choice, before)
        if seen.text is not None and seen.embedding is None:  # it has one if the call has started over
            # A goal's own answer may ask for a secret, and its host need not have reported it.
            goal = self._host.goals.get(before.goal or "")
            after = (seen.earlier and seen.earlier.reply) or (goal.answer if goal else None)
            seen.text = self.mask(seen, seen.text, after)
            seen.gist = await self._first("tidy", turn, TEXT, text=seen.text) or seen.text
            seen.embedding = self._host.runner.aside(self._host.embedder.query, seen.gist)
        is_long = seen.now - (before.at or seen.now) > 60 * self._host.config.limits.idle_minutes
        turn.dialogue = update(turn.dialogue, Pause(is_long, seen.signals, self._listed, self._renamed))
        if seen.kind == "message" and self._hooks.implementations["classify"]:
            turn.goal_probabilities = await self._first("classify", turn, _normalised)
        heard = await self._read(turn)
        heard = heard or Heard(Reading(opens=1.0) if seen.kind == "message" else Reading(picks=1.0))
        heard.id = seen.id
        turn.dialogue = update(turn.dialogue, heard)
        task = turn.dialogue.task
        if task is None or task.id == seen.id or turn.dialogue.held:
            turn.request = seen.text
        elif task.id != before.request:
            found = loaded.own(task.id)
            turn.request = _said(loaded, from_json(found.decision)) if found else None
        turn.request = turn.request or seen.text  # its decision may have been pruned

    async def _read(self, turn: Turn) -> Heard | None:
        """The plugins' reading, except where consent is at stake."""
        if turn.dialogue.question is None:
            return hear_a_frown(self._host, turn) or await self._first("read", turn, HEARD)
        heard = hear_about_calls(self._host, turn) or await self._first("read", turn, HEARD)
        return heard and hear_about_goal(self._host, turn, heard)

    async def _first(self, hook: str, turn: Turn, check: Check, **arguments: Any) -> Any:
        for implementation in self._hooks.implementations[hook]:
            if (answer := await self._hooks.attempt(implementation, turn, check, **arguments)) is not None:
                return answer
        return None


def _said(loaded: Loaded, step: dict[str, Any]) -> str | None:
    """The message that led to an inward step's result."""
    while step.get("trigger") == "result":
        found = loaded.own(step["parent"])
        step = from_json(found.decision) if found else {}
    return step.get("message")


def _check_choice(choice: str | None, state: ConversationState) -> None:
    if state.question is None:
        raise InputError(f"option: got {choice!r}, but no question is open. Pass a message to `decide`.")
    if choice is not None and choice not in state.question.choices:
        raise InputError(
            f"option: {choice!r} was not offered. Choose one of {state.question.choices}, or None."
        )


def _normalised(stated: Mapping[str | None, float]) -> dict[str | None, float]:
    """A classifier's probabilities. Whatever they fall short of one goes to "none of these"."""
    values = {name: float(value) for name, value in stated.items()}
    total = sum(values.values())
    if not (math.isfinite(total) and min(values.values(), default=0) >= 0):
        raise ValueError("classify: probabilities must be finite and at least 0.")
    values[None] = values.get(None, 0.0) + max(0.0, 1 - total)
    return {name: value / max(total, 1) for name, value in values.items()}
