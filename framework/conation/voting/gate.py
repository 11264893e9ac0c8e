"""The commit gate: a random forest that votes on what is worth keeping."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

TREES = 64
DEPTH = 8
COMMIT_SHARE = 0.6
HOLD_SHARE = 0.4
MIN_EVIDENCE = 20
"""Useful examples, and as many others, that the gate needs before it votes."""

Verdict = Literal["committed", "held", "archived"]


def verdict(share: float) -> Verdict:
    """What a share of the votes means."""
    return "committed" if share >= COMMIT_SHARE else "held" if share >= HOLD_SHARE else "archived"


@dataclass(frozen=True, slots=True)
class CommitGate:
    """A forest as flat arrays, so that it is stored as JSON and votes without scikit-learn.

    `CommitGate()` has no evidence, and holds everything.
    """

    roots: NDArray[np.intp] | None = None
    feature: Any = None
    threshold: Any = None
    children: Any = None
    """Shape (nodes, 2). A leaf is its own child."""
    vote: Any = None

    @classmethod
    def fit(cls, features: ArrayLike, useful: ArrayLike, *, seed: int = 0) -> Self:
        """Train on finite features of shape (examples, columns), and whether each example proved useful."""
        labels = np.asarray(useful, dtype=bool)
        if min(labels.sum(), (~labels).sum()) < MIN_EVIDENCE:
            return cls()
        from sklearn.ensemble import RandomForestClassifier

        forest = RandomForestClassifier(
            TREES, max_depth=DEPTH, min_samples_leaf=10, class_weight="balanced", random_state=seed
        )
        trees = [estimator.tree_ for estimator in forest.fit(features, labels).estimators_]
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        children = []
        for root, tree in zip(roots, trees, strict=True):
            pairs = np.column_stack([tree.children_left, tree.children_right])
            children.append(root + np.where(pairs < 0, np.arange(tree.node_count)[:, None], pairs))
        return cls(
            roots,
            np.concatenate([np.maximum(tree.feature, 0) for tree in trees]),
            np.concatenate([tree.threshold for tree in trees]),
            np.concatenate(children),
            np.concatenate([tree.value[:, 0].argmax(axis=1) for tree in trees]),
        )

    @property
    def trained(self) -> bool:
        return self.roots is not None

    def shares(self, features: ArrayLike) -> NDArray[np.float64]:
        """The share of trees that vote to commit each row of `features`."""
        values = np.asarray(features, dtype=np.float32)
        if self.roots is None:
            return np.full(len(values), (COMMIT_SHARE + HOLD_SHARE) / 2)
        rows = np.arange(len(values))[:, None]
        nodes = np.broadcast_to(self.roots, (len(values), len(self.roots)))
        for _ in range(DEPTH):
            goes_right = values[rows, self.feature[nodes]] > self.threshold[nodes]
            nodes = self.children[nodes, goes_right.astype(np.intp)]
        shares: NDArray[np.float64] = self.vote[nodes].mean(axis=1)
        return shares

    def to_json(self) -> dict[str, Any]:
        return {part.name: getattr(self, part.name).tolist() for part in fields(self) if self.trained}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        return cls(**{name: np.array(values) for name, values in data.items()})
