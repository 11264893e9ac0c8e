"""What the files of a project hold between them."""

from __future__ import annotations

from dataclasses import dataclass, field

from conation.config import Goal


@dataclass
class Intent:
    """It may turn out to be a goal or a move in the dialogue."""

    name: str
    examples: list[str] = field(default_factory=list)
    bare_entities: int = 0
    """How many of its examples are an entity and nothing else."""
    answer: str | None = None
    opens: bool = True
    """Whether it can begin a conversation, and does not only follow up another intent."""


@dataclass
class Project:
    goals: list[Goal] = field(default_factory=list)
    intents: dict[str, Intent] = field(default_factory=dict)
    triggers: dict[str, str] = field(default_factory=dict)
    """The goal that each intent starts, where the project says so."""

    def intent(self, name: str) -> Intent:
        return self.intents.setdefault(name.strip(), Intent(name.strip()))
