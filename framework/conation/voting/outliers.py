"""Mahalanobis outliers, with a cut-off that suits the number of dimensions."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from conation.errors import InputError


@dataclass(frozen=True, slots=True)
class Outliers:
    """Where a sample's points lie, and how far from them is too far."""

    mean: NDArray[np.float64]
    whitening: NDArray[np.float64]
    """Shape (columns, columns): it turns an offset from the mean into independent standard scores."""
    cutoff: float

    @classmethod
    def fit(cls, sample: ArrayLike, *, sigmas: float = 3.0, heavy_tails: bool = False) -> Self:
        """Fit a shrunk covariance to a sample of shape (points, columns), in any mix of units.

        A typical point lies √columns away, so a fixed cut-off would flag everything in many dimensions.
        The cut-off is the χ² quantile that is as rare as `sigmas` standard deviations are in one.
        With `heavy_tails`, that χ² is first widened to the spread of the sample's own distances.
        """
        from scipy.special import chdtri
        from sklearn.covariance import ledoit_wolf

        points = np.asarray(sample, dtype=np.float64)
        if points.ndim != 2 or len(points) < 3 or not np.isfinite(points).all():
            raise InputError(f"sample: got shape {points.shape}. Give at least 3 rows of finite numbers.")
        mean, columns = points.mean(axis=0), points.shape[1]
        scale = np.maximum(points.std(axis=0, ddof=1), 1e-9 * (1 + np.abs(mean)))
        covariance, shrinkage = ledoit_wolf((points - mean) / scale, assume_centered=True)
        root = np.linalg.cholesky(covariance + 1e-9 * np.eye(columns))
        whitening = np.linalg.solve(root, np.diag(1 / scale)).T
        # A new point lies further out than those that shaped the covariance. Leaving each out shows how far.
        squared = np.square((points - mean) @ whitening).sum(axis=1)
        left_out = squared / np.maximum(1 - (1 - shrinkage) * squared / len(points), 0.05)
        whitening /= math.sqrt(max(1.0, left_out.mean() / columns))
        freedom = float(columns)
        if heavy_tails and left_out.var() > 0:
            freedom = min(freedom, 2 * left_out.mean() ** 2 / left_out.var())
        quantile = chdtri(freedom, math.erfc(sigmas / math.sqrt(2)))
        return cls(mean, whitening, math.sqrt(quantile * columns / freedom))

    def distances(self, points: ArrayLike) -> NDArray[np.float64]:
        """The Mahalanobis distance of each point, over the last axis."""
        scores = (np.asarray(points) - self.mean) @ self.whitening
        distances: NDArray[np.float64] = np.sqrt(np.vecdot(scores, scores))
        return distances

    def flags(self, points: ArrayLike) -> NDArray[np.bool_]:
        return self.distances(points) > self.cutoff
