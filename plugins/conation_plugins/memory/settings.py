"""`plugins.memory` in the config."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import Field, ImportString

from conation.plugin import Settings

Chance = Annotated[float, Field(gt=0, lt=1)]
Errors = Annotated[float, Field(ge=0, le=100)]


class Spared(Settings):
    """The wrong answers that each piece of rest is expected to spare later."""

    superseded: Errors = 0.3
    merged: Errors = 0.06
    revoted: Errors = 0.01
    doubtful: Errors = 0.06
    """For a pair of memories that the model is asked to judge."""
    visited: Errors = 0.003
    """For a memory that wandering tries to link."""


class Priors(Settings):
    """The beliefs behind `retrieve`, `reflect` and `wander`. They are set by hand, not fitted."""

    good: Chance = 0.85
    """That an answer is good when nothing is missing."""
    deep_gain: Chance = 0.01
    """What a deep search adds to that when nothing says that it is needed."""
    needed: Chance = 0.9
    """That the answer to a question is spoilt without a passage or fact that bears on it."""
    helpful: Chance = 0.3
    """The same for something that the user once said, or for whatever a retriever may return."""
    covered: Chance = 0.8
    """That a retriever covers a request which matches no goal."""
    documented: Chance = 0.5
    """That the documents answer such a request, before they are looked at."""
    unsupported: Chance = 0.2
    """That the model answers a question of knowledge badly when the documents are silent."""
    recalls: Chance = 0.2
    """That a message needs something that its user once said, before its words are read."""
    standing: Chance = 0.2
    """The same, that what users say of themselves will hold in later conversations."""
    spared: Spared = Spared()


class MemorySettings(Settings):
    """`plugins.memory` in the config."""

    episodes: bool = True
    """Whether users' messages are kept as episodes. With `learning: false` they never are."""
    results: int = Field(default=5, ge=1, le=100)
    """From each partition, in a search that is not deep. A deep one takes twice as many."""
    profile: int = Field(default=8, ge=0, le=32)
    """The most standing facts about the user that every prompt holds."""
    least_chance: float = Field(default=0.3, ge=0, le=1)
    """Passages are left out if the chance that the documents answer the question is below this."""
    partitions: dict[str, ImportString[Any]] = {}
    """Further places to search: by name, the `module:attribute` of a retriever, a store or a `Partition`."""
    priors: Priors = Priors()
