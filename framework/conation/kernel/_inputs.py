"""Reading the beliefs, observations, actions and steps of a call against a model's structure."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _checks as check
from ._arrays import QUICK_SUM_SIZE, Floats, Integers, ones
from ._checks import TOLERANCE, Each
from ._structure import MAX_HORIZON, Factor, Structure
from .errors import KernelError


def read_beliefs(
    structure: Structure, beliefs: Each, what: str = "beliefs"
) -> tuple[list[Floats], tuple[int, ...]]:
    """Copies shaped `[agents, states]`, one for each factor, and the batch shape that `agents` flattens."""
    factors, dtype = structure.factors, structure.dtype
    if type(beliefs) is not list or len(beliefs) != len(factors):
        beliefs = check.in_order(beliefs, structure.factor_names, what)
    rows = []
    # The usual case, a sound vector for each factor, is accepted in two NumPy calls. argmin finds NaN too.
    for factor, belief in zip(factors, beliefs, strict=False):
        if not (
            type(belief) is np.ndarray
            and belief.shape == (factor.size,)
            and factor.size <= QUICK_SUM_SIZE
            and (kind := belief.dtype.char) in TOLERANCE
            and belief.item(belief.argmin()) >= 0
            and abs(float(belief.dot(ones(factor.size, kind))) - 1) <= TOLERANCE[kind]
        ):
            return _read_any_beliefs(structure, beliefs, what)
        rows.append(belief[None].astype(dtype))
    return rows, ()


def _read_any_beliefs(
    structure: Structure, beliefs: Sequence[Any], what: str
) -> tuple[list[Floats], tuple[int, ...]]:
    arrays = {}
    for factor, belief in zip(structure.factors, beliefs, strict=True):
        where = f"{what}[{factor.name!r}]"
        arrays[where] = _read_belief(structure, factor, belief, where)
    batch = check.common_shape({where: array.shape[:-1] for where, array in arrays.items()})
    return [flatten(array, batch).astype(structure.dtype, order="C") for array in arrays.values()], batch


def _read_belief(structure: Structure, factor: Factor, belief: Any, what: str) -> Floats:
    if belief is None:
        raise KernelError(f"{what} is missing; give a probability for each of its {factor.size} states.")
    if isinstance(belief, str):
        return one_hot(check.indices(belief, factor.size, factor.labels, what), factor.size)
    return _read_distributions(structure, belief, factor.size, what, "state")


def _read_distributions(structure: Structure, values: Any, size: int, what: str, meaning: str) -> Floats:
    array = check.numbers(values, what)
    axes = [*["agent"] * (array.ndim - 1), meaning]
    check.shaped(array, (*array.shape[:-1], size), what, axes)
    return check.distribution(array, what, -1, axes, TOLERANCE[structure.dtype.char])


def flatten(array: Floats, batch: tuple[int, ...], trailing: int = 1) -> Floats:
    """Broadcast the leading axes of `array` to `batch`, and merge them into one."""
    tail = array.shape[array.ndim - trailing :]
    if array.shape != batch + tail:
        array = np.broadcast_to(array, batch + tail)
    return array.reshape(math.prod(batch), *tail)


def one_hot(positions: Integers, size: int) -> Floats:
    """`[..., size]`, with a 1 at each of `positions`."""
    return np.asarray(positions[..., None] == np.arange(size), np.float64)


def read_observations(structure: Structure, observations: Each) -> dict[int, Any]:
    """For each modality that was observed: integer outcomes `[...]`, or float distributions `[..., o]`."""
    seen: dict[int, Any] = {}
    for m, given in enumerate(check.in_order(observations, structure.modality_names, "observations")):
        modality = structure.modalities[m]
        if type(given) is int and 0 <= given < modality.size:
            seen[m] = np.intp(given)
        elif given is not None:
            what = f"observations[{modality.name!r}]"
            if _holds_floats(given):
                seen[m] = _read_distributions(structure, given, modality.size, what, "outcome")
            else:
                seen[m] = check.indices(given, modality.size, modality.labels, what)
    return seen


def _holds_floats(given: Any) -> bool:
    if isinstance(given, list | tuple):
        return any(isinstance(item, float) or _holds_floats(item) for item in given)
    array = np.asarray(given)
    return array.ndim > 0 and array.dtype.kind == "f"


def observed_shapes(structure: Structure, seen: dict[int, Any]) -> dict[str, tuple[int, ...]]:
    """The batch shape of each observation, by the name that a message would give it."""
    return {
        f"observations[{structure.modalities[m].name!r}]": given.shape[
            : -1 if given.dtype.kind == "f" else None
        ]
        for m, given in seen.items()
    }


def read_actions(structure: Structure, actions: Any, what: str = "actions") -> Integers:
    """Action indices, from indices or labels."""
    return check.indices(actions, structure.action_count, structure.action_labels, what)


def read_policies(structure: Structure, policies: Any) -> Integers:
    """Action indices `[policy, step]`, from those, from labels, or from choices `[policy, step, control]`."""
    array = read_actions(structure, policies, "policies")
    if array.ndim == 2:
        return array.copy()
    controls = structure.controls
    if array.ndim != 3 or array.shape[2] != len(controls):
        raise KernelError(
            f"policies has shape {array.shape}; give [policy, step] actions, "
            f"or [policy, step, {len(controls)}] with a choice for each control."
        )
    fix = f"the controls have {list(controls)} choices"
    check.require(array < np.array(controls), array, "policies", fix, ["policy", "step", "control"])
    return np.asarray(np.ravel_multi_index(tuple(np.moveaxis(array, 2, 0)), controls))


def read_steps(structure: Structure, horizon: Any, start: Any) -> tuple[int, int]:
    """A horizon and a first step that the time-varying tables cover."""
    if type(horizon) is not int or not 1 <= horizon <= MAX_HORIZON:
        horizon = check.whole_number(horizon, "horizon", 1, MAX_HORIZON)
    if type(start) is not int or start < 0:
        start = check.whole_number(start, "start", 0)
    steps, shortest = structure.last_step
    if start + horizon > steps:
        raise KernelError(
            f"{shortest} has {steps} entries on axis 0 (step), but start={start} and horizon={horizon} "
            f"need {start + horizon}. Add rows, or shorten the horizon."
        )
    return horizon, start
