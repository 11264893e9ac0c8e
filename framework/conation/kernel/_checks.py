"""Checks on what users pass in. Every message names the argument, what was found and the fix."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Floats, Integers, as_floats
from .errors import KernelError, TooLargeError

Name: TypeAlias = str | int
Each: TypeAlias = Sequence[Any] | Mapping[Any, Any]
"""One entry for each factor or modality: a list in their order, or a dict by name."""

TOLERANCE = {"f": 1e-4, "d": 1e-8}
"""How far a distribution's sum may be from 1, for float32 and float64."""


def numbers(values: ArrayLike, what: str) -> Floats:
    """A non-empty float array."""
    try:
        given = np.asarray(values)
    except ValueError:
        raise KernelError(f"{what} has rows of different lengths; give a rectangular array.") from None
    if given.dtype.kind not in "biuf":
        raise KernelError(f"{what} is {values!r:.60}; give a rectangular array of real numbers.")
    if given.size == 0:
        raise KernelError(f"{what} has shape {given.shape}; give every axis at least one entry.")
    return as_floats(given)


def require(valid: Any, array: Floats | Integers, what: str, fix: str, axes: Sequence[str] = ()) -> None:
    """Refuse `array`, pointing at the first entry that is not `valid`."""
    if not valid.all():
        index = [int(i) for i in np.unravel_index(np.argmin(valid), array.shape)]
        place = f" at {index}" if index else ""
        legend = f" (axes: {', '.join(axes)})" if axes else ""
        raise KernelError(
            f"{what} holds {str(array[tuple(index)]).replace('nan', 'NaN')}{place}{legend}; {fix}."
        )


def non_negative(values: ArrayLike, what: str, axes: Sequence[str] = ()) -> Floats:
    """A float array with no NaN, infinite or negative entry."""
    array = numbers(values, what)
    if not (array.min() >= 0 and array.max() < np.inf):
        require((array >= 0) & (array < np.inf), array, what, "give finite numbers, zero or more", axes)
    return array


def log_weights(values: ArrayLike, what: str, axes: Sequence[str] = ()) -> Floats:
    """A float array of logarithms, where −inf stands for zero."""
    array = numbers(values, what)
    require(array < np.inf, array, what, "give finite logarithms, or −inf for probability zero", axes)
    return array


def distribution(
    values: ArrayLike, what: str, axis: int = -1, axes: Sequence[str] = (), tolerance: float = 0.0
) -> Floats:
    """A float array that sums to 1 along `axis`, within its dtype's tolerance or a looser one."""
    array = non_negative(values, what, axes)
    if array.ndim == 0:
        raise KernelError(f"{what} is the single number {array}; give an array of probabilities.")
    sums = array.sum(axis=axis, dtype=np.float64, keepdims=True)
    errors = np.abs(sums - 1)
    tolerance = max(tolerance, TOLERANCE[array.dtype.char])
    if errors.max() > tolerance:
        axis %= array.ndim
        worst = np.unravel_index(errors.argmax(), errors.shape)
        place = ", ".join(":" if i == axis else str(at) for i, at in enumerate(worst))
        meaning = f" ({axes[axis]})" if axes else ""
        raise KernelError(
            f"{what} is not normalised along axis {axis}{meaning}: [{place}] sums to {sums[worst]:.10g}, "
            f"not 1 ± {tolerance:g}. Divide it by its sum along that axis."
        )
    return array


def shaped(array: Floats, shape: Sequence[int], what: str, axes: Sequence[str]) -> None:
    """Refuse an array whose shape is not `shape`."""
    if array.ndim != len(shape):
        raise KernelError(
            f"{what} has shape {array.shape}, but needs one axis for each of: {', '.join(axes)}."
        )
    for axis, (found, needed) in enumerate(zip(array.shape, shape, strict=True)):
        if found != needed:
            raise KernelError(
                f"{what} has shape {array.shape}: axis {axis} ({axes[axis]}) has {found} entries, "
                f"but needs {needed}."
            )


def common_shape(shapes: Mapping[str, tuple[int, ...]]) -> tuple[int, ...]:
    """The shape that the named shapes broadcast to."""
    distinct = set(shapes.values())
    try:
        return distinct.pop() if len(distinct) == 1 else np.broadcast_shapes(*distinct)
    except ValueError:
        found = ", ".join(f"{what} has {shape}" for what, shape in shapes.items())
        raise KernelError(f"Shapes do not match: {found}. Give them the same sizes.") from None


def whole_number(value: Any, what: str, low: int, high: float = math.inf) -> int:
    """An integer in [low, high]."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or not low <= value <= high:
        bound = f"of {low} or more" if high == math.inf else f"from {low} to {high:,}"
        raise KernelError(f"{what} is {value!r}; give a whole number {bound}.")
    return int(value)


def fraction(value: float, what: str) -> float:
    """A number in [0, 1]."""
    if not (isinstance(value, Real) and 0 <= value <= 1):
        raise KernelError(f"{what} is {value!r}; give a number from 0 to 1.")
    return float(value)


def indices(values: Any, size: int, labels: Sequence[str], what: str) -> Integers:
    """Positions along an axis of `size` entries, given as integers or as its labels."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise KernelError(f"{what} has rows of different lengths; give rows of equal length.") from None
    if array.size == 0:
        raise KernelError(f"{what} is empty; give at least one entry.")
    if array.dtype.kind == "U":
        position = {label: i for i, label in enumerate(labels)}
        try:
            return np.array([position[label] for label in array.ravel().tolist()]).reshape(array.shape)
        except KeyError as error:
            fix = (
                f"use one of {list(labels)!r:.200}" if labels else "this axis has no labels, so use an index"
            )
            raise KernelError(f"{what} holds the unknown label {error}; {fix}.") from None
    if array.dtype.kind not in "iu":
        raise KernelError(f"{what} is {values!r:.60}; give whole numbers or labels.")
    if array.min() < 0 or array.max() >= size:
        require((array >= 0) & (array < size), array, what, f"give an index from 0 to {size - 1}")
    return array.astype(np.intp, copy=False)


def names_of(given: Each, what: str) -> list[Name]:
    """The keys of a dict, or the positions of a list."""
    if isinstance(given, Mapping):
        return list(given)
    if not isinstance(given, list | tuple):
        raise KernelError(
            f"{what} is of type {type(given).__name__}; give a list or a dict, with an entry for each "
            f"factor or modality, as in {what}=[...]."
        )
    return list(range(len(given)))


def in_order(given: Each | None, names: Sequence[Name], what: str) -> Sequence[Any]:
    """One entry for each name; None for those that a dict leaves out."""
    if given is None:
        return [None] * len(names)
    if isinstance(given, list | tuple) and len(given) == len(names):
        return given
    keys = names_of(given, what)
    if not isinstance(given, Mapping):
        raise KernelError(
            f"{what} has {len(keys)} entries; give {len(names)}, one for each of {list(names)}."
        )
    if unknown := given.keys() - set(names):
        raise KernelError(f"{what} has the unknown name {unknown.pop()!r}; use one of {list(names)}.")
    return [given.get(name) for name in names]


def fits(needed_bytes: float, max_bytes: int, what: str, fix: str) -> None:
    """Refuse work that would take more than `max_bytes`."""
    if needed_bytes > max_bytes:
        size = f"about {needed_bytes / 2**20:,.0f} MiB of" if needed_bytes < 2**60 else "over an exbibyte of"
        raise TooLargeError(f"{what} would take {size} memory, but max_bytes is {max_bytes:,}. {fix}.")
