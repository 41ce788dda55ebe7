"""Keep the shrinkage of a curve from leaking into the linear terms.

If a linear column z is largely a function g of a smooth column, then whatever the prior takes from
the curve in the direction of g is credited to z (Rice, 1986). So the curve gets g as one more basis
function, which is not shrunk, and z's coefficient rests on z - g alone (Speckman, 1988).
"""

from __future__ import annotations

from collections.abc import Sequence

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


def _explained(model: Model, curves: slice) -> np.ndarray:
    """The share of each unpenalised column that the curves' columns explain, beyond chance."""
    gram, across = model.gram[curves, curves], model.gram[curves, : curves.start]
    inverse = np.linalg.inv(gram + np.eye(len(gram)))
    explained, chance = np.sum(across * (inverse @ across), axis=0), np.sum(inverse * gram)
    return (explained - chance) / (len(model.weights) - chance)


def _scatters(z: np.ndarray, index: np.ndarray, counts: np.ndarray) -> bool:
    """Whether z varies within cells, or zigzags between them, as no function of x would."""
    means = np.bincount(index, z) / counts
    varies = np.bincount(index, z**2) / counts - means**2 > 1e-3
    zigzags = np.diff(means)[1:] * np.diff(means)[:-1] < -1e-6
    return varies.sum() + zigzags.sum() > len(counts) / 20


def confounded_shapes(
    model: Model, cells: dict[int, np.ndarray], guided: Sequence[int], guides: Sequence[np.ndarray]
) -> dict[int, np.ndarray]:
    """For those of the blocks 1, 2, ... that need them, the functions g at their ``cells``."""
    fixed, n = model.blocks[0], len(model.weights)
    curves = slice(len(fixed.level), model.owner.searchsorted(len(cells) + 1))
    bins = {i: (model.blocks[i].index, np.bincount(model.blocks[i].index)) for i in cells}
    fits = [{i: np.bincount(bins[i][0], g[i - 1]) / bins[i][1] for i in cells} for g in guides]
    for at, share in enumerate(_explained(model, curves)[1:]):
        if at in guided:
            continue
        z = fixed.table[:, at + 1].copy()
        local = [i for i in cells if _agreement(z, *bins[i]) > LEAST_SHARE + 2 / np.sqrt(n)]
        # Where z is a function of x and no more, as a season is of time, z - g is not worth having.
        if (local or share > LEAST_SHARE) and all(_scatters(z, *each) for each in bins.values()):
            helper = model.only(np.r_[0, curves])
            helper.shrink(z, steps=8)
            add_atoms(helper, z, {i: cells[i] for i in local})
            rest = z - helper.fitted()
            if helper.noise > 1e-4 and all(_agreement(rest, *b) < 0.25 for b in bins.values()):
                fits.append(
                    {i: helper.blocks[i].table @ helper.coef[helper.columns(i)] for i in cells}
                )
    shapes = {}
    for i in cells if fits else ():
        table = np.column_stack([fit[i] for fit in fits])
        shares, mixtures = np.linalg.eigh(table.T * bins[i][1] @ table / n)
        if shares[-1] > LEAST_SHARE:
            shapes[i] = table @ mixtures[:, shares > LEAST_SHARE]
    return shapes
