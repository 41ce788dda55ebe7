"""The variance of what a rough term's atoms have missed or misplaced.

The covariance of the coefficients takes the atoms as given. But beside a feature that was found
there are usually others just too faint to find, and each is an error of about its own standard
error. So the band grows, scale by scale, wherever the curve has detail at that scale.
"""

from __future__ import annotations

import numpy as np
from scipy.ndimage import uniform_filter1d

from wavelib.basis import TONE
from wavelib.shrinkage import Model
from wavelib.terms import Covariate

NOISE_CELLS = 101  # the error variance is averaged over this many cells
CLIP, CLIPPED_MEAN = 4.0, 0.92  # the mean of a squared normal variable that is clipped there


def _sums(values: np.ndarray, cells: int) -> np.ndarray:
    return uniform_filter1d(values, cells, mode="constant") * cells


def faint_detail(
    curve: np.ndarray, residuals: np.ndarray, squares: np.ndarray, weights: np.ndarray, edf: float
) -> np.ndarray:
    """For each cell, the variance of the detail that may lie hidden around a fitted ``curve``.

    The other arguments are totals over each cell's rows: of the weighted residuals, of their
    squares, and of the weights. ``edf`` is the term's degrees of freedom.

    Examples
    --------
    >>> step, ones = 10.0 * (np.arange(200) >= 100), np.ones(200)
    >>> faint_detail(step, 0 * ones, ones, ones, edf=1)[[20, 90, 100]].round(1).tolist()
    [0.0, 0.1, 0.9]
    """
    noise = np.maximum(_sums(squares, NOISE_CELLS) / _sums(weights, NOISE_CELLS), 1e-12)
    telling = noise.sum() ** 2 / (noise @ noise)  # the cells that count in an average by noise
    total, everywhere = np.zeros(len(curve)), 0.0
    for level in range(int(np.log2(len(curve) / 6 + 1)), 0, -1):
        narrow, wide = 2**level - 1, 2 ** (level + 1) - 1
        inner, outer = _sums(weights, narrow), _sums(weights, wide)
        # A detail is a local mean less a wider one, and `sampling` is its variance.
        fitted, missed = (
            _sums(each, narrow) / inner - _sums(each, wide) / outer
            for each in (curve * weights, residuals)
        )
        sampling = noise * (1 / inner - 1 / outer)
        nearby = np.maximum(_sums(weights * fitted**2, wide), 0) / outer / sampling
        # A curve such as a random walk has faint detail all along, which shows only on average.
        # Where it is too faint even for that, it is taken to fade as a random walk's does.
        faint = missed + fitted / (1 + nearby / 2)  # strong features are counted already
        excess = np.average(np.minimum(faint**2 / sampling, CLIP), weights=noise) / CLIPPED_MEAN - 1
        # It is expected at the scales just below the fit's reach. Elsewhere it must be plain.
        chance = np.sqrt(narrow / telling) * (0.4 if 2 * wide * edf > len(curve) else 4)
        everywhere = max(excess - chance, everywhere / 4)
        # In simulations the residuals show about a third of it: the fit follows some errors too.
        total += sampling * (nearby / (1 + nearby) + 3 * everywhere)
    return total


class Unresolved:
    """The variance, as a function of x, that the covariance of block i's coefficients omits.

    ``kinds`` are those of the atoms that end the block's table.
    """

    def __init__(
        self, model: Model, i: int, covariate: Covariate, kinds: np.ndarray, errors: np.ndarray
    ) -> None:
        block, own = model.blocks[i], model.columns(i)
        # Neighbouring cells must be comparable, so a row is scaled to their average weight.
        usual = _sums(np.bincount(block.index, model.weights), 21) / _sums(covariate.counts, 21)
        scores = np.sqrt(model.weights * usual[block.index]) * errors
        inflation = model.inflation[own].min()
        atoms = slice(len(block.level) - len(kinds), None)
        local = block.table[:, atoms] @ (model.coef[own][atoms] * (kinds != TONE))
        by_row = scores, inflation * scores**2, usual[block.index]
        residuals, squares, weights = (np.bincount(block.index, each) for each in by_row)
        self.variance = faint_detail(local, residuals, squares, weights, model.edf[own].sum())
        # A tone's phase and frequency are two more coefficients.
        phase = np.sum(kinds == TONE) * model.noise * inflation / len(errors)
        self.variance += phase * (1 + 12 * (covariate.cells / covariate.cells[-1] - 0.5) ** 2)
        # A jump may lie anywhere between two cells, or inside one that holds several values.
        self.jumps = np.r_[np.diff(local) ** 2, 0]
        self.variance += covariate.mixed * np.maximum(self.jumps, np.roll(self.jumps, 1)) / 4
        self.origin, self.means = covariate.origin, covariate.means

    def __call__(self, x: np.ndarray) -> np.ndarray:
        cells = np.arange(len(self.means))
        position = np.interp(x - self.origin, self.means, cells)
        share, left = np.modf(position)
        between = share * (1 - share) * self.jumps[left.astype(int)]
        return np.interp(position, cells, self.variance) + between
