"""From the arguments of `GenerativeModel` to a checked `Structure`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import _checks as check
from ._arrays import Floats
from ._checks import Each, Name
from ._structure import MAX_ACTIONS, MAX_HORIZON, Conditional, Factor, Modality, Structure, frozen
from .errors import KernelError, TooLargeError
from .learning import dirichlet_mean


@dataclass(frozen=True)
class _Given:
    """A table as it was passed in: as probabilities, as counts, or as both."""

    what: str
    values: Floats
    counts_what: str
    counts: Floats | None

    @classmethod
    def read(cls, values: Any, what: str, counts: Any, counts_what: str) -> "_Given | None":
        if counts is not None:
            counts = check.numbers(counts, counts_what)
        if values is not None:
            return cls(what, check.numbers(values, what), counts_what, counts)
        return None if counts is None else cls(counts_what, counts, counts_what, counts)

    def table(self, shape: Sequence[int], axes: Sequence[str], axis: int, dtype: DTypeLike) -> Conditional:
        check.shaped(self.values, shape, self.what, axes)
        counts = None
        if self.counts is not None:
            check.shaped(self.counts, shape, self.counts_what, axes)
            # Always float64: float32 stops counting at 2**24.
            counts = frozen(check.non_negative(self.counts, self.counts_what, axes), np.float64)
        if counts is not None and self.what == self.counts_what:
            values = dirichlet_mean(counts, axis, name=self.what)
        else:
            values = check.distribution(self.values, self.what, axis, axes)
        return Conditional(frozen(values, dtype), counts, counts)


def _read_tables(values: Each | None, counts: Each | None, kind: str) -> dict[Name, _Given | None]:
    what, counts_what = f"{kind}s", f"{kind}_counts"
    if values is not None:
        names = check.names_of(values, what)
    else:
        names = [] if counts is None else check.names_of(counts, counts_what)
    pairs = zip(check.in_order(values, names, what), check.in_order(counts, names, counts_what), strict=True)
    return {
        name: _Given.read(table, f"{what}[{name!r}]", count, f"{counts_what}[{name!r}]")
        for name, (table, count) in zip(names, pairs, strict=True)
    }


def _read_parents(
    given: Each | None, defaults: dict[Name, Sequence[int]], factors: Sequence[Name], what: str
) -> list[tuple[int, ...]]:
    position: dict[Name, int] = {f: f for f in range(len(factors))} | {n: f for f, n in enumerate(factors)}
    result = []
    for name, listed in zip(defaults, check.in_order(given, list(defaults), what), strict=True):
        if listed is None:
            result.append(tuple(defaults[name]))
            continue
        parents = [position.get(p, -1) for p in listed] if isinstance(listed, list | tuple | range) else []
        if not parents or -1 in parents or len(set(parents)) < len(parents):
            raise KernelError(f"{what}[{name!r}] is {listed!r}; list one or more of {factors}, each once.")
        result.append(tuple(parents))
    return result


def _read_labels(labels: Any, size: int, what: str) -> tuple[str, ...]:
    if labels is None:
        return ()
    strings = isinstance(labels, list | tuple) and all(isinstance(label, str) for label in labels)
    if not strings or not len(set(labels)) == len(labels) == size:
        raise KernelError(f"{what} is {labels!r:.200}; give a list of {size} different strings.")
    return tuple(labels)


def read_preferences(values: Any, size: int, name: Name, dtype: np.dtype[np.floating[Any]]) -> Floats:
    """The log preferences of the modality `name`."""
    what = f"log_preferences[{name!r}]"
    array = np.zeros(size) if values is None else check.numbers(values, what)
    axes = ["step", "outcome"] if array.ndim > 1 else ["outcome"]
    check.shaped(array, (*array.shape[:-1][:1], size), what, axes)
    array = check.log_weights(array, what, axes).astype(np.float64)
    # Beyond this, a sum over steps could overflow and then meet a zero.
    bound = float(np.finfo(dtype).max) / (10 * MAX_HORIZON)
    check.require(array < bound, array, what, f"keep values below {bound:.0e} in {dtype}", axes)
    return frozen(np.where(array < -bound, -np.inf, array), dtype)


def _read_dtype(dtype: DTypeLike | None, tables: Sequence[_Given]) -> np.dtype[np.floating[Any]]:
    chosen: np.dtype[Any] = (
        np.result_type(*{table.values.dtype for table in tables}) if dtype is None else np.dtype(dtype)
    )
    if chosen.char not in check.TOLERANCE:
        raise KernelError(f"dtype is {chosen}; use float32 or float64.")
    return chosen


def _control_sizes(factors: Sequence[Factor]) -> tuple[int, ...]:
    sizes = [1] * (max(factor.control for factor in factors) + 1)
    for factor in factors:
        if factor.choices > 1:
            if sizes[factor.control] not in (1, factor.choices):
                raise KernelError(
                    f"transitions[{factor.name!r}] has {factor.choices} entries on its last axis (action), "
                    f"but shares control {factor.control} with a table that has {sizes[factor.control]}."
                )
            sizes[factor.control] = factor.choices
    if math.prod(sizes) > MAX_ACTIONS:
        raise TooLargeError(
            f"Controls of sizes {sizes} combine into over {MAX_ACTIONS:,} actions. "
            "Let factors share a control with controls=."
        )
    return tuple(sizes)


def build_structure(
    *,
    likelihoods: Each | None,
    transitions: Each | None,
    log_preferences: Each | None,
    likelihood_dependencies: Each | None,
    transition_dependencies: Each | None,
    controls: Each | None,
    habits: Any,
    likelihood_counts: Each | None,
    transition_counts: Each | None,
    habit_counts: Any,
    state_labels: Each | None,
    outcome_labels: Each | None,
    action_labels: Sequence[str] | None,
    dtype: DTypeLike | None,
    max_bytes: int,
) -> Structure:
    """Check the arguments of `GenerativeModel` against one another."""
    senses: dict[Name, _Given] = {}
    for name, given in _read_tables(likelihoods, likelihood_counts, "likelihood").items():
        if given is None or given.values.ndim < 2:
            raise KernelError(f"likelihoods[{name!r}] needs a table with axis 0 for outcomes, then states.")
        senses[name] = given
    if not senses:
        raise KernelError("likelihoods is empty; give at least one table, as in likelihoods=[A].")
    moves = _read_tables(transitions, transition_counts, "transition")
    if not moves:
        moves = dict.fromkeys(range(_count_static_factors(senses, likelihood_dependencies)))
    names = list(moves)
    chosen = _read_dtype(dtype, [*senses.values(), *filter(None, moves.values())])
    sense_parents = _read_parents(
        likelihood_dependencies, dict.fromkeys(senses, range(len(names))), names, "likelihood_dependencies"
    )
    move_parents = _read_parents(
        transition_dependencies, {n: [f] for f, n in enumerate(names)}, names, "transition_dependencies"
    )
    sizes = _factor_sizes(moves, list(senses.values()), sense_parents)

    def state_axes(parents: Sequence[int]) -> tuple[list[int], list[str]]:
        return [sizes[f] for f in parents], [f"state of factor {names[f]!r}" for f in parents]

    factors = []
    labels, wiring = (
        check.in_order(state_labels, names, "state_labels"),
        check.in_order(controls, names, "controls"),
    )
    for f, (name, given) in enumerate(moves.items()):
        table = None
        if given is not None:
            shape, axes = state_axes(move_parents[f])
            shape, axes = [sizes[f], *shape], ["next state", *axes]
            if given.values.ndim == len(shape):
                table = _with_action_axis(given.table(shape, axes, 0, chosen))
            else:
                table = given.table([*shape, *given.values.shape[-1:]], [*axes, "action"], 0, chosen)
        elif move_parents[f] != (f,):
            raise KernelError(f"transition_dependencies[{name!r}] is set, but transitions[{name!r}] is None.")
        control = f if wiring[f] is None else wiring[f]
        control = check.whole_number(control, f"controls[{name!r}]", 0, len(names) - 1)
        states = _read_labels(labels[f], sizes[f], f"state_labels[{name!r}]")
        factors.append(Factor(name, sizes[f], states, move_parents[f], control, table))

    modalities = []
    labels = check.in_order(outcome_labels, list(senses), "outcome_labels")
    preferences = check.in_order(log_preferences, list(senses), "log_preferences")
    for m, (name, given) in enumerate(senses.items()):
        size, (shape, axes) = len(given.values), state_axes(sense_parents[m])
        table = given.table([size, *shape], ["outcome", *axes], 0, chosen)
        outcomes = _read_labels(labels[m], size, f"outcome_labels[{name!r}]")
        preferred = read_preferences(preferences[m], size, name, chosen)
        modalities.append(Modality(name, size, outcomes, sense_parents[m], table, preferred))

    control_sizes = _control_sizes(factors)
    actions = math.prod(control_sizes)
    habit = None
    if given := _Given.read(habits, "habits", habit_counts, "habit_counts"):
        axes = ["step", "action"] if given.values.ndim > 1 else ["action"]
        habit = given.table([*given.values.shape[:-1][:1], actions], axes, -1, chosen)
    return Structure(
        tuple(factors),
        tuple(modalities),
        control_sizes,
        _read_labels(action_labels, actions, "action_labels"),
        habit,
        chosen,
        check.whole_number(max_bytes, "max_bytes", 1),
    )


def _count_static_factors(senses: dict[Name, _Given], dependencies: Each | None) -> int:
    count = max(given.values.ndim - 1 for given in senses.values())
    for parents in check.in_order(dependencies, list(senses), "likelihood_dependencies"):
        if isinstance(parents, list | tuple | range):
            count = max([count, *(p + 1 for p in parents if isinstance(p, int | np.integer))])
    return min(count, sum(given.values.ndim - 1 for given in senses.values()))


def _factor_sizes(
    moves: dict[Name, _Given | None], senses: Sequence[_Given], sense_parents: Sequence[tuple[int, ...]]
) -> list[int]:
    """A factor's size comes from its transition or, if static, from the first likelihood that reads it."""
    sizes = {f: len(np.atleast_1d(given.values)) for f, given in enumerate(moves.values()) if given}
    for given, parents in zip(senses, sense_parents, strict=True):
        if given.values.ndim != len(parents) + 1:
            raise KernelError(
                f"{given.what} has shape {given.values.shape}, but needs axis 0 for outcomes and one for "
                f"each of the factors {[list(moves)[f] for f in parents]}. "
                "If it reads other factors, list them in likelihood_dependencies."
            )
        for f, size in zip(parents, given.values.shape[1:], strict=True):
            sizes.setdefault(f, size)
    for f, name in enumerate(moves):
        if f not in sizes:
            raise KernelError(f"Factor {name!r} has no transition and no likelihood reads it; give it one.")
    return [sizes[f] for f in range(len(moves))]


def _with_action_axis(table: Conditional) -> Conditional:
    counts = None if table.counts is None else table.counts[..., None]
    return Conditional(table.probabilities[..., None], counts, counts)
