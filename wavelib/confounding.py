"""Keep the shrinkage of a curve from leaking into the linear terms.

If a linear column z is largely a function g of a smooth column, then whatever the prior takes from
the curve in the direction of g is credited to z (Rice, 1986). So the curve gets g as one more basis
function, which is not shrunk, and z's coefficient rests on z - g alone (Speckman, 1988).
"""

from __future__ import annotations

import numpy as np

from wavelib.shrinkage import Model

LEAST_SHARE = 0.1  # of the variance of z, which is 1


def _neighbours_agree(residuals: np.ndarray, index: np.ndarray) -> bool:
    """Whether residuals in the same or the next cell are clearly correlated."""
    sums, counts = np.bincount(index, residuals), np.bincount(index).astype(float)
    products = sums @ sums - residuals @ residuals + 2 * sums[1:] @ sums[:-1]
    pairs = counts @ counts - len(index) + 2 * counts[1:] @ counts[:-1]
    return products / pairs > 0.25 * residuals.var()


def _suspects(model: Model, curves: slice) -> np.ndarray:
    """The linear columns that the curves' columns explain by more than chance would."""
    n, linear = len(model.weights), slice(1, curves.start)
    gram, across = model.gram[curves, curves], model.gram[curves, linear]
    inverse = np.linalg.inv(gram + np.eye(len(gram)))
    explained, chance = np.sum(across * (inverse @ across), axis=0), np.sum(inverse * gram)
    return 1 + np.flatnonzero(explained - chance > LEAST_SHARE * (n - chance))


def confounded_shapes(model: Model, terms: int) -> dict[int, np.ndarray]:
    """For each of the blocks 1 to ``terms``, the coefficients of its functions g, as columns."""
    fixed, fits = model.blocks[0], []
    curves = slice(len(fixed.level), model.owner.searchsorted(terms + 1))
    for at in _suspects(model, curves):
        z, helper = fixed.table[:, at], model.only(np.r_[0, curves])
        helper.shrink(z, steps=8)
        # Where z is a function of x and no more, as a season is of time, z - g is not worth having.
        residuals = z - helper.fitted()
        indices = (block.index for block in model.blocks[1 : terms + 1])
        if helper.noise > 1e-4 and not any(_neighbours_agree(residuals, at) for at in indices):
            fits.append([helper.coef[helper.columns(i)] for i in range(1, terms + 1)])
    shapes = {}
    for i, coefs in enumerate(zip(*fits, strict=True), start=1):
        own, coef = model.columns(i), np.column_stack(coefs)
        shares, mixtures = np.linalg.eigh(coef.T @ model.gram[own, own] @ coef / len(fixed.index))
        shapes[i] = coef @ mixtures[:, shares > LEAST_SHARE]
    return shapes
