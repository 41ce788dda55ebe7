"""A Gaussian prior on wavelet coefficients, with its variances chosen by marginal likelihood."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack
from scipy.sparse import coo_array

DECAYS = np.arange(1, 9, 0.125)
USUAL_DECAY, DECAY_SPREAD = 4.5, 0.75  # a normal prior on the decay
FEW_ROWS = 5000  # up to here the design matrix itself is quicker than cross-tabulations
FAINT = 0.01  # the least prior variance, over the sampling variance: from here it can grow back


@dataclass(frozen=True)
class Block:
    """Columns of a design matrix whose row i is ``table[index[i]]``.

    Each run of columns with ``level >= 0`` shares a `level_variance`. A column of level -1 has a
    variance of its own, which stays infinite if it starts so, as it does at level -∞.

    Examples
    --------
    >>> block = Block(np.array([1, 0, 1]), np.array([[2.0], [5.0]]), level=np.array([-1.0]))
    >>> block.cross(block, weights=np.ones(3)).tolist()
    [[54.0]]
    """

    index: np.ndarray
    table: np.ndarray
    level: np.ndarray

    def cross(self, other: Block, weights: np.ndarray) -> np.ndarray:
        """X' diag(weights) X_other, from the cross-tabulation of the two indices."""
        if self.index is other.index:
            return self.table.T * np.bincount(self.index, weights, len(self.table)) @ other.table
        shape = len(self.table), len(other.table)
        cost, swapped = (len(b.table) + len(weights) / max(len(b.level), 1) for b in (self, other))
        if swapped < cost:
            return other.cross(self, weights).T
        counts = coo_array((weights, (self.index, other.index)), shape=shape)
        return self.table.T @ (counts @ other.table)


def level_variance(level: np.ndarray, size: ArrayLike, decay: ArrayLike) -> np.ndarray:
    """The prior variance of a coefficient at each level.

    Examples
    --------
    >>> level_variance(np.array([0, 1, 2]), size=8.0, decay=2.0).tolist()
    [8.0, 2.0, 0.5]
    """
    return size * np.exp2(-level * decay)


def update_variances(
    coef: np.ndarray,
    edf: np.ndarray,
    level: np.ndarray,
    first: np.ndarray | None = None,
    least: ArrayLike = 0.0,
) -> np.ndarray:
    """One step of MacKay's rule, variance = coef**2 / edf, within the `level_variance` family.

    Where the step changes nothing, the marginal likelihood (times the decay's prior) is flat.
    Several series may be given in a row, with the position of the ``first`` coefficient of each.
    The variance of that coefficient is kept from falling below ``least``.

    Examples
    --------
    >>> level = np.array([0.0, 1.0])
    >>> update_variances(np.array([2.0, 2**-1.25]), np.ones(2), level).round(2).tolist()
    [4.0, 0.18]
    """
    first, decay = np.zeros(1, dtype=int) if first is None else first, DECAYS[:, None]
    total, moment = np.add.reduceat([edf, edf * level], first, axis=1)
    sizes = np.add.reduceat(np.exp2(decay * level) * coef**2, first, axis=1) / total + 1e-100
    cost = total * np.log(sizes) - np.log(2) * decay * moment
    best = np.argmin(cost + ((decay - USUAL_DECAY) / DECAY_SPREAD) ** 2, axis=0)
    size = np.maximum(sizes[best, np.arange(len(first))], least)
    run = first.searchsorted(np.arange(len(level)), side="right") - 1
    return level_variance(level, size[run], DECAYS[best][run])


def posterior_root(information: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A triangular R for which R'R = inv(information + 1 / variance), and each coefficient's edf.

    Examples
    --------
    >>> root, edf = posterior_root(np.array([[3.0]]), variance=np.array([1.0]))
    >>> print(root, edf)
    [[0.5]] [0.75]
    """
    scale = np.sqrt(variance)
    system = information * scale * scale[:, None]
    system.flat[:: len(scale) + 1] += 1
    factor = lapack.dpotrf(system.T, lower=True, overwrite_a=True)[0]
    root = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
    edf = np.maximum(1 - np.einsum("ij,ij->j", root, root), 1e-14)
    return np.multiply(root, scale, out=root), edf


class Model:
    """Weighted ridge regression on blocks, of which the first is not penalised.

    The response is taken to have a variance of about 1. After `shrink`, the model holds ``coef``,
    the prior ``variance`` and ``edf`` of each coefficient, and the error variance ``noise``.
    Serial dependence multiplies each coefficient's sampling variance by its ``inflation``.

    Examples
    --------
    >>> mean = Block(np.zeros(3, dtype=int), np.ones((1, 1)), np.array([-1.0]))
    >>> model = Model([mean], weights=np.ones(3))
    >>> model.shrink(np.array([1.0, 2.0, 3.0]), steps=2)
    >>> print(model.coef.round(3), round(model.noise, 3))
    [2.] 1.0
    """

    def __init__(self, blocks: Sequence[Block], weights: np.ndarray) -> None:
        self.blocks = list(blocks)
        self.owner = np.repeat(np.arange(len(blocks)), [len(b.level) for b in blocks])
        start = level_variance(np.maximum(self.level, 0), 0.1, 3.0)
        self.variance = np.where((self.owner == 0) | np.isinf(self.level), np.inf, start)
        self.noise, self.inflation = 0.5, np.ones(len(start))
        self.weigh(weights)

    @property
    def level(self) -> np.ndarray:
        """The level of each coefficient."""
        return np.concatenate([block.level for block in self.blocks])

    def columns(self, i: int) -> slice:
        """Where block i's coefficients are."""
        return slice(*self.owner.searchsorted([i, i + 1]).tolist())

    def weigh(self, weights: np.ndarray) -> None:
        """Give the rows new weights."""
        self.weights, self.gram = weights, self.products(weights)

    def products(self, weights: np.ndarray) -> np.ndarray:
        """X' diag(weights) X."""
        if len(weights) <= FEW_ROWS:
            design = np.hstack([block.table.take(block.index, axis=0) for block in self.blocks])
            design *= np.sqrt(weights)[:, None]
            return design.T @ design
        gram = np.empty((len(self.owner),) * 2)
        columns = [self.columns(i) for i in range(len(self.blocks))]
        for i, block in enumerate(self.blocks):
            for j in range(i + 1):
                product = block.cross(self.blocks[j], weights)
                gram[columns[i], columns[j]], gram[columns[j], columns[i]] = product, product.T
        return gram

    def moments(self, y: np.ndarray) -> np.ndarray:
        """X' W y."""
        y = self.weights * y
        return np.concatenate(
            [np.bincount(b.index, y, len(b.table)) @ b.table for b in self.blocks]
        )

    def product(self, coef: np.ndarray) -> np.ndarray:
        """X coef."""
        total = np.zeros(len(self.weights))
        for i, block in enumerate(self.blocks):
            total += (block.table @ coef[self.columns(i)]).take(block.index)
        return total

    def fitted(self) -> np.ndarray:
        """The fitted values."""
        return self.product(self.coef)

    def leverage(self) -> np.ndarray:
        """Each row's leverage, approximately: the sum of its leverages in the blocks alone."""
        parts = np.zeros((2, len(self.weights)))  # of the first block, and of the others
        for i, block in enumerate(self.blocks):
            own = self.columns(i)
            inverse = np.linalg.inv(self.gram[own, own] + np.diag(1 / self.ratio[own]))
            alone = np.einsum("ij,ij->i", block.table @ inverse, block.table)
            parts[min(i, 1)] += alone[block.index]
        fixed, curves = parts * self.weights
        # The curves overlap, so together they have only their degrees of freedom to share out.
        edf = (self.edf * self.inflation)[self.owner > 0].sum()
        return np.minimum(fixed + curves * edf / (curves.sum() + 1e-300), 1)

    def only(self, kept: np.ndarray) -> Model:
        """A copy with only the columns at these positions."""
        new, keep = copy(self), np.isin(np.arange(len(self.owner)), kept)
        masks = [keep[self.owner == i] for i in range(len(self.blocks))]
        pairs = zip(self.blocks, masks, strict=True)
        new.blocks = [Block(b.index, b.table[:, mask], b.level[mask]) for b, mask in pairs]
        new._select(np.flatnonzero(keep))
        return new

    def _select(self, order: np.ndarray) -> None:
        """Keep these columns, in this order, in all that is stored by column."""
        self.owner, self.variance = self.owner[order], self.variance[order]
        self.gram, self.inflation = self.gram[order][:, order], self.inflation[order]

    def revise(self, i: int, keep: np.ndarray, table: np.ndarray, variance: np.ndarray) -> None:
        """Keep some columns of block i and add those of ``table``, with a variance each."""
        old, own = self.blocks[i], self.columns(i)
        new = Block(old.index, np.ascontiguousarray(table), np.full(len(variance), -1.0))
        self.blocks[i] = Block(
            old.index, np.hstack([old.table[:, keep], table]), np.r_[old.level[keep], new.level]
        )
        before = np.r_[: own.start, own.start + np.flatnonzero(keep)]
        added = len(before) + np.arange(len(variance))
        order = np.r_[before, np.full(len(added), own.start), own.stop : len(self.owner)]
        self._select(order)
        if len(added):
            self.variance[added] = variance
            self.gram[added] = np.hstack([new.cross(block, self.weights) for block in self.blocks])
            self.gram[:, added] = self.gram[added].T

    def shrink(self, y: np.ndarray, steps: int) -> None:
        """Update the coefficients and the variances in turn, until they settle."""
        moments, total, level = self.moments(y), (self.weights * y) @ y, self.level
        single = (level < 0) & np.isfinite(self.variance)
        series = np.flatnonzero(level >= 0)
        first = np.flatnonzero(np.diff(level[series], prepend=np.inf) < 0)  # the level falls there
        information, inflation = self.gram.diagonal() + 1e-9, self.inflation
        previous: np.ndarray | float = np.inf
        for step in range(1, steps + 1):
            # The bound on the ratio keeps the system positive definite in floating point.
            sampling = self.noise * inflation / information
            self.ratio = np.clip(self.variance / sampling, 1e-12, 1e11) / information
            self.root, self.edf = posterior_root(self.gram, self.ratio)
            self.coef = self.root.T @ (self.root @ moments)
            rss = total - self.coef @ moments - self.coef @ (self.coef / self.ratio)
            self.noise = max(rss / max(len(y) - self.edf.sum(), 0.5), 1e-12)
            if step == steps or np.abs(self.edf - previous).max() < 0.008:
                return
            previous, floor = self.edf, FAINT * self.noise * inflation / information
            self.variance = np.where(single, np.maximum(self.coef**2 / self.edf, floor), np.inf)
            if len(series):
                self.variance[series] = update_variances(
                    self.coef[series], self.edf[series], level[series], first, floor[series[first]]
                )
