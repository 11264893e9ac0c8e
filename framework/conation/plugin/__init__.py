"""Everything that a plugin imports."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from conation.beliefs import MISSING, Beliefs, Homeostasis, Preferences
from conation.calls.runner import Runner, twins
from conation.config import Config, Costs, Goal, Settings
from conation.config.base import ExistingPath
from conation.decision import Candidate, Decision, Guidance, Memory, Policy, PolicyType, Result, ToolCall
from conation.dialogue import Dialogue, Evidence, GoalBelief, Heard, Reading, Task
from conation.embedding import Embedder
from conation.errors import ConfigError
from conation.events import Event
from conation.gate.calls import HandOff, PastCall
from conation.gate.tools import Tools
from conation.kernel.dialogue import QuestionTree
from conation.plugin.hooks import State, hookimpl
from conation.plugin.proposals import Act, Branch, Ending, LookUp, Probe, Proposal, Questions, Selection
from conation.plugin.turn import Observation, Turn
from conation.reading.consent import Consent
from conation.reading.language import Language
from conation.store import Store
from conation.store.records import Collection, Record
from conation.telemetry import Telemetry

if TYPE_CHECKING:
    from sqlalchemy import MetaData

__all__ = [
    "MISSING",
    "Act",
    "Beliefs",
    "Branch",
    "Candidate",
    "Collection",
    "ConfigError",
    "Costs",
    "Decision",
    "Dialogue",
    "Ending",
    "Event",
    "Evidence",
    "ExistingPath",
    "GoalBelief",
    "Guidance",
    "HandOff",
    "Heard",
    "Homeostasis",
    "Host",
    "LookUp",
    "Memory",
    "Observation",
    "PastCall",
    "Plugin",
    "Policy",
    "PolicyType",
    "Preferences",
    "Probe",
    "Proposal",
    "QuestionTree",
    "Questions",
    "Reading",
    "Record",
    "Result",
    "Selection",
    "Settings",
    "State",
    "Task",
    "ToolCall",
    "Turn",
    "hookimpl",
    "twins",
]


@dataclass(frozen=True, slots=True)
class Host:
    """What an engine lends its plugins."""

    config: Config
    store: Store
    embedder: Embedder
    runner: Runner
    clock: Callable[[], float]
    goals: dict[str, Goal]
    """Every goal by name. A plugin that knows further goals adds them in `start`."""
    complete: Callable[[str], str] | None
    """Puts a prompt to the engine's `llm=`, if it has one."""
    recall: Callable[[str, str, str, int], Sequence[Memory]]
    """(query, tenant, user, k): the memories of whichever plugin keeps them, or none if no plugin does."""
    plugins: dict[str, Plugin]
    """Every enabled plugin by name."""
    telemetry: Telemetry
    """For spans and metrics of a plugin's own."""
    language: Language
    judge: Any
    """The engine's `judge=`, or None."""
    tools: Tools
    """What each of the model's tools is."""
    consent: Consent
    """Reads a plain yes or no."""


class Plugin:
    """Base of every plugin. Mark its hooks with `@hookimpl`. Hooks run on many threads at once."""

    name: str = ""
    """Its key in the config and the state. An installed plugin takes its entry point's name instead."""
    settings_model: ClassVar[type[Settings]] = Settings
    """Validates `plugins.<name>` in the config."""
    required: ClassVar[bool] = False
    """If true, a failure raises `PluginError` instead of skipping the plugin."""
    actions: ClassVar[Mapping[str, float]] = {}
    """Its inward actions, each with its usual cost in questions. `costs.ACTION` in the config replaces that."""
    tables: ClassVar[MetaData | None] = None
    """Its own tables. Those with `tenant` and `user` columns take part in `forget` and `export`."""
    migrations: ClassVar[Path | None] = None
    """The folder of Alembic revisions that create `tables`. Without it, missing tables are just created."""
    reviews_replies: bool = True
    """Set to false if its `review` hook never refuses a reply, so that replies may stream."""
    reviews_calls: bool = True
    """Set to false if its `review` hook never refuses a call."""

    host: Host
    settings: Any

    def start(self) -> None:
        """Called once, after `host` and `settings` are set. Raise `ConfigError` for a bad set-up."""

    def searchable(self, tenant: str, user: str) -> Sequence[Memory] | None:
        """Texts that a search for this user may find, as a partition with the plugin's name. None if it keeps none."""
        return None

    def close(self) -> None:
        """Called when the engine closes."""
