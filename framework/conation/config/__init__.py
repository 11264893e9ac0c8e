"""The agent's configuration: `agent.yaml`, or the same keys in code."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, PrivateAttr, model_validator
from pydantic_core import to_json

from conation.config.base import ExistingPath, Settings, validate
from conation.config.goals import Goal, Goals
from conation.config.soul import Guardrail, Soul, Value
from conation.embedding import DEFAULT_FILE, DEFAULT_MODEL
from conation.errors import ConfigError, suggest

__all__ = [
    "Config",
    "Costs",
    "ExistingPath",
    "Goal",
    "Goals",
    "Guardrail",
    "Limits",
    "Precision",
    "Replies",
    "Setpoints",
    "Settings",
    "Soul",
    "Value",
]

Cost = Annotated[float, Field(ge=0, le=1e6)]
Signed = Annotated[float, Field(ge=-1, le=1)]


class Costs(Settings):
    """What each act and mistake costs, in any one unit. Any further key is a plugin's inward action."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Cost] = Field(init=False)

    wrong: float = Field(default=10.0, ge=1e-6, le=1e6)
    question: float = Field(default=1.0, ge=1e-6, le=1e6)
    handoff: Cost = 4.0
    """Of a request that the agent could have served. Out of scope it is free."""
    _usual: Mapping[str, float] = PrivateAttr(default={})

    @property
    def unit(self) -> float:
        """The scale of small costs, so that unset ones follow the table in whatever unit it is written."""
        return min(self.question, self.wrong / 10)

    def of(self, action: str) -> float:
        """The cost of an inward action that a plugin lists in its `actions`."""
        stated = self.__pydantic_extra__.get(action)
        return self._usual[action] * self.unit if stated is None else stated

    def changed(self, **costs: float) -> Costs:
        """With some costs replaced, and checked."""
        return Costs(**dict(self) | costs).for_actions(self._usual)

    def for_actions(self, usual: Mapping[str, float]) -> Costs:
        """With the plugins' actions and their usual costs. A key that is none of them is refused."""
        for key in self.__pydantic_extra__:
            if key not in usual:
                raise ConfigError(
                    f"costs: unknown key {key!r}. {suggest(key, [*Costs.model_fields, *usual])}"
                )
        costs = self.model_copy()
        costs._usual = usual
        return costs


class Limits(Settings):
    """Hard limits, which sit outside the scoring."""

    questions: int = Field(default=2, ge=0, le=20)
    """For each request."""
    options: int = Field(default=3, ge=0, le=10)
    """In one menu. With 0, there are no menus or confirmations."""
    inward_steps: int = Field(default=4, ge=0, le=16)
    """Before each reply."""
    context_tokens: int = Field(default=2000, ge=100)
    """What the model sees of the conversation, once the agent has reflected."""
    idle_minutes: float = Field(default=60, gt=0)
    """Of silence, after which the conversation's tasks lapse."""
    judge_seconds: float = Field(default=5, gt=0)
    """How long the judge is waited for."""
    message_characters: int = Field(default=100_000, ge=1)
    cache_megabytes: int = Field(default=1024, ge=1)
    """For the indexes that one process keeps in memory."""


class Setpoints(Settings):
    """Where affect and load come to rest."""

    valence: Signed = 0.0
    arousal: Signed = 0.0
    dominance: Signed = 0.0
    load: float = Field(default=0.0, ge=0, le=1)


class Precision(Settings):
    """How costs become nats, and nats become a choice."""

    beta: float = Field(default=3.0, gt=0, le=1e3)
    """Nats for the cost of one question."""
    base: float = Field(default=1.0, ge=0, le=1e3)
    """γ0 in γ = max(0, γ0·(1 + arousal_gain·arousal + dominance_gain·dominance))."""
    arousal_gain: float = Field(default=0.5, ge=-100, le=100)
    dominance_gain: float = Field(default=0.3, ge=-100, le=100)
    habit: dict[str, Annotated[float, Field(gt=0)]] = {"CLARIFYING_INTERACTION": 1.25}
    """E: the prior weight of each policy type. One that is not listed has weight 1."""
    caution: float = Field(default=1.0, ge=0, le=1.5)
    """How much low dominance strengthens the habits of confirming and of handing off. 0 turns that off."""
    haste: float = Field(default=1.0, ge=0, le=10)
    """How much high arousal weakens the habit of asking, for goals with stakes of 1 or less."""


class EmbedderSettings(Settings):
    """The local sentence model, used unless `embedder=` is passed."""

    model: str = DEFAULT_MODEL
    """A Hugging Face repository, or a folder that holds `tokenizer.json` and `file`."""
    file: str = DEFAULT_FILE


class Replies(Settings):
    """The agent's stock sentences."""

    handoff: str = "I'm sorry, that isn't something I can help with here."
    """For a request that is out of scope. Set alone, it stands for every kind of hand-off."""
    person: str = "Of course. I'll pass you on to a person."
    failing: str = "I'm sorry that I haven't been able to help. I'll pass this on to a person."
    forbidden: str = "I'm not able to deal with that myself, so I'll pass it on to a person."
    held: str = "A person has this conversation now, and will reply here."
    nothing_more: str = "I have nothing to add to my last answer. If it doesn't help, ask me for a person."
    """In place of a goal's `answer`, when no model writes the reply to a follow-up."""
    pending: str = "You also asked about this: {goals}. Shall we go on to that?"
    confirm: str = "Just to check, is this what you mean: {option}?"
    menu: str = "Which of these do you mean?\n{options}\nOr tell me if it is none of these."
    refused: str = "I'm sorry, I can't help with that."
    empty: str = "I can only read text. Could you type what you need?"
    error: str = "Sorry, something went wrong on my side. Please try again."

    @model_validator(mode="after")
    def _check_places(self) -> Self:
        for name, place in (("pending", "{goals}"), ("confirm", "{option}"), ("menu", "{options}")):
            if place not in getattr(self, name):
                raise ValueError(f"{name} is {getattr(self, name)!r}. Put {place} where the names belong.")
        return self


class Config(Settings):
    """Everything about one agent. Every key is optional."""

    soul: Soul = Soul()
    goals: Goals = Goals()
    knowledge: list[ExistingPath] = []
    """Folders or files of Markdown, text and HTML."""
    language: ExistingPath | None = None
    """A folder of files that replace the English sentences and words by which messages are read."""
    costs: Costs = Costs()
    limits: Limits = Limits()
    setpoints: Setpoints = Setpoints()
    precision: Precision = Precision()
    replies: Replies = Replies()
    slip: float = Field(default=0.05, ge=0, lt=1)
    """How often a user's pick is taken to be random."""
    learning: bool = True
    """When false, nothing is learned from conversations."""
    out_of_scope: Literal["handoff", "answer"] = "handoff"
    """With `answer`, what fits no goal goes to the model, with no goal named."""
    hold_after_handoff: bool = False
    """Whether a conversation that is handed off stays with the person until `release`."""
    tools_in_play: bool = False
    """Whether the model is offered a goal's tool only while that goal is being served."""
    shadow: bool = False
    """Record decisions without steering."""
    disabled: list[str] = []
    """Actions or policy types that are never offered."""
    database: str = "sqlite:///conation.db"
    """A SQLite or PostgreSQL URL. `sqlite://` lasts only as long as the engine."""
    embedder: EmbedderSettings = EmbedderSettings()
    workers: int = Field(default=4, ge=1, le=256)
    """Threads that serve async calls. Raise it for a remote embedder or database."""
    plugins: dict[str, bool | dict[str, Any] | None] = {}
    """Each plugin's settings by name: `true` or a mapping turns one on, `false` turns it off."""

    _folder: Path = PrivateAttr(default_factory=Path.cwd)
    _source: Path | None = PrivateAttr(default=None)

    @property
    def folder(self) -> Path:
        """What relative paths are relative to."""
        return self._folder

    @property
    def source(self) -> Path | None:
        """The YAML file that it was read from, if any."""
        return self._source

    def version(self, goals: Mapping[str, Goal]) -> str:
        """A short hash of all that bears on decisions: the settings, the goals and the files of examples."""
        places = {"database": True, "workers": True, "knowledge": True, "language": True}
        stated = self.model_dump(exclude={**places, "goals": {"file", "calibration"}})
        digest = hashlib.sha256(to_json([stated, goals], fallback=lambda value: type(value).__name__))
        for path in (*self.goals.files, self.goals.calibration):
            if path is not None and path.is_file():
                digest.update(path.read_bytes())
        return digest.hexdigest()[:12]

    @model_validator(mode="before")
    @classmethod
    def _accept_shorthands(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        data = dict(data)
        if isinstance(data.get("knowledge"), str | Path):
            data["knowledge"] = [data["knowledge"]]
        if isinstance(data.get("goals"), list):
            data["goals"] = {"items": data["goals"]}
        if isinstance(data.get("plugins"), list):
            data["plugins"] = dict.fromkeys(map(str, data["plugins"]), True)
        return data

    @classmethod
    def from_mapping(cls, data: Any, folder: Path | None = None) -> Self:
        """Validate the keys of `agent.yaml`. Paths are relative to `folder`, or to the current one."""
        folder = folder or Path.cwd()
        config = validate(cls, data, folder)
        config._folder = folder
        return config

    @classmethod
    def from_file(cls, path: str | Path, **overrides: Any) -> Self:
        """Read `agent.yaml`. Keyword arguments replace its top-level keys."""
        from conation.tables import read_yaml

        data = read_yaml(Path(path))
        if data is None or isinstance(data, dict):
            data = {**(data or {}), **overrides}
        try:
            config = cls.from_mapping(data, Path(path).absolute().parent)
        except ConfigError as error:
            raise ConfigError(f"{path}: {error}") from None
        config._source = Path(path).absolute()
        return config
