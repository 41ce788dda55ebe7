"""One or two linear combinations of the other columns, which sum up what they say about X."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.linalg import eigh, pinvh
from scipy.sparse import coo_array

from wavelib.grid import Grid

SLOW_WAVES, ALL_WAVES = 5, 24  # numbers of wavelet columns


class Others:
    """What rows say apart from one reading: a line in each other column, then slow waves in the
    ``smooth`` ones, and any ``guides``. All but the lines are optional.
    """

    def __init__(
        self,
        grids: dict[int, Grid],
        values: np.ndarray,
        smooth: int,
        guides: Sequence[np.ndarray] = (),
    ) -> None:
        rows = [
            4 * np.clip((values[:, at] - g.origin) / g.unit, *g.edges[[0, -1]])
            for at, g in grids.items()
        ]
        for at, grid in grids.items():
            if at < smooth:
                rows.extend(grid.basis(SLOW_WAVES).T[1:].take(grid.bins(values[:, at]), axis=1))
        rows.extend(guides)
        self.columns = np.reshape(rows, (len(rows), len(values))).T
        self.optional = np.arange(len(rows)) >= len(grids)


class Indices:
    """The first index is the regression of the reading on the other columns. A second is added
    if they also predict a nonlinear function of it, as they do its spread or a wave.

    ``errors`` has a matrix for each index, whose columns are one standard error of its weights.
    The first index has ``explained`` a share of the reading's variance, and ``tie`` is the share of
    its own variance that a curve in the reading explains.
    """

    def __init__(self, grid: Grid, bins: np.ndarray, others: Others) -> None:
        self.centre, self.weights = others.columns.mean(axis=0), np.zeros((0, 0))
        self.explained, self.tie, self.errors = 0.0, 0.0, []
        if not self.centre.size:
            return
        rows, counts = len(bins), np.bincount(bins, minlength=len(grid.centres))
        columns, targets = others.columns - self.centre, grid.basis(ALL_WAVES)
        targets -= counts @ targets / rows
        by_bin = coo_array((np.ones(rows), (bins, np.arange(rows))), (len(targets), rows))
        cross, total = (by_bin @ columns).T @ targets, targets.T * counts @ targets
        whiten = _useful_axes(columns.T @ columns, cross[:, 0], total[0, 0], others.optional, rows)
        axes, shares = _best_axes(whiten.T @ cross, total, rows)
        self.explained = 1 - (1 - shares[0]) * rows / (rows - len(axes))
        self.weights, unused = np.hsplit(whiten @ axes * np.sqrt(rows), [len(shares)])
        first = self.weights[:, 0] @ cross
        self.tie = first @ np.linalg.solve(total + np.eye(ALL_WAVES), first) / rows
        self.errors = [unused * np.sqrt(max(1 / share - 1, 0) / rows) for share in shares]

    def __call__(self, others: Others) -> np.ndarray:
        """The indices of some rows. On the training rows they have mean 0 and variance 1."""
        return others.columns @ self.weights - self.centre @ self.weights


def _useful_axes(
    gram: np.ndarray, cross: np.ndarray, total: float, optional: np.ndarray, rows: int
) -> np.ndarray:
    """Orthonormal combinations of the columns, less optional ones that do not help a regression."""
    inverse = pinvh(gram + 1e-6 * rows * np.eye(len(gram)))
    slopes = inverse @ cross
    spread = (total - slopes @ cross) / max(rows - len(gram), 1)
    used = ~optional | (slopes**2 > (2 + np.log(rows)) * spread * inverse.diagonal())
    variances, vectors = eigh(gram * np.outer(used, used))
    kept = variances > 1e-9 * variances[-1]
    return vectors[:, kept] / np.sqrt(variances[kept])


def _best_axes(cross: np.ndarray, total: np.ndarray, rows: int) -> tuple[np.ndarray, list[float]]:
    """A rotation that puts the indices first, and the share of its target that each explains."""
    axes, length = np.linalg.qr(cross[:, :1], mode="complete")
    axes *= np.copysign(1, length[0, 0])  # the first index rises with the reading
    shares = [cross[:, 0] @ cross[:, 0] / total[0, 0] + 1e-12]
    for size in (SLOW_WAVES, ALL_WAVES) if len(axes) > 1 else ():  # canonical correlations
        rest = axes[:, 1:].T @ cross[:, :size]
        found, turn = eigh(rest @ np.linalg.solve(total[:size, :size] + np.eye(size), rest.T))
        if rows * found[-1] > (np.sqrt(len(rest)) + np.sqrt(size) + 1.5) ** 2:
            axes[:, 1:] = axes[:, 1:] @ turn[:, ::-1]
            shares.append(found[-1])
            break
    return axes, shares
