"""Scripted conversations: their format, and playing them against an agent."""

from __future__ import annotations

import secrets
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from conation.config.base import Settings, validate
from conation.decision import Decision, ToolCall, ToolUse
from conation.engine import Engine
from conation.errors import ConfigError, InputError, suggest
from conation.evaluation.trial import answer_questions, true_pick
from conation.gate.calls import PastCall
from conation.replies import stock_reply
from conation.tables import read_yaml

GENERAL_OUTCOMES = ("answer", "ask", "handoff", "small_talk", "knowledge", "open")
NEEDS_A_PERSON = ("person", "emergency")


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Names = Annotated[list[str], BeforeValidator(_listed)]


class ScriptedTurn(Settings):
    """One message, and what the agent should do with it. With nothing expected, it only sets the scene."""

    user: str = Field(pattern=r"\S")
    assistant: str | None = None
    """What the model says if the turn reaches it."""
    expect: Names = []
    """Outcomes, of which any will do."""
    all: Names = []
    """Goals that must each be answered or pending."""
    calls: list[PastCall] = []
    """The calls that the model makes, in order, each with the result that it would have."""
    ran: Names | None = None
    """All the tools that must run in this turn, in order. Held calls run on a yes."""
    kind: str | None = None
    """A label to count results by."""
    pick: bool = True
    """When false, a question is left open for the next message to answer."""
    note: str | None = None
    """It is printed if the turn fails."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.expect and self.all:
            raise ValueError("it has both `expect` and `all`. Keep one of them.")
        return self

    @property
    def wanted(self) -> list[str]:
        """What the user would pick from a menu."""
        return self.all or [name.removeprefix("ask:") for name in self.expect if not name.startswith("not:")]


class Script(Settings):
    """One conversation."""

    name: str | None = None
    defer: bool | None = None
    """In place of the agent's `defer`."""
    turns: list[ScriptedTurn] = Field(min_length=1)


class _ScriptFile(Settings):
    conversations: list[Script] = Field(min_length=1)


@dataclass(frozen=True)
class CheckedTurn:
    """How one scripted turn went."""

    conversation: str
    """The script's name, or else its number."""
    number: int
    turn: ScriptedTurn
    replies: list[Decision]
    """The first reply, which is the one that is checked, and the one after each pick."""
    ran: Sequence[str] = ()

    @property
    def checked(self) -> bool:
        return bool(self.turn.expect or self.turn.all) or self.turn.ran is not None

    @property
    def passed(self) -> bool:
        first = self.replies[0]
        if not self._ran_rightly:
            return False
        if self.turn.all:
            return set(self.turn.all) <= {first.policy.goal, *first.guidance.pending}
        return not self.turn.expect or any(holds(outcome, first) for outcome in self.turn.expect)

    @property
    def _ran_rightly(self) -> bool:
        return self.turn.ran in (None, list(self.ran))

    @property
    def deferred(self) -> bool:
        """Whether it was left to the model, which a script cannot judge. It has then neither passed nor failed."""
        is_open = self.replies[0].policy.about == "open" and self._ran_rightly
        return (
            is_open
            and not self.passed
            and set(self.turn.expect).isdisjoint((*NEEDS_A_PERSON, "not:open", "not:answer"))
        )

    @property
    def expected(self) -> str:
        if not self._ran_rightly:
            return f"a run of {', '.join(self.turn.ran or ()) or 'no tool'}"
        return " and ".join(self.turn.all) or " or ".join(self.turn.expect)

    @property
    def got(self) -> str:
        return (
            describe(self.replies[0]) if self._ran_rightly else f"a run of {', '.join(self.ran) or 'no tool'}"
        )


def holds(outcome: str, reply: Decision) -> bool:
    """Whether a reply has an outcome such as `track_order`, `handoff` or `not:cancel_order`."""
    policy = reply.policy
    true_of_it = {policy.action, policy.goal or policy.about}
    if policy.action == "ask":
        true_of_it |= {f"ask:{goal}" for goal in policy.options}
    if outcome.startswith("not:"):
        return outcome.removeprefix("not:") not in true_of_it
    return outcome in true_of_it


def describe(reply: Decision) -> str:
    """A reply in the words of the outcomes."""
    policy = reply.policy
    if policy.action == "answer":
        pending = reply.guidance.pending
        waiting = f" (pending: {', '.join(pending)})" if pending else ""
        return f"{policy.goal or policy.about or 'answer'}{waiting}"
    detail = ", ".join(policy.options) or (policy.text if policy.action == "ask" else policy.about)
    return f"{policy.action} ({detail})" if detail else policy.action


def read_scripts(path: str | Path) -> list[Script]:
    """The conversations of a YAML file, or of every such file in a folder."""
    path = Path(path)
    if path.is_dir():
        if not (files := sorted(file for file in path.rglob("[!.]*") if file.suffix in (".yaml", ".yml"))):
            raise InputError(f"{path}: the folder holds no .yaml file. Name a file of conversations.")
        return [script for file in files for script in read_scripts(file)]
    data = read_yaml(path) or {}
    try:
        found = validate(
            _ScriptFile, {"conversations": data} if isinstance(data, list) else data, path.parent
        )
    except ConfigError as error:
        raise InputError(f"{path}: {error}") from None
    return [
        script if script.name else script.model_copy(update={"name": f"{path.name} #{number}"})
        for number, script in enumerate(found.conversations, 1)
    ]


def play_scripts(engine: Engine, scripts: Iterable[Script]) -> Iterator[CheckedTurn]:
    """Play each conversation on a `trial_engine`, in a tenant of its own so that none teaches another."""
    for place, script in enumerate(scripts, 1):
        name, who = script.name or str(place), f"script-{place}-{secrets.token_hex(4)}"
        model, defer = ScriptedModel(engine), script.defer
        if defer is None and any(turn.calls for turn in script.turns):
            defer = engine.config.defer is not False
        for number, turn in enumerate(script.turns, 1):
            _check_names(engine, turn, f"{name}, turn {number}")
            replies = [engine.decide(turn.user, session=who, user=who, tenant=who, defer=defer, settle=True)]
            if turn.pick:
                pick = partial(true_pick, engine.config, wanted=turn.wanted)
                replies = answer_questions(engine, replies[0], pick)
            replies[-1], used = model.call(replies[-1], turn.calls)
            if (said := _said(engine, turn, replies[-1])) or used:
                engine.report(replies[-1], reply=said or "", tools=used)
            yield CheckedTurn(name, number, turn, replies, [tool.name for tool in used])


class ScriptedModel:
    """Puts a conversation's scripted calls to the gate, as a graph would."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._earlier, self._held = engine, list[PastCall](), list[PastCall]()

    def call(self, reply: Decision, calls: Sequence[PastCall]) -> tuple[Decision, list[ToolUse]]:
        """The decision that ends the turn, and the calls that ran."""
        engine, waiting, self._held = self._engine, self._held, []
        if reply.policy.action != "answer":
            return reply, []
        agreed, used, hands_off = engine.keeper.agreed(reply, waiting, None), [], False
        for call in (*(call for call in waiting if call in agreed), *calls):
            asked = ToolCall(name=call.name, arguments=call.arguments)
            outcome = engine.runner.run(engine.keeper.check(reply, asked, list(self._earlier))).outcome
            hands_off |= outcome == "handoff"
            self._held += [call] if outcome == "held" else []
            if outcome == "run":
                engine.ran(reply, asked, result=call.result, success=call.success)
                self._earlier.append(call)
                used.append(ToolUse(name=call.name, success=call.success))
        if self._held or hands_off:
            reply = engine.runner.run(engine.keeper.conclude(reply, self._held, hands_off=hands_off))
        return reply, used


def _said(engine: Engine, turn: ScriptedTurn, reply: Decision) -> str | None:
    if reply.policy.action != "answer":
        return stock_reply(engine.config, reply)
    return turn.assistant or reply.policy.text or reply.guidance.reply


def _check_names(engine: Engine, turn: ScriptedTurn, where: str) -> None:
    """A misspelt goal would make `not:` hold for ever."""
    anything = [*engine.goals, *GENERAL_OUTCOMES, *NEEDS_A_PERSON]
    named = [(goal, list(engine.goals)) for goal in turn.all]
    for outcome in turn.expect:
        known = list(engine.goals) if outcome.startswith("ask:") else anything
        named.append((outcome.removeprefix("ask:").removeprefix("not:"), known))
    for name, known in named:
        if name not in known:
            raise InputError(f"{where}: the agent has no goal {name!r}. {suggest(name, known)}")
