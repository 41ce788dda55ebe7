"""A family of densities for a true covariate X on a grid, given indices t of the other columns.

    f(x | t) ∝ f₀(x) exp{Σ t_k h_k(x)}

Both log f₀ and each tilt h_k are wavelet series, and two soft walls may cut f₀ off.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.special import expit, softmax

from wavelib.grid import Grid
from wavelib.likelihood import Named, Part, single

WAVES, BEND_WAVES = 23, 5  # numbers of wavelet columns


class Density:
    """``x`` is the grid in standard units, and ``softness`` the width of a wall in those units."""

    def __init__(self, grid: Grid, x: np.ndarray, softness: float) -> None:
        self.x, self.widths = x[:, None], np.diff(grid.edges)
        self.softness = max(softness, 0.6 * np.diff(x).min())
        self.columns = np.column_stack([np.ones_like(x), x, grid.basis(WAVES + 1)[:, 1:]])

    def prior(self, indices: int, walls: np.ndarray | None) -> dict[str, Part]:
        """The parameters, which start at a normal density, or at a flat one between the walls."""
        # The line and the parabola may shrink to a flat density, unless they must offset a tilt.
        fixed, learned = ([10.0], 0) if indices else ([], 1)
        parts = {
            "line": Part.of(fixed, 1.0, learned),
            "bell": Part.of(fixed, 1.0, learned, start=walls is None),
            "series": Part.of([], 0.1, WAVES),
        }
        if walls is not None:
            parts["walls"] = Part.of(1 + walls**2, start=walls)
        for k, waves in enumerate([WAVES] * indices + [BEND_WAVES] * (indices > 0)):
            parts[f"tilt {k}"] = Part.of([10.0, 100.0], 0.01, waves)
            parts[f"square {k}"] = Part.of([1.0], start=0.5)
        return parts

    def __call__(self, coef: Named, indices: np.ndarray) -> tuple[np.ndarray, Callable[..., Named]]:
        """P(X = grid point) for each row of indices, and a function from posteriors to scores."""
        tilts = np.hstack([indices, np.hypot(1, indices[:, :1]) - 1.35])  # the first may also bend
        bases = [self.columns[:, : len(coef[f"tilt {k}"])] for k in range(tilts.shape[1])]
        effects = [basis @ coef[f"tilt {k}"] for k, basis in enumerate(bases)]
        columns = {"line": self.x, "bell": -(self.x**2) / 2, "series": self.columns[:, 2:]}
        # If an index is normal given X, tilting by it also takes a multiple of its squared effect
        # from the density. With that term written out, the series is left a smooth function to fit.
        columns |= {f"square {k}": -(effect[:, None] ** 2) / 2 for k, effect in enumerate(effects)}
        common = np.log(self.widths) + sum(columns[name] @ coef[name] for name in columns)
        if "walls" in coef:
            beyond = (coef["walls"] - self.x) * [1, -1] / self.softness
            common -= np.minimum(np.logaddexp(0, beyond).sum(axis=1), 20)
            columns["walls"] = expit(beyond) * (beyond < 20) * [-1, 1] / self.softness
        exponent = common + tilts @ np.reshape(effects, (-1, len(self.x)))
        chances = single(softmax(exponent, axis=1))

        def scores(posterior: np.ndarray, group: np.ndarray) -> Named:
            # A score is the posterior mean of the exponent's derivative, less its prior mean.
            shift = posterior - chances[group]
            found = {name: shift @ single(columns[name]) for name in columns}
            for k, effect in enumerate(effects):
                factor = single(tilts[:, [k]] - coef[f"square {k}"] * effect)
                found[f"tilt {k}"] = (shift * factor[group]) @ single(bases[k])
            return found

        return chances, scores
