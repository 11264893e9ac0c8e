"""A decision and its parts, and what the host says came of it."""

from __future__ import annotations

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any, Literal

from pydantic import Field, FiniteFloat, SkipValidation
from pydantic.json_schema import SkipJsonSchema

from conation.beliefs import Beliefs, Homeostasis
from conation.dialogue import Evidence, Reading
from conation.events import Event
from conation.state import ConversationState, Model


class PolicyType(StrEnum):
    """The six built-in kinds of move. A plugin may name further ones."""

    PRAGMATIC_EXPLOITATION = "PRAGMATIC_EXPLOITATION"
    CLARIFYING_INTERACTION = "CLARIFYING_INTERACTION"
    EPISTEMIC_EXPLORATION = "EPISTEMIC_EXPLORATION"
    PROCEDURAL_CRYSTALLIZATION = "PROCEDURAL_CRYSTALLIZATION"
    HOMEOSTATIC_REST = "HOMEOSTATIC_REST"
    NARRATIVE_REFRAMING = "NARRATIVE_REFRAMING"


TypeName = Annotated[PolicyType | str, Field(union_mode="left_to_right")]
Trigger = Literal["message", "choice", "result", "tick", "hold"]
HandoffReason = Literal["out_of_scope", "person", "failing", "forbidden", "emergency", "transferred"]


class Policy(Model):
    """One move."""

    type: TypeName
    action: str
    """`answer`, `handoff`, `ask`, `retrieve`, `consult`, `crystallize`, `reflect`, `wander`, `reframe`, or `wait`."""
    inward: bool = False
    """Whether the move is to be passed to `perform`, rather than ending the turn with a reply."""
    goal: str | None = None
    """For `answer`: the goal's name, or None for small talk, questions of knowledge and deferred turns."""
    about: Literal["goal", "small_talk", "knowledge", "open"] | HandoffReason | None = None
    """What an answer is about, or why the agent hands off. `open` leaves the turn to the model."""
    options: list[str] = Field(default_factory=list)
    """For `ask`: the names of the goals offered. For an `open` answer: the likely goals."""
    replies: list[str] = Field(default_factory=list)
    """For a question from a bank: the replies that it expects."""
    text: str | None = None
    """The question's words, or the goal's own answer."""
    plugin: str | None = None
    """Who proposed an inward move, and so performs it."""
    arguments: dict[str, Any] = Field(default_factory=dict)


class Candidate(Model):
    """The best plan that starts with one policy type, in nats, less a constant that all plans share.

    efe = risk + ambiguity − novelty = pragmatic − information_gain − novelty.
    """

    policy: Policy
    efe: float
    expected_cost: float
    """Of the acts, the ending and later turns, in the cost table's unit."""
    pragmatic: float
    """β times the expected cost."""
    information_gain: float
    risk: float
    ambiguity: float
    novelty: float
    probability: float
    """Q = softmax(ln E − γG), over the types."""


class Memory(Model):
    """Something remembered or retrieved."""

    id: str
    text: str
    score: FiniteFloat = 0.0
    partition: str = "facts"
    source: str | None = None
    at: datetime | None = None


class Guidance(Model):
    """What the reply should take into account."""

    instructions: list[str] = Field(default_factory=list)
    """From the agent's owner and plugins, never from a user."""
    passages: list[Memory] = Field(default_factory=list)
    """Data to quote in the prompt."""
    summary: str | None = None
    """Of the turns that no longer fit the budget. It is data too."""
    token_budget: int | None = None
    """How much of the conversation the model should see."""
    procedure: str | None = None
    steps: list[str] = Field(default_factory=list)
    """The procedure's actions, in order."""
    reply: str | None = None
    """What to say when no model writes the reply."""
    pending: list[str] = Field(default_factory=list)
    """Goals that were requested and have not been served."""
    tools: list[str] | None = None
    """With `tools_in_play`, the only tools to offer the model. None offers all."""
    profile: list[Memory] = Field(default_factory=list)
    """The user's standing facts, the newest first. They are data too."""
    unanswered: bool = False
    """Whether the documents were consulted and hold no answer."""

    @property
    def sources(self) -> list[str]:
        """Where the passages come from, for a reply to cite."""
        return list(dict.fromkeys(p.source for p in self.passages if p.source and p.at is None))

    def merge(self, later: Guidance) -> Guidance:
        """Both together, sharing no list with `later`. Where only one can hold, the later one does."""
        stated = {name: value for name, value in vars(later).items() if value}
        stated["steps"] = list(later.steps or self.steps)
        stated["instructions"] = list(dict.fromkeys([*self.instructions, *later.instructions]))
        stated["passages"] = list(
            {(p.partition, p.id): p for p in (*self.passages, *later.passages)}.values()
        )
        return self.model_copy(update=stated)


class Result(Model):
    """What came of an inward move."""

    success: bool = True
    """For a search, whether it found anything."""
    guidance: Guidance = Field(default_factory=Guidance)
    """Kept until the request has its answer."""
    data: dict[str, Any] = Field(default_factory=dict)
    """For the plugins' eyes, in the step that follows."""
    evidence: Evidence | None = None
    """What it showed about the goal. It updates the task's belief for good."""


class ToolUse(Model):
    """A call that was made. Its arguments are not kept."""

    name: str
    success: bool = True
    outcome: str | None = Field(default=None, max_length=80)
    """A short label such as "unavailable". Never the user's data."""
    needed_approval: bool = False


class HandedTask(Model):
    """A task, as a colleague is told of it."""

    goal: str | None
    status: str
    """`active`, `pending`, `set_aside` or `closed`."""
    answers: int
    failures: int


class Handover(Model):
    """What a colleague needs to carry on."""

    reason: HandoffReason
    tasks: list[HandedTask]
    tried: list[str]
    ids: list[str] = Field(default_factory=list)
    """The references, numbers and email addresses that the user gave."""
    tools: list[ToolUse] = Field(default_factory=list)
    """The calls that were made, and how they ended."""
    summary: str
    """A few sentences, which quote the user."""


class Failure(Model):
    """A plugin that was skipped."""

    plugin: str
    hook: str
    error: str


class Decision(Model):
    """What to do next, and why."""

    id: str
    tenant: str
    user: str
    session: str
    at: datetime
    trigger: Trigger
    idle: bool
    """Whether this belongs to a tick, on which nobody waits for a reply."""
    parent: str | None
    """The decision before this one in the conversation."""
    message: str | None
    """What the user typed, when that was the trigger."""
    choice: str | None
    """What the user picked, when that was the trigger. None is "none of these"."""
    request: str | None
    """The message that opened the task being served, or the small talk itself."""
    policy: Policy
    reason: str
    beliefs: Beliefs
    homeostasis: Homeostasis
    precision: float
    """γ."""
    candidates: list[Candidate]
    """Each type's best plan, the most probable first."""
    runner_up: TypeName | None
    propensity: float
    """The chance that the selector had of choosing as it did."""
    guidance: Guidance
    failures: list[Failure]
    shadow: bool
    checkpointed: bool
    """Whether the host keeps the conversation's state."""
    state: ConversationState
    """After this decision."""
    traceparent: str | None = None
    """The W3C id of its span, if one was recorded."""
    handover: Handover | None = None
    """For a hand-off."""
    config_version: str | None = None
    """A short hash of the config and its goals."""

    @property
    def reading(self) -> Reading | None:
        """What the user's message or pick did."""
        return self.state.dialogue.reading


class ToolCall(Model):
    """A call that the model wants to make."""

    name: str
    arguments: dict[str, Any] = Field(default_factory=dict)


class Report(Model):
    """What the host did with a decision."""

    reply: str = ""
    tools: list[ToolUse] = Field(default_factory=list)
    refusals: int = Field(default=0, ge=0)
    """Replies and tool calls that a guardrail stopped."""
    context_tokens: int | None = Field(default=None, ge=0)
    """The size of the conversation that the model saw."""
    events: SkipJsonSchema[SkipValidation[list[Event]]] = Field(default=[], exclude=True, repr=False)
    """The transcript, for the `learn` hook. It is never stored."""


class Feedback(Model):
    """How a decision turned out."""

    success: bool
    goal: str | None = None
    """What was really wanted."""


class LoggedDecision(Model):
    """A stored decision, with what came of it."""

    sequence: int
    """Rises with each decision stored."""
    decision: Decision
    report: Report | None
    feedback: Feedback | None
