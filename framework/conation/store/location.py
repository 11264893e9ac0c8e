"""Which database an agent uses. One that the config does not name belongs to a single agent."""

from __future__ import annotations

import hashlib
import itertools
import logging
import re
import sqlite3
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa
from filelock import FileLock
from pydantic import BaseModel, ValidationError

from conation.errors import ConfigError
from conation.store import failures
from conation.store.sqlite import create_private

if TYPE_CHECKING:
    from conation.config import Config

FIRST_FILE = "conation.db"
MAX_TRAITS = 2000

log = logging.getLogger("conation")
_in_use: list[tuple[Path, Identity]] = []
"""The unnamed databases of this process's open engines."""


def parse_url(text: str, folder: Path) -> sa.URL:
    """The URL, with its driver or its absolute path. That of `sqlite://` has no path."""
    fix = "Use sqlite:///file.db or postgresql://user@host/name."
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise ConfigError(f"database: {text.rpartition('@')[2]!r} is not a URL. {fix}") from None
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite":
        raise ConfigError(f"database: {url.drivername!r} is not supported. {fix}")
    if url.database in (None, "", ":memory:"):
        return sa.URL.create("sqlite")
    path = Path(folder, Path(str(url.database)).expanduser()).absolute()
    if not path.parent.is_dir():
        raise ConfigError(f"database: the folder {path.parent} does not exist. Create it first.")
    return sa.URL.create("sqlite", database=str(path))


class Kinship(IntEnum):
    OTHER = 0
    UNSURE = 1
    ALIKE = 2
    SAME_FILE = 3


class Identity(BaseModel):
    """What an agent is recognised by after an edit."""

    file: str | None
    name: str | None
    has_goals: bool
    traits: set[str]
    """Digests of its goals' names, its examples, its purpose and the names of its other files."""
    scripts: set[str] = set()
    """For an agent built in code, the Python files in its folder that have built it."""
    rules: str = ""
    """A digest of its soul, costs and tools. They may be edited, but an agent has only one set at a time."""

    @classmethod
    def of(cls, config: Config) -> Identity:
        goals = config.goals.items
        traits = [text for goal in goals for text in (goal.name, *goal.formerly, *goal.examples)]
        traits += [line for file in config.goals.files for line in _first_rows(file)]
        traits += [config.soul.purpose, *_file_names([config.knowledge, config.plugins], config.folder)]
        digests = {_digest(text.casefold()) for text in traits if text}
        return cls(
            file=config.source and config.source.name,
            name=config.soul.name if config.soul.name != type(config.soul)().name else None,
            has_goals=bool(goals or config.goals.file),
            traits=set(sorted(digests)[:MAX_TRAITS]),
            scripts=set() if config.source else _calling_script(config.folder.absolute()),
            rules=_digest(config.model_dump_json(include={"soul", "costs", "tools"})),
        )

    def kinship(self, owner: Identity, folder: Path) -> Kinship:
        if self.file and owner.file:
            if self.file == owner.file:
                return Kinship.SAME_FILE
            if (folder / owner.file).exists():  # otherwise it may have been renamed
                return (
                    Kinship.SAME_FILE if (folder / owner.file).samefile(folder / self.file) else Kinship.OTHER
                )
        by_content = self._kinship_by_content(owner)
        if by_content == Kinship.ALIKE and self._has_own_script(owner, folder) and not self._is_part(owner):
            return Kinship.UNSURE
        return by_content

    def _has_own_script(self, owner: Identity, folder: Path) -> bool:
        is_new = not self.scripts <= owner.scripts
        return is_new and any((folder / script).exists() for script in owner.scripts)  # or it was renamed

    def _is_part(self, owner: Identity) -> bool:
        """Whether one holds all of the other. Two agents that say nothing of themselves prove nothing."""
        is_nested = self.traits <= owner.traits or owner.traits <= self.traits
        return is_nested and bool(self.name or self.traits)

    def _kinship_by_content(self, owner: Identity) -> Kinship:
        shared, fewer = len(self.traits & owner.traits), min(len(self.traits), len(owner.traits))
        mostly = 2 * shared > fewer
        if self.name and owner.name:
            if self.name != owner.name:
                return Kinship.UNSURE if mostly else Kinship.OTHER
            return Kinship.UNSURE if self.has_goals and owner.has_goals and not shared else Kinship.ALIKE
        if mostly or (self.name == owner.name and self.traits == owner.traits):
            return Kinship.ALIKE
        return Kinship.UNSURE if shared else Kinship.OTHER

    def __str__(self) -> str:
        return self.file or ", ".join(sorted(self.scripts)) or repr(self.name or "an agent without a name")


def database_url(config: Config) -> str:
    """The database that the config names, or else the agent's own file in its folder."""
    if "database" in config.model_fields_set:
        return config.database
    return f"sqlite:///{_choose(Identity.of(config), config.folder.absolute())[0].name}"


@contextmanager
def claim_database(config: Config) -> Iterator[str]:
    """As `database_url`, for as long as an engine is open. The file is created if need be, and remembers its agent."""
    folder, agent = config.folder.absolute(), Identity.of(config)
    first = folder / FIRST_FILE
    if "database" in config.model_fields_set:
        # An agent that names the usual file must not lose it to one that names none.
        if parse_url(config.database, folder).database == str(first) and _owner(first) is None:
            _record(first, agent)
        yield config.database
        return
    with ExitStack() as stack:
        with suppress(OSError):  # opening the database will say what is wrong
            stack.enter_context(FileLock(f"{first}.lock"))
        path, owner = _choose(agent, folder)
        if owner is None and path != first:
            log.warning(
                "%s belongs to another agent (%s), so this one keeps its data in %s. "
                "If they are one agent, set `database: sqlite:///%s`.",
                *(first, _owner(first), path.name, FIRST_FILE),
            )
        if owner is not None and agent.file is None:  # a script may build only a part of the agent
            agent.file, agent.name = owner.file, agent.name or owner.name
            agent.scripts |= owner.scripts
            agent.traits = owner.traits if agent.traits <= owner.traits else agent.traits
        if agent != owner:
            _record(path, agent)
        _in_use.append((path, agent))
    try:
        yield f"sqlite:///{path.name}"
    finally:
        _in_use.remove((path, agent))


def _choose(agent: Identity, folder: Path) -> tuple[Path, Identity | None]:
    first = folder / FIRST_FILE
    owners = {
        path: owner for path in (first, *sorted(folder.glob("conation-*.db"))) if (owner := _owner(path))
    }
    kinships = {path: agent.kinship(owner, folder) for path, owner in owners.items()}
    for path, other in _in_use.copy():
        if other.rules != agent.rules and kinships.get(path) == Kinship.ALIKE:
            kinships[path] = Kinship.OTHER
    nearest = max(kinships.values(), default=Kinship.OTHER)
    found = [path for path, kinship in kinships.items() if kinship == nearest]
    found = [path for path in found if owners[path].rules == agent.rules] or found
    found = [path for path in found if owners[path] == agent] or found
    label = re.sub(r"\W+", "-", Path(agent.file).stem if agent.file else agent.name or "agent").lower()[:40]
    names = (f"conation-{label}{f'-{number}' * (number > 1)}.db" for number in itertools.count(1))
    free = next(folder / name for name in names if not (folder / name).exists())
    if nearest == Kinship.OTHER:
        return (free if first in owners else first), None
    if nearest == Kinship.UNSURE or len(found) > 1:
        raise ConfigError(
            f"database: none is named, and {found[0]} belongs to an agent that is partly like this one "
            f"({owners[found[0]]}). If this is that agent, set `database: sqlite:///{found[0].name}`. "
            f"If it is another, set `database: sqlite:///{free.name}`."
        )
    return found[0], owners[found[0]]


def _owner(path: Path) -> Identity | None:
    if not path.is_file():
        return None
    try:
        with closing(sqlite3.connect(path, timeout=15)) as connection:
            if not connection.execute("PRAGMA table_info(conation_owner)").fetchall():
                return None
            row = connection.execute("SELECT identity FROM conation_owner").fetchone()
            return row and Identity.model_validate_json(row[0])
    except (sqlite3.Error, ValidationError) as error:
        raise ConfigError(
            f"database: cannot read {path}: {failures.explain(error) or failures.DAMAGED}"
        ) from error


def _record(path: Path, agent: Identity) -> None:
    create_private(path)
    try:
        with closing(sqlite3.connect(path, timeout=15)) as connection, connection:
            connection.execute("CREATE TABLE IF NOT EXISTS conation_owner (one PRIMARY KEY, identity TEXT)")
            connection.execute("REPLACE INTO conation_owner VALUES (1, ?)", [agent.model_dump_json()])
    except sqlite3.Error as error:
        raise ConfigError(f"database: cannot write to {path}: {failures.explain(error)}") from error


def _digest(text: str) -> str:
    return hashlib.sha256(ascii(text).encode()).hexdigest()[:12]


def _calling_script(folder: Path) -> set[str]:
    """The file that called Conation, if it is in the folder. One outside may move with every release."""
    for frame, _ in traceback.walk_stack(None):
        if frame.f_globals.get("__name__", "").partition(".")[0] not in ("conation", "contextlib"):
            path, folder = Path(frame.f_code.co_filename).resolve(), folder.resolve()
            is_inside = path.is_relative_to(folder) and path.is_file()
            return {path.relative_to(folder).as_posix()} if is_inside else set()
    return set()


def _first_rows(file: Path) -> list[str]:
    """Without the heading, which all such files share."""
    with file.open(encoding="latin-1") as lines:  # any bytes will do
        return [line.strip() for line in itertools.islice(lines, 1, MAX_TRAITS // 2)]


def _file_names(value: Any, folder: Path) -> Iterator[str]:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _file_names(part, folder)
    elif isinstance(value, Path) or (isinstance(value, str) and re.search(r"\.[a-z]{2,5}$", value)):
        path = folder / value  # one outside the folder may move with every release
        yield path.relative_to(folder).as_posix() if path.is_relative_to(folder) else path.name
