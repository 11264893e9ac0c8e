"""A conversation's state: plain JSON of ids and numbers, never text or embeddings."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, model_validator

from conation.dialogue import Dialogue, OpenQuestion


class Model(BaseModel):
    """Base of the records that Conation returns and stores."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class ConversationState(Model):
    """Everything that one step hands to the next."""

    version: Literal[2] = 2
    turn: int = 0
    """Messages and picks so far."""
    at: float | None = None
    """When the last step ran, in seconds since the epoch."""
    decision: str | None = None
    """The id of the last decision."""
    action: str | None = None
    goal: str | None = None
    request: str | None = None
    """The id of the decision on the message that this turn serves."""
    dialogue: Dialogue = Dialogue()
    performed: list[str] = []
    """Inward actions taken in the current turn."""
    without: list[str] = []
    """Actions and types that the host ruled out for the current turn."""
    defer: bool = False
    """Whether a model writes the current turn's reply."""
    plugins: dict[str, dict[str, Any]] = {}
    """Each plugin's own slice."""

    @property
    def question(self) -> OpenQuestion | None:
        return self.dialogue.question

    @model_validator(mode="before")
    @classmethod
    def _upgrade(cls, data: Any) -> Any:
        if not (isinstance(data, dict) and data.get("version") == 1):
            return data
        try:
            return _from_version_1(data)
        except (AttributeError, KeyError, TypeError) as error:
            raise ValueError(f"this is not a state of version 1 ({error!r}). Pass it on unchanged.") from None


def _from_version_1(old: dict[str, Any]) -> dict[str, Any]:
    """Version 1 kept the open request in the slice of a plugin, `goals`."""
    plugins = dict(old.get("plugins", {}))
    tracked = plugins.pop("goals", {})
    parked = tracked.get("parked", {})
    goal, question = old.get("goal"), old.get("question") or parked.get("question")
    task: dict[str, Any] | None = {
        "id": (parked and question["decision"]) or old.get("request") or "",
        "asked": [[one] if isinstance(one, str) else one for one in tracked.get("asked", ())],
    }
    assert task is not None
    if belief := tracked.get("belief") or parked.get("belief"):
        task["belief"] = dict(zip(("goals", "other", "none"), belief, strict=True))
    elif "chat" in tracked or old.get("action") in (None, "handoff"):
        task = None
    else:
        task["belief"] = {"goals": {goal: 1.0}} if goal else {"knowledge": 1.0}
        task.update(goal=goal, answers=int(old["action"] == "answer"))
    settled = [
        {"id": "", "belief": {"goals": {pick: 1.0}}, "picked": pick, "doubt": doubt, "closed": True}
        for doubt, _, pick in tracked.get("picks", ())
    ]
    dialogue = {
        "active": task,
        "set_aside": settled,
        "question": question,
        "chat": tracked.get("chat"),
        "facts": tracked.get("facts", {}),
    }
    return {**old, "version": 2, "dialogue": dialogue, "plugins": plugins}
