"""The weights of marginal integration (Chokri and Bouzebda, 2025), as printed and calibrated.

The fit at x is Σ_i w_i(x) Y_i. The weights factor through a sparse basis B, so that no n × n matrix
is ever formed. All fits to one sample share that basis, which is the finest that they may need.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from itertools import pairwise

import numpy as np
from scipy import linalg, sparse

from wavelib.marginal_basis import Basis, gram, own_density, refinement, sums_by
from wavelib.marginal_cube import Cube

Levels = tuple[int, ...]
Factors = tuple[np.ndarray, sparse.csr_array, float]  # inner, analysis, and the weights' trace


class Published:
    """The paper's weights, as B @ inner @ analysis.T. Q_m is the projection of q_m.

    w_i(x) = [Σ_l K_j(x_l, X_li) Π_{m≠l} Q_m(X_mi) - (d - 1) Π_m Q_m(X_mi)] / (n f(X_i))
    """

    def __init__(self, U: np.ndarray, cube: Cube, basis: Basis, folds: np.ndarray) -> None:
        self.U, self.cube, self.basis, self.folds = U, cube, basis, folds
        self.B, self.ratio = basis(U), np.ones((len(U), 1))

    def factors(self, levels: Levels) -> Factors:
        """The weights at levels that are at most those of the basis."""
        (n, d), basis = self.U.shape, Basis(levels, self.basis.phi)
        B, scales = (
            self.B if levels == self.basis.levels else basis(self.U),
            2.0 ** np.array(levels),
        )
        f = own_density(basis, B) if self.cube.f is None else self.cube.f
        Q = B @ self.cube.integrals(basis, B) * scales
        by_axis = [scales[axis] * np.delete(Q, axis, axis=1).prod(axis=1) for axis in range(d)]
        shares = np.column_stack([-(d - 1) * Q.prod(axis=1), *by_axis]) / (n * f[:, None])
        values = B.data * shares.repeat([1] + d * [basis.phi.width], axis=1).ravel()
        analysis = sparse.csr_array((values, B.indices, B.indptr), B.shape)
        return self.basis.coarser(levels), analysis, B.data @ values

    def held_out(self, V: np.ndarray) -> Callable[[Levels], np.ndarray]:
        """Map levels to the cross products of the held-out residuals of V's columns."""

        def products(levels: Levels) -> np.ndarray:
            (inner, analysis, _), left = self.factors(levels), V.copy()
            sums = sums_by(analysis, self.folds, V)
            for fold, training in enumerate(sums.sum(axis=0) - sums):
                held = self.folds == fold
                left[held] -= self.B[held] @ (inner @ training) / np.mean(~held)
            return left.T @ left

        return products


class Calibrated:
    """Marginal integration with the sample's Gram matrix in place of its expectation.

    The weights, B @ inner @ (ratio * B).T, sum to 1 and reproduce additive functions of the basis.
    The spaces V_j are nested, so each fold's sums at the finest level give those at every other.
    """

    def __init__(self, U: np.ndarray, cube: Cube, basis: Basis, folds: np.ndarray) -> None:
        self.basis, self.folds, self.B, self.ratio = basis, folds, basis(U), cube.ratio(U)[:, None]
        self.grams = gram(self.B, folds, self.ratio[:, 0])

    def factors(self, levels: Levels) -> Factors:
        """The weights at levels that are at most those of the basis."""
        R, total = self.basis.coarser(levels), self.grams.sum(axis=0)
        inner = R @ np.linalg.inv(R.T @ total @ R + penalty(Basis(levels, self.basis.phi))) @ R.T
        return inner, self.B, np.sum(inner * total)

    def held_out(self, V: np.ndarray) -> Callable[[Levels], np.ndarray]:
        """Map levels to the weighted cross products of the held-out residuals of V's columns."""
        d, finest, phi = len(self.basis.levels), self.basis.levels[0], self.basis.phi
        ladder = np.hstack([refinement(level, finest, phi) for level in range(finest + 1)])
        R = sparse.csr_array(linalg.block_diag(1, *d * [ladder]).T)  # to the bases of all levels
        blocks = np.split(np.arange(R.shape[0]), Basis(d * [*range(finest + 1)], phi).starts)[1:]
        all_sums = np.array([R @ sums for sums in sums_by(self.B, self.folds, self.ratio * V)])
        all_grams = np.empty((len(self.grams), R.shape[0], R.shape[0]))
        for fold, finest_gram in enumerate(self.grams):
            all_grams[fold] = R @ (R @ finest_gram).T
        total = V.T @ (self.ratio * V)

        def products(levels: Levels) -> np.ndarray:
            kept = np.hstack([0, *(blocks[a * (finest + 1) + j] for a, j in enumerate(levels))])
            grams, sums = all_grams.take(kept, axis=1).take(kept, axis=2), all_sums[:, kept]
            left = grams.sum(axis=0) + penalty(Basis(levels, phi)) - grams
            training = zip(left.mT, sums.sum(axis=0) - sums, strict=True)
            fits = np.array([linalg.lapack.dposv(*system)[1] for system in training])  # Cholesky
            change = (fits.mT @ (grams @ fits - 2 * sums)).sum(axis=0)
            return total + (change + change.T) / 2

        return products


def penalty(basis: Basis) -> np.ndarray:
    """A tenth of one row's weight against curvature, to settle what the data leave open."""
    result = np.zeros((basis.starts[-1], basis.starts[-1]))
    for start, end in pairwise(basis.starts):
        result[start:end, start:end] = _block_penalty(end - start)
    return result


@cache
def _block_penalty(size: int) -> np.ndarray:
    curvature = np.diff(np.eye(size), 2, axis=0)
    return 0.1 * curvature.T @ curvature + 1 / size + 1e-8 * np.eye(size)  # 1 / size fixes the mean
