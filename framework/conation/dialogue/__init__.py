"""The dialogue: a conversation's tasks, what a message does to them, and the one function that updates them."""

from conation.dialogue.belief import Evidence, GoalBelief
from conation.dialogue.events import Heard, Move, Pause
from conation.dialogue.tasks import Dialogue, OpenQuestion, Reading, Task
from conation.dialogue.updating import update

__all__ = [
    "Dialogue",
    "Evidence",
    "GoalBelief",
    "Heard",
    "Move",
    "OpenQuestion",
    "Pause",
    "Reading",
    "Task",
    "update",
]
