"""Which look-ups to make before the model is called. Plugins state the chances, and the kernel weighs them."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import takewhile

from conation.beliefs import Preferences
from conation.calls.pipeline import derived_id
from conation.decision import Decision, ToolCall
from conation.events import EARLY, Event
from conation.gate.calls import PastCall, digest
from conation.gate.keeper import Gate
from conation.kernel.dialogue import EFE, ending_terms
from conation.plugin import Host, LookUp
from conation.plugin.dispatch import Dispatcher, instance_of

MAX_AT_ONCE, MAX_A_TURN, MAX_ROUNDS = 12, 24, 5
LOOK_UP = instance_of(LookUp)


class EarlyCall(ToolCall):
    """A look-up for the host to make, and to put in the transcript with its result."""

    id: str
    """Keep it as the call's id: Conation knows its own calls by it."""


class Lookahead:
    def __init__(self, host: Host, hooks: Dispatcher, gate: Gate) -> None:
        self._host, self._hooks, self._gate = host, hooks, gate
        self._beta = Preferences(host.config.costs, host.config.setpoints, host.config.precision).beta

    @property
    def is_on(self) -> bool:
        config = self._host.config
        return bool(
            self._hooks.implementations["anticipate"] and self._host.tools.reading and not config.shadow
        )

    async def calls(
        self, decision: Decision, events: Sequence[Event], tools: Collection[str] | None
    ) -> list[EarlyCall]:
        """Those that are expected to cost less than leaving them to the model, and that the gate would let run."""
        made = [
            event.step for event in takewhile(lambda e: e.role != "user", reversed(events)) if event.early
        ]
        room = min(MAX_AT_ONCE, MAX_A_TURN - len(made)) if len(set(made)) < MAX_ROUNDS else 0
        if not (self.is_on and room > 0 and decision.policy.action == "answer"):
            return []
        offered: list[LookUp] = []
        for implementation in self._hooks.implementations["anticipate"]:
            try:
                answer = await self._hooks.call(implementation, {"decision": decision, "events": events})
                offered += [LOOK_UP(one) for one in answer or ()]
            except Exception as error:
                self._hooks.note(implementation.plugin, "anticipate", error)
        worthwhile = sorted((one for one in offered if self._gain(one) > 0), key=self._gain, reverse=True)
        earlier = [
            PastCall(
                name=event.name, arguments=dict(event.arguments), result=event.text, success=event.success
            )
            for event in (events if worthwhile else ())
            if event.role == "tool"
        ]
        calls, taken = list[EarlyCall](), set(map(digest, earlier))
        for call in (one.call for one in worthwhile if tools is None or one.call.name in tools):
            if (
                len(calls) < room
                and digest(call) not in taken
                and await self._may_run(decision, call, earlier)
            ):
                id = EARLY + derived_id(decision.id, digest(call))[:24]  # OpenAI takes 40 characters
                calls.append(EarlyCall(id=id, name=call.name, arguments=call.arguments))
            taken.add(digest(call))
        return calls

    def _gain(self, look_up: LookUp) -> float:
        """G of leaving the call to the model, less G of making it now."""
        waiting = ending_terms(look_up.spares * look_up.saving, self._beta)
        return waiting[EFE] - ending_terms(look_up.unneeded * look_up.waste, self._beta)[EFE]

    async def _may_run(self, decision: Decision, call: ToolCall, earlier: Sequence[PastCall]) -> bool:
        """A guess that the gate would stop is dropped here, so that it never counts against the model."""
        tools, in_play = self._host.tools, decision.guidance.tools
        if not tools.reads(call.name) or (in_play is not None and call.name in tools.goals.keys() - in_play):
            return False
        if not {past.name for past in earlier if past.success}.issuperset(tools[call.name].requires):
            return False
        who = {"user": decision.user, "session": decision.session, "earlier": earlier}
        return not await self._gate.review(call, decision.tenant, **who)
