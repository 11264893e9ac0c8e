"""A procedure: readable rules for what to do next, and how they are followed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

from conation_plugins.procedures.cues import DETAILS

START = ""
"""What comes before a run's first step."""
FINISH = "answer"
"""The step that ends a turn with a reply."""
SEARCH = "retrieve"
NOT_TOOLS = frozenset({SEARCH, FINISH})

Kind = Literal["result", "user", "earlier", "before", "done"]
Fact = tuple[Kind, str]

_WORDING: dict[Kind, tuple[str, str]] = {
    "result": ("its result is {!r}", "its result is not {!r}"),
    "user": ("the user {}", "not (the user {})"),
    "earlier": ("at some point the user {}", "at no point the user {}"),
    "before": ("it followed {}", "it did not follow {}"),
    "done": ("{} is done", "{} is not done yet"),
}


class Step(NamedTuple):
    """One action that was taken. Its arguments are never kept."""

    action: str
    outcome: str | None = None
    """A short label for how it turned out, such as `failed` or `unavailable`."""
    cues: Sequence[str] = ()
    """Of the user's message, if one came just before."""
    approval: bool = False


@dataclass(frozen=True, slots=True)
class RunSteps:
    """The steps taken for one task."""

    steps: Sequence[Step]
    success: bool = True
    user: str = ""


def position(history: Sequence[Step]) -> str:
    """Where a run stands: its last action, and whether a reply has been given since."""
    last = next((step.action for step in reversed(history) if step.action != FINISH), START)
    return f"{last} and a reply" if last and history[-1].action == FINISH else last


def facts_of(history: Sequence[Step], cues: Iterable[str]) -> set[Fact]:
    """Everything that a rule may test, after these steps and a message with these cues."""
    facts: set[Fact] = {("user", cue) for cue in cues}
    facts.update([("earlier", cue) for _, cue in facts if cue in DETAILS])
    for step in history:
        facts.add(("done", step.action))
        facts.update(("earlier", cue) for cue in step.cues if cue in DETAILS)
    actions = [step for step in history if step.action != FINISH]
    if actions and actions[-1].outcome:
        facts.add(("result", actions[-1].outcome))
    if len(actions) > 1:
        facts.add(("before", actions[-2].action))
    return facts


class Rule(BaseModel):
    """After one action, take another, if the conditions hold."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    after: str
    when: list[Fact] = []
    unless: list[Fact] = []
    do: str
    followed: int
    """Times that successful runs did so."""
    seen: int
    """Times that successful runs were in this situation."""

    def applies(self, facts: set[Fact]) -> bool:
        return facts.issuperset(self.when) and facts.isdisjoint(self.unless)

    @property
    def condition(self) -> str:
        clauses = [_WORDING[kind][0].format(value) for kind, value in self.when]
        return " and ".join(clauses + [_WORDING[kind][1].format(value) for kind, value in self.unless])


class Procedure(BaseModel):
    """How a goal is served. It holds names of actions and counts, and nothing that a user said."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    version: Literal[1] = 1
    name: str
    user: str | None = None
    """The one user whom it serves, or None if it serves the whole tenant."""
    rules: list[Rule]
    """Of those with the same `after`, the first that applies is followed."""
    approvals: list[str] = []
    """Actions that needed a person's approval."""
    requires: dict[str, list[str]] = {}
    """For an action, the approvals that must come before it."""
    successes: int
    failures: int
    retired: bool = False
    withheld: str | None = None
    """Why it is not offered under the present config, if it is not."""

    @cached_property
    def _rules_after(self) -> dict[str, list[Rule]]:
        grouped: dict[str, list[Rule]] = {}
        for rule in self.rules:
            grouped.setdefault(rule.after, []).append(rule)
        return grouped

    def next_action(self, history: Sequence[Step] = (), cues: Iterable[str] = ()) -> str | None:
        """What to do after these steps and a message with these cues. None where no rule applies."""
        facts = facts_of(history, cues)
        rules = self._rules_after.get(position(history), ())
        action = next((rule.do for rule in rules if rule.applies(facts)), None)
        if needed := self.requires.get(action or ""):
            granted = {step.action for step in history if step.outcome != "failed"}
            # A step that needs approval is risky in itself, so it is neither skipped nor slipped in.
            return action if granted.issuperset(needed) else None
        return action

    @cached_property
    def cues(self) -> frozenset[str]:
        """The kinds of message that its rules test."""
        facts = (fact for rule in self.rules for fact in (*rule.when, *rule.unless))
        return frozenset(value for kind, value in facts if kind in ("user", "earlier"))

    def plan(self, history: Sequence[Step] = (), cues: Sequence[str] = ()) -> list[str]:
        """The actions from here to the next reply, if all goes as it usually does."""
        steps = list(history)
        planned: list[str] = []
        while (action := self.next_action(steps, cues)) is not None and action not in planned:
            planned.append(action)
            if action == FINISH:
                break
            steps.append(Step(action, cues=cues))
            cues = ()
        return planned

    def label(self, action: str) -> str:
        return f"{action} (needs approval)" if action in self.approvals else action

    def describe(self) -> str:
        """The procedure as text, one rule a line."""
        title = self.name if self.user is None else f"{self.name} (for user {self.user!r} only)"
        lines = [
            f"{title}: {self.successes} successes, {self.failures} failures" + ", retired" * self.retired
        ]
        if self.withheld:
            lines.append(f"It is withheld, as {self.withheld}.")
        for after, rules in self._rules_after.items():
            lines.append(f"After {after}:" if after else "To begin:")
            for rule in rules:
                lead = f"if {rule.condition}: " if rule.condition else "otherwise: " * (len(rules) > 1)
                lines.append(f"  {lead}{self.label(rule.do)} [{rule.followed} of {rule.seen}]")
        lines += [f"Never {action} before {', '.join(needed)}." for action, needed in self.requires.items()]
        return "\n".join(lines)
