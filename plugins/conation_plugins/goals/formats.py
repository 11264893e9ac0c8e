"""Goals from other tools' files: Rasa's training data and domain, and semantic-router's YAML or JSON."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from conation.config import Goal
from conation.config.base import describe
from conation.errors import ConfigError
from conation.tables import read_text, read_yaml

SUFFIXES = (".yaml", ".yml", ".json")
_ENTITY = re.compile(r"\[([^\[\]]+)\](?:\([^()]*\)|\{[^{}]*\}|\[\s*\{[^\[\]]*\}\s*\])")
_SLOT = re.compile(r"\{[^{}]+\}")


class _Example(BaseModel, coerce_numbers_to_str=True):
    text: str


class _RasaEntry(BaseModel, coerce_numbers_to_str=True):
    intent: str | None = None  # synonyms, regexes and lookup tables have none
    examples: str | list[_Example | str | None] | None = None


class _Response(BaseModel, coerce_numbers_to_str=True):
    text: str | None = None
    condition: Any = None
    channel: Any = None


class _Route(BaseModel, coerce_numbers_to_str=True):
    name: str = Field(min_length=1)
    utterances: list[str] = []
    description: str | None = None


class _File(BaseModel, coerce_numbers_to_str=True):
    nlu: list[_RasaEntry | None] | None = None
    responses: dict[str, list[_Response] | None] | None = None
    routes: list[_Route] | None = None


@dataclass
class Intent:
    """A Rasa intent, which may be a goal or a move in the dialogue."""

    goal: Goal
    bare_entities: int = 0
    """How many of its examples are an entity and nothing else."""


@dataclass
class Imported:
    """What the files hold between them."""

    routes: list[Goal] = field(default_factory=list)
    annotated: dict[str, list[str]] = field(default_factory=dict)
    """Each intent's examples, with their entities marked."""
    responses: dict[str, str] = field(default_factory=dict)

    def read(self, path: Path) -> bool:
        """Take in a file, and say whether it is of a kind that holds goals or their answers."""
        try:
            data = json.loads(read_text(path)) if path.suffix.lower() == ".json" else read_yaml(path)
            if isinstance(data, list) and any(isinstance(one, dict) and "utterances" in one for one in data):
                data = {"routes": data}
            file = _File.model_validate(data if isinstance(data, dict) else {})
        except json.JSONDecodeError as error:
            raise ConfigError(f"goals.file: {path} is not JSON. {error}.") from None
        except ValidationError as error:
            raise ConfigError(f"goals.file: {path}: {describe(error)}") from None
        for route in file.routes or ():
            self.routes.append(
                Goal(name=route.name, description=route.description or "", examples=route.utterances)
            )
        for intent in file.nlu or ():
            if intent and intent.intent:
                self.annotated.setdefault(intent.intent.strip(), []).extend(_lines(intent))
        for name, variations in (file.responses or {}).items():
            # A variation for one channel or state, or with a slot to fill, would be wrong as a stock answer.
            for one in variations or ():
                if one.text and not (one.condition or one.channel or _SLOT.search(one.text)):
                    self.responses.setdefault(name, one.text.strip())
        return bool(file.model_fields_set)

    def intents(self) -> Iterator[Intent]:
        """A retrieval intent, such as `faq/opening_hours`, has its response as its answer."""
        for name, lines in self.annotated.items():
            answer = self.responses.get(f"utter_{name}") if "/" in name else None
            goal = Goal(name=name, examples=[_ENTITY.sub(r"\1", line) for line in lines], answer=answer)
            yield Intent(goal, sum(_ENTITY.fullmatch(line) is not None for line in lines))


def _lines(intent: _RasaEntry) -> list[str]:
    if isinstance(intent.examples, str):
        # Within a block of text, YAML leaves comments in.
        lines = [line.strip() for line in intent.examples.splitlines()]
        lines = [line.removeprefix("-") for line in lines if not line.startswith(("#", "<!--"))]
    else:
        lines = [one if isinstance(one, str) else one.text for one in intent.examples or () if one]
    return [line.strip() for line in lines if line.strip()]
