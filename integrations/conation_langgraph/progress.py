"""A turn as far as it has got: what a checkpoint keeps of it, and what its replies and events say of it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict, TypeVar

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from conation import Decision, Guidance
from conation_langgraph import internals
from conation_langgraph.runs import NodeRun

M = TypeVar("M", bound=BaseMessage)
MAX_OUTCOME = 80


class TurnRecord(TypedDict):
    """What a checkpoint holds of the latest turn: plain JSON of ids and numbers."""

    version: Literal[1]
    tenant: str
    user: str
    session: str
    message: str | None
    digest: str
    """Of the message's content, which tells an edit from a resend."""
    before: dict[str, Any]
    """The conversation's state before this turn, for an edit to start from."""
    state: dict[str, Any]
    decisions: list[str]
    phase: Literal["deciding", "performing", "replying", "stopped", "done", "asked"]
    """The gate has ended a turn that is `stopped`. `asked` is done, with the reply to an interrupt on its way."""
    tools: dict[str, dict[str, Any]]


@dataclass(slots=True)
class TurnProgress:
    """A turn, as far as it has got."""

    record: TurnRecord
    decisions: list[Decision] = field(default_factory=list)
    fallback: str | None = None
    """What to say, when there is no decision."""
    superseded: Sequence[BaseMessage] = ()
    """The reply to a message that has since been edited."""

    @classmethod
    def read(cls, run: NodeRun) -> TurnProgress | None:
        """The turn in the graph's state."""
        record: TurnRecord | None = run.read("conation")
        return cls(record.copy(), list(run.read("conation_decisions") or ())) if record else None

    @property
    def decision(self) -> Decision | None:
        return self.decisions[-1] if self.decisions else None

    @property
    def is_done(self) -> bool:
        return self.record["phase"] == "done"

    @property
    def lacks_decisions(self) -> bool:
        """Checkpoints hold only their ids, so after a resume they must be looked up."""
        return not self.fallback and [d.id for d in self.decisions] != self.record["decisions"]

    def update(self) -> dict[str, Any]:
        return {"conation": self.record, "conation_decisions": self.decisions}


def removals(messages: Sequence[BaseMessage]) -> list[Any]:
    # As dicts, since a RemoveMessage would reach the token stream.
    return [{"role": "remove", "content": "", "id": message.id} for message in messages]


SERVED: ContextVar[TurnProgress | None] = ContextVar("conation_turn", default=None)
"""The turn that the host's running node serves. It reaches into subgraphs, whose state does not hold it."""


def current_turn(run: NodeRun) -> TurnProgress | None:
    own, served = TurnProgress.read(run), SERVED.get()
    return served if own is None or (served and served.record == own.record) else own


def open_decision(turn: TurnProgress | None) -> Decision | None:
    """The decision being carried out. A turn that is over has none."""
    return turn.decision if turn and not turn.is_done else None


def marks(message: BaseMessage) -> dict[str, Any]:
    """What Conation has noted on a message."""
    noted: dict[str, Any] = message.response_metadata.get("conation", {})
    return noted


def marked(message: M, **noted: Any) -> M:
    metadata = {**message.response_metadata, "conation": {**marks(message), **noted}}
    return message.model_copy(update={"response_metadata": metadata})


def refusals_in(messages: Sequence[BaseMessage]) -> int:
    return sum("refused" in marks(message) or "withheld" in marks(message) for message in messages)


def tools_used(messages: Sequence[BaseMessage], approvals: Collection[str] = ()) -> dict[str, dict[str, Any]]:
    """The fields of a `ToolUse` for each call that got past the gate, by the id of its result."""
    names = {c["id"]: c["name"] for m in messages if isinstance(m, AIMessage) for c in m.tool_calls}
    used = {}
    for message in messages:
        if isinstance(message, ToolMessage) and marks(message).keys().isdisjoint(("refused", "gate")):
            name = names.get(message.tool_call_id) or message.name or "tool"
            outcome = message.artifact.get("outcome") if isinstance(message.artifact, dict) else None
            used[message.id or message.tool_call_id] = {
                "name": name,
                "success": message.status != "error",
                "outcome": outcome[:MAX_OUTCOME] if isinstance(outcome, str) else None,
                "needed_approval": name in approvals or marks(message).get("needed_approval", False),
            }
    return used


def describe(decision: Decision) -> dict[str, Any]:
    """What a reply carries under `response_metadata["conation"]`. It is checkpointed, so it quotes no memory."""
    policy, question = decision.policy, decision.state.question
    return {
        "decision": decision.id,
        "action": policy.action,
        "goal": policy.goal,
        "about": policy.about,
        "options": list(question.choices) if question else [],
        "pending": list(decision.guidance.pending),
        "sources": decision.guidance.sources,
    }


class DecisionEvent(dict[str, Any]):
    """A decision on the `custom` stream: its JSON to any encoder, and the `Decision` to code that reads it.

    Streams go to browsers, so it leaves out what is meant for the prompt or a colleague.
    """

    def __init__(self, decision: Decision) -> None:
        cited = [passage.model_copy(update={"text": ""}) for passage in decision.guidance.passages]
        shown = Guidance(pending=decision.guidance.pending, passages=cited)
        decision = decision.model_copy(update={"guidance": shown, "handover": None})
        super().__init__(decision.model_dump(mode="json"))
        self._decision = decision

    def __getattr__(self, name: str) -> Any:
        return getattr(self._decision, name)

    @property  # type: ignore[misc]
    def __class__(self) -> type[Decision]:  # type: ignore[override]
        """As in any proxy, so that the engine's calls take it."""
        return Decision

    def __eq__(self, other: object) -> bool:
        return bool(super().__eq__(other) is True or self._decision == other)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return DecisionEvent, (self._decision,)


def announce(decision: Decision, run: NodeRun) -> None:
    """Send a decision to the `custom` stream."""
    if internals.is_heard(write := run.runtime.stream_writer):
        write({"conation": DecisionEvent(decision)})
