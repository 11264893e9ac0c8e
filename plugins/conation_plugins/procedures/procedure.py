"""A procedure: the usual steps of a goal, or a routine that makes a look-up. It holds names, shapes and numbers."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import groupby
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, FiniteFloat, PlainSerializer, model_validator

from conation.plugin import Event, LookUp, ToolCall
from conation_plugins.procedures.scene import AGAIN, Scene, Way, key_of

FINISH, SEARCH = "answer", "retrieve"
"""The steps that are not tools."""
ALWAYS = "always"
LATER = 0.5
"""How much it is worth to fetch now what the model wants only on a later turn, when it might be fetched then."""


Marks = Annotated[frozenset[str], PlainSerializer(sorted, list[str])]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Step(NamedTuple):
    """One action that was taken."""

    action: str
    outcome: str | None = None


class Rule(Frozen):
    """After one action, the usual next one."""

    after: str
    do: str
    followed: int
    """Times that successful runs did so."""
    seen: int
    """Times that successful runs were in this situation."""


def size_of(sign: str) -> float:
    """Cues and goals are many and weak, so each is trusted less."""
    return 0.5 if sign.startswith(("cue ", "goal ")) else 1.0


class Routine(Frozen):
    """When a tool is called, and with what."""

    ways: list[Way]
    numbers: list[str] = []
    """The arguments that are whole numbers."""
    after: list[Marks]
    """It runs only once all of one of these sets hold: tools that have worked, and the marks of their verdicts."""
    weights: dict[str, tuple[FiniteFloat, FiniteFloat]]
    """For each sign, the log odds that the model makes the call on a later turn, and on this one, against never."""

    @cached_property
    def cues(self) -> frozenset[str]:
        return frozenset(sign.rpartition(" ")[2] for sign in self.weights if sign.startswith("cue "))

    def may_run(self, standing: frozenset[str]) -> bool:
        return any(needed <= standing for needed in self.after)

    def chances(self, signs: Iterable[str]) -> tuple[float, float]:
        """That a call spares the model one, and that it is never needed."""
        known = [(size_of(sign), self.weights[sign]) for sign in (ALWAYS, *signs) if sign in self.weights]
        later, now = (math.exp(min(50, math.fsum(size * w[k] for size, w in known))) for k in (0, 1))
        return (now + LATER * later) / (1 + later + now), 1 / (1 + later + now)

    def look_ups(self, tool: str, scene: Scene, end: int, needed: Mapping[int, float]) -> Iterator[LookUp]:
        """Those that it could make at a point. One that builds on an early call is `needed` only if that one is."""
        for way in self.ways:
            for values, signs, origins in scene.candidates(end, tool, way):
                if not self.may_run(scene.standing(end, values)):
                    continue
                # With no record of second calls, one is made only for what the user has just given.
                is_given = any(sign.endswith("said now") for sign in signs)
                is_new_ground = AGAIN in signs and AGAIN not in self.weights and not is_given
                if not is_new_ground and all(values[n].isdecimal() for n in self.numbers if n in values):
                    arguments = {name: int(v) if name in self.numbers else v for name, v in values.items()}
                    (spares, never), sound = (
                        self.chances(signs),
                        math.prod(needed.get(at, 1) for at in origins),
                    )
                    yield LookUp(
                        ToolCall(name=tool, arguments=arguments), sound * spares, 1 - sound * (1 - never)
                    )

    def describe(self, tool: str) -> Iterator[str]:
        for way in self.ways:
            yield f"Looks up {tool}({', '.join(name for part in way for name in part.arguments)})"
            for part in way:
                yield f"  {', '.join(part.arguments)} from {' or '.join(map(str, part.sources))}"
        tools = {frozenset(mark for mark in needed if " " not in mark) for needed in self.after}
        if all(tools):
            least = sorted(" and ".join(sorted(one)) for one in tools if not any(t < one for t in tools))
            yield f"  only after {', or '.join(least)}"


def anticipate(
    routines: Mapping[str, Routine], events: Sequence[Event], goals: Sequence[str | None]
) -> list[LookUp]:
    """What the routines, by their tools, could look up next."""
    scene = Scene(events, frozenset[str]().union(*(routine.cues for routine in routines.values())), goals)
    # What the model has used is known to be needed. Any other early call has the chance that it was made with.
    doubtful = [
        at for at in sorted(scene.fates) if scene.fates[at] == "unused" or all(e.early for e in events[at:])
    ]
    needed, end = dict[int, float](), len(events)
    for step, together in groupby(doubtful, lambda at: events[at].step):
        start = next(at for at, event in enumerate(events) if event.step == step)
        places = {scene.keys[at]: at for at in together}
        for tool in routines.keys() & {key[0] for key in places}:
            for one in routines[tool].look_ups(tool, scene, start, dict(needed)):
                if (at := places.get(key_of(tool, one.call.arguments))) is not None:
                    needed[at] = 1 - one.unneeded
    return [one for tool, routine in routines.items() for one in routine.look_ups(tool, scene, end, needed)]


class Procedure(Frozen):
    """It is named after a goal, or after the tool that its routine calls."""

    version: Literal[1] = 1
    name: str
    user: str | None = None
    """The one user whom it serves, or None if it serves the whole tenant."""
    rules: list[Rule] = []
    routine: Routine | None = None
    approvals: list[str] = []
    """Actions that needed a person's approval."""
    successes: int
    failures: int
    retired: bool = False
    withheld: str | None = None
    """Why it is not used under the present config, if it is not."""

    @model_validator(mode="before")
    @classmethod
    def _without_conditions(cls, data: Any) -> Any:
        """Versions 0.1 and 0.2 stored conditional rules before each default one."""
        if isinstance(data, dict) and isinstance(rules := data.get("rules"), list):
            kept = [
                one for one in rules if not (isinstance(one, dict) and (one.get("when") or one.get("unless")))
            ]
            return {**data, "rules": kept}
        return data

    @cached_property
    def steps(self) -> list[str]:
        """The usual actions, up to the reply."""
        following, steps = {rule.after: rule.do for rule in self.rules}, list[str]()
        while (action := following.get(steps[-1] if steps else "")) and action not in steps:
            steps.append(action)
        return steps

    def next_action(self, history: Sequence[Step | str] = ()) -> str | None:
        """The first of the usual steps that has yet to succeed."""
        taken = [Step(step) if isinstance(step, str) else step for step in history]
        done = {step.action for step in taken if step.outcome != "failed"} - {FINISH}
        return next((action for action in self.steps if action not in done), None)

    def describe(self) -> str:
        title = self.name if self.user is None else f"{self.name} (for user {self.user!r} only)"
        lines = [
            f"{title}: {self.successes} successes, {self.failures} failures" + ", retired" * self.retired
        ]
        if self.withheld:
            lines.append(f"It is withheld, as {self.withheld}.")
        for rule in self.rules:
            lines.append(f"After {rule.after}:" if rule.after else "To begin:")
            approval = " (needs approval)" * (rule.do in self.approvals)
            lines.append(f"  {rule.do}{approval} [{rule.followed} of {rule.seen}]")
        return "\n".join([*lines, *(self.routine.describe(self.name) if self.routine else ())])
