"""Playing a conversation through an engine, and watching one plugin's hooks meanwhile."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

from conation.decision import Decision
from conation.engine import Engine
from conation.plugin import Plugin, Questions, Turn
from conation.plugin.dispatch import Implementation
from conation.plugin.hooks import STEP_HOOKS

USER = "tester"


def play(
    engine: Engine, messages: Sequence[str], *, user: str = USER, outcomes: bool = True
) -> list[Decision]:
    """Send the messages, pick when asked, perform inward acts and tick. Returns every decision.

    With `outcomes`, each reply gets a report and feedback: two successes, then a failure.
    """
    made: list[Decision] = []

    def settle(decision: Decision) -> Decision:
        made.append(decision)
        return settle(engine.perform(decision)) if decision.policy.inward else decision

    for number, text in enumerate(messages):
        decision = settle(engine.decide(text, session=user, user=user))
        if question := decision.state.question:
            option = next(iter(question.choices), None) if number % 2 == 0 else None
            decision = settle(engine.choose(option, session=user, user=user))
        if outcomes:
            engine.report(decision, reply=decision.policy.text or "Done.", tools=["look_up"])
            engine.feedback(decision, success=number % 3 < 2)
    return made + engine.tick()


def record_answers(engine: Engine, plugin: Plugin, hook: str) -> list[Any]:
    """A list that fills with what a plugin's hook returns."""
    answers: list[Any] = []

    async def record_later(answer: Awaitable[Any]) -> Any:
        answers.append(result := await answer)
        return result

    def record(original: Implementation, *values: Any) -> Any:
        answer = original.function(*values)
        if inspect.isawaitable(answer):
            return record_later(answer)
        answers.append(answer)
        return answer

    _intercept(engine, plugin, hook, record)
    return answers


def demand_purity(engine: Engine, plugin: Plugin) -> None:
    """Run each of a plugin's step hooks twice from now on, and fail it if the two runs differ."""
    for hook in STEP_HOOKS:
        _intercept(engine, plugin, hook, _run_twice)


def _intercept(engine: Engine, plugin: Plugin, hook: str, around: Callable[..., Any]) -> None:
    found = engine.hooks.implementations[hook]
    found[:] = [one._replace(function=partial(around, one)) if one.plugin is plugin else one for one in found]


def _run_twice(original: Implementation, *values: Any) -> Any:
    real = dict(zip(original.parameters, values, strict=True))
    trial: dict[str, Any] = {name: deepcopy(value) for name, value in real.items() if name != "turn"}
    turn: Turn | None = real.get("turn")
    if turn is not None:
        copied: dict[str, Any] = {
            name: deepcopy(getattr(turn, name)) for name in ("beliefs", "rng", "slices", "emitted")
        }
        trial["turn"] = replace(turn, changes=[], **copied)
    first = _run(original, trial)
    if turn is not None:
        assert trial["turn"].beliefs == turn.beliefs, (
            "It changed turn.beliefs in place. Return a changed copy."
        )
    second = _run(original, real)
    runs = [(_comparable(first), trial.get("state")), (_comparable(second), real.get("state"))]
    assert runs[0] == runs[1], (
        f"The same turn gave {runs[0]}, then {runs[1]}. "
        "Use turn.rng and turn.observation.now, and keep what changes in `state`."
    )
    return second


def _run(original: Implementation, arguments: dict[str, Any]) -> Any:
    answer = original.function(*[arguments[name] for name in original.parameters])
    return list(answer) if original.hook == "propose" and answer is not None else answer


def _comparable(answer: Any) -> Any:
    if isinstance(answer, list):
        return [_comparable(part) for part in answer]
    if isinstance(answer, Questions):
        return [table.tolist() for table in answer.tree.likelihoods], list(answer.costs)
    return answer
