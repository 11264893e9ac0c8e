"""A model's checked, read-only tables."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ._arrays import Floats
from ._checks import Name

MAX_ACTIONS = 2**32
MAX_HORIZON = 100_000


@dataclass(frozen=True)
class Conditional:
    """Probabilities, with the Dirichlet counts behind them if they are learned."""

    probabilities: Floats
    counts: Floats | None = None
    prior_counts: Floats | None = None
    """What forgetting returns to."""


@dataclass(frozen=True)
class Factor:
    name: Name
    size: int
    labels: tuple[str, ...]
    parents: tuple[int, ...]
    control: int
    transition: Conditional | None
    """`[next, *parents, action]`, or None for a static factor."""

    @property
    def choices(self) -> int:
        return 1 if self.transition is None else int(self.transition.probabilities.shape[-1])


@dataclass(frozen=True)
class Modality:
    name: Name
    size: int
    labels: tuple[str, ...]
    parents: tuple[int, ...]
    likelihood: Conditional
    """`[outcome, *parents]`."""
    log_preferences: Floats
    """`[outcome]` or `[step, outcome]`."""


@dataclass(frozen=True)
class Group:
    """Factors that observations tie together, with the modalities that do it."""

    factors: tuple[int, ...]
    modalities: tuple[int, ...]
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Structure:
    factors: tuple[Factor, ...]
    modalities: tuple[Modality, ...]
    controls: tuple[int, ...]
    """How many choices each control has. An action is one choice for each, in row-major order."""
    action_labels: tuple[str, ...]
    habits: Conditional | None
    dtype: np.dtype[np.floating[Any]]
    max_bytes: int

    @cached_property
    def factor_names(self) -> tuple[Name, ...]:
        return tuple(factor.name for factor in self.factors)

    @cached_property
    def modality_names(self) -> tuple[Name, ...]:
        return tuple(modality.name for modality in self.modalities)

    @cached_property
    def action_count(self) -> int:
        return math.prod(self.controls)

    @cached_property
    def last_step(self) -> tuple[float, str]:
        """How many steps the time-varying tables cover, and the name of the shortest."""
        tables = {f"log_preferences[{m.name!r}]": m.log_preferences for m in self.modalities}
        if self.habits is not None:
            tables["habits"] = self.habits.probabilities
        lengths = [(len(table), what) for what, table in tables.items() if table.ndim == 2]
        return min(lengths, default=(math.inf, ""))

    @cached_property
    def groups(self) -> list[Group]:
        linked = {f: {f} for f in range(len(self.factors))}
        for modality in self.modalities:
            merged = set().union(*(linked[f] for f in modality.parents))
            linked.update(dict.fromkeys(merged, merged))
        return [
            Group(
                tuple(sorted(members)),
                tuple(m for m, modality in enumerate(self.modalities) if modality.parents[0] in members),
                tuple(self.factors[f].size for f in sorted(members)),
            )
            for first, members in linked.items()
            if first == min(members)
        ]

    def choices(self, factor: Factor, actions: Any) -> Any:
        """The index into `factor`'s action axis that each of `actions` stands for."""
        return actions // math.prod(self.controls[factor.control + 1 :]) % factor.choices


def frozen(array: Floats, dtype: DTypeLike) -> Floats:
    """A read-only copy, so that what is derived from a table cannot go stale."""
    copy: Floats = np.array(array, dtype=dtype, order="C")
    copy.flags.writeable = False
    return copy
