"""The mean squared error matrix of a shrunken model's coefficients."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy

import numpy as np

from wavelib.basis import SPLINE_DECAY
from wavelib.inference import choose_cosines, cosine_covariance
from wavelib.shrinkage import Model, level_variance


def sandwich(
    model: Model, errors: np.ndarray, pull: np.ndarray, blurred: Sequence[slice], dependent: bool
) -> np.ndarray:
    """The variance, which allows for unequal errors, plus the prior's share for bias.

    ``pull`` is how far each row's error moves with its response: less than 1 if it was clipped.
    ``blurred`` says where the coefficients of noisy covariates are.
    """
    responsive = copy(model)
    if np.ptp(pull):
        responsive.weigh(model.weights * pull)
        responsive.shrink(errors, steps=1)
    bread = responsive.root.T @ responsive.root

    # A residual is smaller than its error, by a share that is the row's leverage. Most of that is
    # made up from the average error, and at a high leverage from the row's own as well.
    scores, leverage = model.weights * errors, model.leverage()
    squares = (scores / np.maximum(1 - leverage**2, 0.1)) ** 2
    meat = model.products(squares + model.noise * model.weights * leverage)
    inflation = model.inflation[model.owner]
    variance = bread @ (meat * np.sqrt(np.outer(inflation, inflation))) @ bread
    if dependent:  # the linear terms get long-run variances that assume no model of dependence
        factor = np.ones(len(bread))
        for at in range(1, model.columns(0).stop):
            independent = bread[at] @ meat @ bread[at]
            factor[at] = (
                _long_run(model.product(bread[at]) * scores) * independent / variance[at, at]
            )
        variance *= np.sqrt(np.outer(factor, factor))

    # The data cannot rule out a faint curve, even in a term that they shrank to nothing.
    information = np.full(len(bread), float(len(errors)))
    for own in blurred:  # blurred columns tell less: ask the first one after the line
        (line, shared), (_, bend) = model.gram[own, own][:2, :2]
        information[own][1:] = max(bend - shared**2 / line, 1)
    faint = level_variance(np.maximum(model.level, 0), 1.0, SPLINE_DECAY) / information
    prior = model.noise * inflation * (model.ratio + faint) / model.ratio**2
    return variance + (bread * prior) @ bread


def _long_run(series: np.ndarray) -> float:
    """The variance of a series' sum, over what it would be if the terms were independent."""
    cosines = choose_cosines(series[:, None])
    ratio = cosine_covariance(series[:, None], cosines).item() / (series @ series + 1e-300)
    return ratio * cosines / (cosines - 2)  # Student's variance, as the estimate has few cosines
