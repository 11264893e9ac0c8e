"""How procedures are put to the model that writes the reply."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

from conation.plugin import Guidance
from conation_plugins.procedures.procedure import NOT_TOOLS, Procedure, Step

MAX_EXCEPTIONS = 6
MAX_OFFERED = 3
"""Procedures offered at once when no goal says which one is wanted."""
CAUTION = (
    "Take every argument from this conversation, asking for what is missing, and never skip an approval."
)


class Adviser:
    """Words one goal's procedure for each turn."""

    def __init__(self, procedure: Procedure) -> None:
        self._procedure = procedure
        self._opening = lru_cache(maxsize=64)(partial(_advice, procedure, ()))
        self.searches_first = procedure.next_action() == "retrieve"

    def __call__(self, history: Sequence[Step], read_cues: Callable[[], Sequence[str]]) -> Guidance | None:
        """What is left of the procedure for a turn that follows these steps."""
        tested = self._procedure.cues
        cues = tuple(cue for cue in read_cues() if cue in tested) if tested else ()
        steps, instructions = _advice(self._procedure, history, cues) if history else self._opening(cues)
        # Guidance copies the lists, so a host that changes it changes nothing for the next user.
        return (
            Guidance(procedure=self._procedure.name, steps=steps, instructions=instructions)
            if steps
            else None
        )


def _advice(
    procedure: Procedure, history: Sequence[Step], cues: Sequence[str]
) -> tuple[list[str], list[str]]:
    steps = procedure.plan(history, cues)
    tools = [action for action in steps if action not in NOT_TOOLS]
    return steps, [
        f"This has worked for {procedure.name}: {_route(procedure, tools)} {CAUTION}"
    ] if tools else []


def advice_for_tools(procedures: Sequence[Procedure]) -> str | None:
    """The most successful procedures that belong to no goal, each known by its first tool."""
    routes = []
    for procedure in sorted(procedures, key=lambda procedure: -procedure.successes)[:MAX_OFFERED]:
        tools = [action for action in procedure.plan() if action not in NOT_TOOLS]
        routes.append(
            f"If the request calls for {procedure.name}, this has worked: {_route(procedure, tools)}"
        )
    return " ".join([*routes, CAUTION]) if routes else None


def _route(procedure: Procedure, tools: Sequence[str]) -> str:
    sentences = [f"call {', then '.join(map(procedure.label, tools))}."]
    on_results = [
        f"After {rule.after}, if {rule.condition}: {procedure.label(rule.do)}."
        for rule in procedure.rules
        if rule.after in tools and any(kind == "result" for kind, _ in (*rule.when, *rule.unless))
    ]
    return " ".join(sentences + on_results[:MAX_EXCEPTIONS])
