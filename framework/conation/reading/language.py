"""All that belongs to one human language, as data files that `language:` in the config can replace."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from conation.config.base import validate
from conation.errors import ConfigError
from conation.tables import read_text, read_yaml

ENGLISH = Path(__file__).with_name("english")
M = TypeVar("M", bound=BaseModel)


class Language:
    """A folder of files named as in `english/`. One that it lacks is read in English."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder or ENGLISH

    def path(self, name: str) -> Path:
        return own if (own := self._folder / name).exists() else ENGLISH / name

    def lines(self, name: str) -> list[str]:
        """A file's lines, less blank ones and comments."""
        return [
            said
            for line in read_text(self.path(name)).split("\n")
            if (said := line.strip()) and said[0] != "#"
        ]

    def load(self, name: str, model: type[M]) -> M:
        """A YAML file, checked against a model. The result is shared, so leave it unchanged."""
        path = self.path(name)
        return _load(path, path.stat().st_mtime_ns, model)  # type: ignore[return-value]


@lru_cache(maxsize=64)
def _load(path: Path, _changed: int, model: type[BaseModel]) -> BaseModel:
    try:
        return validate(model, read_yaml(path), path.parent)
    except ConfigError as error:
        raise ConfigError(f"language: {path}: {error}") from None
