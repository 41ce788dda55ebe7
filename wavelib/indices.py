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
    ``smooth`` ones, which are optional, then any further ``clues``.
    """

    def __init__(
        self,
        grids: dict[int, Grid],
        values: np.ndarray,
        smooth: int,
        clues: Sequence[np.ndarray] = (),
    ) -> None:
        rows = [
            4 * np.clip((values[:, at] - g.origin) / g.unit, *g.edges[[0, -1]])
            for at, g in grids.items()
        ]
        for at, grid in grids.items():
            if at < smooth:
                rows.extend(grid.basis(SLOW_WAVES).T[1:].take(grid.bins(values[:, at]), axis=1))
        self.optional = np.r_[np.arange(len(rows)) >= len(grids), np.zeros(len(clues), dtype=bool)]
        rows.extend(clues)
        self.columns = np.reshape(rows, (len(rows), len(values))).T


class Indices:
    """The first index is the regression of the reading on the other columns. A second is added
    if they also predict a nonlinear function of it, as they do its spread or a wave.

    ``errors`` has a matrix for each index, whose columns are one standard error of its weights.
    The first index has ``explained`` a share of the reading's variance, and ``tie`` is the share of
    its own variance that a curve in the reading explains. ``free`` is the rows less the columns.
    """

    def __init__(self, grid: Grid, bins: np.ndarray, others: Others) -> None:
        self.centre, self.weights = others.columns.mean(axis=0), np.zeros((0, 0))
        self.explained, self.tie, self.errors, self.free = 0.0, 0.0, [], len(bins)
        self.training = others.columns
        if not self.centre.size:
            return
        rows, counts = len(bins), np.bincount(bins, minlength=len(grid.centres))
        columns, targets = others.columns - self.centre, grid.basis(ALL_WAVES)
        targets -= counts @ targets / rows
        by_bin = coo_array((np.ones(rows), (bins, np.arange(rows))), (len(targets), rows))
        cross, total = (by_bin @ columns).T @ targets, targets.T * counts @ targets
        whiten = _useful_axes(columns.T @ columns, cross[:, 0], total[0, 0], others.optional, rows)
        axes, shares, aims = _best_axes(whiten.T @ cross, total, rows)
        self.free = max(rows - len(axes), 1)
        self.explained = 1 - (1 - shares[0]) * rows / self.free
        self.weights, unused = np.hsplit(whiten @ axes * np.sqrt(rows), [len(shares)])
        self.training = columns @ self.weights
        if len(axes) > max(7, rows / 200):  # so many columns fit a share of each row's own noise
            leverage = np.sum((columns @ whiten) ** 2, axis=1, keepdims=True)
            self._leave_out(np.sqrt(rows) * (targets @ aims)[bins], leverage)
        first = by_bin @ self.training[:, 0] @ targets
        self.tie = first @ np.linalg.solve(total + np.eye(ALL_WAVES), first) / rows
        self.errors = [unused * np.sqrt(max(1 / share - 1, 0) / rows) for share in shares]

    def _leave_out(self, aims: np.ndarray, leverage: np.ndarray) -> None:
        """Give each training row the indices that the other rows predict for it."""
        others = (self.training - leverage * aims) / np.maximum(1 - leverage, 0.1)
        others -= others.mean(axis=0)
        scale = others.std(axis=0)
        self.training, self.weights = others / scale, self.weights / scale

    def __call__(self, others: Others) -> np.ndarray:
        """The indices of new rows. Those of the ``training`` rows have mean 0 and variance 1."""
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


def _best_axes(
    cross: np.ndarray, total: np.ndarray, rows: int
) -> tuple[np.ndarray, list[float], np.ndarray]:
    """A rotation that puts the indices first, the share of its target that each explains, and
    those targets as combinations of the waves.
    """
    axes, length = np.linalg.qr(cross[:, :1], mode="complete")
    axes *= np.copysign(1, length[0, 0])  # the first index rises with the reading
    shares = [cross[:, 0] @ cross[:, 0] / total[0, 0] + 1e-12]
    aims = np.eye(ALL_WAVES)[:, :1] / np.sqrt(shares[0] * total[0, 0])
    for size in (SLOW_WAVES, ALL_WAVES) if len(axes) > 1 else ():  # canonical correlations
        rest = axes[:, 1:].T @ cross[:, :size]
        solved = np.linalg.solve(total[:size, :size] + np.eye(size), rest.T)
        found, turn = eigh(rest @ solved)
        if rows * found[-1] > (np.sqrt(len(rest)) + np.sqrt(size) + 1.5) ** 2:
            axes[:, 1:] = axes[:, 1:] @ turn[:, ::-1]
            second = np.r_[solved @ turn[:, -1] / found[-1], np.zeros(ALL_WAVES - size)]
            second -= aims[:, 0] * (axes[:, 0] @ cross @ second)
            return axes, [*shares, found[-1]], np.column_stack([aims, second])
    return axes, shares, aims
