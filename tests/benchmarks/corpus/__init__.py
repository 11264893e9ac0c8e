"""Labelled conversations for many businesses, model-written and model-labelled. README.md gives the format."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

CONTINUES = ("detail", "yes", "no", "follow_up")
SMALL_TALK = (
    *("greeting", "thanks", "farewell", "assent", "abilities", "identity"),
    *("opening", "vague", "waiting", "aside"),
)
IN_TASK = (*CONTINUES, "corrects", "fails", "abandons")
ACTS = ("opens", "returns", "refuses", "person", "emergency", "repeat", "stops_asking", *IN_TASK, *SMALL_TALK)
NO_GOAL = ("none", "knowledge")


@dataclass(frozen=True)
class Goal:
    name: str
    title: str
    served_by: str
    """`tool`, `confirm` or `answer`."""
    examples: tuple[str, ...]
    drafted: tuple[str, ...] = ()


@dataclass(frozen=True)
class Turn:
    act: str
    user: str
    reply: str
    """What the agent said after it. Empty only on a conversation's last turn."""
    goals: tuple[str, ...]
    """Any of these is right. A turn in a task has the task's; small talk and the like have none."""
    also: tuple[str, ...] = ()
    """The message's further requests, in order."""
    mentions: tuple[str, ...] = ()
    sounds_like: str | None = None
    """`person` or `emergency`, for a near miss."""

    @property
    def kind(self) -> str:
        """The act, with the ways of continuing and the kinds of small talk each taken together."""
        return "continues" if self.act in CONTINUES else "small_talk" if self.act in SMALL_TALK else self.act


@dataclass(frozen=True)
class Business:
    name: str
    purpose: str
    goals: tuple[Goal, ...]
    conversations: tuple[tuple[Turn, ...], ...]

    def config(self, *, drafted: bool = False) -> dict:
        """The agent's config, with or without the drafted examples."""
        goals = []
        for goal in self.goals:
            examples = [*goal.examples, *(goal.drafted if drafted else ())]
            served = {
                "answer": {"answer": f"Here is how to {goal.title}."},
                "tool": {"tool": goal.name},
                "confirm": {"tool": goal.name, "confirm": True},
            }[goal.served_by]
            goals.append({"name": goal.name, "title": goal.title, "examples": examples, **served})
        return {"soul": {"name": self.name, "purpose": self.purpose}, "goals": goals}


def load() -> list[Business]:
    """Every business, in order of name."""
    return [read(path) for path in sorted(Path(__file__).parent.glob("*.txt"))]


def read(path: Path) -> Business:
    """One business. A line that breaks the format raises a ValueError with its number."""
    purpose = ""
    goals: list[Goal] = []
    conversations: list[list[Turn]] = [[]]
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        word, _, rest = line.partition(" ")
        try:
            if not line:
                conversations.append([])
            elif word == "purpose":
                purpose = rest
            elif word == "goal":
                name, title, served_by, examples = rest.split(" | ")
                if served_by not in ("tool", "confirm", "answer"):
                    raise ValueError(f"a goal is served by tool, confirm or answer, not {served_by!r}")
                goals.append(Goal(name, title, served_by, tuple(examples.split("; "))))
            elif word == "+":
                goals[-1] = replace(goals[-1], drafted=tuple(rest.split("; ")))
            elif word != "#":
                conversations[-1].append(_turn(line, conversations[-1], {goal.name for goal in goals}))
        except ValueError as error:
            raise ValueError(f"{path.name}, line {number}: {error}") from error
    return Business(path.stem, purpose, tuple(goals), tuple(tuple(turns) for turns in conversations if turns))


def _turn(line: str, earlier: list[Turn], names: set[str]) -> Turn:
    label, user, *reply = line.replace("\\n", "\n").split(" | ")
    act, *words = label.split()
    mentions = tuple(word[1:] for word in words if word[0] == "~")
    sounds_like = next((word[1:] for word in words if word[0] == "!"), None)
    first, *also = next((word for word in words if word[0] not in "~!"), "").split("+")
    goals = tuple(first.split("/")) if first else ()
    if not goals and act in IN_TASK:
        goals = next((turn.goals for turn in reversed(earlier) if turn.goals), ())
    if act not in ACTS or sounds_like not in (None, "person", "emergency") or len(reply) > 1:
        raise ValueError(f"expected 'label | message | reply' with a label from README.md, not {line!r}")
    if unknown := {*goals, *also, *mentions} - {*names, *NO_GOAL}:
        raise ValueError(f"no goal is named {min(unknown)!r}")
    if not goals and act in ("opens", "returns", *IN_TASK):
        raise ValueError(f"{act!r} needs a goal here")
    if act == "returns" and not any({*goals} & {*turn.goals, *turn.also} for turn in earlier):
        raise ValueError(f"it returns to {first!r}, which was never requested")
    if earlier and not earlier[-1].reply:
        raise ValueError("the turn before it has no reply")
    return Turn(act, user, "".join(reply), goals, tuple(also), mentions, sounds_like)
