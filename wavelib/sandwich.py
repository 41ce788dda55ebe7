"""The mean squared error matrix of a shrunken model's coefficients."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from wavelib.basis import SPLINE_DECAY
from wavelib.inference import choose_cosines, cosine_covariance
from wavelib.shrinkage import Model, level_variance


def leverage(model: Model) -> np.ndarray:
    """Each row's leverage, approximately: the sum of its leverages in the blocks alone."""
    total = np.zeros(len(model.weights))
    for i, block in enumerate(model.blocks):
        own = model.columns(i)
        inverse = np.linalg.inv(model.gram[own, own] + np.diag(1 / model.ratio[own]))
        alone = np.einsum("ij,ij->i", block.table @ inverse, block.table)
        total += (alone * model.inflation[i])[block.index]
    total *= model.weights
    return np.minimum(total * (model.edf @ model.inflation[model.owner]) / total.sum(), 1)


def sandwich(model: Model, errors: np.ndarray, blurred: Sequence[slice] = ()) -> np.ndarray:
    """The variance, which allows for unequal errors, plus the prior's share for bias.

    ``blurred`` says where the coefficients of noisy covariates are.
    """
    inflation = model.inflation[model.owner]
    # A residual is smaller than its error, by a share that is the row's leverage.
    squares = (model.weights * errors) ** 2 + model.noise * model.weights * leverage(model)
    meat = model.products(squares) * np.sqrt(np.outer(inflation, inflation))
    # The data cannot rule out a faint curve, even in a term that they shrank to nothing.
    information = np.full(len(model.level), float(len(errors)))
    for own in blurred:  # blurred columns tell less: ask the first one after the line
        (line, shared), (_, bend) = model.gram[own, own][:2, :2]
        information[own][1:] = max(bend - shared**2 / line, 1)
    faint = level_variance(np.maximum(model.level, 0), 1.0, SPLINE_DECAY) / information
    meat += np.diag(model.noise * inflation * (model.ratio + faint) / model.ratio**2)
    bread = model.root.T @ model.root
    return bread @ meat @ bread


def with_long_run(
    covariance: np.ndarray, model: Model, errors: np.ndarray, linear: slice
) -> np.ndarray:
    """Rescale each linear term to a long-run variance, which assumes no model of dependence."""
    factor = np.ones(len(covariance))
    for at in range(linear.start, linear.stop):
        influence = model.product(model.root.T @ model.root[:, at]) * model.weights * errors
        cosines = choose_cosines(influence[:, None])
        # The last factor is the variance of Student's t, since the estimate rests on few cosines.
        wanted = cosine_covariance(influence[:, None], cosines).item() * cosines / (cosines - 2)
        factor[at] = np.sqrt(wanted / covariance[at, at])
    return covariance * np.outer(factor, factor)
