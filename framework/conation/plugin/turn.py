"""What a hook is shown, and how it asks for something to be stored."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from conation.beliefs import Beliefs, Homeostasis, Preferences
from conation.decision import Decision, Failure, Feedback, Report, Result, Trigger
from conation.dialogue import Dialogue, Reading
from conation.embedding import Vectors
from conation.reading.exchange import Exchange
from conation.state import ConversationState
from conation.store.records import Change, Collection, Record, Versions

ANONYMOUS = "anonymous:"


@dataclass(slots=True)
class Observation:
    """Something that happened in a conversation."""

    kind: Trigger | Literal["report", "feedback"]
    tenant: str
    user: str
    session: str
    now: float
    """Seconds since the epoch, from the engine's clock."""
    id: str
    """Of the decision to be made; for a report or feedback, of the decision that it is about."""
    text: str | None = None
    """For a message."""
    gist: str | None = None
    """What the `tidy` hook leaves of `text`."""
    embedding: Vectors | None = None
    """Of `gist`, at unit length."""
    choice: str | None = None
    """For a choice. None is "none of these"."""
    result: Result | None = None
    """For a result: what came of performing `previous.policy`."""
    report: Report | None = None
    feedback: Feedback | None = None
    previous: Decision | None = None
    """The open question, the act performed, or the decision reported on. Otherwise None."""
    idle: bool = False
    """True for a tick and for the results that follow one: nobody is waiting for a reply."""
    signals: Mapping[str, float] = field(default_factory=dict)
    """What has happened since the last step: `success`, `failure`, `refusals`, `tool_failures`,
    `performed.<action>`, and whatever plugins have passed to `Turn.signal`."""
    affect: Mapping[str, float] = field(default_factory=dict)
    """The parts of `Homeostasis` that the host sets."""
    context: Mapping[str, Any] = field(default_factory=dict)
    """Whatever else the host knows. It is not stored."""
    without: Sequence[str] = ()
    """Actions and policy types that the host cannot carry out."""
    defer: bool = False
    """Whether a model writes the reply, and its calls pass the gate."""
    checkpointed: bool = False
    earlier: Exchange | None = None
    """For a message or a pick: the turn before it."""

    @property
    def anonymous(self) -> bool:
        """Whether nobody vouches for who the user is. Such a conversation may teach only itself."""
        return self.user.startswith(ANONYMOUS)


@dataclass(slots=True)
class Turn:
    """One pass through the hooks. The engine fills it in as it goes, in the order of the fields."""

    observation: Observation
    conversation: ConversationState
    """Before this step."""
    learning: bool
    rng: np.random.Generator
    preferences: Preferences
    versions: Versions = field(default_factory=dict)
    """Of the tenant's and the user's collections. `store.view(..., turn.versions)` then needs no query."""
    goal_probabilities: Mapping[str | None, float] | None = None
    """From the `classify` hook, if a plugin answered it."""
    dialogue: Dialogue = Dialogue()  # noqa: RUF009 (frozen)
    """The tasks. `classify` and `read` see them before the message, and later hooks after it."""
    request: str | None = None
    """The message that opened the task being served, or the small talk itself."""
    uncommitted: Sequence[Decision] = ()
    """This turn's earlier decisions, when they are all to be committed together."""
    percepts: dict[str, Any] = field(default_factory=dict)
    """What each plugin's `perceive` returned, by the plugin's name."""
    homeostasis: Homeostasis = Homeostasis()  # noqa: RUF009 (frozen)
    beliefs: Beliefs = field(default_factory=Beliefs)
    slices: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Working copies of the plugins' state. A hook gets its own as `state`."""
    changes: list[Change] = field(default_factory=list)
    emitted: dict[str, float] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)
    handed_over: Dialogue | None = None
    """For a hand-off that a colleague is to be told of: the tasks before it closed any."""
    shadow: bool = False

    @property
    def reading(self) -> Reading | None:
        """What the latest message or pick did."""
        return self.dialogue.reading

    @property
    def defers(self) -> bool:
        """Whether the turn may be left to a model. In shadow mode a task that has been left to one stays there."""
        task = self.dialogue.task
        if self.dialogue.held:
            return False
        return self.observation.defer or (task is not None and task.deferred and self.shadow)

    @property
    def opens_request(self) -> bool:
        """Whether this is a message that opens a task."""
        task = self.dialogue.task
        return task is not None and task.id == self.observation.id

    def collection(self, topic: str, *, shared: bool = False) -> Collection:
        """This user's records on a topic, or those that the whole tenant shares."""
        return Collection(topic, self.observation.tenant, "" if shared else self.observation.user)

    def put(self, collection: Collection, *records: Record, credit: bool = True) -> None:
        """Store records when, and only if, this call commits. A record replaces one with the same key.

        With `credit=False` it is not the user's, and so outlives them. It must then hold nothing of theirs.
        """
        for record in records:
            record.user = record.user or (self.observation.user if credit else "")
            record.encode()  # a bad record then fails its plugin's hook, not the commit
        self.changes.append(Change(collection, put=records))

    def delete(self, collection: Collection, *keys: str) -> None:
        self.changes.append(Change(collection, delete=keys))

    def signal(self, name: str, value: float = 1.0) -> None:
        """From `learn` or `perform`: add to the `signals` of the conversation's next step."""
        if not np.isfinite(value):
            raise ValueError(f"Signal {name!r} is {value}. It must be finite.")
        self.emitted[name] = float(value)
