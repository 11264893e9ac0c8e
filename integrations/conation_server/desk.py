"""What the admin's routes work with, besides the engine."""

from __future__ import annotations

from functools import cached_property

from conation import Engine
from conation.errors import ConfigError, NotFoundError
from conation.finding import Finder
from conation_plugins.goals.workbench import Workbench
from conation_server.trials import Trials

INDEXING_SECONDS = 1.0
"""The most that a request spends on decisions that the background has yet to index."""


class Desk:
    """One for each app."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.finder = Finder.of(engine, patience=INDEXING_SECONDS)
        self.trials = Trials(engine)

    @cached_property
    def workbench(self) -> Workbench:
        """For an agent without goals, the route answers 404."""
        try:
            return Workbench(self._engine)
        except ConfigError as error:
            raise NotFoundError(str(error)) from None
