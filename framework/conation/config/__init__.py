"""The agent's configuration: `agent.yaml`, or the same keys in code."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, PrivateAttr, model_validator
from pydantic_core import to_json

from conation.config.base import ExistingPath, Settings, validate
from conation.config.goals import Goal, Goals, SmallTalk
from conation.config.language import LanguageFolder
from conation.config.soul import Guardrail, Soul, Value
from conation.config.tools import Tool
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
    "Tool",
    "Value",
]

Cost = Annotated[float, Field(ge=0, le=1e6)]
Signed = Annotated[float, Field(ge=-1, le=1)]


class Costs(Settings):
    """What each act and mistake costs, in any one unit. Any further key is a plugin's inward action."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Cost] = Field(init=False)

    wrong: float = Field(default=10.0, ge=1e-6, le=1e6)
    """The cost of a wrong answer, which its goal's `stakes` multiply."""
    question: float = Field(default=1.0, ge=1e-6, le=1e6)
    """The cost of asking the user a question."""
    interruption: Cost | None = None
    """What a question in the middle of a task costs beyond any other. Unset, it is as much again as `question`."""
    handoff: Cost = 4.0
    """The cost of handing off a request that the agent could have served. Out of scope it is free."""
    emergency: Cost | None = None
    """The cost of not handing off when somebody is in danger. Unset, it is twice `wrong`."""
    _usual: Mapping[str, float] = PrivateAttr(default={})

    @property
    def unit(self) -> float:
        """The scale of small costs, so that unset ones follow the table in whatever unit it is written."""
        return min(self.question, self.wrong / 10)

    @property
    def of_interruption(self) -> float:
        return self.question if self.interruption is None else self.interruption

    @property
    def of_emergency(self) -> float:
        return 2 * self.wrong if self.emergency is None else self.emergency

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
    """The most questions that the agent asks about one request."""
    options: int = Field(default=3, ge=0, le=10)
    """The most options in a menu. With 0, there are no menus or confirmations."""
    inward_steps: int = Field(default=4, ge=0, le=16)
    """The most inward moves before a reply."""
    context_tokens: int = Field(default=100_000, ge=100)
    """How much of the conversation fits the model's context. Only a longer one is shortened."""
    passage_tokens: int = Field(default=2000, ge=100)
    """The room from which passages and the user's profile take their shares of a prompt."""
    idle_minutes: float = Field(default=60, gt=0)
    """How long a conversation may be silent before its tasks lapse."""
    judge_seconds: float = Field(default=5, gt=0)
    """How long the agent waits for the judge."""
    message_characters: int = Field(default=100_000, ge=1)
    """The longest message or memory."""
    cache_megabytes: int = Field(default=1024, ge=1)
    """The memory that one process may use for its indexes."""

    @property
    def quoted_tokens(self) -> int:
        return min(self.passage_tokens, self.context_tokens)


class Setpoints(Settings):
    """Where affect and load come to rest."""

    valence: Signed = 0.0
    """From −1, unpleasant, to 1, pleasant."""
    arousal: Signed = 0.0
    """From −1, calm, to 1, hurried."""
    dominance: Signed = 0.0
    """From −1, shaken, to 1, in control."""
    load: float = Field(default=0.0, ge=0, le=1)
    """From 0, rested, to 1, strained."""


class Precision(Settings):
    """How costs become nats, and nats become a choice."""

    beta: float = Field(default=3.0, gt=0, le=1e3)
    """β: how many nats the cost of one question is worth."""
    base: float = Field(default=1.0, ge=0, le=1e3)
    """γ0 in γ = max(0, γ0·(1 + arousal_gain·arousal + dominance_gain·dominance))."""
    arousal_gain: float = Field(default=0.5, ge=-100, le=100)
    """How much arousal raises γ."""
    dominance_gain: float = Field(default=0.3, ge=-100, le=100)
    """How much dominance raises γ."""
    habit: dict[str, Annotated[float, Field(gt=0)]] = {"CLARIFYING_INTERACTION": 1.25}
    """E: the weight of each policy type before any feedback. One that is not listed has weight 1."""
    caution: float = Field(default=1.0, ge=0, le=1.5)
    """How much low dominance raises the cost of a wrong answer. 0 turns that off."""
    haste: float = Field(default=1.0, ge=0, le=10)
    """How much high arousal raises the cost of a question, for goals with stakes of 1 or less."""


class EmbedderSettings(Settings):
    """The local sentence model, used unless `embedder=` is passed."""

    model: str = DEFAULT_MODEL
    """A Hugging Face repository, or a folder that holds `tokenizer.json` and `file`."""
    file: str = DEFAULT_FILE
    """The ONNX file within it. Its output is mean-pooled, unless the model pools by itself."""


class Replies(Settings):
    """The agent's stock sentences."""

    handoff: str = "I'm sorry, that isn't something I can help with here."
    """The request is out of scope. Set alone, this stands for every kind of hand-off but an emergency."""
    person: str = "Of course. I'll pass you on to a person."
    """The user has asked for a person."""
    failing: str = "I'm sorry that I haven't been able to help. I'll pass this on to a person."
    """The agent has tried and could not help."""
    forbidden: str = "I'm not able to deal with that myself, so I'll pass it on to a person."
    """A guardrail forbids the answer."""
    emergency: str = "If anyone is in danger, please call the emergency services now."
    """Somebody's life or safety is at risk, and no model writes the reply. Put your country's number in it."""
    unreachable: str = "I'm sorry, I couldn't reach a person just now. Please try again in a moment."
    """Your own hand-over has failed."""
    held: str = "A person has this conversation now, and will reply here."
    """The conversation is being held for a person."""
    understood: str = "I understand that this is about: {goal}."
    """No model writes the reply, and the goal has no `answer`. `{goal}` stands for its title."""
    nothing_found: str = "I don't have an answer to that."
    """No model writes the reply, and no passage answers the question."""
    nothing_more: str = "I have nothing to add to my last answer. If it doesn't help, ask me for a person."
    """It replaces a goal's `answer` when no model writes the reply to a follow-up."""
    noted: str = "Thank you, I'll keep that in mind."
    """The user has only told the agent something about themselves, and no model writes the reply."""
    pending: str = "You also asked about this: {goals}. Shall we go on to that?"
    """It follows a stock answer while other requests wait, and must hold `{goals}`."""
    confirm: str = "Just to check, is this what you mean: {option}?"
    """The confirmation of one goal, which must hold `{option}`."""
    consent: str = "Just to check, shall I go ahead with this?\n{calls}"
    """The question about calls that need a yes, which must hold `{calls}`."""
    menu: str = "Which of these do you mean?\n{options}\nOr tell me if it is none of these."
    """A menu of goals, which must hold `{options}`."""
    refused: str = "I'm sorry, I can't help with that."
    """It replaces a reply that breaks a guardrail."""
    empty: str = "I can only read text. Could you type what you need?"
    """The message has no text."""
    error: str = "Sorry, something went wrong on my side. Please try again."
    """Something has failed, and the cause is in the log."""

    @model_validator(mode="after")
    def _check_places(self) -> Self:
        places = {"pending": "{goals}", "confirm": "{option}", "consent": "{calls}", "menu": "{options}"}
        for name, place in places.items():
            if place not in getattr(self, name):
                raise ValueError(f"{name} is {getattr(self, name)!r}. Put {place} where the names belong.")
        return self


class _Stock(Settings):
    """A language's `stock.yaml`."""

    replies: Replies = Replies()
    small_talk: SmallTalk = SmallTalk()


class Config(Settings):
    """Everything about one agent. Every key is optional."""

    soul: Soul = Soul()
    """The agent's identity, values and guardrails."""
    goals: Goals = Goals()
    """What users may want. Without goals, the agent is an ordinary assistant that answers everything."""
    tools: list[Tool] = []
    """What the model's tools are. It needs no `goals`."""
    defer: bool | None = None
    """Whether a model writes the replies, so that a turn may be left to it. Unset, it is on wherever one is seen."""
    knowledge: list[ExistingPath] = []
    """Folders or files of documents to search."""
    language: LanguageFolder | None = None
    """`spanish`, or a folder of files that replace the English sentences and words that the agent reads and says."""
    costs: Costs = Costs()
    """What mistakes, questions and hand-offs cost."""
    limits: Limits = Limits()
    """Hard limits, which sit outside the scoring."""
    setpoints: Setpoints = Setpoints()
    """Where affect and load come to rest."""
    precision: Precision = Precision()
    """How costs become a choice."""
    replies: Replies = Replies()
    """The agent's stock sentences."""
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
    """Whether decisions are only recorded, while every message goes to the model."""
    disabled: list[str] = []
    """Actions or policy types that are never offered. `answer` and `handoff` cannot be named."""
    database: str = "sqlite:///conation.db"
    """A SQLite or PostgreSQL URL. `sqlite://` lasts only as long as the engine."""
    embedder: EmbedderSettings = EmbedderSettings()
    """The local sentence model."""
    workers: int = Field(default=4, ge=1, le=256)
    """How many async calls each tenant may have running at once. One session gets a quarter of them."""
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
        listed = {name: goal.model_dump() for name, goal in goals.items()}
        digest = hashlib.sha256(to_json([stated, listed], fallback=lambda value: type(value).__name__))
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

    @model_validator(mode="after")
    def _speak_language(self) -> Self:
        """The language's stock sentences stand wherever the config gives none."""
        if self.language is None or not (path := self.language / "stock.yaml").exists():
            return self
        from conation.tables import read_yaml

        try:
            stock = validate(_Stock, read_yaml(path) or {}, self.language)
        except ConfigError as error:
            raise ValueError(f"language: {path}: {error}") from None
        own = self.replies.model_dump(exclude_unset=True)
        covered = {"person", "failing", "forbidden"} if "handoff" in own else None
        replies = Replies(**stock.replies.model_dump(exclude_unset=True, exclude=covered) | own)
        small_talk = stock.small_talk.model_copy(update=self.goals.small_talk.model_dump(exclude_unset=True))
        # The model is frozen, but nobody holds it yet.
        vars(self).update(replies=replies, goals=self.goals.model_copy(update={"small_talk": small_talk}))
        return self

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
