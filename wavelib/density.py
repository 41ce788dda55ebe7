"""A family of densities for a true covariate X on a grid, given indices t of the other columns.

    f(x | t) ∝ f₀(x) exp{Σ t_k h_k(x) - s_k h_k(x)² / 2}

Both log f₀ and each tilt h_k are wavelet series, and two soft walls may cut f₀ off. This is Bayes's
rule for an index that is normal given X, with variance s and mean s h(X). As the index has mean 0
and variance 1, h is centred and s + s² Var h = 1. So f₀ stays close to X's own density whatever
the tilts are, and the two can be fitted without getting in each other's way.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.special import expit, softmax

from wavelib.grid import Grid
from wavelib.likelihood import Named, Part

WAVES, BEND_WAVES = 23, 5  # numbers of wavelet columns
STEEPEST = 100.0  # the slope of a tilt whose index gives X to a tenth of its spread
WALLS = {"left wall": -1, "right wall": 1}


def _ridge(
    columns: np.ndarray, y: np.ndarray, weights: np.ndarray, variance: np.ndarray
) -> tuple[np.ndarray, float]:
    """The slopes of a penalised regression with an intercept, and its mean squared residual."""
    columns, y = (each - np.average(each, axis=0, weights=weights) for each in (columns, y))
    weighted = columns.T * weights
    coef = np.linalg.solve(weighted @ columns + np.diag(1 / variance), weighted @ y)
    return coef, np.average((y - columns @ coef) ** 2, weights=weights)


class Density:
    """``x`` is the grid in standard units, and ``softness`` the width of a wall in those units."""

    def __init__(self, grid: Grid, x: np.ndarray, softness: float) -> None:
        self.x, self.widths = x[:, None], np.diff(grid.edges)
        self.softness = max(softness, 0.6 * np.diff(x).min())
        self.columns = np.column_stack([x, grid.basis(WAVES + 1)[:, 1:]])

    def prior(self, counts: np.ndarray | None = None) -> dict[str, Part]:
        """The parameters of f₀, which starts flat, or close to a histogram of ``counts``."""
        parts = {
            "line": Part.of([], 1.0, 1),
            "bell": Part.of([], 1.0, 1),
            "series": Part.of([], 0.1, WAVES),
        }
        if counts is not None:
            columns = np.hstack([self.x, -(self.x**2) / 2, self.columns[:, 1:]])
            variance = np.concatenate([part.variance for part in parts.values()])
            start = _ridge(columns, np.log((counts + 0.2) / self.widths), counts + 0.2, variance)[0]
            for part, coef in zip(parts.values(), np.split(start, [1, 2]), strict=True):
                part.coef[:] = coef
        return parts

    def tilts(self, indices: np.ndarray, bins: np.ndarray, counts: np.ndarray) -> dict[str, Part]:
        """The parameters of the tilts, which start as if the cells' ``bins`` held the true X."""
        parts, prior = {}, Part.of([100.0], 0.01, WAVES).variance
        for k, index in enumerate(indices.T):
            mean, s = _ridge(self.columns[bins], index, counts, prior)
            s += 0.01
            parts[f"tilt {k}"] = Part.of([STEEPEST**2], 0.01 / s, WAVES, start=mean / s)
        return parts | ({f"tilt {len(parts)}": Part.of([100.0], 0.01, BEND_WAVES)} if parts else {})

    def _marginal(self, coef: Named) -> tuple[np.ndarray, Named]:
        """The logarithm of f₀'s masses, up to a constant, and its derivatives."""
        columns = {"line": self.x, "bell": -(self.x**2) / 2, "series": self.columns[:, 1:]}
        exponent = np.log(self.widths) + sum(columns[name] @ coef[name] for name in columns)
        for name, side in WALLS.items():
            if name in coef:  # beyond a wall the density falls, to e^-20 of what it was
                beyond = side * (self.x - coef[name]) / self.softness
                exponent += np.logaddexp(-np.logaddexp(0, beyond[:, 0]), -20)
                columns[name] = side * expit(beyond) * expit(20 - beyond) / self.softness
        return exponent, columns

    def __call__(self, coef: Named, indices: np.ndarray) -> tuple[np.ndarray, Callable[..., Named]]:
        """P(X = grid point) for each row of indices, and a function from posteriors to scores."""
        exponent, marginal = self._marginal(coef)
        tilts = np.hstack([indices, np.hypot(1, indices[:, :1]) - 1.35])  # the first may also bend
        masses = softmax(exponent)
        basis = self.columns - masses @ self.columns
        bases = [basis[:, : len(coef[f"tilt {k}"])] for k in range(tilts.shape[1])]
        h = np.reshape([b @ coef[f"tilt {k}"] for k, b in enumerate(bases)], (-1, len(masses))).T
        variance = masses @ h**2
        s = 2 / (1 + np.sqrt(1 + 4 * variance)) * (np.arange(len(bases)) < indices.shape[1])
        chances = softmax(exponent - h**2 @ s / 2 + tilts @ h.T, axis=1) + 1e-14

        def scores(posterior: np.ndarray, group: np.ndarray) -> Named:
            # The exponent's derivatives in the mean of h and in its variance.
            by_mean, by_variance = s * h, (s * h) ** 2 / (2 + 4 * s * variance)
            through = (by_mean @ h.T + by_variance @ (h**2 - variance).T) * masses
            columns = {name: each + through @ each for name, each in marginal.items()}
            for k, b in enumerate(bases):
                spread = 2 * np.outer(by_variance[:, k], masses * h[:, k] @ b)
                columns[f"tilt {k}"] = spread - by_mean[:, [k]] * b
            # A score is the posterior mean of the exponent's derivative, less its prior mean.
            table = np.hstack([*columns.values(), *bases[:1]])
            shifts = posterior @ table - (chances @ table)[group]
            ends = np.cumsum([each.shape[1] for each in columns.values()])
            *parts, plain = np.hsplit(shifts, ends)
            found = dict(zip(columns, parts, strict=True))
            for k, b in enumerate(bases):
                found[f"tilt {k}"] += tilts[group, k, None] * plain[:, : b.shape[1]]
            return found

        return chances, scores
