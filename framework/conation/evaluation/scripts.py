"""Scripted conversations: their format, and playing them against an agent."""

from __future__ import annotations

import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from conation.config.base import Settings, validate
from conation.decision import Decision
from conation.engine import Engine
from conation.errors import ConfigError, InputError, suggest
from conation.evaluation.trial import answer_questions, true_pick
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

    @property
    def checked(self) -> bool:
        return bool(self.turn.expect or self.turn.all)

    @property
    def passed(self) -> bool:
        first = self.replies[0]
        if self.turn.all:
            return set(self.turn.all) <= {first.policy.goal, *first.guidance.pending}
        return not self.checked or any(holds(outcome, first) for outcome in self.turn.expect)

    @property
    def deferred(self) -> bool:
        """Whether it was left to the model, which a script cannot judge. It has then neither passed nor failed."""
        is_open = self.replies[0].policy.about == "open"
        return (
            is_open
            and not self.passed
            and set(self.turn.expect).isdisjoint((*NEEDS_A_PERSON, "not:open", "not:answer"))
        )

    @property
    def expected(self) -> str:
        return " and ".join(self.turn.all) or " or ".join(self.turn.expect)

    @property
    def got(self) -> str:
        return describe(self.replies[0])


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
        for number, turn in enumerate(script.turns, 1):
            _check_names(engine, turn, f"{name}, turn {number}")
            replies = [
                engine.decide(turn.user, session=who, user=who, tenant=who, defer=script.defer, settle=True)
            ]
            if turn.pick:
                pick = partial(true_pick, engine.config, wanted=turn.wanted)
                replies = answer_questions(engine, replies[0], pick)
            if said := _said(engine, turn, replies[-1]):
                engine.report(replies[-1], reply=said)
            yield CheckedTurn(name, number, turn, replies)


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
