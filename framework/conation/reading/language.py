"""All that belongs to one human language, as data files that `language:` in the config can replace."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from conation.config.base import validate
from conation.config.language import SHIPPED, check_file_names
from conation.errors import ConfigError
from conation.tables import read_text, read_yaml

ENGLISH = SHIPPED["english"]
M = TypeVar("M", bound=BaseModel)


class Language:
    """A folder of files named as in `english/`. One that it lacks is read in English."""

    def __init__(self, folder: Path | None = None, english: Path = ENGLISH) -> None:
        self._folder, self._english = folder or english, english

    def over(self, english: Path) -> Language:
        """This language for a plugin that keeps its own English files in a folder."""
        try:
            check_file_names(self._folder, english)
        except ValueError as error:
            raise ConfigError(f"language: {error}") from None
        return Language(self._folder, english)

    def path(self, name: str) -> Path:
        return own if (own := self._folder / name).exists() else self._english / name

    def lines(self, name: str) -> list[str]:
        """A file's lines, less blank ones and comments."""
        path = self.path(name)
        lines = [said for line in read_text(path).split("\n") if (said := line.strip()) and said[0] != "#"]
        if not lines:
            raise ConfigError(f"language: {path} has no sentences. Write one on each line.")
        return lines

    def load(self, name: str, model: type[M]) -> M:
        """A YAML file, checked against a model. The result is shared, so leave it unchanged."""
        path = self.path(name)
        return _load(path, path.stat().st_mtime_ns, model)  # type: ignore[return-value]


@lru_cache(maxsize=64)
def _load(path: Path, _changed: int, model: type[BaseModel]) -> BaseModel:
    if not isinstance(data := read_yaml(path), dict):
        raise ConfigError(f"language: {path} has no keys. Give it those of the English file, or delete it.")
    try:
        return validate(model, data, path.parent)
    except ConfigError as error:
        raise ConfigError(f"language: {path}: {error}") from None
