"""Sum-product belief propagation on a discrete factor graph, in log space."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from . import _checks as check
from ._arrays import Floats, exact_log, log_sum_exp
from .errors import KernelError
from .terms import cross_entropy, entropy

Potential = tuple[Sequence[Hashable], Floats]
"""Variables, and a log table `[batch, *variables]` whose batch axis may have size 1."""


@dataclass(frozen=True)
class Marginals:
    """What `belief_propagation` returns."""

    beliefs: dict[Hashable, Floats]
    """The marginal of each variable."""
    log_partition: float
    """ln Σ of the tables' product: ln p(o) for priors and likelihoods. On loops, Bethe's estimate."""
    loopy: bool
    """Whether the graph has a cycle."""
    converged: bool
    iterations: int

    @property
    def exact(self) -> bool:
        """True on trees and forests. Otherwise the result is approximate, even if it converged."""
        return not self.loopy


def belief_propagation(
    factors: Iterable[tuple[Sequence[Hashable], ArrayLike]],
    *,
    max_iterations: int = 200,
    tolerance: float = 1e-10,
    damping: float = 0.3,
) -> Marginals:
    """The marginals of the normalised product of `factors`, in float64.

    Each factor is a pair: a list of variable names, and a non-negative table with one axis for each.
    A tree takes one sweep up and down, and the settings apply only to loops: sweeps stop once no message
    moves by `tolerance`, and `damping` is the share of its old value that a message keeps.
    """
    sizes: dict[Hashable, int] = {}
    potentials: list[Potential] = []
    for index, factor in enumerate(factors):
        what = f"factors[{index}]"
        if not (isinstance(factor, tuple | list) and len(factor) == 2):
            raise KernelError(f"{what} is {factor!r:.60}; give a (variables, table) pair.")
        variables, values = factor
        listed = isinstance(variables, Collection) and not isinstance(variables, str)
        if not (listed and 0 < len(set(variables)) == len(variables)):
            raise KernelError(
                f"{what} is over {variables!r}; give a list of one or more different variables."
            )
        table = check.non_negative(values, what)
        sizes.update({v: size for v, size in zip(variables, table.shape, strict=False) if v not in sizes})
        shape = [sizes.get(variable, 0) for variable in variables]
        check.shaped(table, shape, what, [f"variable {variable!r}" for variable in variables])
        potentials.append((variables, exact_log(table.astype(np.float64))[None]))
    if not potentials:
        raise KernelError("factors is empty; give at least one (variables, table) pair.")
    if not 0 <= damping < 1:
        raise KernelError(f"damping is {damping!r}; give a number from 0 up to, but not including, 1.")
    graph = FactorGraph(potentials)
    converged, iterations = graph.run(
        check.whole_number(max_iterations, "max_iterations", 1),
        check.fraction(tolerance, "tolerance"),
        damping,
    )
    beliefs, log_partition = graph.read()
    marginals = {variable: belief[0] for variable, belief in beliefs.items()}
    return Marginals(marginals, float(log_partition[0]), graph.loopy, converged, iterations)


class FactorGraph:
    """The messages of one run. Nodes are numbered: factors first, then variables."""

    def __init__(self, potentials: Sequence[Potential]) -> None:
        self._tables = [table for _, table in potentials]
        self._variables: dict[Hashable, int] = {}
        self._neighbours: list[list[int]] = [[] for _ in potentials]
        self._messages: dict[tuple[int, int], Floats] = {}
        batch = max(len(table) for table in self._tables)
        for factor, (variables, table) in enumerate(potentials):
            for variable, size in zip(variables, table.shape[1:], strict=True):
                node = self._variables.setdefault(variable, len(self._neighbours))
                if node == len(self._neighbours):
                    self._neighbours.append([])
                self._neighbours[node].append(factor)
                self._neighbours[factor].append(node)
                flat = np.full((batch, size), -np.log(size))
                self._messages[factor, node] = self._messages[node, factor] = flat
        self._order, roots = self._breadth_first()
        self.loopy = len(self._messages) // 2 > len(self._order) - roots

    def run(self, max_iterations: int, tolerance: float, damping: float) -> tuple[bool, int]:
        """Pass messages; return whether they settled, and the sweeps that it took."""
        rank = {node: position for position, node in enumerate(self._order)}
        for iteration in range(1, max_iterations + 1):
            change = 0.0
            for inward in (True, False):
                for node in reversed(self._order) if inward else self._order:
                    targets = [t for t in self._neighbours[node] if (rank[t] < rank[node]) == inward]
                    for target, message in zip(targets, self._outgoing(node, targets), strict=True):
                        if self.loopy:
                            old = self._messages[node, target]
                            change = max(change, float(np.abs(np.exp(message) - np.exp(old)).max()))
                            if damping:
                                message = _normalised((1 - damping) * message + damping * old)
                        self._messages[node, target] = message
            if change <= tolerance:
                return True, iteration
        return False, max_iterations

    def read(self) -> tuple[dict[Hashable, Floats], Floats]:
        """Each variable's marginal `[batch, state]`, and minus the Bethe free energy `[batch]`."""
        beliefs = {}
        terms = []
        for variable, node in self._variables.items():
            beliefs[variable] = np.exp(_normalised(self._incoming(node).sum(axis=0)))
            terms.append((1 - len(self._neighbours[node])) * entropy(beliefs[variable]))
        for factor, table in enumerate(self._tables):
            joint = self._joint(factor)
            belief = np.exp(_normalised(joint.reshape(len(joint), -1)))
            terms.append(entropy(belief) - cross_entropy(belief, table.reshape(len(table), -1)))
        return beliefs, np.sum(terms, axis=0)

    def _breadth_first(self) -> tuple[list[int], int]:
        order: list[int] = []
        visited: set[int] = set()
        roots = 0
        for root in range(len(self._neighbours)):
            if root not in visited:
                roots += 1
                visited.add(root)
                queue = [root]
                for node in queue:
                    fresh = [other for other in self._neighbours[node] if other not in visited]
                    visited.update(fresh)
                    queue.extend(fresh)
                order += queue
        return order, roots

    def _incoming(self, node: int) -> Floats:
        return np.array([self._messages[other, node] for other in self._neighbours[node]])

    def _joint(self, factor: int, without: int | None = None) -> Floats:
        joint = self._tables[factor]
        for axis, node in enumerate(self._neighbours[factor], 1):
            if node != without:
                message = self._messages[node, factor]
                shape = [len(message)] + [1] * (joint.ndim - 1)
                shape[axis] = -1
                joint = joint + message.reshape(shape)
        return joint

    def _outgoing(self, node: int, targets: Sequence[int]) -> list[Floats]:
        neighbours = self._neighbours[node]
        if node < len(self._tables):
            messages = []
            for target in targets:
                others = tuple(axis for axis, other in enumerate(neighbours, 1) if other != target)
                joint = self._joint(node, without=target)
                message = _normalised(log_sum_exp(joint, others) if others else joint)
                messages.append(np.broadcast_to(message, self._messages[node, target].shape))
            return messages
        if not targets:
            return []
        # Sums from both ends leave each message out in turn, where subtracting it would meet inf − inf.
        incoming = self._incoming(node)
        rest = np.zeros_like(incoming)
        rest[1:] = incoming[:-1].cumsum(axis=0)
        rest[:-1] += incoming[:0:-1].cumsum(axis=0)[::-1]
        by_target = dict(zip(neighbours, _normalised(rest), strict=True))
        return [by_target[target] for target in targets]


def _normalised(logs: Floats) -> Floats:
    total = (
        np.logaddexp.reduce(logs, axis=-1, keepdims=True)
        if logs.size < 256
        else log_sum_exp(logs, keepdims=True)
    )
    if total.min() == -np.inf:
        raise KernelError(
            "The tables and observations are impossible together: every state has probability zero. "
            "Give a small probability in place of zero."
        )
    result: Floats = logs - total
    return result
