"""The selector as tools for a model. They can raise a flag, and never clear one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, cast

from pydantic import Field
from typing_extensions import TypedDict  # pydantic refuses that of Python 3.11

from conation_plugins.next_task.calls import Calls


class TaskAdvice(TypedDict):
    decision: Annotated[str, Field(description="Its id, for `task_outcome`.")]
    status: str
    message: Annotated[str | None, Field(description="What to tell the learner.")]
    task: dict[str, Any] | None


class LearnerLevels(TypedDict):
    levels: Annotated[dict[str, float], Field(description="The learner's level on each axis.")]


@dataclass(frozen=True)
class TaskTools:
    tasks: Calls
    who: Callable[[], dict[str, Any]]

    def next_task(
        self,
        minutes: Annotated[float | None, Field(description="The time that the learner has.")] = None,
        flags: Annotated[
            list[str] | None,
            Field(
                description="Safety flags to raise: `suicidal_ideation`, `crisis`, or a condition of the learner's. "
                "Only a supervisor can clear one."
            ),
        ] = None,
    ) -> TaskAdvice:
        """Choose the learner's next task. Whatever the status, tell them the message, and set no other task."""
        made = self.tasks.next_task(minutes=minutes, flags=flags or (), **self.who())
        fields = made.model_dump(mode="json", include={"status", "message", "task"})
        return cast(TaskAdvice, {"decision": made.id, **fields})

    def task_outcome(
        self,
        outcome: Literal["correct", "incorrect", "refused"],
        decision: Annotated[str | None, Field(description="From `next_task`; by default the last.")] = None,
    ) -> LearnerLevels:
        """Say what came of the learner's task."""
        progress = self.tasks.respond(outcome, decision=decision, **self.who())
        return {"levels": {name: round(axis.level, 2) for name, axis in progress.axes.items()}}
