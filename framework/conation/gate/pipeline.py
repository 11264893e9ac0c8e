"""The gate's part in a conversation's steps: its question, and the reply to it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pydantic_core import from_json

from conation.calls.pipeline import Pipeline, no_such_decision
from conation.decision import Decision
from conation.errors import ConflictError
from conation.gate.questions import hear_a_frown, hear_about_calls, hear_about_goal
from conation.masking import RecentSecrets
from conation.plugin import Observation, Turn
from conation.plugin.dispatch import Check
from conation.state import ConversationState
from conation.store.conversations import Addressed, Superseded
from conation.store.loading import Loaded
from conation.store.packing import pack_state, unpack


class GatedPipeline(Pipeline):
    def __init__(self, *parts: Any) -> None:
        super().__init__(*parts)
        self._secrets = RecentSecrets()

    def mask(self, about: Addressed, text: str, after: str | None = None) -> str:
        """Without secrets, also where a tool or a reply only repeats one."""
        return self._secrets.mask((about.tenant, about.user, about.session), text, after)

    async def learn(self, about: Decision, signals: Mapping[str, float], **outcome: Any) -> None:
        if report := outcome.get("report"):
            outcome["report"] = report.model_copy(update={"reply": self.mask(about, report.reply)})
        await super().learn(about, signals, **outcome)

    def _look_back(
        self, loaded: Loaded, observation: Observation, before: ConversationState, reply: str | None
    ) -> str | None:
        request = super()._look_back(loaded, observation, before, reply)
        if observation.text is not None and observation.embedding is None:
            # A goal's own answer may ask for a secret, and its host need not have reported it.
            goal = self._host.goals.get(before.goal or "")
            after = (observation.earlier and observation.earlier.reply) or (goal.answer if goal else None)
            observation.text = self.mask(observation, observation.text, after)
        return request

    async def follow(self, decision: Decision) -> Decision:
        """Commit a decision that no step made. A repeat gives the stored one."""
        seen = self._about(decision, "result", decision.id)
        while True:
            loaded = self._load(seen, [decision.id])
            if not loaded.session.revision:
                raise no_such_decision(decision.tenant, decision.parent or "")
            if done := loaded.decision(decision.id):
                return Decision.model_validate_json(unpack(done.decision))
            with self._telemetry.operation("plan") as operation:
                try:
                    with self._database.write() as connection:
                        self._conversations.advance(
                            connection, loaded.session, pack_state(decision.state), seen.now
                        )
                        self._conversations.log(connection, decision, seen.now)
                except Superseded:
                    continue
                self._telemetry.describe(operation, decision, is_new=True)
            await self._announce(decision, operation)
            return decision

    def check_is_current(self, decision: Decision) -> None:
        """A yes lasts only until the next message."""
        session = self._load(self._about(decision, "result", decision.id)).session
        latest = from_json(unpack(session.state)).get("turn", 0)
        if latest > decision.state.turn and not decision.checkpointed:
            raise ConflictError(
                f"decision: the conversation has moved on from {decision.id!r}. Use its latest."
            )

    async def _first(self, hook: str, turn: Turn, check: Check, **arguments: Any) -> Any:
        if hook != "read":
            return await super()._first(hook, turn, check, **arguments)
        if turn.dialogue.question is None:
            return hear_a_frown(self._host, turn) or await super()._first(hook, turn, check)
        heard = hear_about_calls(self._host, turn) or await super()._first(hook, turn, check)
        return heard and hear_about_goal(self._host, turn, heard)
