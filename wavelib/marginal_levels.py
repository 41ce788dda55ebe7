"""Fit responses by marginal integration, at levels that are given or cross-validated."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse

from wavelib.marginal import Calibrated, Levels, Published
from wavelib.marginal_basis import Design, sums_by

FOLDS = 5


def deal_folds(rows: np.ndarray, y: np.ndarray, dependent: bool) -> np.ndarray:
    """Deal out twenty blocks of time, or single rows in an order that only their values decide."""
    if dependent:
        return np.arange(len(y)) * 4 * FOLDS // len(y) % FOLDS
    # Sort by y, break ties by a hash of the covariates, and deal in turn.
    return np.argsort(y + 1j * np.sin(3 * rows).sum(axis=1).round(5), stable=True).argsort() % FOLDS


def finest_level(n: int, d: int, cells: bool) -> int:
    """The last level to try: it leaves six rows to a function, and about 800 functions in all.

    A density that is estimated on the level's ``cells`` also needs a row to a cell.
    """
    level = int(np.log2(np.clip(min(n**0.6, n / (6 * d), 800 / d), 1, 256)))
    return min(level, int(np.log2(n) / d)) if cells else level


def _search(loss: Callable[[Levels], float], finest: Levels, rounds: int) -> Levels:
    """Start from the best common level. In each round, every axis answers the others."""
    d, choices, loss = len(finest), range(finest[0] + 1), cache(loss)
    visited = [min((d * (level,) for level in choices), key=loss)]
    for _ in range(rounds):
        last = visited[-1]
        rivals = [[(*last[:a], level, *last[a + 1 :]) for level in choices] for a in range(d)]
        visited.append(tuple(min(rivals[axis], key=loss)[axis] for axis in range(d)))
    return min(visited, key=loss)


class Fit(NamedTuple):
    """The design's coefficients, with a column for each response, and how they came about."""

    coefficients: np.ndarray
    levels: Levels
    df: float  # the degrees of freedom that it uses
    influence: np.ndarray  # the n × p matrix A for which the estimate of β is A'Y


class Smoother:
    """Fits any responses at the training rows. With one fold, it keeps the basis's own levels."""

    def __init__(self, weights: Calibrated | Published, Z: np.ndarray, names: Sequence[Hashable]):
        self.weights, self.design, self.names = weights, Design(weights.B, Z), names
        self.calibrated, self._total = isinstance(weights, Calibrated), Z.T @ Z

    def solve(self, responses: Any, guides: np.ndarray | None = None) -> Fit:
        """(22)-(26): the estimate of β, and the additive fit of what it leaves.

        With a few ``guides`` to choose the levels, the responses may be many sparse indicators.
        """
        B, Z, ratio = self.design.B, self.design.Z, self.weights.ratio
        origin = responses.mean(axis=0) if self.calibrated and guides is None else 0
        responses = responses - origin  # calibrated weights ignore it, but rounding would not
        levels = self._choose(np.hstack([Z, responses if guides is None else guides]))
        inner, analysis, trace = self.weights.factors(levels)
        explained = inner @ (analysis.T @ (ratio * Z))
        left = Z - B @ explained
        self._refuse_additive(left.T @ left)
        influence = left - ratio * (analysis @ (inner.T @ (B.T @ left)))
        influence = influence @ np.linalg.inv(left.T @ left)
        linear = influence.T @ responses
        if sparse.issparse(responses):
            sums = sums_by(analysis, responses.indices, ratio)[..., 0].T
        else:
            sums = analysis.T @ (ratio * responses)
        additive = inner @ sums - explained @ linear
        additive[0] += origin
        return Fit(np.vstack([additive, linear]), levels, trace + len(linear), influence)

    def _choose(self, V: np.ndarray) -> Levels:
        """V holds the linear columns, then the responses."""
        finest, p = self.weights.basis.levels, len(self.names)
        if not self.weights.folds.any():
            return finest
        products = cache(self.weights.held_out(V))

        def loss(levels: Levels) -> float:
            """From the cross products of [Z̃, Ỹ], the sum of squares that Z̃ leaves in Ỹ."""
            left = products(levels)
            self._refuse_additive(left[:p, :p])
            explained = np.sum(left[:p, p:] * np.linalg.solve(left[:p, :p], left[:p, p:]))
            return np.trace(left[p:, p:]) - explained

        levels = _search(loss, finest, rounds=3 if self.calibrated else 0)
        if p == 0 or not self.calibrated:
            return levels
        # A curve that Z follows must be in the basis too, or β would take the credit for it.
        for_z = _search(lambda j: np.linalg.slogdet(products(j)[:p, :p])[1], finest, rounds=1)
        return tuple(map(max, levels, for_z))

    def _refuse_additive(self, left: np.ndarray) -> None:
        """Condition (27): of Z'Z, the additive fit must leave 0.01% in every direction."""
        if (np.linalg.eigvalsh(left - 1e-4 * self._total) < 0).any():
            direction = linalg.eigh(left, self._total)[1][:, 0]
            raise ValueError(
                f"The linear column {self.names[np.abs(direction).argmax()]!r} is collinear with "
                "the smooth terms: it is an additive function of their columns. Remove it."
            )
