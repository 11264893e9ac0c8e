"""`plugins.procedures` in the config."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from conation.plugin import ExistingPath, Settings

Cost = Annotated[float, Field(ge=0, le=1e6)]
Share = Annotated[float, Field(ge=0, le=1)]


class ProceduresPriors(Settings):
    """Set by hand, and fitted on nothing."""

    unconfirmed: Share = 0.5
    """The weight of a run that nobody judged, beside one that got feedback."""
    recency: Share = 0.8
    """The weight of a run relative to the next one, when a procedure is judged."""
    recurrences: float = Field(default=20, ge=0)
    """The most times that a routine is expected to come up again."""
    search_needed: Share = 0.1
    """The least chance that an answer needs a search, when its procedure begins with one."""


class ProceduresSettings(Settings):
    """`plugins.procedures` in the config. Costs are in questions."""

    file: ExistingPath | None = None
    """The routines that `conation learn` wrote. Every tenant starts with them."""
    saving: Cost = 0.5
    """What following a goal's usual steps saves, each time."""
    harm: Cost = 1.0
    """What following unsound ones costs, each time."""
    retire_below: Share = 0.5
    """The recent success rate under which a procedure is retired."""
    priors: ProceduresPriors = ProceduresPriors()
