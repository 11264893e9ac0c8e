"""What the tools that a model called show about the goal."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from conation.config import Goal
from conation.dialogue.belief import GoalBelief
from conation.dialogue.tasks import Dialogue

USED, SETTLED = "used.", "settled."
"""Signals, each followed by a goal's name: its tool has served a waiting request; it is the task's goal."""
LOOKING_VERBS = frozenset(
    {"get", "find", "list", "search", "look", "lookup", "fetch", "read", "check", "show"}
)
CONTENDING = 0.2


def only_looks(tool: str, reading: Collection[str]) -> bool:
    """Whether a tool is marked `reads`, or is named as a look-up. The name is evidence, and never a permission."""
    return tool in reading or Goal(name=tool).spoken_name.partition(" ")[0] in LOOKING_VERBS


def goal_signals(
    dialogue: Dialogue,
    called: Sequence[tuple[str, bool]],
    goals: Mapping[str, Goal],
    reading: Collection[str],
) -> dict[str, float]:
    """The signals of a turn's calls, each a tool's name and whether it succeeded."""
    task = dialogue.active
    belief = task.belief if task else GoalBelief(other=1.0)
    leading, chance = belief.best
    own = goals[leading].tools if leading and leading in goals else []
    waiting = [goals[name] for one in dialogue.pending if (name := one.belief.best[0] or "") in goals]
    succeeded = {tool for tool, success in called if success}.difference(own)
    signals = {f"{USED}{goal.name}": 1.0 for goal in waiting if succeeded.intersection(goal.tools)}

    serving = {tool: [goal for goal in goals.values() if tool in goal.tools] for tool, _ in called}
    theirs = {tool for goal in waiting for tool in goal.tools}.difference(own)
    tools = [tool for tool, served in serving.items() if served and tool not in theirs]
    acting = [tool for tool in tools if not only_looks(tool, reading)]
    if acting:
        tool = next((tool for tool in acting if tool in own and chance > CONTENDING), acting[0])
    elif len(tools) == 1 and (chance < CONTENDING or all(only_looks(one, reading) for one in own)):
        tool = tools[0]  # otherwise a look-up may be a step on the way to another goal
    else:
        return signals
    settled = GoalBelief.of({goal.name: belief.goals.get(goal.name, 0.0) + 1e-3 for goal in serving[tool]})
    return signals | {f"{SETTLED}{name}": share for name, share in settled.goals.items()}


def settled_belief(signals: Mapping[str, float]) -> GoalBelief | None:
    """What `goal_signals` said of the task's goal, if anything."""
    goals = {name.removeprefix(SETTLED): p for name, p in signals.items() if name.startswith(SETTLED)}
    return GoalBelief.of(goals) if goals else None
