"""Goals from other tools' projects: Rasa's, Dialogflow's and semantic-router's."""

from __future__ import annotations

import json
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from conation.config import Goal
from conation.config.base import describe
from conation.errors import ConfigError
from conation.tables import read_text, read_yaml
from conation_plugins.goals.formats import dialogflow, rasa
from conation_plugins.goals.formats.project import Intent, Project

__all__ = ["SUFFIXES", "Intent", "Project", "read"]

SUFFIXES = (".yaml", ".yml", ".json", ".md")


class _Route(BaseModel, coerce_numbers_to_str=True):
    name: str = Field(min_length=1)
    utterances: list[str] = []
    description: str | None = None


class _Router(BaseModel):
    routes: list[_Route] | None


def read(path: Path, project: Project) -> bool:
    """Take in a file, and say whether it was understood, be it only as one that holds no goals."""
    if path.suffix.lower() == ".md":
        return rasa.read_markdown(read_text(path), project)
    try:
        data = json.loads(read_text(path)) if path.suffix.lower() == ".json" else read_yaml(path)
        if isinstance(data, list) and any(isinstance(one, dict) and "utterances" in one for one in data):
            data = {"routes": data}
        if not (isinstance(data, dict) and "routes" in data):
            return dialogflow.read(path, data, project) or rasa.read(data, project)
        for route in _Router.model_validate(data).routes or ():
            project.goals.append(
                Goal(name=route.name, description=route.description or "", examples=route.utterances)
            )
        return True
    except (json.JSONDecodeError, RecursionError) as error:
        raise ConfigError(f"goals.file: {path} is not JSON. {error}.") from None
    except ValidationError as error:
        raise ConfigError(f"goals.file: {path}: {describe(error)}") from None
