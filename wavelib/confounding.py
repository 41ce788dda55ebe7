"""Keep the shrinkage of a curve from leaking into the linear terms.

If a linear column z is largely a function g of a smooth column, then whatever the prior takes from
the curve in the direction of g is credited to z (Rice, 1986). So the curve gets g as one more basis
function, which is not shrunk, and z's coefficient rests on z - g alone (Speckman, 1988).
"""

from __future__ import annotations

import numpy as np

from wavelib.atoms import add_atoms
from wavelib.shrinkage import Model

LEAST_SHARE = 0.1  # of the variance of z, which is 1


def _agreement(values: np.ndarray, index: np.ndarray, counts: np.ndarray) -> float:
    """The correlation of centred values in the same or the next cell of a smooth column."""
    sums, total = np.bincount(index, values), values @ values + 1e-300
    products = sums @ sums - total + 2 * sums[1:] @ sums[:-1]
    pairs = counts @ counts - len(index) + 2 * counts[1:] @ counts[:-1]
    return products / pairs / (total / len(index))


def _suspects(model: Model, curves: slice, bins: list[tuple]) -> np.ndarray:
    """The linear columns that the smooth ones explain, broadly or locally, by more than chance."""
    n, linear = len(model.weights), slice(1, curves.start)
    gram, across = model.gram[curves, curves], model.gram[curves, linear]
    inverse = np.linalg.inv(gram + np.eye(len(gram)))
    explained, chance = np.sum(across * (inverse @ across), axis=0), np.sum(inverse * gram)
    broadly = explained - chance > LEAST_SHARE * (n - chance)
    columns = map(np.ascontiguousarray, model.blocks[0].table.T[1:])
    locally = np.array([max((_agreement(z, *each) for each in bins), default=0) for z in columns])
    return 1 + np.flatnonzero(broadly | (locally > LEAST_SHARE + 2 / np.sqrt(n)))


def _scatters(z: np.ndarray, index: np.ndarray, counts: np.ndarray) -> bool:
    """Whether z varies within cells, or zigzags between them, as no function of x would."""
    means = np.bincount(index, z) / counts
    varies = np.bincount(index, z**2) / counts - means**2 > 1e-3
    zigzags = np.diff(means)[1:] * np.diff(means)[:-1] < -1e-6
    return varies.sum() + zigzags.sum() > len(counts) / 20


def confounded_shapes(model: Model, cells: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
    """For each of the blocks 1, 2, ... that have ``cells``, its functions g there, as columns."""
    fixed, fits = model.blocks[0], []
    bins = [(model.blocks[i].index, np.bincount(model.blocks[i].index)) for i in cells]
    curves = slice(len(fixed.level), model.owner.searchsorted(len(cells) + 1))
    for at in _suspects(model, curves, bins):
        # Where z is a function of x and no more, as a season is of time, z - g is not worth having.
        z = fixed.table[:, at]
        if not all(_scatters(z, *each) for each in bins):
            continue
        helper = model.only(np.r_[0, curves])
        helper.shrink(z, steps=8)
        add_atoms(helper, z, cells)
        residuals = z - helper.fitted()
        if helper.noise > 1e-4 and all(_agreement(residuals, *each) < 0.25 for each in bins):
            fits.append([helper.blocks[i].table @ helper.coef[helper.columns(i)] for i in cells])
    shapes = {}
    for i, functions in enumerate(zip(*fits, strict=True), start=1):
        table, counts = np.column_stack(functions), bins[i - 1][1]
        shares, mixtures = np.linalg.eigh(table.T * counts @ table / counts.sum())
        shapes[i] = table @ mixtures[:, shares > LEAST_SHARE]
    return shapes
