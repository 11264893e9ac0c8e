"""Goals from other tools' files: Rasa NLU YAML, and semantic-router's YAML or JSON."""

from __future__ import annotations

import json
import re
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from conation.config import Goal
from conation.config.base import describe
from conation.errors import ConfigError
from conation.tables import read_text, read_yaml

SUFFIXES = (".yaml", ".yml", ".json")
_ENTITY = re.compile(r"\[([^\[\]]+)\](?:\([^()]*\)|\{[^{}]*\}|\[\{[^\[\]]*\}\])")


class _Example(BaseModel):
    text: str


class _Intent(BaseModel, coerce_numbers_to_str=True):
    intent: str | None = None  # synonyms, regexes and lookup tables have none
    examples: str | list[_Example | str] = []


class _Route(BaseModel, coerce_numbers_to_str=True):
    name: str = Field(min_length=1)
    utterances: list[str] = []
    description: str | None = None


class _File(BaseModel):
    nlu: list[_Intent] = []
    routes: list[_Route] = []


def read_goals(path: Path) -> list[Goal]:
    """Each intent or route."""
    try:
        data = json.loads(read_text(path)) if path.suffix.lower() == ".json" else read_yaml(path)
        file = _File.model_validate({"routes": data} if isinstance(data, list) else data or {})
    except json.JSONDecodeError as error:
        raise ConfigError(f"goals.file: {path} is not JSON. {error}.") from None
    except ValidationError as error:
        raise ConfigError(f"goals.file: {path}: {describe(error)}") from None
    if not (file.nlu or file.routes):
        raise ConfigError(
            f"goals.file: {path} has neither `nlu` (Rasa) nor `routes` (semantic-router). Add one."
        )
    routes = [Goal(name=r.name, description=r.description or "", examples=r.utterances) for r in file.routes]
    intents = [Goal(name=intent.intent, examples=_texts(intent)) for intent in file.nlu if intent.intent]
    return routes + intents


def _texts(intent: _Intent) -> list[str]:
    if isinstance(intent.examples, str):
        lines = [line.strip().removeprefix("-") for line in intent.examples.splitlines()]
    else:
        lines = [example if isinstance(example, str) else example.text for example in intent.examples]
    return [_ENTITY.sub(r"\1", line).strip() for line in lines if line.strip()]
